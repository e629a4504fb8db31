"""What users stored with any release verifies in this one. Never regenerate these files."""

import dataclasses
import json
import pickle
import shutil
from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests.support import RELEASE, cli, python

RELEASES = sorted(folder.parent for folder in RELEASE.parent.glob("*/models"))
MODELS = [model for release in RELEASES for model in sorted((release / "models").iterdir())]
PICKLES = sorted(RELEASE.parent.glob("*/pickles/*.pickle"))
OF_1_2 = RELEASE.parent / "1.2"


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_a_released_model_verifies_and_keeps_every_digest(model, tmp_path):
    recorded = tfe.read_fingerprint(model)
    assert tfe.verify(model, expect=tfe.compute_fingerprint(model), strict=True).ok
    assert {
        **tfe.compute_fingerprint(model).to_dict(),
        "parents": list(recorded.parents),
    } == recorded.to_dict()
    copy = shutil.copytree(model, tmp_path / "copy")
    tfe.write_fingerprint(copy)
    assert (copy / "fingerprint.pb").read_bytes() == (model / "fingerprint.pb").read_bytes()


@pytest.mark.parametrize("line", (RELEASE.parent / "1.1/pins.tsv").read_text().splitlines())
def test_a_released_pin_holds(line):
    path, pin = line.split("\t")
    report = tfe.verify(RELEASE.parent / path, expect=pin, strict=True)
    assert report.ok and not report.notes and report.fingerprint.pin == pin


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_released_lock_file_refuses_only_its_short_entries_until_it_is_upgraded(
    release, tmp_path
):
    root, lock = release / "models", shutil.copy(release / "models.lock", tmp_path)
    found = {result.path: result.fingerprint for result in tfe.scan(root)}
    locked = dict(line.split()[::-1] for line in Path(lock).read_text().splitlines()[1:])
    assert locked == {path: fingerprint.id for path, fingerprint in found.items()}
    short = [path for path in found if found[path] != locked[path]]
    run = cli("scan", root, "--check", lock)
    assert short and run.code == 1 and f"`tf-fingerprint scan ROOT --lock {lock}`" in run.out
    assert all(found[path].pin in run.out for path in short)
    drift = cli("scan", root, "--check", lock, "--json").json["drift"]
    assert [entry["path"] for entry in drift] == short
    assert cli("scan", root, "--lock", lock).code == cli("scan", root, "--check", lock).code == 0


@pytest.mark.parametrize("header", ["", "tf-fingerprint-approved 1\n"])
def test_approve_upgrades_a_short_entry_and_keeps_its_remark(tmp_path, header):
    model, listed = RELEASE / "models/keras2_gru", tmp_path / "approved.txt"
    found, other = (
        tfe.compute_fingerprint(model),
        tfe.compute_fingerprint(RELEASE / "models/affine"),
    )
    listed.write_text(f"{header}{found.id}  # reviewed in May\n{other}\n")
    assert tfe.verify(RELEASE / "models/affine", approved=listed)
    (problem,) = tfe.verify(model, approved=listed).problems
    assert found.pin in problem.cause and f"approve MODEL --list {listed}" in problem.remedy
    assert cli("approve", model, "--list", listed).code == 0
    assert listed.read_text() == f"{header}{found}  # reviewed in May\n{other}\n"
    assert tfe.verify(model, approved=listed)


@pytest.mark.parametrize("threads", ["1", "8"])
@pytest.mark.parametrize("backend", ["upb", "python"])
def test_any_backend_and_thread_count_gives_the_same_digests(backend, threads):
    code = """
import sys, tf_fingerprint_ext as tfe
from google.protobuf.internal import api_implementation
print(api_implementation.Type(), [tfe.compute_fingerprint(m).to_dict() for m in sys.argv[1:]])
"""
    settings = {
        "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": backend,
        "TF_FINGERPRINT_THREADS": threads,
    }
    recorded = [{**tfe.read_fingerprint(model).to_dict(), "parents": []} for model in MODELS]
    assert python(code, *MODELS, **settings) == f"{backend} {recorded}\n"


def assert_holds(value, released):
    """`value` has all that the release stored in it. It may have gained fields."""
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            assert hasattr(value, field.name), f"{field.name} needs a default on the class"
        for name, inner in released.items():
            assert_holds(getattr(value, name), inner)
    elif isinstance(value, tuple):
        for item, inner in zip(value, released, strict=True):
            assert_holds(item, inner)
    else:
        assert value == released


@pytest.mark.parametrize("file", PICKLES, ids=lambda file: f"{file.parents[1].name} {file.stem}")
def test_a_released_pickle_loads_whole(file):
    released = json.loads((file.parents[1] / "pickles.json").read_text())[file.stem]
    value = pickle.loads(file.read_bytes())
    again = pickle.loads(pickle.dumps(value))
    assert type(value).__name__ == released["class"]
    assert (str(again), repr(again)) == (str(value), repr(value))
    if isinstance(value, Exception):
        assert isinstance(value, tfe.FingerprintError)
        assert str(value) == released["text"]
    else:
        assert type(value) is getattr(tfe, released["class"])
        assert_holds(value, released["fields"])
        assert again == value and hash(again) == hash(value)
    if hasattr(value, "to_dict"):
        assert json.dumps(value.to_dict()) == json.dumps(again.to_dict())


@pytest.mark.parametrize(
    "path",
    [
        "1.0/models/affine",
        "1.1/kinds/keras3.keras",
        "1.2/kinds/tflite/int8.tflite",
        "1.2/kinds/graph_def/dense.pbtxt",
        "1.2/kinds/presets/sharded",
        "1.2/kinds/presets/adapter.lora.h5",
    ],
)
def test_a_released_approved_list_holds(path):
    assert tfe.verify(RELEASE.parent / path, approved=OF_1_2 / "approved.txt").ok


def test_a_released_lock_file_of_every_kind_holds(tmp_path):
    lock = OF_1_2 / "every_kind.lock"
    assert lock.read_text().startswith("tf-fingerprint-lock 3\n")
    assert cli("scan", OF_1_2 / "kinds", "--check", lock).code == 0
    assert cli("scan", OF_1_2 / "kinds", "--all", "--lock", tmp_path / "lock").code == 0
    assert (tmp_path / "lock").read_bytes() == lock.read_bytes()


def test_a_released_log_is_continued_in_the_same_form(tmp_path, monkeypatch):
    log = shutil.copy(OF_1_2 / "events.jsonl", tmp_path / "events.jsonl")
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(log))
    assert cli("approve", RELEASE / "models/affine", "--list", tmp_path / "list").code == 0
    first, *_, last = map(json.loads, log.read_text().splitlines())
    assert {k: type(v) for k, v in first.items()} == {k: type(last[k]) for k in first}
    assert (first["event"], first["pin"]) == (last["event"], last["pin"])


def test_a_released_probe_holds():
    pytest.importorskip("tensorflow")
    affine, dense = OF_1_2 / "probes/affine.npz", OF_1_2 / "probes/dense.npz"
    assert tfe.compare_outputs(affine, RELEASE / "models/affine")
    assert tfe.compare_outputs(dense, OF_1_2 / "kinds/tflite/dense.tflite")
    assert not tfe.compare_outputs(dense, OF_1_2 / "kinds/tflite/dynamic.tflite", tolerance=0)
