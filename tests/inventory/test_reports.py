"""What a scan says of unrecorded models and of what it skipped, and its bill of materials."""

import hashlib
import shutil

import h5py
import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, touch
from tests.kind_files import copied, edited_config, zipped
from tests.support import OTHER_ID, SHARD, cli, flip


def test_unrecorded_models_are_counted_apart(tmp_path):
    (place(tmp_path, "bare") / "fingerprint.pb").unlink()
    copied("keras3.keras", tmp_path)
    damaged = place(tmp_path, "damaged")
    flip(damaged / SHARD)
    (damaged / "fingerprint.pb").unlink()
    run = cli("scan", tmp_path, "--all", "--verify")
    assert run.code == 1 and "3 models, 1 failed, 2 without a record." in run.out
    allowing = ("scan", tmp_path, "--all", "--verify", "--allow-unrecorded")
    assert "3 models, 1 failed." in cli(*allowing).out
    shutil.rmtree(damaged)
    assert cli(*allowing).code == 0 and cli("scan", tmp_path, "--all", "--verify").code == 1


def test_a_download_without_a_record_can_be_screened(tmp_path):
    download = copied("keras3.keras", tmp_path)
    screen = ("verify", download, "--allow-unrecorded", "--deny", "all")
    assert cli(*screen).out.startswith("PARTIAL") and cli(*screen).code == 0
    with edited_config(download) as config:
        config["config"]["layers"][1]["class_name"] = "Lambda"
    assert cli(*screen).code == 1


@pytest.mark.parametrize(
    "name",
    ["m.pb", "m.7z", "group1-shard1of1.bin", "m.pt.dvc", "m.keras.dvc", "export.dvc"],
)
def test_strict_fails_on_what_looks_like_a_model(tmp_path, name):
    root, lock = tmp_path / "root", tmp_path / "lock"
    place(root, "1")
    assert cli("scan", root, "--all", "--strict", "--lock", lock).code == 0
    touch(root, name)
    assert cli("scan", root, "--all", "--strict").code == 1
    run = cli("scan", root, "--check", lock)
    assert run.code == 1 and f"May be a model, and was not checked: {name}." in run.out
    assert cli("scan", root, "--check", lock, "--exclude", name).code == 0


@pytest.mark.parametrize("name", ["lightning.ckpt", "models.zip"])
def test_strict_looks_into_a_zip(tmp_path, name):
    zipped(tmp_path / name, {"archive/m.onnx": "x"})
    assert cli("scan", tmp_path, "--all", "--strict").code == 1


def test_strict_passes_other_data(tmp_path):
    copied("recorded.keras", tmp_path)
    touch(tmp_path, "recorded.keras.dvc", "rows.csv.dvc", "faiss.index", "README")
    zipped(tmp_path / "images.zip", {"cat.png": "x"})
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file["rows"] = [1]
    assert cli("scan", tmp_path, "--all", "--strict").code == 0
    assert cli("scan", tmp_path, "--strict").code == 0


@pytest.fixture
def bill(tmp_path):
    tfe.write_fingerprint(place(tmp_path, "ranker/1"), parents=[OTHER_ID])
    copied("keras2.h5", tmp_path)
    touch(tmp_path, "junk.keras", "m.7z")
    return cli("scan", tmp_path, "--all", "--format", "cyclonedx")


def test_the_bill_of_materials(bill, tmp_path):
    junk, h5, ranker = bill.json["components"]
    assert bill.code == 1 and "version" not in junk and "leaves out m.7z" in bill.err
    assert bill.json["compositions"] == [{"aggregate": "incomplete"}]
    facts = {fact["name"]: fact["value"] for fact in h5["properties"]}
    assert facts["tf-fingerprint:kind"] == "hdf5"
    assert facts["tf-fingerprint:pin"] == tfe.compute_fingerprint(tmp_path / "keras2.h5").pin
    assert [parent["version"] for parent in ranker["pedigree"]["ancestors"]] == [OTHER_ID]
    digests = {file["name"]: file["hashes"][0]["content"] for file in ranker["components"]}
    assert digests.keys() == {"saved_model.pb", SHARD, "variables/variables.index"}
    for name, digest in digests.items():
        assert hashlib.sha256((tmp_path / "ranker/1" / name).read_bytes()).hexdigest() == digest


@pytest.mark.ecosystem
def test_the_bill_of_materials_fits_the_schema(bill):
    from cyclonedx.schema import SchemaVersion
    from cyclonedx.validation.json import JsonStrictValidator

    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill.out) is None


def test_a_short_id_is_told_where_the_whole_one_is(model):
    short = cli("scan", model).out.splitlines()[1].split()[1]
    run = cli("verify", model, "--expect", short)
    assert run.code == 2 and "show MODEL --pin" in run.err
