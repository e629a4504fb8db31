"""A file or a folder that is not what its name says is called what it is."""

import shutil

import h5py
import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import problem_of
from tests.support import ROOT, cli, kinds
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4321\n"


def test_a_zeroed_sector_is_damage_and_other_data_is_not(tmp_path):
    damaged = shutil.copy(ROOT / "tests/faults/zeroed_sector.weights.h5", tmp_path)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["images"], file.attrs["source"] = [1, 2], "camera"
    assert problem_of(damaged).kind == "corrupt"
    scan = cli("scan", tmp_path, "--all", "--verify", "--json")
    assert scan.code == 1
    assert [skipped["path"] for skipped in scan.json["skipped"]] == ["data.h5"]


@pytest.mark.parametrize("folders", [["assets", "variables"], ["variables"]])
def test_an_emptied_cache_entry_fails_a_scan(tmp_path, folders):
    for folder in folders:
        (tmp_path / "0a1b2c" / folder).mkdir(parents=True)
    (tmp_path / "site/variables").mkdir(parents=True)
    (tmp_path / "site/variables/colours.scss").write_text("$red: red;")
    (found,) = tfe.scan(tmp_path)
    assert (found.path, kinds(found)) == ("0a1b2c", {"saved_model.pb": "missing"})


@pytest.mark.parametrize(
    ("text", "words"),
    [("<!DOCTYPE html><p>Sign in", "an HTML or XML page"), (POINTER, "a Git LFS pointer")],
)
def test_a_failed_download_named_tflite(tmp_path, text, words):
    (tmp_path / "model.tflite").write_text(text)
    run = cli("show", tmp_path / "model.tflite")
    assert run.code == 1 and f"model.tflite is {words}" in run.out + run.err
    assert f"model.tflite is {words}" in cli("show", tmp_path).err


def test_a_frozen_graph_or_a_page_named_as_a_saved_model(tmp_path):
    graph = view.GraphDef(node=[view.NodeDef(name=b"x", op=b"Placeholder")])
    (tmp_path / "saved_model.pb").write_bytes(graph.SerializeToString())
    problem = problem_of(tmp_path)
    assert problem.kind == "misnamed" and problem.cause.startswith("is a frozen graph")
    (tmp_path / "saved_model.pb").write_text("<html>Not found</html>")
    assert problem_of(tmp_path).kind == "web-page"
