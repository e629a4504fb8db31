"""The functions through which Keras 2 and 3 save and load, and what we do around each.

The public functions are imported under many names. These are the ones that they all lead to, each
of which reads one kind of file.
"""

import io
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from tf_fingerprint_ext.fingerprint import CHECKPOINT, HDF5, KERAS, OPAQUE, SAVED_MODEL
from tf_fingerprint_ext.integration import flag, lists_in_force, loader_inputs, loading
from tf_fingerprint_ext.integration.loader_inputs import Deferred, LoaderInput
from tf_fingerprint_ext.integration.loading import Load, Loader
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.integration.tensorflow_hooks import (
    as_part_of_saved_model,
    check_in_memory,
    hooked_save,
    skips_weights,
)
from tf_fingerprint_ext.memory.checks import stale_state_problems
from tf_fingerprint_ext.memory.destinations import NOT_COMPARED, OpaqueWeights
from tf_fingerprint_ext.memory.loaded_objects import ExistingModel, NewKerasModel
from tf_fingerprint_ext.storage import paths
from tf_fingerprint_ext.support import nesting
from tf_fingerprint_ext.support.optional import tensorflow

_SAVING_API = "keras.src.saving.saving_api"
_FILE, _GROUP = ("filepath",), ("group", "f")
_file_hook = partial(Hook, coverage=Coverage.KERAS_FILES)
# These only let sound work through, so the gate holds without them.
_easing_hook = partial(_file_hook, required=False)
_RESUME, _SELF = "callbacks.BackupAndRestore.on_train_begin", ("self",)


def _save_saved_model(call: Call) -> Any:
    return hooked_save(call, call.get("model"), overwrite=call.get("overwrite", True))


def _save_keras_file(call: Call) -> Any:
    overwrite = call.get("overwrite", True)
    return hooked_save(call, call.get("model"), by_keras=True, overwrite=overwrite)


def _save_weights(call: Call) -> Any:
    return hooked_save(
        call,
        call.get("model"),
        by_keras=True,
        overwrite=call.get("overwrite", True),
        weights_only=True,
        is_partial=bool(call.get("objects_to_skip")),
    )


def _save_keras2_weights(call: Call) -> Any:
    """Any other name gives a checkpoint, which TensorFlow writes in several places by itself."""
    path, format_name = loader_inputs.name_of(call.path), call.get("save_format")
    is_hdf5 = path.endswith((".h5", ".hdf5", ".keras"))
    if format_name is not None:
        is_hdf5 = str(format_name).lower().strip() in ("h5", "hdf5", "keras")
    return _save_weights(call) if is_hdf5 else call.run()


def _load_model(kind: str, call: Call) -> Any:
    if _downloads_first(call):
        return call.run()
    loader = Loader(kind, by_keras=True, reads_later=True)
    model = NewKerasModel(skips_weights(call.get("options")))
    return loading.hooked_load(Load(call.run_on, call.path, loader, model))


def _note_url(call: Call) -> Any:
    """Keras downloads a remote file before our other hooks see it, and the log needs its URL."""
    path = loader_inputs.name_of(call.path)
    if paths.scheme_of(path) in ("", "file"):
        return call.run()
    with nesting.within(keras_url=path):
        return call.run()


def _url_hook(module: str) -> Hook:
    return _easing_hook(module, "load_model", _note_url, _FILE, aliases=("load_model",))


def _downloads_first(call: Call) -> bool:
    """Keras 3 downloads from Hugging Face itself, and then comes to our hook on folders."""
    knows_how = "_load_model_from_dir" in getattr(call.function, "__globals__", ())
    return knows_how and call.path_name == "filepath" and str(call.path).startswith("hf://")


class _OwnStream(io.BytesIO):
    """Keras 3 copies an object by saving it to this and loading it. A pickle gets a plain one."""

    def __deepcopy__(self, memo: object) -> "_OwnStream":
        return _OwnStream(self.getvalue())

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return io.BytesIO, (self.getvalue(),)


class _OwnBytes(bytes):
    """The same for Keras 2."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return bytes, (bytes(self),)


def _reduce_keras3(call: Call) -> Any:
    rebuild, (stream,) = call.run()
    return rebuild, (_OwnStream(stream.getvalue()),)


def _reduce_keras2(call: Call) -> Any:
    with nesting.within(in_keras_scratch_file=True):
        return _OwnBytes(call.run())


def _rebuild_keras2(saving_lib: str, call: Call) -> Any:
    """Keras would load from a path that we do not know, and so could not tell from any other."""
    if not isinstance(call.path, _OwnBytes):
        return call.run()
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.keras")
        with open(path, "wb") as file:
            file.write(call.path)
        with nesting.within(loads=nesting.current().loads | {(None, path)}):
            return sys.modules[saving_lib].load_model(path, safe_mode=False)


def _resume(call: Call) -> Any:
    """Keras falls back to an older backup only on its own error. An approved list still binds."""
    mode = "off" if flag.current_mode() == "off" else "warn"
    with nesting.within(in_keras_scratch_file=True), flag.mode(mode):
        return call.run()


def _back_up(call: Call) -> Any:
    """A backup that lacks a weight is better than none, and must not end the training."""
    with flag.mode("off" if flag.current_mode() == "off" else "warn"):
        return call.run()


def _unpickle(call: Call) -> Any:
    if isinstance(call.path, _OwnStream) or loading.is_nested(KERAS, call.path):
        return call.run()

    def load(path: str) -> Any:
        with open(path, "rb") as file:
            return call.run_on(file)

    loader = Loader(KERAS, by_keras=True)
    return loading.checked_load(Load(load, call.path, loader, NewKerasModel()))


def _load_weights(kind_of: Callable[[str], str | None], call: Call) -> Any:
    kind = kind_of(loader_inputs.name_of(call.path))
    if kind is None:
        return _load_orbax_weights(call)
    if loading.is_nested(kind, call.path):
        return call.run()
    model = ExistingModel(
        call.get("model"),
        by_name=bool(_option(call, "by_name")) or call.function.__name__.endswith("_by_name"),
        skips_mismatch=bool(call.get("skip_mismatch")),
        skipped=list(_option(call, "objects_to_skip") or ()),
    )
    load = Load(call.run_on, call.path, Loader(kind, reads_later=True), model)
    if loading.is_idle():
        return loading.unchecked_load(load)
    return loading.checked_load(as_part_of_saved_model(load) if kind == CHECKPOINT else load)


def _load_orbax_weights(call: Call) -> Any:
    """We do not read the weights, so the model ends up with no fingerprint."""
    model = call.get("model")
    ExistingModel(model).attach(None, None, NOT_COMPARED)  # First, as the load may fail midway.
    path = call.path
    result = _gated_orbax_load(call, OpaqueWeights(model), needs_a_run=False)
    _check_orbax_load(path, model)
    return result


def _load_orbax_model(call: Call) -> Any:
    path = call.path
    model = _gated_orbax_load(call, OpaqueWeights(), needs_a_run=True)
    _check_orbax_load(path, model)
    return model


def _gated_orbax_load(call: Call, destination: OpaqueWeights, needs_a_run: bool) -> Any:
    """A run is a folder of numbered steps. They have no record, so only a list has any say."""
    api, path = sys.modules[_SAVING_API], loader_inputs.name_of(call.path)
    is_orbax = getattr(api, "is_orbax_checkpoint", None)
    if not (lists_in_force.in_force() and is_orbax and is_orbax(path)):
        return call.run()

    def find() -> LoaderInput:
        from tf_fingerprint_ext.integration import opaque_inputs

        children = paths.tree_at(path).children("")
        has_steps = any(n.isdigit() and entry.kind == "folder" for n, entry in children.items())
        if has_steps or needs_a_run:
            return opaque_inputs.orbax_step(api.find_latest_orbax_checkpoint(path), in_a_run=True)
        return opaque_inputs.orbax_step(path, in_a_run=False)

    def load(folder: Any) -> Any:
        return call.run_on(folder if isinstance(folder, str) else path)

    return loading.checked_load(Load(load, Deferred(path, find), Loader(OPAQUE), destination))


def _check_orbax_load(path: Any, model: Any) -> None:
    """Keras assigns the variables, and does not refresh the layers that keep a copy of them."""
    if flag.current_mode() != "off":
        check_in_memory(path, partial(stale_state_problems, model))


def _option(call: Call, name: str) -> Any:
    return call.get(name) or call.get("kwargs", {}).get(name)


def _keras3_weights(path: str) -> str | None:
    """Keras refuses any other name, unless it is that of an Orbax checkpoint."""
    if path.endswith(".keras"):
        return KERAS
    return HDF5 if path.endswith((".h5", ".hdf5", ".weights.json")) else None


def _stored_weights(path: str) -> str:
    return KERAS if path.endswith(".keras") else HDF5


def _keras2_weights(path: str) -> str:
    """If Keras decides otherwise, the hooks further down check what it does read."""
    gfile = tensorflow("Keras 2").io.gfile
    if path.endswith((".h5", ".hdf5", ".keras")) or loader_inputs.needs_copy(path):
        return HDF5
    if gfile.exists(f"{path}.index"):
        return CHECKPOINT
    return SAVED_MODEL if gfile.isdir(path) else HDF5


def _saved_model_hooks(package: str) -> list[Hook]:
    """Keras 2 writes and reads keras_metadata.pb outside TensorFlow's own save and load."""
    return [
        Hook(f"{package}.save", "save", _save_saved_model, _FILE),
        Hook(f"{package}.load", "load", partial(_load_model, SAVED_MODEL), ("path",)),
    ]


def _hdf5_hooks(module: str) -> list[Hook]:
    weights = partial(_load_weights, lambda _: HDF5)
    return [
        _file_hook(module, "save_model_to_hdf5", _save_keras_file, _FILE),
        _file_hook(module, "load_model_from_hdf5", partial(_load_model, HDF5), _FILE),
        _file_hook(module, "load_weights_from_hdf5_group", weights, _GROUP),
        _file_hook(module, "load_weights_from_hdf5_group_by_name", weights, _GROUP),
    ]


def _keras_file_hooks(module: str) -> list[Hook]:
    return [
        _file_hook(module, "save_model", _save_keras_file, _FILE),
        _file_hook(module, "save_weights_only", _save_weights, _FILE, required=False),
        _file_hook(module, "load_model", partial(_load_model, KERAS), _FILE),
        _file_hook(module, "load_weights_only", partial(_load_weights, _stored_weights), _FILE),
    ]


def _keras2(package: str) -> list[Hook]:
    saving, weights = f"{package}.src.saving", partial(_load_weights, _keras2_weights)
    pickles, rebuild = f"{saving}.pickle_utils", partial(_rebuild_keras2, f"{saving}.saving_lib")
    return [
        _easing_hook(package, _RESUME, _resume, _SELF),
        _easing_hook(pickles, "serialize_model_as_bytecode", _reduce_keras2, ("model",)),
        _easing_hook(pickles, "deserialize_model_from_bytecode", rebuild, ("serialized_model",)),
        _url_hook(f"{saving}.saving_api"),
        *_saved_model_hooks(f"{saving}.legacy.saved_model"),
        *_keras_file_hooks(f"{saving}.saving_lib"),
        *_hdf5_hooks(f"{saving}.legacy.hdf5_format"),
        _file_hook(f"{saving}.legacy.save", "save_weights", _save_keras2_weights, _FILE),
        _file_hook(f"{saving}.legacy.save", "load_weights", weights, _FILE),
    ]


def _keras(package: str) -> list[Hook]:
    text = getattr(sys.modules.get(package), "__version__", "")
    version = tuple(map(int, re.findall(r"[0-9]+", text)[:2]))
    if version[:1] == (2,):
        return _keras2(package)
    api, library = _SAVING_API, "keras.src.saving.saving_lib"
    weights, folder = partial(_load_weights, _keras3_weights), partial(_load_model, KERAS)
    # A pickle has no record, so only an approved list applies to it.
    listed = partial(Hook, coverage=Coverage.APPROVED_ONLY)
    saveable = "keras.src.saving.keras_saveable"
    return [
        _easing_hook(package, _RESUME, _resume, _SELF),
        _easing_hook(package, "callbacks.BackupAndRestore._save_model", _back_up, _SELF),
        listed(saveable, "KerasSaveable.__reduce__", _reduce_keras3, _SELF, required=False),
        _url_hook(api),
        *_keras_file_hooks(library),
        *_hdf5_hooks("keras.src.legacy.saving.legacy_h5_format"),
        _file_hook(api, "load_weights", weights, _FILE, aliases=("load_weights",)),
        _file_hook(
            api,
            "_load_model_from_orbax_checkpoint",
            _load_orbax_model,
            _FILE,
            required=version >= (3, 14),
        ),
        _file_hook(
            library, "_load_model_from_dir", folder, ("dirpath",), required=version >= (3, 5)
        ),
        listed(
            library, "_load_model_from_fileobj", _unpickle, ("fileobj",), required=version >= (3, 3)
        ),
    ]


# TensorFlow's private copy of Keras 2 is imported module by module, and only by those who ask.
_PRIVATE = "tensorflow.python.keras.saving"
_PRIVATE_HOOKS = [
    *_saved_model_hooks(f"{_PRIVATE}.saved_model"),
    *_hdf5_hooks(f"{_PRIVATE}.hdf5_format"),
]


def _private_keras(module: str) -> list[Hook]:
    return [hook for hook in _PRIVATE_HOOKS if hook.module == module]


BY_MODULE: dict[str, Callable[[str], list[Hook]]] = {
    "keras": _keras,
    "tf_keras": _keras2,
    **{hook.module: _private_keras for hook in _PRIVATE_HOOKS},
}
