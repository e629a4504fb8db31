"""The functions that load a TFLite file or a frozen graph, and what we do around each.

LiteRT runs without TensorFlow, so nothing here may import it.
"""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from tf_fingerprint_ext.fingerprint import GRAPH_DEF, TFLITE, Fingerprint
from tf_fingerprint_ext.integration import loading, tracking
from tf_fingerprint_ext.integration.loader_inputs import GivenBytes
from tf_fingerprint_ext.integration.loading import Loader, guard_load
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook

# These kinds hold no record, so `strict` would refuse every one that no list names.
_TFLITE = Loader(TFLITE, obeys_strict=False)
_GRAPH = Loader(GRAPH_DEF, obeys_strict=False)
_is_inside_tensorflow = ContextVar("is_inside_tensorflow", default=False)


def _from_path(call: Call) -> tuple[Any, Fingerprint | None]:
    return guard_load(call.run_on, call.path, _TFLITE)


def _from_bytes(call: Call, name: str) -> tuple[Any, Fingerprint | None]:
    # A buffer that can change would not stay what was checked. Bytes are not copied.
    data = call.bound.arguments[name] = bytes(call.get(name))
    return guard_load(lambda _: call.run(), GivenBytes(f"<{name}>", data), _TFLITE)


def _interpreter(call: Call) -> None:
    has_path, has_content = bool(call.get("model_path")), bool(call.get("model_content"))
    if loading.is_idle() or has_path == has_content:  # The library refuses both, and neither.
        call.run()
        return
    _, fingerprint = _from_path(call) if has_path else _from_bytes(call, "model_content")
    tracking.remember(call.get("self"), fingerprint)


def _compile(load: Callable[[Call], tuple[Any, Fingerprint | None]], call: Call) -> Any:
    if loading.is_idle():
        return call.run()
    model, fingerprint = load(call)
    tracking.remember(model, fingerprint)
    return model


def _import_graph(call: Call) -> Any:
    # Only the import of a function's body, which came with a model, leaves colocation unchecked.
    is_a_body = not call.get("validate_colocation_constraints", True)
    if is_a_body or _is_inside_tensorflow.get() or not hasattr(call.path, "SerializeToString"):
        return call.run()
    # An import adds defaults to its argument, which would then be refused. So it gets a copy.
    content = GivenBytes("<graph_def>", call.path.SerializeToString())
    return guard_load(lambda _: call.run_on(copy.deepcopy(call.path)), content, _GRAPH)[0]


def _with_a_graph_of_its_own(call: Call) -> Any:
    token = _is_inside_tensorflow.set(True)
    try:
        return call.run()
    finally:
        _is_inside_tensorflow.reset(token)


def _interpreters(module: str) -> list[Hook]:
    return [Hook(module, "Interpreter.__init__", _interpreter, ("model_path",))]


def _compiled_models(module: str) -> list[Hook]:
    from_buffer = partial(_compile, partial(_from_bytes, name="model_data"))
    return [
        Hook(module, "CompiledModel.from_file", partial(_compile, _from_path), ("model_path",)),
        Hook(module, "CompiledModel.from_buffer", from_buffer, ("model_data",)),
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
