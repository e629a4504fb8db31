import errno
import os
import shutil
import tarfile
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests.publishing.files import contents, names, released
from tests.support import HAS_ONE_USER, OTHER_ID, RELEASE, SHARD, cli, flip
from tf_fingerprint_ext.publishing import promoting
from tf_fingerprint_ext.storage import private, renaming, staging
from tf_fingerprint_ext.storage.snapshot import Snapshot


def pin(path):
    return tfe.compute_fingerprint(path).pin


@pytest.fixture
def base(tmp_path):
    (tmp_path / "serving").mkdir()
    return tmp_path / "serving"


def test_the_copy_has_every_file_and_the_source_stays(model, base):
    (model / "docs").mkdir()
    (model / "docs/card.md").write_text("A card.")
    before = contents(model)
    done = tfe.promote(model, base / "m/1", expect=pin(model))
    assert (done.path, done.copied, done.version) == (str(base / "m/1"), True, None)
    assert done.fingerprint == tfe.read_fingerprint(model)
    assert contents(base / "m/1") == before == contents(model)
    assert (names(base), names(base / "m")) == (["m"], ["1"])


def test_the_command(model, other, base):
    approved = base.parent / "approved.txt"
    approved.write_bytes(f'\ufeff# Tuesday\r\n"{pin(model).upper()}"\r\n'.encode())
    run = cli("promote", model, base, "--approved", approved, "--next")
    assert (run.code, run.out) == (0, f"PROMOTED {base / '1'}  {pin(model)}\n")
    run = cli("promote", model, base / "1", "--expect", OTHER_ID, "--expect", pin(model))
    assert (run.code, run.out) == (0, f"PRESENT  {base / '1'}  {pin(model)}\n")
    assert cli("promote", other, base, "--expect", pin(other), "--next", "--json").json == {
        "path": str(base / "2"),
        "ok": True,
        "id": pin(other),
        "pin": pin(other),
        "kind": "saved_model",
        "copied": True,
        "version": 2,
        "notes": [],
    }
    refused = cli("promote", other, base, "--approved", approved, "--next", "--json")
    assert (refused.code, refused.json["problems"][0]["kind"]) == (1, "unexpected-id")
    assert cli("promote", other, base / "1", "--expect", pin(other)).code == 2
    for empty in ("--expect", "--approved"):
        assert cli("promote", other, base / "3", empty, "").code == 2
    assert names(base) == ["1", "2"]


@pytest.mark.parametrize(
    "wanted",
    [
        {},
        {"expect": None},
        {"approved": None},
        {"approved": []},
        {"expect": []},
        {"expect": OTHER_ID, "approved": [OTHER_ID]},
    ],
)
def test_it_never_runs_without_one_gate(model, base, wanted):
    with pytest.raises(ValueError):
        tfe.promote(model, base / "1", **wanted)
    assert names(base) == []


DAMAGE = {
    "weights": lambda model: flip(model / SHARD),
    "asset": lambda model: flip(model / "assets/vocab.txt"),
    "no index": lambda model: (model / "variables/variables.index").unlink(),
    "warm-up": lambda model: shutil.copytree(model / "assets", model / "assets.extra"),
    "dangling": lambda model: (model / "assets/more.txt").symlink_to("nowhere"),
    "fifo": lambda model: os.mkfifo(model / "keras_metadata.pb"),
}


@pytest.mark.parametrize("target", ["new/m/1", "empty", "m.tar.gz"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_refusal_leaves_nothing_behind(tmp_path, base, damage, target):
    model = released("lookup", tmp_path / "model")
    (model / "tfhub_module.pb").write_bytes(b"\x08\x03")  # So that the pin is no bare ID.
    expect = tfe.write_fingerprint(model, force=True).pin
    (base / "empty").mkdir()
    DAMAGE[damage](model)
    with pytest.raises(tfe.FingerprintMismatchError) as raised:
        tfe.promote(model, base / target, expect=expect)
    assert raised.value.path == str(model)
    assert list(base.rglob("*")) == [base / "empty"]


def test_it_is_the_copy_that_is_checked(model, base, monkeypatch):
    def faulty(self, folder, wanted, copy_to=Snapshot.copy_to):
        copy_to(self, folder, wanted)
        flip(type(base)(folder, SHARD))

    monkeypatch.setattr(Snapshot, "copy_to", faulty)
    with pytest.raises(tfe.FingerprintMismatchError):
        tfe.promote(model, base / "1", expect=pin(model))
    assert names(base) == []


def test_a_full_disk_leaves_nothing_behind(model, base, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    run = cli("promote", model, base / "1", "--expect", pin(model))
    assert (run.code, names(base)) == (2, [])
    assert f"Cannot write {base / '1'}: No space left on device" in run.err


def test_links_become_files(model, base):
    (model / "assets/vocab.txt").rename(base.parent / "vocab.txt")
    (model / "assets/vocab.txt").symlink_to(base.parent / "vocab.txt")
    tfe.promote(model, base / "1", expect=pin(model))
    assert not (base / "1/assets/vocab.txt").is_symlink()


OCCUPANTS = {
    "another model": lambda path: released("affine", path),
    "a damaged twin": lambda path: flip(released("lookup", path) / SHARD),
    "half a twin": lambda path: (released("lookup", path) / "saved_model.pb").unlink(),
    "another pin": lambda path: shutil.copytree(
        released("lookup", path) / "assets", path / "assets.extra"
    ),
    "a file": lambda path: path.write_text("mine"),
    "notes": lambda path: shutil.copytree(RELEASE / "pickles", path),
    "a dangling link": lambda path: path.symlink_to("nowhere"),
}


@pytest.mark.parametrize("occupant", OCCUPANTS)
def test_it_never_overwrites(model, other, base, occupant):
    OCCUPANTS[occupant](base / "1")
    before = contents(base)
    with pytest.raises(tfe.FingerprintError, match="exists already") as raised:
        tfe.promote(model, base / "1", approved=[pin(model), pin(other)])
    assert not isinstance(raised.value, tfe.FingerprintMismatchError)
    assert (contents(base), names(base)) == (before, ["1"])


def test_a_target_that_is_the_model_already_is_left_alone(model, base):
    before = (released("lookup", base / "1") / SHARD).stat()
    assert not tfe.promote(model, base / "1", expect=pin(model)).copied
    assert (base / "1" / SHARD).stat().st_ino == before.st_ino


def test_an_empty_folder_is_filled_and_not_replaced(model, base):
    before = base.stat()
    assert tfe.promote(model, base, expect=pin(model)).copied
    assert (base.stat().st_ino, contents(base)) == (before.st_ino, contents(model))


@pytest.mark.parametrize("options", [{}, {"next": True}])
def test_the_target_cannot_be_in_the_source(model, options):
    before = contents(model)
    with pytest.raises(ValueError, match="lies inside the model"):
        tfe.promote(model, model / "assets/1", expect=pin(model), **options)
    assert contents(model) == before


def test_an_unchecked_model_does_not_come_along(model, base):
    released("affine", model / "model.savedmodel")
    done = tfe.promote(model, base / "1", expect=pin(model))
    assert contents(base / "1") == contents(RELEASE / "models/lookup")
    assert "model.savedmodel/fingerprint.pb" in done.notes[-1]


def test_from_an_archive_to_a_folder_and_to_an_archive(model, base, tmp_path):
    (tmp_path / "inference.py").write_text("pass")
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.add(model, "export/7")
        archive.add(tmp_path / "inference.py", "code/inference.py")
    tfe.promote(tmp_path / "model.tar.gz", base / "1", expect=pin(model))
    assert contents(base / "1") == contents(model)
    for copied in (True, False):
        done = tfe.promote(tmp_path / "model.tar.gz", base / "m.tgz", expect=pin(model), trust=True)
        assert done.copied == copied
    with tarfile.open(base / "m.tgz") as archive:
        assert {"code/inference.py", "export/7/saved_model.pb"} <= set(archive.getnames())


def test_next_goes_by_number(model, base):
    for name in ("9", "00000123", "124.bak", "٩٩٩", "9" * 30):
        (base / name).mkdir()
    assert tfe.promote(model, base, expect=pin(model), next=True).version == 124
    assert contents(base / "124") == contents(model)


def test_next_repeats_nothing_but_can_roll_back(model, other, base):
    approved = [pin(model), pin(other)]
    done = [
        tfe.promote(source, base / "m", approved=approved, next=True)
        for source in (model, model, other, model)
    ]
    assert [(d.version, d.copied) for d in done] == [(1, True), (1, False), (2, True), (3, True)]


def test_next_wants_a_base_folder(model, other):
    for wrong in (other, other / "saved_model.pb"):
        with pytest.raises(ValueError, match="the folder that holds the numbered versions"):
            tfe.promote(model, wrong, expect=pin(model), next=True)


@pytest.mark.parametrize("exclusive_rename", [True, False])
def test_rivals_that_chose_one_number_each_get_their_own(base, monkeypatch, exclusive_rename):
    sources = [RELEASE / "models" / name for name in ("affine", "lookup", "tiny", "busy")]
    together, waited = threading.Barrier(len(sources)), set()

    def put_in_place(staged, *rest, original=staging.put_in_place):
        if staged not in waited:
            waited.add(staged)
            together.wait(60)
        return original(staged, *rest)

    monkeypatch.setattr(staging, "put_in_place", put_in_place)
    if not exclusive_rename:  # As on NFS.
        monkeypatch.setattr(renaming, "_rename", lambda *_: False)
    with ThreadPoolExecutor(len(sources)) as pool:
        done = list(
            pool.map(
                lambda s: tfe.promote(s, base / "m", expect=pin(s), next=True, trust=True), sources
            )
        )
    assert (names(base), names(base / "m")) == (["m"], ["1", "2", "3", "4"])
    for source, promotion in zip(sources, done, strict=True):
        assert contents(base / "m" / str(promotion.version)) == contents(source)


def test_next_stays_above_what_came_during_the_copy(model, base, monkeypatch):
    def slow(*arguments, check_copy=promoting._check_copy):
        released("affine", base / "7")
        return check_copy(*arguments)

    monkeypatch.setattr(promoting, "_check_copy", slow)
    assert tfe.promote(model, base, expect=pin(model), next=True).version == 8


def test_what_a_killed_run_left_is_swept_but_not_a_live_one(model, base):
    released("affine", base / ".staging.tfe-tmp-0123456789abcdef/work")
    with staging.hidden_folder(base) as live:
        tfe.promote(model, base / "1", expect=pin(model))
        assert names(base) == [live.parent.name, "1"]


def test_a_base_folder_without_next_gets_the_hint(model, base):
    released("affine", base / "1")
    run = cli("promote", model, base, "--expect", pin(model))
    assert (run.code, names(base)) == (2, ["1"])
    assert "Use `--next`" in run.err


@pytest.mark.parametrize("target", ["models:/scorer/1", "runs:/abc/model"])
def test_an_mlflow_uri_is_no_target(model, target):
    for options in (["normalize"], ["promote", "--next", "--expect", pin(model)]):
        run = cli(*options, model, target)
        assert run.code == 2 and f"Cannot write {target}" in run.err


def test_next_reads_any_version_that_serving_reads(model, other, base):
    for name in (str(2**63 - 2), str(2**63)):
        (base / name).mkdir()
    assert tfe.promote(model, base, expect=pin(model), next=True).version == 9223372036854775807
    with pytest.raises(tfe.FingerprintError, match="the highest version that a server can read"):
        tfe.promote(other, base, expect=pin(other), next=True)


@pytest.mark.parametrize("target", ["m/1", ".", "m.zip"])
@pytest.mark.parametrize(("mask", "count"), [(0o077, 1), (0o027, 0)])
def test_a_copy_that_only_its_owner_can_read_gets_a_note(model, base, target, mask, count):
    before = os.umask(mask)
    try:
        notes = tfe.promote(model, base / target, expect=pin(model)).notes
    finally:
        os.umask(before)
    assert ["Only its owner can read" in note for note in notes] == [True] * count


@pytest.mark.skipif(HAS_ONE_USER, reason="the sandbox has no other user")
def test_a_fresh_volume(model):
    with tempfile.TemporaryDirectory() as top, private.filling("a copy made as root"):
        source, volume, user = shutil.copytree(model, f"{top}/m"), f"{top}/v", os.geteuid()
        tfe.promote(source, tempfile.mkdtemp(dir=top), expect=pin(model))  # For the late imports.
        os.mkdir(volume)
        os.mkdir(f"{volume}/lost+found", 0)
        os.chmod(top, 0o755)
        os.chmod(volume, 0o777)
        os.seteuid(user or 65534)  # Root can read anything.
        try:
            runs = [tfe.promote(source, volume, expect=pin(source)).copied for _ in "ab"]
        finally:
            os.seteuid(user)
        assert runs == [True, False]


@pytest.mark.parametrize("exists", [True, False])
def test_without_hard_links_the_graph_goes_last(model, base, monkeypatch, exists):
    def no_link(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    def rename(source, target, original=os.rename):
        if base in Path(target).parents:
            renamed.append(str(target))
        original(source, target)

    renamed = []
    if exists:
        (base / "1").mkdir()
    monkeypatch.setattr(os, "link", no_link)
    monkeypatch.setattr(renaming, "_rename", lambda *_: False)
    monkeypatch.setattr(os, "rename", rename)
    monkeypatch.setattr(Path, "rename", rename)  # Python 3.10 has its own reference to it.
    tfe.promote(model, base / "1", expect=pin(model))
    assert renamed[-1] == str(base / "1/saved_model.pb")
    assert (names(base), contents(base / "1")) == (["1"], contents(model))
