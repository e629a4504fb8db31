"""A save that is killed at each of its steps. Stored models stand in for the library's work."""

import errno
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS
from tests.support import RELEASE, SHARD, flip
from tf_fingerprint_ext.integration.saving import Save, checked_save
from tf_fingerprint_ext.storage import renaming

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
MODELS = RELEASE / "models"
STEPS = ("os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir", "os.truncate", "os.chmod")


def copy(source, path):
    if source.is_dir():
        shutil.copytree(source, path)
    elif source.suffix == ".json":
        shutil.copytree(source.parent, Path(path).parent, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, path)


def save(source, target):
    by_keras = not (source / "saved_model.pb").exists()
    return checked_save(Save(lambda path: copy(source, path), target, None, by_keras))


def survives(step, source, target):
    """Saves in a process that dies at its step of this number, unless it has fewer."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, 9)
        return code == 0
    steps = itertools.count()
    sys.addaudithook(lambda event, _: event in STEPS and next(steps) == step and os._exit(9))
    try:
        save(source, target)
        os._exit(0)
    finally:
        os._exit(1)


def whole_model(target):
    """What loads from the target, or else from the folder that the error names."""
    report = tfe.verify(target, allow_unrecorded=True)
    if report:
        return report.fingerprint, False
    rescue = Path(report.problems[0].cause.partition("The new model is whole in ")[2])
    assert rescue.name.endswith("new-model"), report.problems
    report = tfe.verify(rescue if target.is_dir() else rescue / target.name, allow_unrecorded=True)
    assert report, report.problems
    return report.fingerprint, True


def sharded(folder, value):
    h5py = pytest.importorskip("h5py")
    shutil.copytree(KINDS / "sharded", folder)
    for shard in folder.glob("*.h5"):
        with h5py.File(shard, "r+") as file:
            file.visititems(
                lambda _, item: item.__setitem__(..., value) if hasattr(item, "shape") else None
            )
    return folder / "m.weights.json"


@pytest.mark.parametrize(
    "case", ["folder", "no exchange", "with logs", "file", "mounted file", "shards"]
)
@pytest.mark.exhaustive
def test_a_kill_at_any_step_leaves_one_model_whole(tmp_path, monkeypatch, case):
    old, new = MODELS / "lookup", MODELS / "affine"
    if case in ("file", "mounted file"):
        old, new = KINDS / "keras3.keras", KINDS / "keras2.keras"
    elif case == "shards":
        old, new = sharded(tmp_path / "old", 1), sharded(tmp_path / "new", 2)
    if case == "no exchange":
        monkeypatch.setattr(renaming, "exchange", lambda *_: False)
    if case == "mounted file":

        def replace(source, target, original=os.replace):
            if Path(target).parent.name.isdigit():
                raise OSError(errno.EBUSY, "busy")
            original(source, target)

        monkeypatch.setattr(os, "replace", replace)
        monkeypatch.setattr(Path, "unlink", lambda path, missing_ok=False: replace(path, path))
    before, after = tfe.compute_fingerprint(old), tfe.compute_fingerprint(new)
    assert before != after
    seen = set()
    for step in itertools.count():
        target = tmp_path / str(step) / old.name
        target.parent.mkdir()
        copy(old, target)
        mine = (target if old.is_dir() else target.parent) / (
            "logs/a" if case == "with logs" else "a"
        )
        mine.parent.mkdir(exist_ok=True)
        mine.write_text("mine")
        finished = survives(step, new, target)
        seen.add(whole_model(target))
        assert mine.read_text() == "mine"
        if finished:
            break
    in_one_step = case in ("folder", "file")
    assert seen == {(before, False), (after, False), *([] if in_one_step else [(after, True)])}
    assert not list(target.parent.rglob(".*new-model")) and not list(
        target.parent.glob(".staging*")
    )


def test_the_next_save_clears_up_after_a_kill(model, monkeypatch):
    monkeypatch.setattr(renaming, "exchange", lambda *_: False)
    for step in itertools.count():
        if survives(step, MODELS / "affine", model) or not tfe.verify(model):
            break
    assert whole_model(model)[1]
    assert save(MODELS / "tiny", model) == tfe.verify(model, strict=True).fingerprint
    assert not list(model.parent.rglob(".*"))


@pytest.mark.parametrize("exchanges", [True, False])
def test_the_earlier_files_go_and_the_users_stay(model, monkeypatch, exchanges):
    if not exchanges:
        monkeypatch.chdir(model)
    mine = ["README.md", "assets/logo.png", "assets.extra/warmup"]
    for name in (*mine, "variables/variables.data-00001-of-00002"):
        (model / name).parent.mkdir(exist_ok=True)
        (model / name).write_text("text")
    model.chmod(0o750)
    folder = model.stat().st_ino
    saved = save(MODELS / "affine", model)
    files = sorted(str(path.relative_to(model)) for path in model.rglob("*") if path.is_file())
    assert files == sorted(
        [*mine, "fingerprint.pb", "saved_model.pb", SHARD, "variables/variables.index"]
    )
    assert tfe.verify(model, expect=saved, strict=True).notes == ()
    assert model.stat().st_mode & 0o777 == 0o750 and (model.stat().st_ino != folder) == exchanges


@pytest.mark.parametrize("name", ["m", "m.keras"])
def test_a_link_stays_and_what_it_leads_to_is_replaced(tmp_path, name):
    old, new = MODELS / "lookup", MODELS / "affine"
    if name == "m.keras":
        old, new = KINDS / "keras3.keras", KINDS / "keras2.keras"
    copy(old, tmp_path / "blob")
    (tmp_path / name).symlink_to("blob")
    saved = save(new, tmp_path / name)
    assert (tmp_path / name).is_symlink() and tfe.verify(tmp_path / name, expect=saved, strict=True)


@pytest.mark.parametrize("mode", ["warn", "on"])
def test_a_new_model_that_is_damaged_replaces_nothing(model, other, mode):
    earlier = tfe.read_fingerprint(model)
    os.truncate(other / SHARD, 3)
    with tfe.mode(mode), pytest.raises(tfe.FingerprintMismatchError, match="which is as it was"):
        save(other, model)
    assert tfe.verify(model, expect=earlier, strict=True)


def test_a_failure_of_the_library_leaves_nothing_behind(model):
    def fail(path):
        flip(shutil.copytree(MODELS / "affine", Path(path)) / SHARD)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        checked_save(Save(fail, model, None))
    assert tfe.verify(model, strict=True) and os.listdir(model.parent) == ["model"]


def test_a_model_that_cannot_take_its_place_is_kept(tmp_path):
    (tmp_path / "m.keras").mkdir()
    with pytest.raises(tfe.FingerprintError, match="is a folder") as failure:
        save(KINDS / "keras3.keras", tmp_path / "m.keras")
    assert tfe.verify(str(failure.value).rpartition("is saved at ")[2], strict=True)


def test_nothing_is_removed_through_a_link(model, tmp_path):
    shared = shutil.move(model / "assets", tmp_path / "shared")
    (model / "assets").symlink_to(shared)
    saved = save(MODELS / "affine", model)
    assert (shared / "vocab.txt").exists() and tfe.verify(model, expect=saved, strict=True)


def test_a_keras_folder_loses_only_the_assets_of_its_layers(tmp_path):
    target = shutil.copytree(KINDS / "unzipped", tmp_path / "m")
    for name in ("assets/plots/loss.png", "assets/layers/lookup/vocabulary.txt"):
        (target / name).parent.mkdir(parents=True)
        (target / name).write_text("text")
    save(KINDS / "unzipped", target)
    assert [path.name for path in target.glob("assets/**/*.*")] == ["loss.png"]


def test_an_empty_file_that_is_open_gets_the_model(tmp_path):
    with open(tmp_path / "m.keras", "w+b") as file:
        save(KINDS / "keras3.keras", file.name)
        assert file.read() == (tmp_path / "m.keras").read_bytes() != b""


def test_a_rescue_folder_does_not_count_against_a_sound_model(model):
    (model / ".tfe-tmp-new-model").mkdir()
    assert tfe.verify(model, strict=True)
