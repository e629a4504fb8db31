"""KerasHub presets, which keras-hub 0.32 wrote. Release 1.1 gave the classifier this ID."""

import shutil
import tarfile
from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import copied, problem_of
from tests.support import ROOT, cli

PRESETS = ROOT / "tests/releases/1.2/kinds/presets"
ID = "fp1:450a203fd060d85f655ee7a17fd2cd25408d2b544c85066bf90ff2d61f78a8ff"
PIN = f"{ID}+81332050d9f841b3d3f60c68d2f9b90c973a48a38d17d03062a9d6390e5baa88"
ADAPTER = "fp1:f30545ae690797136e0515717c783375932444870bf740b7448a41f5e0cb3c95"


@pytest.fixture(params=["classifier", "sharded"])
def preset(request, tmp_path):
    return shutil.copytree(PRESETS / request.param, tmp_path / "models/preset")


def edit(path):
    path.write_bytes(path.read_bytes() + b" ")


def test_it_is_one_model_in_a_folder_an_archive_and_a_promotion(preset, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", preset)
    promoted = tfe.promote(preset, tmp_path / "served", expect=PIN).path
    assert [tfe.compute_fingerprint(path).pin for path in (preset, archive, promoted)] == [PIN] * 3


def test_an_adapter():
    found = tfe.compute_fingerprint(PRESETS / "adapter.lora.h5")
    assert (found.kind, found.pin) == ("hdf5", ADAPTER)


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "tf-fingerprint-lock 2\n{}  p",
        "tf-fingerprint-lock 3\n{}  p",
        "tf-fingerprint-approved 1\n{}",
    ],
)
def test_no_list_admits_it_by_its_id(preset, tmp_path, text):
    for entry in (ID, PIN):
        (tmp_path / "list").write_text(text.format(entry))
        assert tfe.verify(preset, approved=tmp_path / "list").ok == (entry == PIN)


@pytest.mark.parametrize("name", ["task.json", "tokenizer.json", "preprocessor.json"])
def test_an_edit_fails_the_pin_and_the_record(preset, name):
    assert cli("write", preset).code == 0 and tfe.verify(preset, expect=PIN)
    edit(preset / name)
    assert tfe.compute_fingerprint(preset).id == ID
    kinds = [problem.kind for problem in tfe.verify(preset, expect=PIN).problems]
    assert kinds == ["changed", "unexpected-id"]


def test_other_task_weights_fail_the_pin(preset):
    shutil.copyfile(PRESETS / "classifier/model.weights.h5", preset / "task.weights.h5")
    assert tfe.compute_fingerprint(preset).id == ID and not tfe.verify(preset, expect=PIN)
    run = cli("diff", PRESETS / "classifier", preset)
    assert run.code == 1 and run.out.startswith("Changed: weights\n")


@pytest.mark.parametrize("name", ["task.json", "task.weights.h5", "model_00001.weights.h5"])
def test_damage_is_named(tmp_path, name):
    folder = shutil.copytree(PRESETS / "sharded", tmp_path / "preset")
    (folder / name).write_bytes((folder / name).read_bytes()[:2000])
    assert problem_of(folder).file == name


def test_a_plain_folder_with_a_tokenizer_keeps_its_pin(tmp_path):
    folder = copied("unzipped", tmp_path)
    (folder / "tokenizer.json").write_text("{}")
    assert "+" not in tfe.compute_fingerprint(folder).pin


# As release 1.1 wrote it for the folder of the fixture below.
OLD_LOCK = f"""tf-fingerprint-lock 2
fp1:e5474139f821d53c83ed96170f87f17d9de5958f1171c066183d552c6db496e4  both.tar/w.weights.h5
{ID}  classifier
fp1:a2ef717e0ffb909f8b525519d0adc598fbf9c41e326188cd92cf49ee095dd3d8  classifier/task.weights.h5
"""


@pytest.fixture
def with_adapters(tmp_path):
    root = tmp_path / "root"
    shutil.copytree(PRESETS / "classifier", root / "classifier")
    adapter = shutil.copy(PRESETS / "adapter.lora.h5", root)
    with tarfile.open(root / "both.tar", "w") as both, tarfile.open(root / "only.tar", "w") as only:
        for archive in (both, only):
            archive.add(adapter, "adapter.lora.h5")
        both.add(PRESETS / "classifier/model.weights.h5", "w.weights.h5")
    return root


@pytest.mark.parametrize("flags", [["--check"], ["--strict", "--check"], ["--approved"]])
def test_an_old_lock_of_a_preset_with_a_task_is_upgraded(with_adapters, tmp_path, flags):
    (tmp_path / "lock").write_text(OLD_LOCK)
    run = cli("scan", with_adapters, *flags, tmp_path / "lock")
    assert run.code == 1 and PIN in run.out and f"--lock {tmp_path / 'lock'}" in run.out
    assert cli("scan", with_adapters, "--lock", tmp_path / "lock").code == 0
    assert cli("scan", with_adapters, *flags, tmp_path / "lock").code == 0
    other = PRESETS / "sharded/model_00000.weights.h5"
    shutil.copyfile(other, with_adapters / "classifier/task.weights.h5")
    assert cli("scan", with_adapters, *flags, tmp_path / "lock").code == 1


def test_an_archive_stands_for_an_adapter_only_if_that_is_alone(with_adapters):
    weights = tfe.compute_fingerprint(PRESETS / "classifier/model.weights.h5")
    assert tfe.compute_fingerprint(with_adapters / "both.tar") == weights
    assert tfe.compute_fingerprint(with_adapters / "only.tar").pin == ADAPTER


def test_a_new_lock_has_one_model_and_fails_on_an_edit(preset, tmp_path):
    lock = tmp_path / "lock"
    assert cli("scan", preset.parent, "--all", "--lock", lock).code == 0
    assert lock.read_text() == f"tf-fingerprint-lock 3\n{PIN}  preset\n"
    assert cli("scan", preset.parent, "--check", lock).code == 0
    edit(preset / "task.json")
    assert cli("scan", preset.parent, "--check", lock).code == 1


def test_a_new_lock_covers_an_adapter(tmp_path):
    root, lock = tmp_path / "root", tmp_path / "lock"
    root.mkdir()
    shutil.copy(PRESETS / "adapter.lora.h5", root)
    assert cli("scan", root, "--all", "--lock", lock).code == 0
    assert lock.read_text() == f"tf-fingerprint-lock 3\n{ADAPTER}  adapter.lora.h5\n"
    assert cli("scan", root, "--check", lock).code == 0
    shutil.copyfile(root / "adapter.lora.h5", root / "second.h5")
    assert cli("scan", root, "--check", lock).code == 1


def test_a_promotion_by_its_pin_keeps_every_file_and_refuses_an_edit(preset, tmp_path):
    promoted = Path(tfe.promote(preset, tmp_path / "served", expect=PIN).path)
    assert {path.name for path in preset.rglob("*")} <= {path.name for path in promoted.rglob("*")}
    edit(preset / "task.json")
    with pytest.raises(tfe.FingerprintMismatchError, match="The ID is right"):
        tfe.promote(preset, tmp_path / "other", expect=PIN)
