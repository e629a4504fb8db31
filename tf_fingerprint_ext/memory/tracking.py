"""Remembers which model each loaded object came from, without keeping the object alive."""

import contextlib
import weakref
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Generic, TypeVar

from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.support import nesting
from tf_fingerprint_ext.support.logs import errors_logged

V = TypeVar("V")

# Where Keras's TFSMLayer and TensorFlow Hub's KerasLayer keep the object that they loaded.
_WRAPPED_ATTRIBUTES = ("_reloaded_obj", "_func")
# Where the wrappers inside an MLflow pyfunc model keep it.
_PYFUNC_ATTRIBUTES = ("model", "keras_model")


class IdentityMap(Generic[V]):
    """A weak map by identity. Variables and TensorFlow's list wrappers cannot be hashed."""

    def __init__(self) -> None:
        self._items: dict[int, tuple[weakref.ref[Any], V]] = {}

    def put(self, key: object, value: V) -> None:
        items, number = self._items, id(key)
        with contextlib.suppress(TypeError):  # Tuples and some protobuf messages have no weak refs.
            items[number] = weakref.ref(key, lambda _: items.pop(number, None)), value

    def get(self, key: object) -> V | None:
        item = self._items.get(id(key))
        return item[1] if item else None

    def items(self) -> list[tuple[Any, V]]:
        return [(reference(), value) for reference, value in self._items.copy().values()]

    def values(self) -> list[V]:
        return [value for _, value in self._items.copy().values()]


_roots: IdentityMap[Fingerprint | None] = IdentityMap()
# The checked files that went into a model whose weights could not be compared with them.
_unread: IdentityMap[Fingerprint | None] = IdentityMap()
_origins: IdentityMap[str] = IdentityMap()
_functions: IdentityMap[tuple[bytes, str]] = IdentityMap()
_saves: IdentityMap[str | None] = IdentityMap()  # The .keras file that a part last went into.


def fingerprint_of(loaded: object) -> Fingerprint | None:
    """The fingerprint of the model that `loaded` was loaded from, or None if we made none.

    It works when the model has an attribute `fingerprint` of its own, and for a `TFSMLayer`, a Hub
    `KerasLayer`, an MLflow pyfunc model, a TF1 session or a TFLite interpreter that was loaded
    under `install()`.

    Args:
        loaded: What a load returned.

    Returns:
        The fingerprint at the time of the load, or None.
    """
    for candidate in with_wrapped(loaded):
        if fingerprint := _roots.get(candidate):
            return fingerprint
    return None


def last_checked_load(loaded: object) -> Fingerprint | None:
    """As `fingerprint_of`, but also if the files were opaque, and may not be all that it holds."""
    return fingerprint_of(loaded) or _unread.get(loaded)


def note_opaque_load(model: object, fingerprint: Fingerprint | None) -> None:
    _unread.put(model, fingerprint)


def with_wrapped(loaded: object) -> list[object]:
    """The object, and those in it that a library may have loaded for it."""
    inner = [getattr(loaded, name, None) for name in _WRAPPED_ATTRIBUTES]
    if pyfunc := getattr(loaded, "_model_impl", None):
        inner += [getattr(pyfunc, name, None) for name in _PYFUNC_ATTRIBUTES]
    return [loaded, *(part for part in inner if part is not None)]


def with_a_fingerprint() -> list[Any]:
    return [loaded for loaded, fingerprint in _roots.items() if fingerprint]


def holders_of(fingerprint: Fingerprint | None) -> list[object]:
    """The objects that one load filled, with each part that can go on serving without them.

    Each load makes a `Fingerprint` of its own, so its identity tells two loads of a model apart.
    """
    holders: list[object] = []
    for root, found in _roots.items():
        if found is not None and found is fingerprint and root is not None:
            holders += _keras3_parts(root) or descendants(root)
            signatures = getattr(root, "signatures", None)
            if isinstance(signatures, Mapping):
                holders += signatures.values()
    return holders


def remember(holder: object, fingerprint: Fingerprint | None) -> None:
    _roots.put(holder, fingerprint)


def mark_loaded(
    root: object, fingerprint: Fingerprint | None, *others: object, is_whole: bool = True
) -> None:
    """Notes where the objects came from. `root`, if any, gets the fingerprint if it is whole."""
    if root is not None:
        _attach(root, fingerprint if is_whole else None)
    if (
        fingerprint is not None
        and fingerprint.id is not None
        and not nesting.current().in_keras_scratch_file
    ):
        with errors_logged("The loaded model will not be recorded as a parent."):
            for loaded in (root, *others):
                if loaded is not None:
                    _note_origin(loaded, fingerprint.id)


def _attach(root: object, fingerprint: Fingerprint | None) -> None:
    # Loading weights into a model replaces what an earlier load attached.
    is_ours = getattr(root, "fingerprint", None) is _roots.get(root)
    remember(root, fingerprint)
    if _unread.get(root):
        _unread.put(root, None)
    if is_ours:
        # Past TensorFlow's `__setattr__`, which would track the value and save it again.
        with contextlib.suppress(AttributeError, TypeError):
            object.__setattr__(root, "fingerprint", fingerprint)


def _note_origin(loaded: object, model_id: str) -> None:
    """Marks every part, since a later model may keep one variable or function and drop the rest."""
    for part in _keras3_parts(loaded) or descendants(loaded):
        _origins.put(part, model_id)
        _saves.put(part, None)
        # Reading `__dict__` cannot trace anything. A restored function lists its traces there.
        for function in getattr(part, "__dict__", {}).get("concrete_functions", [part]):
            if hasattr(type(function), "function_def"):
                _functions.put(function, (function.name, model_id))


def note_save(model: object, model_id: str | None) -> None:
    """Notes the .keras file that each part of a model last went into. None forgets it."""
    if not nesting.current().in_keras_scratch_file:
        with errors_logged("The saved model will not be recorded as a parent."):
            for part in _keras3_parts(model) or descendants(model):
                _saves.put(part, model_id)


def parents_of(obj: object, function_names: Collection[bytes], by_keras: bool) -> set[str]:
    """The IDs of the stored models that `obj` holds a part of, or whose functions it calls."""
    parents = {model_id for name, model_id in _functions.values() if name in function_names}
    if not _saves.values():  # Nothing was loaded or saved, so the walk would find nothing.
        return parents
    parts = _keras3_parts(obj)
    parts += _parts_in_a_keras_file(obj) if parts and by_keras else descendants(obj)
    for part in parts:
        if model_id := _saves.get(part) or _origins.get(part):
            parents.add(model_id)
    return parents


def _parts_in_a_keras_file(model: Any) -> list[Any]:
    """Keras's own layers store only layers and weights, so TensorFlow's slow walk can skip them."""
    parts = []
    for layer in model._flatten_layers():
        parts += with_wrapped(layer)
        if not type(layer).__module__.startswith("keras."):
            parts += descendants(layer)
    return parts


def _keras3_parts(root: Any) -> list[Any]:
    """A Keras 3 layer on any backend, its variables, and their values, which an export holds."""
    if not hasattr(type(root), "stateless_call"):
        return []
    variables = root.weights
    return [root, *variables, *(vars(variable).get("_value", variable) for variable in variables)]


def descendants(root: object) -> Iterator[Any]:
    pending: list[Any] = [root]
    seen = {id(root): root}  # It keeps each alive, so that no id is used twice.
    while pending:
        part = pending.pop()
        yield part
        try:
            children = list(part._trackable_children().values())
        except Exception:  # A user's class can fail here in any way, and must not cost a save.
            continue
        for child in children:
            if id(child) not in seen:
                seen[id(child)] = child
                pending.append(child)
