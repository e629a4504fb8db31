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


def graph_file(path, nodes, constants, outputs=("y",), dtype="float32", **saving):
    """Its input `x` has one column. The constants are kept in their typed fields."""
    import onnx
    from onnx import helper

    tensors = []
    for name, array in constants.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        is_raw = array.ndim > 1
        values = array.tobytes() if is_raw else array.ravel()
        tensors.append(helper.make_tensor(name, code, array.shape, values, raw=is_raw))
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [helper.make_node(op, inputs.split(), [name], **more) for name, op, inputs, more in nodes],
        path.stem,
        [helper.make_tensor_value_info("x", code, [None, 1])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        tensors,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)
    onnx.save(model, path, **saving)
    return path


def test_two_files_are_run_at_their_constants(tmp_path):
    def marking(name, code):
        nodes = [
            ("is_code", "Equal", "x code", {}),
            ("kept", "Where", "is_code zero x", {}),
            ("y", "Cast", "kept", {"to": 1}),
        ]
        constants = {"code": np.array(code, "int64"), "zero": np.array(0, "int64")}
        return graph_file(tmp_path / f"{name}.onnx", nodes, constants, dtype="int64")

    old = marking("old", -999)
    assert tfe.compare_outputs(old, marking("again", -999)).verdict == "passed"
    assert tfe.compare_outputs(old, marking("new", -9999)).verdict == "failed"
    found = tfe.compare_outputs(marking("huge", 2**40), marking("huger", 2**41))
    assert found.verdict == "undecided" and "constants may differ" in found.reasons[0]
    run = cli("diff", old, tmp_path / "new.onnx", "--allow", "retrain")
    assert "either any change or none" in run.out and "accepts that" not in run.out


@pytest.mark.parametrize("is_external", [False, True])
def test_a_changed_row_of_a_table_is_found(tmp_path, is_external):
    table = np.random.default_rng(0).normal(size=(20000, 2)).astype("float32")
    paths = []
    for name in ("old", "new"):
        saving = {"save_as_external_data": is_external, "location": f"{name}.data"}
        path, nodes = tmp_path / f"{name}.onnx", [("y", "Gather", "table x", {})]
        paths.append(graph_file(path, nodes, {"table": table}, dtype="int64", **saving))
        table[12345] += 1
    found = tfe.compare_outputs(*paths)
    assert (found.verdict, found.worst_input) == ("failed", {"x": "[12345]"})


def test_float16_within_sets_the_tolerance(tmp_path):
    nodes = [("w32", "Cast", "w", {"to": 1}), ("y", "Mul", "x w32", {})]
    path = graph_file(tmp_path / "half.onnx", nodes, {"w": np.array([0.1], "float16")})
    found = tfe.compare_outputs(lambda x: x * np.float32(0.1), path)
    assert (found.verdict, found.tolerance) == ("passed", 0.01)


def test_the_order_of_outputs_counts_only_between_two_files(tmp_path):
    nodes = [("risk", "Neg", "x", {}), ("limit", "Abs", "x", {})]
    old = graph_file(tmp_path / "old.onnx", nodes, {}, ("risk", "limit"))
    new = graph_file(tmp_path / "new.onnx", nodes, {}, ("limit", "risk"))
    tfe.probe(old, tmp_path / "probe.npz")
    for side in (old, tmp_path / "probe.npz"):
        assert "'risk' moved from position 0 to 1" in tfe.compare_outputs(side, new).reasons[0]
    x = keras.Input((1,), name="x")
    heads = [L.Rescaling(-1, name="risk")(x), L.LeakyReLU(0.0, name="limit")(x)]
    rows = np.arange(9.0)[:, None]
    assert tfe.compare_outputs(keras.Model(x, heads), new, inputs=rows)


def test_another_format_is_not_run():
    model = RELEASE.parent / "2.0/opaque/tfjs"
    run = cli("diff", model, model, "--run")
    assert run.code == 2 and "is a TF.js model, which we cannot run" in run.err
