"""`diff --run` ties an ONNX export to its source."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.support import RELEASE, cli

L = keras.layers


@pytest.fixture(autouse=True)
def tf2onnx(monkeypatch, keras3):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    pytest.importorskip("onnxruntime")
    return pytest.importorskip("tf2onnx")


@pytest.fixture
def export(tf2onnx, tmp_path):
    def export(*layers, shape=(4,), dtype="float32", name="model"):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input(shape, dtype=dtype, name="x"), *layers])
        model.save(tmp_path / f"{name}.keras")
        spec = [tf.TensorSpec((None, *shape), dtype, name="x")]
        function = tf.function(lambda x: model(x, training=False))
        tf2onnx.convert.from_function(function, spec, output_path=str(tmp_path / f"{name}.onnx"))
        return tmp_path / f"{name}.keras", tmp_path / f"{name}.onnx"

    return export


SOUND = {
    "mlp": lambda: ([L.Dense(8, "relu"), L.Dense(3, "softmax")], (4,)),
    "cnn": lambda: ([L.Conv2D(4, 3), L.MaxPooling2D(), L.Flatten(), L.Dense(3)], (8, 8, 3)),
    "lstm": lambda: ([L.LSTM(4), L.Dense(3)], (5, 2)),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_export_passes(export, name):
    layers, shape = SOUND[name]()
    run = cli("diff", *export(*layers, shape=shape), "--run")
    assert run.code == 0, run.out + run.err


def test_the_export_of_another_model_fails(export):
    source, relu = export(L.Dense(3, "relu"))
    _, tanh = export(L.Dense(3, "tanh"), name="other")
    assert cli("diff", source, tanh, "--run").code == 1
    assert cli("diff", relu, tanh, "--run").code == 1
    assert cli("diff", relu, tanh, "--allow", "retrain").code == 1


def test_a_normalization_that_became_inputs_fails(export):
    layer = L.Normalization()
    layer.adapt(np.random.default_rng(0).normal(3, 2, (32, 4)))
    run = cli("diff", *export(layer, L.Dense(2)), "--run")
    assert (
        run.code == 1
        and "normalization" in run.out
        and "requires inputs that the old one" in run.out
    )


def test_gelu_fails_with_its_invalid_op(export):
    run = cli("diff", *export(L.Dense(2, "gelu")), "--run")
    assert run.code == 1 and "fails to load" in run.out and "Erfc" in run.out


def test_a_lookup_fails_with_its_invalid_op(export):
    layers = L.StringLookup(vocabulary=["a", "b"]), L.Embedding(3, 2)
    run = cli("diff", *export(*layers, shape=(1,), dtype="string"), "--run")
    assert run.code == 1 and "fails to load" in run.out and "LookupTableFindV2" in run.out


def test_a_probe_goes_both_ways(export, tmp_path):
    source, onnx = export(L.Dense(3))
    for first, second in ((source, onnx), (onnx, source)):
        tfe.probe(first, tmp_path / "probe.npz")
        assert tfe.compare_outputs(tmp_path / "probe.npz", second)


def test_a_quantized_export_needs_data(export, tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    source, onnx = export(L.Dense(16, "relu"), L.Dense(1))
    quantize_dynamic(onnx, tmp_path / "int8.onnx", reduce_range=True)  # AVX2 saturates without.
    assert tfe.compare_outputs(source, tmp_path / "int8.onnx").verdict == "undecided"
    rows = np.random.default_rng(0).normal(size=(64, 4))
    assert tfe.compare_outputs(source, tmp_path / "int8.onnx", inputs=rows)


def test_another_format_is_not_run():
    model = RELEASE.parent / "2.0/opaque/tfjs"
    run = cli("diff", model, model, "--run")
    assert run.code == 2 and "is a TF.js model, which we cannot run" in run.err
