"""Keras files and checkpoints in S3 and GCS, on loopback servers."""

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, copied, edited_weights, problem_of
from tests.support import OTHER_ID
from tests.test_release_kinds import IDS


@pytest.mark.parametrize(
    "name",
    ["recorded.keras", "unzipped", "keras2.h5", "sharded/m.weights.json", "tf2", "tf2/ckpt-1"],
)
def test_the_id_is_that_of_the_local_copy(bucket, name):
    top = name.partition("/")[0]
    bucket.upload(KINDS / top, f"models/{top}")
    report = tfe.verify(f"{bucket.url}/models/{name}", expect=tfe.compute_fingerprint(KINDS / name))
    assert report.ok and report.fingerprint.id == IDS[name][1]


@pytest.mark.parametrize("name", ["keras3.keras", "unzipped"])
def test_a_record_is_written_there(bucket, name):
    url = bucket.upload(KINDS / name, name)
    tfe.write_fingerprint(url, parents=OTHER_ID)
    assert tfe.verify(url, expect=IDS[name][1], strict=True).ok
    assert tfe.read_fingerprint(url).parents == (OTHER_ID,)


def test_a_file_is_fetched_once_and_its_record_alone_costs_little(s3, tmp_path):
    path = copied("keras3.keras", tmp_path)
    with edited_weights(path) as file:
        file["vars/0"] = np.zeros(2**21, "float32")
    recorded = tfe.write_fingerprint(path)
    url = s3.upload(path, "m.keras")
    assert tfe.read_fingerprint(url) == recorded and s3.fetched() < 300_000
    s3.requests.clear()
    assert tfe.verify(url).ok and s3.fetched() < 1.02 * path.stat().st_size


def test_a_missing_shard(s3, tmp_path):
    folder = copied("tf2", tmp_path)
    (folder / "ckpt-2.data-00000-of-00001").unlink()
    assert problem_of(s3.upload(folder, "run")).kind == "missing"
