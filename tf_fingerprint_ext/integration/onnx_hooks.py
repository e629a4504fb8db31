"""The functions through which ONNX Runtime gets a model or weights, and what we do around each.

ONNX Runtime runs without TensorFlow, so nothing here may import it. An ONNX model has no record,
so only an approved list has any say.
"""

import os
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.integration import loading
from tf_fingerprint_ext.integration.loader_inputs import Deferred, LoaderInput
from tf_fingerprint_ext.integration.loading import Load, Loader
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.memory.destinations import Handles

# For a model that is given as bytes, this takes the place of the working directory.
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
# These make ONNX Runtime look elsewhere for the files that a model names.
_REDIRECTS = (_DATA_FOLDER, "ep.context_file_path", "session.moe.offload.source_root")
_SOURCE_MODEL = "ep.context_source_model_path"


def _create_session(call: Call) -> Any:
    """`__init__`, its second try with other providers, and `set_providers` all come here."""
    session = call.get("self")
    given_path = session._model_path

    def create(checked_path: object) -> Any:
        if given_path and isinstance(checked_path, str):
            session._model_path = checked_path
        try:
            return call.run()
        finally:
            session._model_path = given_path

    name = os.fsdecode(given_path) if given_path else "<model bytes>"
    model = Deferred(name, partial(_find_files, session))
    try:
        return loading.checked_load(Load(create, model, Loader(OPAQUE), Handles([session])))
    except FingerprintError as error:
        session._sess = None  # A refusal can come after the load, and the caller may catch it.
        if isinstance(error, UsageError):  # `__init__` takes a ValueError for a provider's fault.
            raise FingerprintError(str(error)) from error
        raise


def _find_files(session: Any) -> LoaderInput:
    from tf_fingerprint_ext.integration import opaque_inputs

    settings = {key: _setting(session._sess_options, key) for key in (*_REDIRECTS, _SOURCE_MODEL)}
    if session._model_path:
        source = opaque_inputs.onnx_file(session._model_path)
    else:
        source = opaque_inputs.onnx_bytes(session._model_bytes, settings.pop(_DATA_FOLDER) or ".")
    has_other_files = len(source.snapshot.listing) > 1
    for key, value in settings.items():
        if value and (has_other_files or key == _SOURCE_MODEL):
            raise FingerprintError(
                f"The session option `{key}` makes ONNX Runtime read other files than those of the "
                "model, so no approved list can admit it. Remove the option."
            )
    return source


def _setting(options: Any, key: str) -> str:
    try:
        return str(options.get_session_config_entry(key)) if options else ""
    except RuntimeError:  # It is not set.
        return ""


def _refuse(name: str, what_it_does: str, call: Call) -> Any:
    why = (
        f"`{name}` {what_it_does}, so no approved list can admit it. Save the whole model as an "
        "ONNX file, approve that, and give its path to `InferenceSession`."
    )
    load = Load(lambda _: call.run(), f"<{name}>", Loader(OPAQUE), why_unchecked=why)
    return loading.checked_load(load)


_OTHER_WEIGHTS = "gives a session weights that are not in its model's files"
_REFUSED = {
    "SessionOptions.add_initializer": _OTHER_WEIGHTS,
    "SessionOptions.add_external_initializers": _OTHER_WEIGHTS,
    "SessionOptions.add_external_initializers_from_files_in_memory": _OTHER_WEIGHTS,
    "SessionOptions.set_ep_context_data_read_func": _OTHER_WEIGHTS,
    "RunOptions.add_active_adapter": _OTHER_WEIGHTS,
    "ModelPackageComponentContext.create_session": "picks and reads a model out of our sight",
    "ModelCompiler.__init__": "reads a model out of our sight",
}


def _onnxruntime(module: str) -> list[Hook]:
    gate = partial(Hook, module, path_names=("self",), coverage=Coverage.APPROVED_ONLY)
    hooks = [gate("InferenceSession._create_inference_session", _create_session)]
    for name, what_it_does in _REFUSED.items():
        hooks.append(gate(name, partial(_refuse, name, what_it_does), required=False))
    return hooks


BY_MODULE = {"onnxruntime": _onnxruntime}
