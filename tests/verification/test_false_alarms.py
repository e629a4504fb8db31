"""What happens to sound models in the wild must not fail the check."""

import hashlib
import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.support import cli, edited_graph, flip, kinds, strip_record


def assert_same(path, model):
    report = tfe.verify(path, expect=tfe.read_fingerprint(model), strict=True)
    assert report.ok and not report.notes


@pytest.mark.parametrize("name", ["with spaces", "модель 模型", "[a]*?", "\udcff"])
def test_copies_under_any_name(model, tmp_path, name):
    assert_same(shutil.copytree(model, tmp_path / name), model)
    assert cli("verify", tmp_path / name).code == 0


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives(model, tmp_path, kind):
    shutil.unpack_archive(shutil.make_archive(tmp_path / "packed", kind, model), tmp_path / "out")
    assert_same(tmp_path / "out", model)


def test_a_link_for_each_file_as_in_a_hub_cache_or_runfiles(model, tmp_path):
    (tmp_path / "blobs").mkdir()
    for file in filter(lambda path: path.is_file(), model.rglob("*")):
        blob = shutil.copy(file, tmp_path / "blobs" / hashlib.sha1(file.read_bytes()).hexdigest())
        link = tmp_path / "snapshot" / file.relative_to(model)
        link.parent.mkdir(exist_ok=True, parents=True)
        link.symlink_to(blob)
    assert_same(tmp_path / "snapshot", model)
    blobs = {blob: blob.read_bytes() for blob in (tmp_path / "blobs").iterdir()}
    tfe.write_fingerprint(tmp_path / "snapshot", parents="fp1:" + "0" * 64)
    assert {blob: blob.read_bytes() for blob in blobs} == blobs


def test_linked_folders(model, tmp_path):
    (model / "variables").rename(tmp_path / "elsewhere")
    (model / "variables").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "latest").symlink_to(model)
    assert_same(tmp_path / "latest", model)


def test_a_read_only_folder_is_left_untouched(model):
    paths = [model, *model.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in paths]
    assert_same(model, model)
    assert [path.stat().st_mtime_ns for path in paths] == before


def test_clutter_is_ignored(model):
    for folder in (model, model / "assets", model / "variables"):
        for name in (".DS_Store", "._vocab.txt", "Thumbs.db", ".fingerprint.pb.tfe-tmp-00ff"):
            (folder / name).write_bytes(b"clutter")
    assert_same(model, model)


def test_clutter_counts_if_the_model_names_it(model):
    (model / "assets/vocab.txt").rename(model / "assets/._vocab")
    with edited_graph(model) as meta:
        meta.asset_file_def[0].filename = b"._vocab"
    before = tfe.write_fingerprint(model, force=True)
    assert_same(model, model)
    flip(model / "assets/._vocab")
    assert kinds(tfe.verify(model)) == {"assets/._vocab": "changed"}
    assert tfe.compute_fingerprint(model).assets != before.assets


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "model.sig",
        "variables/variables.data-00001-of-00002",
        "logs/run.txt",
    ],
)
def test_a_file_added_later_is_a_note(model, name):
    (model / name).parent.mkdir(exist_ok=True)
    (model / name).write_text("added")
    report = tfe.verify(model, strict=True)
    assert report.ok and name.replace("run.txt", "") in report.notes[0]


def test_an_expected_id_leaves_no_content_unchecked(model):
    pin = tfe.read_fingerprint(model).pin
    report = tfe.verify(strip_record(model), expect=pin)
    assert report.ok and not report.partial and not report.notes


def test_tensorflows_own_fingerprint_is_enough_only_if_it_covers_every_file(model, other):
    report = tfe.verify(strip_record(other))
    assert report.ok and report.partial
    assert kinds(tfe.verify(strip_record(model))) == {"fingerprint.pb": "no-fingerprint"}
    report = tfe.verify(model, allow_unrecorded=True)
    assert report.ok and report.partial and "assets/vocab.txt" in report.notes[0]
    assert kinds(tfe.verify(model, strict=True)) == {"fingerprint.pb": "no-fingerprint"}
    (model / "assets/vocab.txt").unlink()
    assert kinds(tfe.verify(model, allow_unrecorded=True)) == {"assets/vocab.txt": "missing"}


def test_a_pin_stands_in_for_a_missing_record_unless_strict(model):
    pin = tfe.read_fingerprint(model).id
    (model / "fingerprint.pb").unlink()
    assert tfe.verify(model, expect=f"  {pin.upper()}\n").ok
    assert not tfe.verify(model, expect=pin, strict=True).ok
    assert not tfe.verify(model).ok
