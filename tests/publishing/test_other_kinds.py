"""Keras files, HDF5 files and checkpoints. None of this needs TensorFlow."""

import json
import shutil
import zipfile

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place_checkpoint, touch
from tests.kind_files import KINDS, PUBLIC, copied, edited_config, edited_weights, members, zipped
from tests.publishing.files import contents, names
from tests.support import OTHER_ID, cli
from tf_fingerprint_ext.support.progress import listener

SHARDED = ["m.weights.json", "m_00000.weights.h5", "m_00001.weights.h5"]
UNZIPPED = ["config.json", "metadata.json", "model.weights.h5"]


def pin(path):
    return tfe.compute_fingerprint(path).pin


@pytest.mark.parametrize(
    ("source", "target", "model", "files"),
    [
        ("keras3.keras", "prod.keras", "prod.keras", ["prod.keras"]),
        ("recorded.keras", "a/b", "a/b/recorded.keras", ["a/b/recorded.keras"]),
        ("keras2.keras", "a.keras/", "a.keras/keras2.keras", ["a.keras/keras2.keras"]),
        ("keras2.h5", "prod.hdf5", "prod.hdf5", ["prod.hdf5"]),
        ("keras3.weights.h5", "", "keras3.weights.h5", ["keras3.weights.h5"]),
        ("keras3.keras", "m.tar", "m.tar", ["m.tar"]),
        ("unzipped", "u", "u", [f"u/{name}" for name in UNZIPPED]),
        ("sharded/m.weights.json", "s", "s/m.weights.json", [f"s/{name}" for name in SHARDED]),
        ("tf1", "c", "c/model", ["c/checkpoint", "c/model.data-00000-of-00001", "c/model.index"]),
        (
            "tf2/ckpt-1",
            "c",
            "c/ckpt-1",
            ["c/checkpoint", "c/ckpt-1.data-00000-of-00001", "c/ckpt-1.index"],
        ),
    ],
)
def test_promote_takes_every_kind(tmp_path, source, target, model, files):
    source, target = KINDS / source, f"{tmp_path}/{target}"
    with pytest.raises(tfe.FingerprintMismatchError):
        tfe.promote(source, target, expect=OTHER_ID)
    assert names(tmp_path) == []
    for is_new in (True, False):
        done = tfe.promote(source, target, expect=pin(source))
        assert (done.path, done.copied) == (str(tmp_path / model), is_new)
    assert (list(contents(tmp_path)), pin(done.path)) == (files, pin(source))


def test_the_folder_of_a_promoted_checkpoint_stands_for_it(tmp_path):
    tfe.promote(KINDS / "tf2/ckpt-1", tmp_path / "c", expect=pin(KINDS / "tf2/ckpt-1"))
    assert (tmp_path / "c/checkpoint").read_text().startswith('model_checkpoint_path: "ckpt-1"\n')
    assert pin(tmp_path / "c") == pin(KINDS / "tf2/ckpt-1") != pin(KINDS / "tf2")


def test_each_version_of_a_file_gets_a_folder(tmp_path):
    for name in ("keras3.keras", "keras3.keras", "keras2.h5"):
        tfe.promote(KINDS / name, tmp_path, expect=pin(KINDS / name), next=True, trust=True)
    assert list(contents(tmp_path)) == ["1/keras3.keras", "2/keras2.h5"]


def test_a_file_is_never_overwritten(tmp_path):
    taken, source = copied("keras2.keras", tmp_path), KINDS / "keras3.keras"
    assert cli("promote", source, taken, "--expect", pin(source), "--expect", pin(taken)).code == 2
    assert cli("normalize", source, taken).code == 2
    assert contents(tmp_path) == {"keras2.keras": (KINDS / "keras2.keras").read_bytes()}


def test_shards_cannot_be_renamed(tmp_path):
    source = KINDS / "sharded/m.weights.json"
    with pytest.raises(ValueError, match="Give a folder as the target"):
        tfe.promote(source, tmp_path / "n.weights.json", expect=pin(source))


def sharing(path, address, date):
    with edited_config(path) as config:
        for layer in config["config"]["layers"][-2:]:
            policy = {"module": "keras", "class_name": "DTypePolicy", "config": {"name": "float32"}}
            layer["config"]["dtype"] = {**policy, "shared_object_id": address}
    metadata = json.dumps({"keras_version": "3.8.0", "date_saved": date})
    return {**members(path), "metadata.json": metadata, "assets/a": "1", "assets/b": "2"}


def test_a_keras_file_loses_its_date_addresses_order_and_compression(tmp_path):
    path = copied("keras3.keras", tmp_path)
    first = zipped(tmp_path / "a.keras", sharing(path, 139912345678, "2025-01-02@03:04:05"))
    backwards = dict(reversed(sharing(path, 2712345, "2026-06-07@08:09:10").items()))
    second = zipped(tmp_path / "b.keras", backwards, zipfile.ZIP_DEFLATED)
    out = [tmp_path / f"out{i}.keras" for i in range(3)]
    for source, target in zip((first, second, out[0]), out, strict=True):
        assert tfe.normalize(source, target).id == pin(first)
    assert out[0].read_bytes() == out[1].read_bytes() == out[2].read_bytes()
    assert tfe.verify(out[0], strict=True).ok
    found = members(out[0])
    assert found["config.json"].count(b'"shared_object_id": 1}') == 2
    assert json.loads(found["metadata.json"])["date_saved"] == "1980-01-01@00:00:00"


def test_an_unzipped_folder(tmp_path):
    assert tfe.normalize(KINDS / "unzipped", tmp_path / "a").id == pin(KINDS / "unzipped")
    tfe.normalize(tmp_path / "a", tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert b"1980-01-01" in contents(tmp_path / "a")["metadata.json"]
    assert tfe.verify(tmp_path / "a", strict=True).ok


def test_a_setting_of_the_user_is_not_renumbered(tmp_path):
    path = copied("keras3.keras", tmp_path)
    with edited_config(path) as config:
        config["config"]["layers"][-1]["config"]["shared_object_id"] = 77
    run = cli("normalize", path, tmp_path / "out.keras")
    assert (run.code, names(tmp_path)) == (2, ["keras3.keras"])
    assert "its ID would change" in run.err


def test_a_keras_file_that_fails_its_record_is_not_blessed(tmp_path):
    path = copied("recorded.keras", tmp_path)
    with zipfile.ZipFile(path) as archive:
        comment = archive.comment
    with edited_weights(path) as file:
        file["vars/extra"] = [1.0]
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = comment
    assert cli("normalize", path, tmp_path / "out.keras").code == 1


@pytest.mark.parametrize("name", ["keras2.h5", "tf2"])
def test_normalize_names_the_kinds_that_it_takes(tmp_path, name):
    run = cli("normalize", KINDS / name, tmp_path / "out")
    assert (run.code, names(tmp_path)) == (2, [])
    assert "Save it as a SavedModel or a .keras model" in run.err


@pytest.mark.parametrize("source", sorted(PUBLIC.glob("*/*.keras")), ids=lambda p: p.parent.name)
def test_public_keras_files_keep_their_ids(tmp_path, source):
    if not zipfile.is_zipfile(source):
        pytest.skip("it holds HDF5")
    assert tfe.normalize(source, tmp_path / "a.keras").id == pin(source)
    tfe.normalize(tmp_path / "a.keras", tmp_path / "b.keras")
    assert (tmp_path / "a.keras").read_bytes() == (tmp_path / "b.keras").read_bytes()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("keras3.keras", "o.h5"),
        ("keras2.h5", "o.keras"),
        ("keras2.h5", "o.weights.h5"),
        ("keras3.weights.h5", "o.h5"),
    ],
)
def test_a_name_that_keras_could_not_open_is_refused(tmp_path, source, name):
    with pytest.raises(ValueError, match="Keras could not open"):
        tfe.promote(KINDS / source, tmp_path / name, expect=pin(KINDS / source))
    assert names(tmp_path) == []


def test_keras_models_do_not_come_along_with_a_saved_model(model, tmp_path):
    copied("keras2.h5", model)
    expect = tfe.write_fingerprint(model).pin
    wanted = contents(model).keys() | {"config.json", "metadata.json"}
    shutil.copytree(KINDS / "unzipped", model, dirs_exist_ok=True)
    copied("keras3.keras", model)
    done = tfe.promote(model, tmp_path / "out", expect=expect, trust=True)
    assert contents(tmp_path / "out").keys() == wanted
    assert "keras3.keras" in done.notes[-1] and "model.weights.h5" in done.notes[-1]


def test_only_the_named_model_of_an_archive_comes_along(tmp_path):
    two = {name: (KINDS / name).read_bytes() for name in ("keras3.keras", "keras2.h5")}
    source = zipped(tmp_path / "two.zip", two) / "keras3.keras"
    for is_new in (True, False):
        assert tfe.promote(source, tmp_path / "out.zip", expect=pin(source)).copied == is_new
    assert list(members(tmp_path / "out.zip")) == ["keras3.keras"]


def passes_a_scan(folder, expected, tmp_path):
    (tmp_path / "list").write_text(expected)
    return cli("scan", folder, "--approved", tmp_path / "list").code == 0


def test_a_checkpoint_leaves_its_neighbours_behind(tmp_path):
    run = tmp_path / "run"
    place_checkpoint(run, "model")
    place_checkpoint(run, "model-best", "tiny")
    shutil.copy(KINDS / "keras3.keras", run / "model-final.keras")
    touch(run, "model-config.yaml", "model-logs/events")
    tfe.promote(run / "model", tmp_path / "out", expect=pin(run / "model"))
    assert names(tmp_path / "out") == ["checkpoint", "model.data-00000-of-00001", "model.index"]
    assert passes_a_scan(tmp_path / "out", pin(run / "model"), tmp_path)


def test_a_growing_log_is_no_part_of_a_checkpoint(tmp_path):
    def grow(*_):
        with open(tmp_path / "model-train.log", "a") as log:
            log.write("step\n")

    place_checkpoint(tmp_path, "model")
    grow()
    token = listener.set(grow)
    try:
        assert tfe.verify(tmp_path / "model", allow_unrecorded=True).ok
    finally:
        listener.reset(token)


@pytest.mark.parametrize("target", ["out", "out.tar"])
def test_whatever_is_published_passes_a_scan(model, tmp_path, target):
    expected, wanted = pin(model), {*contents(model), "logs/notes.txt", "faiss.index"}
    for name in ("x.h5", "y.hd5", "no_suffix", "logs/z.model"):
        (model / name).parent.mkdir(exist_ok=True)
        shutil.copy(KINDS / "keras2.h5", model / name)
    place_checkpoint(model, "stray-1")
    shutil.copytree(KINDS / "sharded", model / "sharded")
    shutil.copytree(KINDS / "sharded", model / "cut", ignore=shutil.ignore_patterns("*1.*"))
    shutil.make_archive(model / "packed", "zip", KINDS / "unzipped")
    touch(model, "logs/notes.txt", "faiss.index", "junk.keras", "cut/m.weights.json")
    tfe.promote(model, tmp_path / "served" / target, expect=expected)
    assert passes_a_scan(tmp_path / "served", expected, tmp_path)
    assert target != "out" or contents(tmp_path / "served/out").keys() == wanted


def test_a_model_that_the_record_lists_needs_trust(model, tmp_path):
    copied("keras2.h5", model)
    recorded = tfe.write_fingerprint(model)
    with pytest.raises(tfe.FingerprintMismatchError, match=r"keras2\.h5 is another model"):
        tfe.promote(model, tmp_path / "out", expect=recorded)
    assert not (tmp_path / "out").exists()
    done = tfe.promote(model, tmp_path / "out", expect=recorded, trust=True)
    assert (tmp_path / "out/keras2.h5").exists()
    assert any("keras2.h5" in note and "on trust" in note for note in done.notes)
