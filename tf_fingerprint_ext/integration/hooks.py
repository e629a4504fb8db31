"""`install()`: guards the saves and loads that Keras, Hub, MLflow and TF1 code make."""

import importlib
import inspect
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple

from absl import logging

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.integration import guards, tracking
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.runtime import log
from tf_fingerprint_ext.storage.tree import Listing

# Given the pending call, the instance if it is a method's, and its arguments by name.
Handler = Callable[[Callable[[], Any], Any, dict[str, Any]], Any]

_snapshots: tracking.IdentityMap[Listing | None] = tracking.IdentityMap()


def _save(call: Callable[[], Any], obj: object, path: Any) -> Any:
    return call() if guards.is_guarded("save", path) else guards.guard_save(call, obj, path)[0]


def _tf2_save(call: Callable[[], Any], _: Any, given: dict[str, Any]) -> Any:
    return _save(call, given["obj"], given["export_dir"])


def _keras2_save(call: Callable[[], Any], _: Any, given: dict[str, Any]) -> Any:
    return _save(call, given["model"], given["filepath"])


def _tf1_save(call: Callable[[], Any], builder: Any, _: dict[str, Any]) -> Any:
    return _save(call, None, builder._export_dir)


def _tf2_load(call: Callable[[], Any], _: Any, given: dict[str, Any]) -> Any:
    if guards.is_guarded("load", given["export_dir"]):
        return call()
    nodes, fingerprint = guards.guard_load(call, given["export_dir"], given.get("options"))
    guards.mark_loaded(
        nodes.get("root"), fingerprint, *(n for k, n in nodes.items() if k != "root")
    )
    return nodes


def _keras2_load(call: Callable[[], Any], _: Any, given: dict[str, Any]) -> Any:
    model, fingerprint = guards.guard_load(call, given["path"], given.get("options"))
    guards.mark_loaded(model, fingerprint)
    return model


def _tf1_open(call: Callable[[], Any], loader: Any, given: dict[str, Any]) -> Any:
    path = given["export_dir"]
    if not guards.is_guarded("load", path) and current_mode() != "off":
        _snapshots.put(loader, guards.snapshot(path))
    return call()


def _tf1_load(call: Callable[[], Any], loader: Any, given: dict[str, Any]) -> Any:
    meta, fingerprint = guards.guard_load(call, loader.export_dir, since=_snapshots.get(loader))
    for holder in (loader, given["sess"], meta):
        tracking.remember(holder, fingerprint)
    return meta


class _Target(NamedTuple):
    module: str
    name: str
    handler: Handler
    parameters: tuple[str, ...]


def _keras2(package: str) -> list[_Target]:
    """Keras 2 writes and reads keras_metadata.pb outside TensorFlow's own save and load."""
    return [
        _Target(f"{package}.save", "save", _keras2_save, ("model", "filepath")),
        _Target(f"{package}.load", "load", _keras2_load, ("path", "options")),
    ]


_TF = "tensorflow.python.saved_model"
_LOAD = ("export_dir", "options")
# Each group is patched once the module that is its key has been imported.
_TARGETS: dict[str, list[_Target]] = {
    "tensorflow": [
        _Target(f"{_TF}.save", "save_and_return_nodes", _tf2_save, ("obj", "export_dir")),
        _Target(f"{_TF}.load", "load_partial", _tf2_load, _LOAD),
        _Target("tensorflow", "__internal__.saved_model.load_partial", _tf2_load, _LOAD),
        _Target("tensorflow", "compat.v2.__internal__.saved_model.load_partial", _tf2_load, _LOAD),
        _Target(f"{_TF}.builder_impl", "_SavedModelBuilder.save", _tf1_save, ()),
        _Target(f"{_TF}.loader_impl", "SavedModelLoader.__init__", _tf1_open, ("export_dir",)),
        _Target(f"{_TF}.loader_impl", "SavedModelLoader.load", _tf1_load, ("sess",)),
    ],
    **{
        target.module: [target]
        for package in (
            "tf_keras.src.saving.legacy.saved_model",
            "keras.src.saving.legacy.saved_model",
            "tensorflow.python.keras.saving.saved_model",
        )
        for target in _keras2(package)
    },
}


class _Patches:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holders: set[object] = set()
        self.watching = False
        self._applied: dict[tuple[int, str], tuple[Any, str, Any]] = {}

    def apply(self, trigger: str) -> list[str]:
        """Patches a group of targets, and returns those that this version of the library lacks."""
        with self.lock:
            targets = _TARGETS[trigger] if self.holders else []
            return [f"{t.module}.{t.name}" for t in targets if not self._patch(t)]

    def _patch(self, target: _Target) -> bool:
        import wrapt

        *steps, name = target.name.split(".")
        owner: Any = sys.modules.get(target.module)
        for step in steps:
            owner = getattr(owner, step, None)
        if (id(owner), name) in self._applied:
            return True
        original = getattr(owner, name, None)
        if (
            not callable(original)
            or not set(target.parameters) <= inspect.signature(original).parameters.keys()
        ):
            return False
        original = vars(owner).get(name, original)
        wrapper = wrapt.FunctionWrapper(original, partial(self._intercept, target.handler))
        setattr(owner, name, wrapper)
        self._applied[id(owner), name] = owner, name, wrapper
        return True

    def _intercept(
        self, handler: Handler, wrapped: Any, instance: Any, args: Any, kwargs: Any
    ) -> Any:
        call = partial(wrapped, *args, **kwargs)
        try:
            # A name imported while we were installed still leads here afterwards.
            given = inspect.signature(wrapped).bind(*args, **kwargs) if self.holders else None
        except TypeError:  # The call is wrong, and the library's own error says how.
            given = None
        return call() if given is None else handler(call, instance, dict(given.arguments))

    def release(self, holders: set[object]) -> None:
        with self.lock:
            self.holders -= holders
            for key, (owner, name, wrapper) in [] if self.holders else list(self._applied.items()):
                # If someone has wrapped ours since, it stays in place, idle, for the next install.
                if vars(owner).get(name) is wrapper:
                    setattr(owner, name, wrapper.__wrapped__)
                    del self._applied[key]


_patches = _Patches()


def _missing(targets: list[str]) -> FingerprintError:
    return FingerprintError(
        f"tfe.install() cannot hook {', '.join(targets)}: the installed version has no such "
        "function, so saves or loads would go unchecked. Use tfe.save and tfe.load, or a "
        "supported TensorFlow."
    )


def _on_import(trigger: str, _: object) -> None:
    if missing := _patches.apply(trigger):
        if current_mode() == "strict":
            raise _missing(missing)
        log(logging.ERROR, str(_missing(missing)))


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
        _patches.release({self})


def install() -> Installation:
    """Makes every SavedModel save and load in this process behave as `save` and `load` do.

    It covers libraries that are imported later, and does not import TensorFlow. Calling it again
    adds no second hook.

    Raises:
        FingerprintError: the installed TensorFlow or Keras lacks a function that we hook.
    """
    import wrapt

    installation = Installation()
    imported = [trigger for trigger in _TARGETS if sys.modules.get(trigger)]
    for trigger in imported:
        importlib.import_module(
            trigger
        )  # Waits if another thread is in the middle of importing it.
    with _patches.lock:
        _patches.holders.add(installation)
        if missing := [target for trigger in imported for target in _patches.apply(trigger)]:
            _patches.release({installation})
            raise _missing(missing)
        first, _patches.watching = not _patches.watching, True
    for trigger in _TARGETS if first else ():  # wrapt cannot remove these, so they are added once.
        wrapt.register_post_import_hook(partial(_on_import, trigger), trigger)
    return installation


def uninstall() -> None:
    """Undoes every `install`."""
    _patches.release(set(_patches.holders))
