"""Public models from TensorFlow 0.12 to 2.19, read in place. Skipped where they are absent."""

import csv
import shutil

import pytest
from tensorflow.core.protobuf import saved_model_pb2

import tf_fingerprint_ext as tfe
from tests.native import assert_native_hashes_match, assert_tensor_digests_match
from tests.support import REAL, cli, kinds

MANIFEST = REAL / "manifest.tsv"
ROWS = (
    list(csv.DictReader(MANIFEST.read_text().splitlines(), delimiter="\t"))
    if MANIFEST.exists()
    else []
)
KINDS = {
    "ok": set(),
    "no fingerprint": {"no-fingerprint"},
    "incomplete": {"missing"},
    "mismatch": {"changed"},
}


def rows(keep=lambda row: True):
    return pytest.mark.parametrize("row", [pytest.param(r, id=r["name"]) for r in ROWS if keep(r)])


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in (target, *(path for path in target.rglob("*") if path.is_dir())):
        folder.chmod(0o755)
    return target


@rows()
def test_verify_gives_the_listed_result(real, row):
    path, faults = real / row["name"], KINDS[row["verify"]] - {"no-fingerprint"}
    assert set(kinds(tfe.verify(path, allow_unrecorded=True)).values()) == faults
    # TensorFlow's own fingerprint says nothing of these files.
    unchecked = [*path.glob("assets/*"), *path.glob("keras_metadata.pb")]
    assert cli("verify", path).code == (row["verify"] != "ok" or bool(unchecked))
    assert not tfe.verify(path, strict=True).ok


@rows(lambda row: row["verify"] != "incomplete")
def test_a_copy_verifies_after_write(real, row, tmp_path):
    model = writable_copy(real / row["name"], tmp_path / "model")
    stale = row["verify"] == "mismatch"
    if stale:
        assert cli("write", model).code == 1
    written = tfe.write_fingerprint(model, force=stale)
    assert tfe.verify(model, expect=tfe.compute_fingerprint(real / row["name"]), strict=True).ok
    if row["verify"] == "ok":
        original = real / row["name"] / "fingerprint.pb"
        assert written.singleprint() == tfe.read_fingerprint(original).singleprint()
        assert (model / "fingerprint.pb").stat().st_size > original.stat().st_size


@rows(lambda row: row["verify"] != "incomplete")
def test_digests_agree_with_tensorflow(real, row):
    model = real / row["name"]
    assert_native_hashes_match(model)
    if "no-checkpoint" not in row["features"]:
        assert_tensor_digests_match(model)


@rows(lambda row: row["verify"] != "incomplete" and "pbtxt" not in row["features"])
def test_another_serializer_gives_the_same_id(real, row, tmp_path):
    model = writable_copy(real / row["name"], tmp_path / "model")
    graph = model / "saved_model.pb"
    graph.write_bytes(saved_model_pb2.SavedModel.FromString(graph.read_bytes()).SerializeToString())
    assert tfe.compute_fingerprint(model).id == tfe.compute_fingerprint(real / row["name"]).id
