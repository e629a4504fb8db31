"""Numbered folders that hold no SavedModel."""

import shutil

import pytest

from tests.comparison.stores import write
from tests.support import cli


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("train.log", 0),
        ("events.out.tfevents.1700000000.host", 0),
        (".DS_Store", 1),
        ("saved_model.pb.part", 1),
        ("assets/vocab.txt", 1),
        ("variables/part", 1),
    ],
)
def test_beside_a_sound_version_only_the_remains_of_a_model_fail(tmp_path, name, code):
    write(tmp_path / "1")
    (tmp_path / "2" / name).parent.mkdir(parents=True)
    (tmp_path / "2" / name).write_text("x")
    run = cli("scan", tmp_path, "--json")
    assert (run.code, len(run.json["notes"])) == (code, 1 - code)


def test_a_version_with_only_assets_never_matches_a_lock(tmp_path):
    root, lock = tmp_path / "root", tmp_path / "models.lock"
    for path in ("m/1", "other/1"):
        assert cli("write", write(root / path)).code == 0
    assert cli("scan", root, "--lock", lock).code == 0
    check = "scan", root, "--verify", "--check", lock
    assert cli(*check).code == 0
    (root / "m/2/assets").mkdir(parents=True)
    assert cli(*check).code == 1
    shutil.rmtree(root / "m/1")
    assert cli(*check).code == 1
