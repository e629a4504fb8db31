"""The gate in front of the TFLite interpreters and `import_graph_def`."""

import pytest
import tensorflow as tf
from tensorflow.python.eager import wrap_function
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tf_fingerprint_ext as tfe
from tests import modules
from tests.integration.environments import make_python, run
from tests.support import OTHER_ID, cli

v1 = tf.compat.v1
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    for name, factor in (("good", 2.0), ("bad", 3.0)):
        function = tf.function(lambda x, factor=factor: x * factor)
        traced = function.get_concrete_function(tf.TensorSpec([1], name="x"))
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], function)
        (folder / f"{name}.tflite").write_bytes(converter.convert())
        graph = traced.graph.as_graph_def()
        del graph.node[0].attr["shape"]  # It has a default. Older graphs lack newer attributes so.
        (folder / f"{name}.pb").write_bytes(graph.SerializeToString())
    modules.save(modules.affine(), folder / "saved")
    approved = [folder / name for name in ("good.tflite", "good.pb", "saved")]
    assert cli("approve", *approved, "--list", folder / "approved.txt").code == 0
    return folder


def interpreter_class(library):
    if library == "tensorflow":
        return tf.lite.Interpreter
    return pytest.importorskip(f"{library}.interpreter").Interpreter


def compiled():
    return pytest.importorskip("ai_edge_litert.compiled_model").CompiledModel


def subclass(path):
    return type("Mine", (tf.lite.Interpreter,), {})(str(path))


LOADS = {
    "path": lambda p: tf.lite.Interpreter(model_path=str(p)),
    "content": lambda p: tf.lite.Interpreter(None, p.read_bytes()),
    "subclass": subclass,
    "litert-path": lambda p: interpreter_class("ai_edge_litert")(p),
    "litert-content": lambda p: interpreter_class("ai_edge_litert")(model_content=p.read_bytes()),
    "compiled-file": lambda p: compiled().from_file(str(p)),
    "compiled-buffer": lambda p: compiled().from_buffer(model_data=p.read_bytes()),
}


@pytest.mark.parametrize("load", LOADS.values(), ids=LOADS)
def test_an_interpreter_takes_only_an_approved_file(files, load):
    with tfe.install(approved=files / "approved.txt"), tfe.mode("off"):
        loaded = load(files / "good.tflite")
        with pytest.raises(tfe.FingerprintMismatchError, match="not on the approved list"):
            load(files / "bad.tflite")
    assert tfe.fingerprint_of(loaded) == tfe.compute_fingerprint(files / "good.tflite")
    assert tfe.fingerprint_of(load(files / "bad.tflite")) is None


def test_an_interpreter_refuses_what_is_no_tflite_file(files):
    with tfe.install(approved=files / "approved.txt"):
        for content in (b"junk", (files / "good.pb").read_bytes()):
            with pytest.raises(tfe.FingerprintError, match="<model_content>"):
                tf.lite.Interpreter(model_content=content)
        with pytest.raises(ValueError, match="both"):
            tf.lite.Interpreter(str(files / "bad.tflite"), b"junk")


def test_without_a_list_an_interpreter_is_named_and_only_strict_refuses_it(files):
    with tfe.install():
        interpreter = tf.lite.Interpreter(str(files / "bad.tflite"))
        with tfe.mode("strict"), pytest.raises(tfe.FingerprintError, match="cannot hold a record"):
            tf.lite.Interpreter(str(files / "bad.tflite"))
    assert tfe.fingerprint_of(interpreter) == tfe.compute_fingerprint(files / "bad.tflite")


def read_graph(path):
    return v1.GraphDef.FromString(path.read_bytes())


IMPORTS = {
    "v2": lambda graph: tf.graph_util.import_graph_def(graph),
    "v1": lambda graph: v1.import_graph_def(graph_def=graph, name=""),
    "wrapped": lambda graph: wrap_function.function_from_graph_def(graph, "x:0", "Identity:0"),
}


@pytest.mark.parametrize("load", IMPORTS.values(), ids=IMPORTS)
def test_only_an_approved_graph_is_imported(files, load):
    good = read_graph(files / "good.pb")
    with tfe.install(approved=files / "approved.txt"):
        for _ in range(2):  # An import adds the default attributes to its argument.
            with tf.Graph().as_default():
                load(good)
        with tf.Graph().as_default() as graph, pytest.raises(tfe.FingerprintMismatchError):
            load(read_graph(files / "bad.pb"))
    assert not graph.get_operations()


def test_the_graphs_inside_an_approved_model_need_no_entry(files):
    with tfe.install(approved=files / "approved.txt"):
        with tf.Graph().as_default(), v1.Session() as session:
            assert v1.saved_model.load(session, ["serve"], str(files / "saved")).signature_def
        loaded = tf.saved_model.load(files / "saved")
        assert convert_variables_to_constants_v2(loaded.signatures["serving_default"]).outputs


@pytest.mark.parametrize(
    "text", ["{}", "tf-fingerprint-lock 1\n{}  m", "tf-fingerprint-lock 2\n{}  m"]
)
def test_every_list_gates_these_kinds(files, tmp_path, text):
    (tmp_path / "list").write_text(text.format(OTHER_ID))
    with tfe.install(approved=tmp_path / "list"), tf.Graph().as_default() as graph:
        with pytest.raises(tfe.FingerprintMismatchError, match="not on the approved list"):
            tf.lite.Interpreter(str(files / "bad.tflite"))
        with pytest.raises(tfe.FingerprintMismatchError, match="not on the approved list"):
            v1.import_graph_def(read_graph(files / "bad.pb"))
    assert not graph.get_operations()


ON_A_DEVICE = """
import sys
sys.modules["tensorflow"] = None
import numpy as np
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32([4]))
interpreter.invoke()
print(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
"""


def test_an_unedited_script_is_gated_without_tensorflow(files, tmp_path):
    pytest.importorskip("ai_edge_litert")
    python, listed = make_python(tmp_path), files / "approved.txt"
    good, bad = (
        run(python, "-c", ON_A_DEVICE, files / name, TF_FINGERPRINT_APPROVED=listed)
        for name in ("good.tflite", "bad.tflite")
    )
    assert good.stdout == "[8.]\n" and "Accepted" in good.stderr, good.stderr
    assert not bad.stdout and "Refused" in bad.stderr
