"""Models on S3, which is moto on loopback, and in archives."""

import shutil
import subprocess
from functools import partial

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import GIB, command, medians, peak_memory, python, report, report_limit
from tests import servers

DOWNLOAD = "import s3fs, sys; s3fs.S3FileSystem().get(sys.argv[1], sys.argv[2], recursive=True)"
SLOW_ROUNDS = 3


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def traffic(root, store):
    requests = {}
    for tensors in (2000, 20):
        path = models.saved_weights(root, tensors, GIB // 16)
        pin = tfe.read_fingerprint(path).pin
        bare = models.without_record(path, root / f"unrecorded{tensors}")
        recorded, unrecorded = store.upload(path, f"r{tensors}"), store.upload(bare, f"u{tensors}")
        jobs = {
            "`verify`": partial(tfe.verify, recorded),
            "`verify`, no record": partial(tfe.verify, unrecorded),
            "`write`": partial(tfe.write_fingerprint, unrecorded),
            "Pinned `tfe.load`": partial(tfe.load, recorded, expect=pin),
        }
        for name, job in jobs.items():
            store.requests.clear()
            assert job()
            if name not in requests:
                requests[name] = len(store.requests)
                report(
                    f"{name}, bytes from S3", "the model", store.fetched(), size_of(path), 1.1, "MB"
                )
            else:
                counts = requests[name], len(store.requests)
                report(f"{name}, S3, 2,000 tensors", "20 tensors", *counts, 1, "requests")


def speed(root, store, path):
    url, direct = store.upload(path, "large"), servers.settings("s3", store.port)
    times = medians(
        partial(command, "verify", "--strict", url, env=direct),
        partial(python, "-c", DOWNLOAD, url, root / "download", env=direct),
        between=partial(shutil.rmtree, root / "download", ignore_errors=True),
        rounds=SLOW_ROUNDS,
    )
    report("`verify`, 1 GiB on S3, whole process", "an s3fs download", *times, 1.2)
    report_limit(
        "Peak memory, `verify`, 1 GiB on S3", peak_memory("verify", url, env=direct), 300e6
    )


def archive(root, path):
    packed, unpacked = root / "model.tar.gz", root / "unpacked"
    subprocess.run(["tar", "cf", packed, "-I", "gzip -1", "-C", path, "."], check=True)

    def clear():
        shutil.rmtree(unpacked, ignore_errors=True)
        unpacked.mkdir()

    times = medians(
        partial(command, "verify", "--strict", packed),
        partial(subprocess.run, ["tar", "xzf", packed, "-C", unpacked], check=True),
        between=clear,
        rounds=SLOW_ROUNDS,
    )
    report("`verify`, 1 GiB in a `.tar.gz`, whole process", "`tar xzf`", *times, 1.2)
    packed.unlink()
    shutil.rmtree(unpacked)


def run(root):
    path = models.saved_weights(root, 32, GIB)
    with servers.store("s3") as store:
        store.begin()
        traffic(root, store)
        speed(root, store, path)
    archive(root, path)
