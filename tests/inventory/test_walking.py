"""What a scan takes for a model, what it names as skipped, and what it says of versions."""

import pytest

from tests.inventory.trees import place, place_checkpoint, touch, verdicts
from tests.support import HAS_ONE_USER, cli, python


@pytest.mark.parametrize(
    "left",
    [
        "2/assets/vocab.txt",
        "2/assets.extra/warm",
        "2/variables/variables_temp/part-00000",
        "2/.saved_model.pb.x81Kq",
        "2/saved_model.pb.tmp",
        "0/",
        "10/assets/",
    ],
)
def test_a_version_without_a_graph_fails(tmp_path, left):
    root, lock = tmp_path / "root", tmp_path / "lock"
    place(root, "m/1")
    assert cli("scan", root, "--lock", lock).code == 0
    if left.endswith("/"):
        (root / "m" / left).mkdir(parents=True)
    else:
        touch(root / "m", left)
    run = cli("scan", root, "--verify", "--check", lock, "--json")
    version = "m/" + left.partition("/")[0]
    assert (run.code, verdicts(run)) == (1, {"m/1": True, version: False})
    assert [(d["path"], d["kind"]) for d in run.json["drift"]] == [(version, "added")]


def test_broken_versions_for_triton_and_behind_links(tmp_path):
    place(tmp_path, "m/1/model.savedmodel")
    touch(tmp_path, "m/2/model.savedmodel/assets/a", "m/config.pbtxt")
    (tmp_path / "m/3").symlink_to("nowhere")
    assert verdicts(cli("scan", tmp_path, "--json")) == {
        "m/1/model.savedmodel": True,
        "m/2/model.savedmodel": False,
        "m/3": False,
    }


def test_other_projects_files_are_no_models(tmp_path):
    place(tmp_path, "m/1")
    touch(tmp_path, "infra/variables/variables.tf", "site/assets/a.css", "data/0/a.png")
    touch(tmp_path, "blog/2024/assets/a.png", "m/logs/events", "m/2/logs/events")
    run = cli("scan", tmp_path, "--verify", "--json")
    assert (run.code, verdicts(run), run.json["skipped"]) == (0, {"m/1": True}, [])
    assert [note.split()[0] for note in run.json["notes"]] == ["'blog/2024'", "'m/2'"]


def test_versions_that_serving_would_ignore_are_noted(tmp_path):
    for path in ("a/v0.1", "b/1", "b/2-new", "c/mnist"):
        place(tmp_path, path)
    (tmp_path / "b/latest").symlink_to("1")
    run = cli("scan", tmp_path, "--verify")
    notes = [line.split(",")[0] for line in run.out.splitlines() if line.startswith("note")]
    assert run.code == 0
    assert notes == [f"note: TensorFlow Serving would ignore '{p}'" for p in ("a/v0.1", "b/2-new")]


def test_each_file_that_is_named_as_a_model_is_read_or_named(tmp_path):
    read = ["a.KERAS", "b.h5", "c.hdf5", "d.tflite", "e.tar.gz", "f.zip", "m/best.weights.h5"]
    read += ["w.weights.json"]
    place(tmp_path, "m", "keras2_gru")
    touch(tmp_path, *read, "g.7z", "h.pb", "._a.keras", "w_00000.weights.h5", "notes.txt")
    place_checkpoint(tmp_path, "run/ckpt-1")
    run = cli("scan", tmp_path, "--duplicates", "--json")
    assert [item["path"] for item in run.json["skipped"]] == ["g.7z", "h.pb"]
    assert run.code == 1
    assert verdicts(run) == {"m": True, "run/ckpt-1": True, **dict.fromkeys(read, False)}
    text = cli("scan", tmp_path).out
    assert "skipped   g.7z: a kind of archive, which gets no ID" in text
    assert "10 models, 8 failed, 2 skipped." in text


@pytest.mark.skipif(HAS_ONE_USER, reason="the sandbox has no other user")
def test_a_closed_lost_and_found_is_skipped(tmp_path):
    place(tmp_path, "1")
    (tmp_path / "lost+found").mkdir(0o000)
    code = """
import os, sys
from tf_fingerprint_ext.cli.main import Output, _parser
os.chdir(sys.argv[1])
args = _parser("scan").parse_args(["scan", ".", "--verify"])
args.run(args, Output(True))  # It imports all that the next run needs.
if os.geteuid() == 0:
    os.chroot(".")
    os.seteuid(65534)
print(args.run(args, Output(False))[0])
"""
    tmp_path.chmod(0o755)
    *_, skipped, totals, exit_code = python(code, tmp_path).splitlines()
    assert skipped.startswith("skipped   lost+found")
    assert (totals, exit_code) == ("1 model, 1 skipped.", "0")
