"""One file and one row make a new kind of model work everywhere."""

import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.comparison import stores
from tests.support import OTHER_ID, cli
from tests.toy_kind import write_toy
from tf_fingerprint_ext.kinds import table


@pytest.fixture
def toy(monkeypatch, tmp_path):
    monkeypatch.setitem(table.KINDS, "toy", "tests.toy_kind")
    (tmp_path / "root").mkdir()
    return write_toy(tmp_path / "root/a.toy", 3, 4)


def pin_of(path):
    return cli("show", path, "--json").json["pin"]


def test_show_and_verify(toy):
    assert "kind        toy" in cli("show", toy).out
    assert cli("verify", toy, "--allow-unrecorded").out.startswith("PARTIAL")
    assert cli("verify", toy, "--strict").code == 1
    assert cli("verify", toy, "--strict", "--deny=all", "--expect", pin_of(toy)).code == 0
    assert cli("verify", toy, "--expect", OTHER_ID).code == 1
    toy.write_bytes(b"TOY1x")
    assert "a.toy is corrupt: it is no whole toy" in cli("verify", toy).out


def test_messages_name_it(toy):
    assert "is a toy, which cannot hold a record" in cli("write", toy).err
    assert " or a toy." in cli("show", toy.parent / "absent").err
    assert "its kind is toy" in cli("normalize", toy, toy.with_name("b.toy")).err


def test_scan_locks_and_approved_lists(toy, tmp_path):
    root, lock = toy.parent, tmp_path / "lock"
    assert "a.toy\n1 model." in cli("scan", root).out
    assert cli("scan", root, "--all", "--lock", lock).code == 0
    assert lock.read_text().endswith(f"{pin_of(toy)}  a.toy\n")
    assert cli("scan", root, "--approved", lock).code == 0
    assert cli("verify", toy, "--approved", lock).code == 0
    write_toy(toy, 3, 5)
    assert (
        cli("scan", root, "--check", lock).code == cli("scan", root, "--approved", lock).code == 1
    )


def test_diff_and_origin(toy, tmp_path):
    (movement,) = tfe.diff(toy, write_toy(tmp_path / "b.toy", 3, 5)).movements
    assert (movement.where, movement.relative) == ("w", pytest.approx(0.2))
    stores.write(tmp_path / "export", {"kernel": [3.0, 4.0]})
    assert tfe.origin(tmp_path / "export", tmp_path).best == str(toy)


@pytest.mark.parametrize("target", ["served/b.toy", "served/", "served.tar.gz"])
def test_promote(toy, tmp_path, target):
    done = tfe.promote(toy, f"{tmp_path}/{target}", expect=pin_of(toy))
    assert done.copied and pin_of(done.path) == pin_of(toy)


def test_an_archive_stands_for_it(toy, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed/toys", "zip", toy.parent)
    assert pin_of(archive) == pin_of(toy)
    (found,) = tfe.scan(tmp_path / "packed", all_kinds=True)
    assert (found.path, found.fingerprint.kind) == ("toys.zip", "toy")
