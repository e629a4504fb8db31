"""`install()`: guards the saves and loads that Keras, Hub, MLflow and TF1 code make."""

import importlib
import logging
import sys
import threading
from collections.abc import Mapping
from types import EllipsisType, TracebackType

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.integration import (
    lists_in_force,
    startup,
)
from tf_fingerprint_ext.integration.flag import current_mode, is_on
from tf_fingerprint_ext.integration.patching import Coverage, Hook, Patches
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.verification import gate_settings
from tf_fingerprint_ext.verification.expectations import Approved

# The modules to patch once they have been imported, and which module of ours has the hooks. That is
# imported only then, so that a small LiteRT script does not pay for Keras's hooks.
_HOOKS = {
    "tensorflow": "tensorflow_hooks",
    "tensorflow_estimator": "tensorflow_hooks",
    "keras": "keras_hooks",
    "tf_keras": "keras_hooks",
    "tensorflow.python.keras.saving.saved_model.save": "keras_hooks",
    "tensorflow.python.keras.saving.saved_model.load": "keras_hooks",
    "tensorflow.python.keras.saving.hdf5_format": "keras_hooks",
    "tensorflow.lite.python.interpreter": "device_hooks",
    "ai_edge_litert.interpreter": "device_hooks",
    "tflite_runtime.interpreter": "device_hooks",
    "ai_edge_litert.compiled_model": "device_hooks",
    "tensorflow.python.framework.importer": "device_hooks",
    "tensorflow.python.framework.meta_graph": "device_hooks",
    "tensorflow.python.framework.convert_to_constants": "device_hooks",
    "onnxruntime": "onnx_hooks",
    "keras_hub": "preset_hooks",
}
_ENVIRONMENT = object()  # Holds the hooks that started with the interpreter, and never lets go.
_PARENT = object()  # Holds them for the lists that the parent process has in force.

_lock = threading.RLock()
_holders: dict[object, Coverage] = {}
_watching = False


def _coverage() -> Coverage:
    asked = max(_holders.copy().values(), default=Coverage.NOTHING)
    return Coverage.APPROVED_ONLY if asked and lists_in_force.in_force() else asked


_patches = Patches(_coverage)


def _hold(holder: object, coverage: Coverage) -> None:
    global _watching
    with _lock:
        _holders[holder] = coverage
        if not _watching:
            _watching = True
            startup.after_import(_HOOKS, _on_import)


def _release(*holders: object) -> None:
    with _lock:
        for holder in holders:
            _holders.pop(holder, None)
            gate_settings.release(holder)
        if not _holders:
            _patches.remove_all()


def _hooks_for(module: str) -> list[Hook]:
    ours = importlib.import_module(f"{__package__}.{_HOOKS[module]}")
    hooks: list[Hook] = ours.BY_MODULE[module](module)
    return hooks


def _patch(module: str) -> None:
    if not _coverage():
        return
    hooks = _hooks_for(module)
    with _lock:
        needed = _coverage()
        if not needed:
            return
        unplaced = [hook for hook in hooks if not _patches.apply(hook)]
    if missing := [str(t) for t in unplaced if t.required and t.coverage <= needed]:
        raise FingerprintError(
            f"tfe.install() cannot hook {', '.join(missing)}: the installed version has no such "
            "function, so saves or loads would go unchecked. Use tfe.save and tfe.load, or a "
            "supported TensorFlow and Keras."
        )


def _on_import(module: str) -> None:
    try:
        _patch(module)
    except FingerprintError as error:
        if lists_in_force.in_force() or current_mode() == "strict":
            raise
        log(logging.ERROR, str(error))


def start(library: str, settings: Mapping[str, str], folder: str) -> None:
    """Hooks a library that has just been imported, given the environment and folder at start-up."""
    gate_settings.hold_from_start(settings, folder)
    if lists_in_force.in_force() or is_on(startup.INSTALL, settings):
        is_gated = startup.APPROVED in settings or startup.SIGNERS in settings
        is_own = is_gated or is_on(startup.INSTALL, settings)
        _hold(_ENVIRONMENT if is_own else _PARENT, Coverage.KERAS_FILES)
        # Another library may be half imported. It gets a call of its own when it is done.
        parts = [module for module in _HOOKS if module.partition(".")[0] == library]
        for module in filter(sys.modules.get, parts):
            _on_import(module)


class _Handover:
    """Rides along with each `multiprocessing.Process`, and gates the child that unpickles it."""

    def __reduce__(self) -> tuple[object, ...]:
        return _take_over, (gate_settings.held(),)


def _hand_over_to_children() -> None:
    """A fork server's children get neither our memory nor our environment, but this config."""
    import multiprocessing

    config = vars(multiprocessing.current_process())["_config"]
    config[__name__] = _Handover()


def _take_over(lists: list[str]) -> _Handover:
    gate_settings.adopt(lists)
    if lists:
        _hold(_PARENT, Coverage.KERAS_FILES)
        for module in filter(sys.modules.get, _HOOKS):
            _patch(module)
    else:
        _release(_PARENT)
    return _Handover()


class Installation:
    """What `install` returns. Leaving its `with` block undoes that one call."""

    def __enter__(self) -> None:
        return None

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        _release(self)


def install(
    *,
    keras_files: bool = True,
    approved: Approved | EllipsisType = ...,
    signers: PathLike | EllipsisType = ...,
) -> Installation:
    """Makes the saves and loads of every kind of model in this process behave as ours do.

    It covers libraries that are imported later, and does not import TensorFlow. Calling it again
    adds no second hook.

    Args:
        keras_files: If false, `.keras` files, HDF5 files and presets are left alone, unless an
            approved list is in force.
        approved: The path or URL of an approved list, or fingerprints. Every load, here and in
            child processes, must then match an entry, whatever the flag says.
        signers: An `allowed_signers` file. Only the entries that it accepts then count, on every
            list in force.

    Returns:
        A context manager. Leaving its `with` block undoes this call.

    Raises:
        FingerprintError: the installed TensorFlow or Keras lacks a function that we hook, or
            `approved` is neither a path nor fingerprints.
    """
    installation = Installation()
    try:
        with _lock:
            if approved is not ... or signers is not ...:
                lists_in_force.hold(installation, approved, signers)
                _hand_over_to_children()
            _hold(installation, Coverage.KERAS_FILES if keras_files else Coverage.BASIC)
        for module in filter(sys.modules.get, _HOOKS):
            importlib.import_module(module)  # Waits if another thread is importing it.
            _patch(module)
    except BaseException:
        _release(installation)
        raise
    return installation


def uninstall() -> None:
    """Undoes every `install`. Hooks that the environment started stay."""
    with _lock:
        _release(*(_holders.keys() - {_ENVIRONMENT, _PARENT}))
