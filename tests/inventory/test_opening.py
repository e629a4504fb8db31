"""`scan --all`, archives, and the released lock file 2."""

import os
import shutil

import h5py
import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, place_checkpoint, touch, verdicts
from tests.kind_files import KINDS
from tests.support import RELEASE, SHARD, cli, flip
from tf_fingerprint_ext.storage import archives

LOCK_2 = KINDS.parent / "every_kind.lock"


def pack(folder, path, form="gztar"):
    made = shutil.make_archive(str(folder) + "-packed", form, folder)
    return shutil.move(made, path)


@pytest.fixture
def every_kind(tmp_path):
    """The tree that LOCK_2 was written for. Never change it."""
    root = tmp_path / "root"
    place(root, "serving/1")
    place(root, "serving/2", "keras2_gru")
    for name in ("keras2.h5", "keras3.keras", "keras3.weights.h5", "recorded.keras"):
        shutil.copy(KINDS / name, root)
    for name in ("sharded", "tf1", "tf2", "unzipped"):
        shutil.copytree(KINDS / name, root / name)
    shutil.copy(KINDS / "keras3.h5", root / "unnamed")
    place(tmp_path, "one/export/1", "lookup")
    pack(tmp_path / "one", root / "one.tar.gz")
    place(tmp_path, "two/a", "tiny")
    shutil.copy(KINDS / "keras2.keras", tmp_path / "two")
    pack(tmp_path / "two", root / "two.zip", "zip")
    return root


def test_the_released_lock_file_2_holds(every_kind, tmp_path):
    assert cli("scan", every_kind, "--check", LOCK_2).code == 0
    assert cli("scan", every_kind, "--approved", LOCK_2).code == 0
    assert cli("scan", every_kind, "--all", "--lock", tmp_path / "lock").code == 0
    assert (tmp_path / "lock").read_bytes() == LOCK_2.read_bytes().replace(b"lock 2", b"lock 3")


def test_all_finds_each_model_once(every_kind):
    found = {r.path: r.fingerprint for r in tfe.scan(every_kind, all_kinds=True)}
    assert {path: fingerprint.kind for path, fingerprint in found.items()} == {
        "keras2.h5": "hdf5",
        "keras3.keras": "keras",
        "keras3.weights.h5": "hdf5",
        "one.tar.gz": "saved_model",
        "recorded.keras": "keras",
        "serving/1": "saved_model",
        "serving/2": "saved_model",
        "sharded/m.weights.json": "hdf5",
        "tf1/model": "checkpoint",
        "tf2/ckpt-1": "checkpoint",
        "tf2/ckpt-2": "checkpoint",
        "two.zip/a": "saved_model",
        "two.zip/keras2.keras": "keras",
        "unnamed": "hdf5",
        "unzipped": "keras",
    }
    for path, fingerprint in found.items():
        assert tfe.compute_fingerprint(every_kind / path).pin == fingerprint.pin
    assert [result.path for result in tfe.scan(every_kind)] == list(found)


@pytest.mark.parametrize("gate", ["--check", "--approved"])
def test_lock_file_2_is_held_against_every_kind(every_kind, gate):
    shutil.copy(KINDS / "keras2_weights.h5", every_kind / "serving/1")
    assert cli("scan", every_kind, gate, LOCK_2).code == 1


def test_weights_alone_share_no_program(every_kind):
    groups = cli("scan", every_kind, "--all", "--duplicates", "--json").json["shared_programs"]
    paths = {path for group in groups for path in group["paths"]}
    assert paths.isdisjoint({"keras3.weights.h5", "sharded/m.weights.json", "tf1/model"})


def test_damage_to_any_kind_fails(every_kind):
    touch(every_kind, "page.keras", text="<!DOCTYPE html><html>404</html>")
    touch(every_kind, "lfs.h5", text="version https://git-lfs.github.com/spec/v1\n")
    touch(every_kind, "empty.h5", text="")
    (every_kind / "dead.keras").symlink_to("nowhere")
    os.mkfifo(every_kind / "fifo.h5")
    cut = ["keras2.h5", "keras3.keras", "one.tar.gz", "two.zip"]
    for name in cut:
        os.truncate(every_kind / name, (every_kind / name).stat().st_size // 2)
    for name in ("tf2/ckpt-1.index", "unzipped/model.weights.h5", "sharded/m_00001.weights.h5"):
        (every_kind / name).unlink()
    (every_kind / "tf1/model.data-00000-of-00001").unlink()
    run = cli("scan", every_kind, "--all", "--json")
    assert (run.code, run.json["skipped"]) == (1, [])
    assert {path for path, ok in verdicts(run).items() if not ok} == {
        *("page.keras", "lfs.h5", "empty.h5", "dead.keras", "fifo.h5", *cut),
        *("tf2/ckpt-1", "tf1/model.index", "unzipped", "sharded/m.weights.json"),
    }


def test_data_is_skipped_and_not_unpacked(tmp_path, monkeypatch):
    touch(tmp_path, "data/README", "data/0/a.png", "root/words.index", "root/LICENSE")
    touch(tmp_path, "root/app/config.json", "root/app/metadata.json", text="{}")
    pack(tmp_path / "data", tmp_path / "root/data.tgz")
    with h5py.File(tmp_path / "root/table.h5", "w") as file:
        file["x"] = [1, 2]
    monkeypatch.delattr(archives, "unpack")
    run = cli("scan", tmp_path / "root", "--all", "--json")
    assert (run.code, run.json["models"]) == (0, [])
    assert [item["path"] for item in run.json["skipped"]] == ["data.tgz", "table.h5", "words.index"]


def test_a_checkpoint_named_as_a_folder_is_told_from_it(tmp_path):
    place(tmp_path, "model", "tiny")
    place_checkpoint(tmp_path, "model")
    found = [(r.path, r.fingerprint.kind) for r in tfe.scan(tmp_path, all_kinds=True)]
    assert found == [("model", "saved_model"), ("model.index", "checkpoint")]


@pytest.mark.parametrize(
    ("name", "form"), [("m.tar.gz", "gztar"), ("m.zip", "zip"), ("download", "xztar")]
)
def test_a_root_that_is_an_archive_is_a_folder(tmp_path, name, form):
    folder = shutil.copytree(RELEASE / "models", tmp_path / "models")
    archive = pack(folder, tmp_path / name, form)
    assert cli("scan", folder, "--lock", tmp_path / "lock").code == 0
    assert cli("scan", archive, "--verify", "--check", tmp_path / "lock").code == 0
    flip(folder / "tiny" / SHARD)
    run = cli("scan", pack(folder, archive, form), "--verify", "--json")
    assert [path for path, ok in verdicts(run).items() if not ok] == ["tiny"]
    os.truncate(archive, archive.stat().st_size // 2)
    run = cli("scan", archive, "--verify", "--json")
    assert (run.code, verdicts(run)) == (1, {".": False})


def test_a_root_may_be_a_file_or_lie_in_an_archive(every_kind):
    for root in ("keras3.keras", "tf2/ckpt-1", "one.tar.gz/export/1", "serving/1/saved_model.pb"):
        assert verdicts(cli("scan", every_kind / root, "--json")) == {".": True}


def test_an_archive_within_an_archive_is_skipped(every_kind, tmp_path):
    run = cli("scan", pack(every_kind, tmp_path / "all.tar", "tar"), "--all", "--json")
    assert [item["path"] for item in run.json["skipped"]] == ["one.tar.gz", "two.zip"]
