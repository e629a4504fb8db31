"""ONNX Runtime under an approved list."""

import importlib.util
import os
import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.integration.environments import make_python, run
from tests.opaque_files import OPAQUE
from tests.support import OTHER_ID, flip

if importlib.util.find_spec("tensorflow"):
    pytest.skip("these tests are for an environment without TensorFlow", allow_module_level=True)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ort = pytest.importorskip("onnxruntime")
np = pytest.importorskip("numpy")

Refused = tfe.FingerprintMismatchError
SCRIPT = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
print(session.run(None, {"x": numpy.ones(2, "float32")})[0])
"""


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(OPAQUE / "onnx", tmp_path / "onnx") / "model.onnx"


@pytest.fixture
def gate(model):
    with tfe.install(approved=[tfe.compute_fingerprint(p) for p in (model, OPAQUE / "plain.ort")]):
        yield


def outputs(session):
    return session.run(None, {"x": np.ones(2, "float32")})[0].tolist()


def test_an_unedited_script_runs_only_the_approved_model(model, tmp_path):
    python, script = make_python(tmp_path / "env"), tmp_path / "serve.py"
    script.write_text(SCRIPT)
    (tmp_path / "approved.txt").write_text(str(tfe.compute_fingerprint(model)))

    def serve(path):
        return run(python, script, path, TF_FINGERPRINT_APPROVED=tmp_path / "approved.txt")

    accepted = serve(model)
    assert accepted.stdout == "[2. 3.]\n" and "Accepted" in accepted.stderr
    flip(model.with_name("weights.data"))
    for path in (OPAQUE / "plain.onnx", model):
        refused = serve(path)
        assert (refused.returncode, refused.stdout) == (1, "") and "Refused" in refused.stderr


@pytest.mark.usefixtures("gate")
def test_the_ort_format_as_a_path_and_as_bytes():
    for given in (OPAQUE / "plain.ort", (OPAQUE / "plain.ort").read_bytes()):
        assert outputs(ort.InferenceSession(given)) == [2, 3]
    with pytest.raises(Refused):
        ort.InferenceSession((OPAQUE / "plain.onnx").read_bytes())


@pytest.mark.usefixtures("gate")
def test_bytes_take_their_data_from_the_working_directory(model, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refused, match=r"weights\.data is missing"):
        ort.InferenceSession(model.read_bytes())
    shutil.copy(model.with_name("weights.data"), tmp_path)
    options = ort.SessionOptions()  # The optimizer needs a path for external data.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    assert outputs(ort.InferenceSession(model.read_bytes(), options)) == [2, 3]
    flip(tmp_path / "weights.data")
    with pytest.raises(Refused):
        ort.InferenceSession(model.read_bytes())


@pytest.mark.usefixtures("gate")
def test_an_option_that_names_the_folder_of_the_data(model, tmp_path, monkeypatch):
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(model.parent))
    monkeypatch.chdir(shutil.copytree(model.parent, tmp_path / "elsewhere"))
    flip(tmp_path / "elsewhere/weights.data", 3)
    assert outputs(ort.InferenceSession(model.read_bytes(), options)) == [2, 3]
    with pytest.raises(tfe.FingerprintError, match="Remove the option"):
        ort.InferenceSession(model, options)
    flip(model.with_name("weights.data"))
    with pytest.raises(Refused):
        ort.InferenceSession(model.read_bytes(), options)


@pytest.mark.usefixtures("gate")
def test_a_link_takes_the_data_that_lies_beside_it(model, tmp_path):
    (tmp_path / "link.onnx").symlink_to(model)
    shutil.copy(model.with_name("weights.data"), tmp_path)
    flip(model.with_name("weights.data"), 3)
    assert outputs(ort.InferenceSession(tmp_path / "link.onnx")) == [2, 3]


@pytest.mark.usefixtures("gate")
def test_set_providers_checks_the_files_again(model):
    session = ort.InferenceSession(model)
    session.set_providers(["CPUExecutionProvider"])
    assert outputs(session) == [2, 3]
    flip(model.with_name("weights.data"))
    with pytest.raises(Refused):
        session.set_providers(["CPUExecutionProvider"])
    with pytest.raises((AttributeError, TypeError)):
        outputs(session)


@pytest.mark.usefixtures("gate")
def test_the_second_try_with_other_providers_is_checked_too(model, capsys):
    class Changing(list):
        def __len__(self):
            (model.parent / "weights.data").write_bytes(bytes(8))
            raise ValueError("this provider is broken")

    assert outputs(ort.InferenceSession(model, providers=[3])) == [2, 3]
    assert "retrying" in capsys.readouterr().out
    with pytest.raises(Refused):
        ort.InferenceSession(model, None, ["CPUExecutionProvider"], Changing())


def test_a_bad_list_is_not_taken_for_a_bad_provider(model, monkeypatch, capsys):
    monkeypatch.setenv("TF_FINGERPRINT_APPROVED", "fp1:short")
    with tfe.install(), pytest.raises(tfe.FingerprintError):
        ort.InferenceSession(model)
    assert capsys.readouterr().out == ""


def test_weights_from_outside_the_files_are_refused(model):
    weights = ort.OrtValue.ortvalue_from_numpy(np.float32([5, 7]))
    options = ort.SessionOptions()
    calls = [
        lambda: options.add_initializer("w", weights),
        lambda: options.add_external_initializers(["w"], [weights]),
        lambda: options.add_external_initializers_from_files_in_memory(["a"], [bytes(8)], [8]),
        lambda: ort.RunOptions().add_active_adapter(ort.LoraAdapter()),
    ]
    with tfe.install(approved=OTHER_ID):
        for call in calls:
            with pytest.raises(tfe.FingerprintError, match="not in its model's files"):
                call()
    with tfe.install():
        options.add_initializer("w", weights)
        assert outputs(ort.InferenceSession(model, options)) == [5, 7]
    ort.SessionOptions().add_initializer("w", weights)


def test_verify_loaded_gives_the_verdict_of_the_list(model, tmp_path):
    listed = tmp_path / "approved.txt"
    listed.write_text(str(tfe.compute_fingerprint(model)))
    with tfe.install(approved=listed):
        session = ort.InferenceSession(model)
        report = tfe.verify_loaded(session)
        assert report.ok and report.partial
        listed.write_text(OTHER_ID)
        assert [problem.kind for problem in tfe.verify_loaded(session).problems] == [
            "unexpected-id"
        ]
    assert [problem.kind for problem in tfe.verify_loaded(session).problems] == ["not-compared"]


@pytest.mark.usefixtures("gate")
def test_the_compiler_is_refused():
    with pytest.raises(tfe.FingerprintError, match="ModelCompiler"):
        ort.ModelCompiler(ort.SessionOptions(), str(OPAQUE / "plain.onnx"))
