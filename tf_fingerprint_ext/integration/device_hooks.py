"""The functions that load a TFLite file or a frozen graph, and what we do around each.

LiteRT runs without TensorFlow, so nothing here may import it.
"""

import copy
from collections.abc import Callable
from typing import Any

from tf_fingerprint_ext.fingerprint import GRAPH_DEF, TFLITE
from tf_fingerprint_ext.integration import loading
from tf_fingerprint_ext.integration.loader_inputs import GivenBytes
from tf_fingerprint_ext.integration.loading import Load, Loader
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.memory.destinations import Handles
from tf_fingerprint_ext.support import nesting


def _load_file(call: Call) -> Any:
    interpreter = Handles([call.get("self")])
    return loading.checked_load(Load(call.run_on, call.path, Loader(TFLITE), interpreter))


def _load_bytes(call: Call, name: str) -> Any:
    # A buffer that can change would not stay what was checked. Bytes are not copied.
    data = call.bound.arguments[name] = bytes(call.get(name))
    content, interpreter = GivenBytes(f"<{name}>", data), Handles([call.get("self")])
    return loading.checked_load(Load(lambda _: call.run(), content, Loader(TFLITE), interpreter))


def _interpreter(call: Call) -> Any:
    has_path, has_content = bool(call.get("model_path")), bool(call.get("model_content"))
    if loading.is_idle() or has_path == has_content:  # The library refuses both, and neither.
        return call.run()
    return _load_file(call) if has_path else _load_bytes(call, "model_content")


def _compile_file(call: Call) -> Any:
    return call.run() if loading.is_idle() else _load_file(call)


def _compile_bytes(call: Call) -> Any:
    return call.run() if loading.is_idle() else _load_bytes(call, "model_data")


def _import_graph(call: Call) -> Any:
    # Only the import of a function's body, which came with a model, leaves colocation unchecked.
    is_a_body = not call.get("validate_colocation_constraints", True)
    is_a_graph = hasattr(call.path, "SerializeToString")
    if is_a_body or not is_a_graph or nesting.current().in_own_graph_import:
        return call.run()

    def import_a_copy(_: object) -> Any:
        # An import adds defaults to its argument, which would then be refused.
        return call.run_on(copy.deepcopy(call.path))

    content = GivenBytes("<graph_def>", call.path.SerializeToString())
    return loading.checked_load(Load(import_a_copy, content, Loader(GRAPH_DEF)))


def _with_a_graph_of_its_own(call: Call) -> Any:
    with nesting.within(in_own_graph_import=True):
        return call.run()


def _interpreters(module: str) -> list[Hook]:
    return [Hook(module, "Interpreter.__init__", _interpreter, ("model_path",))]


def _compiled_models(module: str) -> list[Hook]:
    return [
        Hook(module, "CompiledModel.from_file", _compile_file, ("model_path",)),
        Hook(module, "CompiledModel.from_buffer", _compile_bytes, ("model_data",)),
    ]


def _gate(name: str, handler: Callable[[Call], Any], argument: str) -> Callable[[str], list[Hook]]:
    return lambda module: [Hook(module, name, handler, (argument,), Coverage.APPROVED_ONLY)]


_FRAMEWORK = "tensorflow.python.framework"
BY_MODULE = {
    "tensorflow.lite.python.interpreter": _interpreters,
    "ai_edge_litert.interpreter": _interpreters,
    "tflite_runtime.interpreter": _interpreters,
    "ai_edge_litert.compiled_model": _compiled_models,
    # Every public name of `import_graph_def` leads here.
    f"{_FRAMEWORK}.importer": _gate("_import_graph_def_internal", _import_graph, "graph_def"),
    # TF1's loaders import the graph of a SavedModel or a checkpoint, which have hooks of their own.
    f"{_FRAMEWORK}.meta_graph": _gate(
        "import_scoped_meta_graph_with_return_elements",
        _with_a_graph_of_its_own,
        "meta_graph_or_file",
    ),
    # A function that is frozen in memory was loaded or built before.
    f"{_FRAMEWORK}.convert_to_constants": _gate(
        "_construct_concrete_function", _with_a_graph_of_its_own, "output_graph_def"
    ),
}
