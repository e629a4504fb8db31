"""Models on S3 and GCS, against real servers."""

import io
import pickle
import random
import shutil
import tarfile

import pytest

import tf_fingerprint_ext as tfe
from tests.checkpoints import write_model
from tests.support import RELEASE, SHARD, cli, kinds, python, strip_record
from tf_fingerprint_ext.errors import AlreadyExistsError
from tf_fingerprint_ext.storage.paths import tree_at

DENIED = {
    "s3": (403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"),
    "gs": (403, b'{"error": {"code": 403, "message": "Access denied", "errors": []}}'),
}
BROKEN = {
    "s3": (400, b"<Error><Code>InvalidRequest</Code><Message>No</Message></Error>"),
    "gs": (400, b'{"error": {"code": 400, "message": "No", "errors": []}}'),
}


def heavy(folder, count=4, seed=0):
    """Two MiB in `count` vectors of bytes and as many of strings."""
    rng, size = random.Random(seed), 2**20 // count
    tensors = {f"bytes{n}": rng.randbytes(size) for n in range(count)}
    tensors |= {f"text{n}": [rng.randbytes(size // 2)] * 2 for n in range(count)}
    return write_model(folder, tensors)


def reads_shard(method, path):
    return method == "GET" and SHARD in path and ("alt=media" in path or "/o/" not in path)


@pytest.mark.parametrize("name", ["lookup", "v1_sliced"])
def test_every_command_gives_the_answer_that_a_folder_gets(bucket, name):
    folder = RELEASE / "models" / name
    url, recorded = bucket.upload(folder, "m/1"), tfe.read_fingerprint(folder)
    assert tfe.compute_fingerprint(url + "/").pin == recorded.pin
    assert tfe.read_fingerprint(url) == recorded
    assert cli("verify", url, "--strict", "--expect", recorded.pin).code == 0
    assert cli("diff", url, folder).code == 0
    assert cli("diff", f"{url}/fingerprint.pb", f"{url}/saved_model.pb").code == 0


def test_write_gives_the_record_that_a_folder_gets(bucket, model):
    expected = (model / "fingerprint.pb").read_bytes()
    url = bucket.upload(strip_record(model), "m")
    names = bucket.names()
    assert cli("write", url).code == 0
    assert (bucket.get("m/fingerprint.pb"), bucket.names()) == (expected, names)


def test_damage_is_found(bucket, model):
    url = bucket.upload(model, "m")
    bucket.put("m/assets/vocab.txt", b"other")
    assert kinds(tfe.verify(url)) == {"assets/vocab.txt": "truncated"}


@pytest.mark.parametrize("job", ["verify unrecorded", "write", "verify recorded"])
def test_each_byte_is_fetched_once_however_many_tensors_there_are(s3, tmp_path, job):
    counts = []
    for count in (2, 200):
        folder = heavy(tmp_path / str(count), count)
        pin = (tfe.write_fingerprint if job == "verify recorded" else tfe.compute_fingerprint)(
            folder
        )
        url = s3.upload(folder, str(count))
        s3.requests.clear()
        assert tfe.write_fingerprint(url) == pin if job == "write" else tfe.verify(url, expect=pin)
        assert s3.fetched() < 1.05 * sum(f.stat().st_size for f in folder.rglob("*.*"))
        counts.append(
            len([r for r in s3.requests if "fingerprint" not in r[1] and ".index" not in r[1]])
        )
    assert counts[0] == counts[1] < 25


@pytest.mark.ecosystem  # It is slow, and no version of TensorFlow bears on it.
def test_a_listing_of_several_pages_is_read_to_its_end(bucket, other):
    (other / "assets").mkdir(exist_ok=True)
    for number in range(1010):
        (other / f"assets/{number:04}").touch()
    pin = tfe.write_fingerprint(other, force=True)
    url = bucket.upload(other, "m")
    assert tfe.verify(url, expect=pin, strict=True).ok
    bucket.put("m/assets/zzz", b"last")
    assert kinds(tfe.verify(url)) == {"assets/zzz": "added"}


@pytest.mark.parametrize("suffix", ["/", "_$folder$", ""])
def test_folder_markers_are_no_files(bucket, model, suffix):
    url = bucket.upload(model, "m")
    for folder in ("m", "m/assets", "m/variables", *(["m/assets/empty"] if suffix else [])):
        bucket.put(folder + suffix, b"")
    assert len(bucket.names()) > len(list(model.rglob("*.*"))) or suffix == "/"
    report = tfe.verify(url, expect=tfe.read_fingerprint(model).pin, strict=True)
    assert report.ok and not report.notes


def test_a_dropped_connection_is_resumed(bucket, tmp_path):
    pin = tfe.write_fingerprint(heavy(tmp_path / "m"))
    url, drops = bucket.upload(tmp_path / "m", "m"), ["drop"]
    bucket.spoil = lambda *request: drops.pop() if drops and reads_shard(*request) else None
    assert tfe.verify(url, expect=pin).ok and not drops


def test_an_object_that_is_replaced_in_mid_read_does_not_pass(bucket, tmp_path):
    tfe.write_fingerprint(heavy(tmp_path / "m"))
    url, reads = bucket.upload(tmp_path / "m", "m"), []
    second = (heavy(tmp_path / "second", seed=1) / SHARD).read_bytes()

    def spoil(*request):
        if reads_shard(*request):
            reads.append(request)
            if len(reads) == 1:
                return "drop"
            bucket.put(f"m/{SHARD}", second)
        return None

    bucket.spoil = spoil
    assert kinds(tfe.verify(url)) == {SHARD: "unstable"}


@pytest.mark.parametrize(("answers", "words"), [(DENIED, "access was denied"), (BROKEN, "failed")])
@pytest.mark.parametrize("when", ["", "assets", SHARD, "fingerprint.pb"])
def test_a_failure_of_the_store_is_never_a_verdict(bucket, model, answers, words, when):
    url = bucket.upload(model, "m")
    bucket.spoil = lambda method, path: answers[bucket.scheme] if when in path else None
    run = cli("verify", url)
    assert run.code == 2 and words in run.err and url in run.err and "FAILED" not in run.out


def test_an_absent_prefix_or_bucket(bucket):
    for url in (f"{bucket.url}/absent", f"{bucket.url}x/m"):
        run = cli("verify", url)
        assert run.code == 2 and "does not exist" in run.err


RUN = """
import contextlib, sys
for name in sys.argv[2:]:
    sys.modules[name] = None
from tf_fingerprint_ext.cli.main import main
with contextlib.redirect_stderr(sys.stdout):
    print(main(["verify", sys.argv[1]]))
"""


def test_no_tensorflow_is_needed(bucket, model):
    assert python(RUN, bucket.upload(model, "m"), "tensorflow").split()[-1] == "0"


def test_missing_credentials_on_s3(s3):
    printed = python(RUN, f"{s3.url}/m", AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    assert "no usable credentials" in printed and "AWS_PROFILE" in printed
    assert printed.split()[-1] == "2"


def test_missing_credentials_on_gcs(gcs):
    gcs.spoil = lambda *_: (401, b'{"error": {"code": 401, "message": "Anonymous caller"}}')
    run = cli("verify", f"{gcs.url}/m")
    assert run.code == 2 and "no usable credentials" in run.err and "gcloud auth" in run.err


@pytest.mark.parametrize(
    ("url", "words"),
    [("s3://b/m", "extra [s3]"), ("gs://b/m", "extra [gcs]"), ("s4://b/m", "'s4' is unknown")],
)
def test_a_missing_extra_or_an_unknown_scheme(url, words):
    printed = python(RUN, url, "s3fs", "gcsfs", "tensorflow")
    assert words in printed and printed.split()[-1] == "2"


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_in_a_bucket(bucket, model, tmp_path, kind):
    packed = shutil.make_archive(tmp_path / "model", kind, model)
    url = bucket.upload(packed, "out/" + packed.rpartition("/")[2])
    assert tfe.verify(url, expect=tfe.read_fingerprint(model).pin, strict=True).ok


def test_a_dropped_download_of_an_archive_is_no_damage(s3):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(RELEASE / "models/lookup", "m")
    url, drops = s3.put("m.tar", packed.getvalue()), ["drop"] * 3
    s3.spoil = lambda method, _: drops.pop() if method == "GET" and drops else None
    assert tfe.verify(url, strict=True).ok


def test_an_exclusive_write_never_replaces(s3):
    tree = pickle.loads(pickle.dumps(tree_at(f"{s3.url}/m")))
    tree.write("a/b", [b"first"], exclusive=True)
    with pytest.raises(AlreadyExistsError):
        tree.write("a/b", [b"second"], exclusive=True)
    assert s3.get("m/a/b") == b"first"
