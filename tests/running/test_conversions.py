"""TFLite files and frozen graphs as a side."""

import numpy as np
import pytest
import tensorflow as tf

from tests.pairs.kit import module, serve
from tests.support import cli, python
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.running.probing import compare_outputs, probe

RANDOM = np.random.RandomState(0)
ROWS = RANDOM.uniform(0, 1, (200, 1, 32)).astype("float32")
FIRST, SECOND = (RANDOM.normal(size=(32, n)).astype("float32") for n in (40, 4))


def export(path, sign=1):
    m = module(w=FIRST * sign, v=np.resize(SECOND, (40, 4)))
    serve(m, lambda x: tf.nn.relu(x @ m.w) @ m.v, str(path), tf.TensorSpec([None, 32], name="x"))
    return path


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    return export(folder / "right"), export(folder / "wrong", -1)


def convert(source, path, precision):
    converter = tf.lite.TFLiteConverter.from_saved_model(str(source))
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision.startswith("int8"):
        converter.representative_dataset = lambda: ([row] for row in ROWS)
    if precision == "int8":
        converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())
    return path


@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [("float32", "0.0001"), ("float16", "0.01"), ("int8", "0.1"), ("int8 inside", "0.1")],
)
def test_a_conversion_agrees_with_its_source_only(sources, tmp_path, precision, tolerance):
    lite = convert(sources[0], tmp_path / "m.tflite", precision)
    run = cli("diff", sources[0], lite, "--run")
    assert f"generated rows, tolerance {tolerance}\n" in run.out, run
    assert run.code == (2 if precision.startswith("int8") else 0)
    assert compare_outputs(sources[0], lite, inputs=ROWS[:, 0])
    assert compare_outputs(lite, sources[1]).verdict == "failed"
    if precision == "int8":
        found = compare_outputs(sources[0], lite, inputs=ROWS[:, 0] * 10)
        assert found.verdict == "failed" and found.notes == (
            "The TFLite file was calibrated for 'x' from 0 to 1.",
            "Some inputs lie beyond the range that the new model was calibrated for.",
        )
        assert compare_outputs(lite, lite)


def test_litert_runs_against_a_probe_without_tensorflow(sources, tmp_path):
    pytest.importorskip("ai_edge_litert")
    probe(sources[0], tmp_path / "p.npz", inputs=ROWS[:, 0])
    probe(sources[0], tmp_path / "generated.npz")
    lite = convert(sources[0], tmp_path / "m.tflite", "int8")
    found = compare_outputs(tmp_path / "generated.npz", lite)
    assert found.verdict == "undecided" and "Left out: " in found.notes[-1]
    assert compare_outputs(
        tmp_path / "generated.npz", convert(sources[0], tmp_path / "h.tflite", "float16")
    )
    code = """
import sys
sys.modules["tensorflow"] = None
from tf_fingerprint_ext.cli.main import main
sys.exit(main(["diff", *sys.argv[1:], "--run"]))
"""
    shown = python(code, tmp_path / "p.npz", lite)
    assert "agree on 200 rows" in shown


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt"])
def test_a_frozen_graph(sources, tmp_path, name):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 32], name="features")
        y = tf.nn.relu(x @ FIRST) @ np.resize(SECOND, (40, 4))
        tf.io.write_graph(graph, str(tmp_path), name, as_text=name.endswith("txt"))
        tf.math.top_k(y)
        tf.io.write_graph(graph, str(tmp_path), "unclear.pb", as_text=False)
    assert (found := compare_outputs(sources[0], tmp_path / name)), found
    assert compare_outputs(tmp_path / name, sources[1]).verdict == "failed"
    with pytest.raises(UsageError, match="which tensors are its outputs"):
        compare_outputs(sources[0], tmp_path / "unclear.pb")


def test_a_wide_default_tolerance_does_not_pass_a_constant(tmp_path):
    m = module(w=FIRST)
    serve(m, lambda x: x @ m.w + 1000, str(tmp_path / "m"), tf.TensorSpec([None, 32], name="x"))
    lite = convert(tmp_path / "m", tmp_path / "m.tflite", "int8")
    found = compare_outputs(tmp_path / "m", lite, inputs=ROWS[:, 0])
    assert found.verdict == "undecided" and "a constant would pass too" in found.reasons[0]


def test_shuffled_outputs_pass_by_name_and_their_indices_are_given(tmp_path):
    def heads(x):
        return {name: x * factor for factor, name in enumerate("abc", 1)}

    serve(module(), heads, str(tmp_path / "m"))
    lite = convert(tmp_path / "m", tmp_path / "m.tflite", "float32")
    found = compare_outputs(tmp_path / "m", lite)
    interpreter = tf.lite.Interpreter(str(lite))
    by_name = interpreter.get_signature_runner().get_output_details()
    names = {details["index"]: name for name, details in by_name.items()}
    a, b, c = (names[details["index"]] for details in interpreter.get_output_details())
    assert found and found.notes == (
        f"The TFLite file was run by its signature. Among its outputs, index 0 is '{a}', "
        f"1 is '{b}', 2 is '{c}'.",
    )


def test_a_retrain_may_not_change_a_setting_that_became_a_tensor(tmp_path):
    def capped(name, sign, cap):
        m = module(w=FIRST * sign)
        spec = tf.TensorSpec([None, 32], name="x")
        serve(m, lambda x: tf.minimum(x @ m.w, cap), str(tmp_path / name), spec)
        converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / name))
        (tmp_path / f"{name}.tflite").write_bytes(converter.convert())
        return tmp_path / f"{name}.tflite"

    old = capped("old", 1, 5.0)
    assert cli("diff", old, capped("new", -1, 5.0), "--allow", "retrain").code == 0
    assert cli("diff", old, capped("lower", -1, 2.0), "--allow", "retrain").code == 1
