"""`origin` of TFLite files and frozen graphs."""

import importlib
import shutil

import h5py
import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import PUBLIC
from tests.provenance.test_origins import KEYPOINT, ONNX, holders
from tests.support import ROOT, cli

DENSE = ROOT / "tests/releases/1.2/kinds/graph_def/dense.pbtxt"
RESNET, KWS = "converted/mlcommons__tiny__resnet", "converted/mlcommons__tiny__kws"
ESP32 = "converted/NicoNRG2__ESP32-Image-Classification__esp32"
SIGNS = "files/AkramOM606__American-Sign-Language-Detection__windows-215"
POINTS = "files/kinivi__hand-gesture-recognition-mediapipe__point-history"
FAMILIES = {
    f"{RESNET}/pretrainedResnet.tflite": ["pretrainedResnet.h5"],
    f"{RESNET}/pretrainedResnet_quant.tflite": ["pretrainedResnet.h5"],
    f"{KWS}/kws_ref_model.tflite": [],
    f"{KWS}/kws_ref_model_float32.tflite": [],
    f"{ESP32}/model_quant.tflite": ["saved_model"],
    f"{SIGNS}/keypoint_classifier.tflite": ["keypoint_classifier.keras"],
    f"{POINTS}/point_history_classifier.tflite": [],
    f"files/{KEYPOINT}/keypoint_classifier.tflite": ["keypoint_classifier.keras", "saved_model"],
    f"files/{ONNX}/tflite/model.tflite": ["checkpoint/model", "saved_model"],
    f"files/{ONNX}/graphdef/frozen.pb": ["checkpoint/model", "saved_model"],
}


def weights_file(path, *values):
    with h5py.File(path, "w") as file:
        file.create_group("vars")
        for i, value in enumerate(values):
            file.create_dataset(f"layers/dense/vars/{i}", data=value, dtype="float32")
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()
    shutil.copy(DENSE, "frozen.pbtxt")
    weights_file("run/a.weights.h5", [[1, 2], [3, 4]], [0.5, 0.5])
    weights_file("run/b.weights.h5", [[1, 2], [3, 4]], [0.5, 0.6])
    weights_file("run/c.weights.h5", [[1, 2], [3, 5]], [0.5, 0.5])


def test_the_bias_decides_between_equal_kernels(run):
    assert cli("origin", "frozen.pbtxt", "run").out.splitlines()[1:5] == [
        "2 of 2  hdf5         run/a.weights.h5",
        "1 of 2  hdf5         run/b.weights.h5",
        "1 other model holds none of the weights.",
        "run/a.weights.h5 is consistent with all of the 2 weights of frozen.pbtxt.",
    ]
    assert cli("origin", "frozen.pbtxt", "run/b.weights.h5").code == 1


def test_a_tie_is_called_a_tie(run):
    shutil.copy(DENSE, "run/again.pbtxt")
    assert tfe.origin("frozen.pbtxt", "run").tied == ()
    shutil.copy("run/a.weights.h5", "run/d.weights.h5")
    found = cli("origin", "frozen.pbtxt", "run", "--json").json
    assert found["converted"] and found["tied"] == ["run/a.weights.h5", "run/d.weights.h5"]
    assert "A tie: the 2 weights of frozen.pbtxt" in cli("origin", "frozen.pbtxt", "run").out


def test_a_vector_counts_once_a_candidate_explains_it(run):
    scale = DENSE.read_text().split("node {")[3].replace('"bias"', '"scale"')
    with open("frozen.pbtxt", "a") as file:
        file.write("node {" + scale.replace("0.5", "[7, 9]"))
    alone = tfe.origin("frozen.pbtxt", "run")
    assert (alone.weights, alone.unchecked, holders(alone)) == (2, 1, ["run/a.weights.h5"])
    weights_file("run/d.weights.h5", [[1, 2], [3, 4]], [0.5, 0.5], [7, 9])
    found = tfe.origin("frozen.pbtxt", "run")
    assert (found.weights, found.unchecked, holders(found)) == (3, 0, ["run/d.weights.h5"])


def test_a_quantized_kernel_of_a_graph_is_said_to_be_untraced(run):
    codes = DENSE.read_text().split("node {")[2].replace('"kernel"', '"codes"')
    with open("frozen.pbtxt", "a") as file:
        file.write("node {" + codes.replace("DT_FLOAT", "DT_QUINT8").replace("float_", "int_"))
    assert tfe.origin("frozen.pbtxt", "run").unchecked == 1


@pytest.mark.skipif(not (PUBLIC.parent / "converted").is_dir(), reason="no public conversions")
@pytest.mark.parametrize("everywhere", [False, pytest.param(True, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("model", FAMILIES)
def test_the_public_families(model, everywhere):
    family = PUBLIC.parent.joinpath(*model.split("/")[:2])
    searched = [PUBLIC, PUBLIC.parent / "converted"] if everywhere else family
    found = tfe.origin(PUBLIC.parent / model, searched)
    assert holders(found) == [f"{family}/{name}" for name in FAMILIES[model]]
    assert found.ok == bool(FAMILIES[model])


@pytest.fixture
def converting(keras3):
    return importlib.import_module("tests.provenance.converting")


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["dense", "norm_first", "conv", "attention", "recurrent"])
def test_each_conversion_has_one_source_among_its_siblings(converting, name, tmp_path):
    converting.write_family(name, tmp_path)
    for file in ("frozen.pb", *(f"{precision}.tflite" for precision in converting.PRECISIONS)):
        found = tfe.origin(tmp_path / file, tmp_path / "candidates")
        assert (holders(found), found.unchecked) == ([f"{tmp_path}/candidates/source.keras"], 0)


def test_a_position_embedding_of_which_only_some_rows_are_used(converting, tmp_path):
    converting.write_family("positions", tmp_path)
    for file in ("frozen.pb", *(f"{precision}.tflite" for precision in converting.PRECISIONS)):
        found = tfe.origin(tmp_path / file, tmp_path / "candidates")
        assert holders(found) == [f"{tmp_path}/candidates/source.keras"]


def test_a_negated_head_is_no_source(converting, tmp_path):
    model = converting.build("dense")
    (tmp_path / "m.tflite").write_bytes(converting.convert(converting.frozen(model), "float32"))
    model.save(tmp_path / "source.keras")
    head = model.layers[-1]
    head.set_weights([-weight for weight in head.get_weights()])
    model.save(tmp_path / "negated.keras")
    found = tfe.origin(tmp_path / "m.tflite", tmp_path)
    assert [(c.path, c.held) for c in found.candidates] == [
        (f"{tmp_path}/source.keras", 4),
        (f"{tmp_path}/negated.keras", 2),
    ]


def test_the_converted_one_of_ten_checkpoints(converting, tmp_path):
    converting.write_run(tmp_path, chosen=6)
    found = tfe.origin(tmp_path / "int8.tflite", tmp_path / "run")
    assert (len(found.candidates), holders(found)) == (10, [f"{tmp_path}/run/ckpt-6"])
