"""`write` and `verify` for Keras files and checkpoints."""

import json
import os
import zipfile

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, copied, edited_config, members, model_at
from tests.support import OTHER_ID, cli, flip, kinds
from tests.test_release_kinds import IDS
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.verification.checking import check_files
from tf_fingerprint_ext.verification.policy import Level, Policy

ID = IDS["keras3.keras"][1]
PARENT = "fp1:" + "cd" * 32


@pytest.fixture
def archive(tmp_path):
    return copied("keras3.keras", tmp_path)


def comment_of(path):
    with zipfile.ZipFile(path) as opened:
        return opened.comment


def set_comment(path, comment):
    with zipfile.ZipFile(path, "a") as opened:
        opened.comment = comment


@pytest.mark.parametrize("name", ["keras3.keras", "unzipped"])
def test_write_then_verify(tmp_path, name):
    path = copied(name, tmp_path)
    assert list(kinds(tfe.verify(path)).values()) == ["no-fingerprint"]
    assert tfe.verify(path, expect=ID).ok and not tfe.verify(path, expect=ID, strict=True).ok
    assert tfe.write_fingerprint(path, parents=OTHER_ID).id == ID
    assert tfe.write_fingerprint(path, parents=PARENT).parents == (OTHER_ID, PARENT)
    report = tfe.verify(path, strict=True)
    assert report.ok and not report.partial and report.fingerprint.parents == (OTHER_ID, PARENT)
    recorded = tfe.read_fingerprint(path)
    assert (recorded.id, recorded.kind, recorded.parents) == (ID, "keras", (OTHER_ID, PARENT))
    assert kinds(tfe.verify(path, expect=OTHER_ID)) == {".": "unexpected-id"}


def test_a_folder_gains_no_file_and_keeps_its_metadata(tmp_path):
    folder = copied("unzipped", tmp_path)
    tfe.write_fingerprint(folder)
    assert sorted(os.listdir(folder)) == ["config.json", "metadata.json", "model.weights.h5"]
    keys = set(json.loads((folder / "metadata.json").read_text()))
    assert keys == {"keras_version", "date_saved", "tf_fingerprint_ext"}


def test_only_the_comment_changes_and_a_users_own_words_stay(archive):
    set_comment(archive, b"Trained on Tuesday.")
    tfe.write_fingerprint(archive)
    set_comment(archive, comment_of(archive) + b"\nApproved.")
    tfe.write_fingerprint(archive, parents=PARENT)
    first, record, last = comment_of(archive).split(b"\n")
    assert (first, last) == (b"Trained on Tuesday.", b"Approved.") and PARENT.encode() in record
    assert members(archive) == members(KINDS / "keras3.keras")
    assert tfe.verify(archive, strict=True).ok


def test_a_kill_at_any_byte_loses_nothing(archive):
    """The comment is appended first and its length is set last, so these are all the states."""
    before = archive.read_bytes()
    inode = archive.stat().st_ino
    tfe.write_fingerprint(archive)
    after = archive.read_bytes()
    assert archive.stat().st_ino == inode and after.startswith(before[:-2])
    for size in [*range(len(before), len(after), 61), len(after)]:
        archive.write_bytes(before + after[len(before) : size])
        assert members(archive) == members(KINDS / "keras3.keras")
        assert kinds(tfe.verify(archive)) == {archive.name: "no-fingerprint"}
        tfe.write_fingerprint(archive)
        assert archive.read_bytes() == after


def test_links(archive, tmp_path):
    os.link(archive, tmp_path / "cache")
    (tmp_path / "latest.keras").symlink_to(archive)
    tfe.write_fingerprint(tmp_path / "latest.keras")
    assert (tmp_path / "latest.keras").is_symlink() and tfe.verify(archive).ok
    assert (tmp_path / "cache").read_bytes() == (KINDS / "keras3.keras").read_bytes()


def test_a_changed_model_under_its_old_record(archive):
    tfe.write_fingerprint(archive, parents=PARENT)
    comment = comment_of(archive)
    with edited_config(archive) as config:
        config["config"]["layers"][2]["config"]["activation"] = "tanh"
    set_comment(archive, comment)
    for command in ("verify", "write"):
        run = cli(command, archive)
        assert (
            run.code == 1
            and f"changed in program since it was recorded as {ID}" in run.out + run.err
        )
    assert check_files(
        locate(archive), Policy(Level.ON), for_load=True, trust_record=True
    ).verdict.problems
    assert tfe.write_fingerprint(archive, force=True).parents == ()
    assert tfe.verify(archive).ok


def test_an_untouched_file_is_trusted_without_parsing_it():
    checked = check_files(
        locate(KINDS / "recorded.keras"), Policy(Level.ON), for_load=True, trust_record=True
    )
    assert (
        not checked.verdict.problems
        and checked.findings.model is None
        and checked.changed_files() == []
    )
    assert checked.verdict.fingerprint.id == IDS["recorded.keras"][1]


@pytest.mark.exhaustive
def test_any_damage_to_the_record_fails_until_it_is_forced(archive):
    tfe.write_fingerprint(archive)
    whole, length = archive.read_bytes(), len(comment_of(archive))
    for at in [*range(1, length, 37), length, None]:
        archive.write_bytes(whole if at else whole[:-1])
        if at:
            flip(archive, -at)
        assert kinds(tfe.verify(archive)) == {archive.name: "corrupt"}
        assert cli("write", archive).code == 1
        tfe.write_fingerprint(archive, force=True)
        assert tfe.verify(archive, strict=True).ok


def test_too_many_parents_for_a_comment(archive):
    with pytest.raises(tfe.FingerprintError, match="65,535 bytes at most"):
        tfe.write_fingerprint(archive, parents=[f"fp1:{n:064x}" for n in range(1000)])
    assert archive.read_bytes() == (KINDS / "keras3.keras").read_bytes()


@pytest.mark.parametrize("name", ["keras2.h5", "keras3.weights.h5", "tf1", "tf2"])
def test_files_without_a_record_fail_unless_they_are_expected(tmp_path, name):
    path, pin = copied(name, tmp_path), tfe.compute_fingerprint(KINDS / name).pin
    assert cli("verify", path).code == 1
    report = tfe.verify(path, allow_unrecorded=True)
    assert report.ok and report.partial and "--expect" in report.notes[0]
    assert list(kinds(tfe.verify(path, strict=True)).values()) == ["no-fingerprint"]
    pinned = tfe.verify(path, expect=pin, strict=True)
    assert pinned.ok and not pinned.partial
    assert not tfe.verify(path, expect=OTHER_ID).ok
    before = model_at(path).files
    run = cli("write", path)
    assert run.code == 2 and pin in run.err and model_at(path).files == before


@pytest.mark.parametrize("line", [2, 3])
def test_keras_loads_a_recorded_file_without_unpacking_it(line, request, tmp_path, monkeypatch):
    pytest.importorskip("keras")
    keras, path = request.getfixturevalue(f"keras{line}"), tmp_path / "m.keras"
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    model.save(path)
    tfe.write_fingerprint(path)
    monkeypatch.delattr(zipfile.ZipFile, "extractall")
    loaded = keras.models.load_model(path)
    assert (loaded.get_weights()[0] == model.get_weights()[0]).all()
