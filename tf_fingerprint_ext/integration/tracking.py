"""Remembers which model each loaded object came from, without keeping the object alive."""

import contextlib
import weakref
from collections.abc import Collection, Iterator
from typing import Any, Generic, TypeVar

from tf_fingerprint_ext.fingerprint import Fingerprint

V = TypeVar("V")

# Where Keras's TFSMLayer and TensorFlow Hub's KerasLayer keep the object that they loaded.
_WRAPPED_ATTRIBUTES = ("_reloaded_obj", "_func")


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

    def values(self) -> list[V]:
        return [value for _, value in self._items.copy().values()]


_roots: IdentityMap[Fingerprint] = IdentityMap()
_origins: IdentityMap[str] = IdentityMap()
_functions: IdentityMap[tuple[bytes, str]] = IdentityMap()


def fingerprint_of(loaded: object) -> Fingerprint | None:
    """The fingerprint of the model that `loaded` was loaded from, or None if we made none.

    It works when the model has an attribute `fingerprint` of its own, and for a `TFSMLayer`, a Hub
    `KerasLayer` or a TF1 session that was loaded under `install()`.
    """
    inner = (getattr(loaded, name, None) for name in _WRAPPED_ATTRIBUTES)
    return _roots.get(loaded) or next(filter(None, map(_roots.get, inner)), None)


def remember(holder: object, fingerprint: Fingerprint | None) -> None:
    if fingerprint is not None:
        _roots.put(holder, fingerprint)


def attach(root: object, fingerprint: Fingerprint | None) -> None:
    remember(root, fingerprint)
    if not hasattr(root, "fingerprint"):
        # Past TensorFlow's `__setattr__`, which would track the value and save it again.
        with contextlib.suppress(AttributeError, TypeError):
            object.__setattr__(root, "fingerprint", fingerprint)


def note_origin(loaded: object, model_id: str) -> None:
    """Marks every part, since a later model may keep one variable or function and drop the rest."""
    for part in _parts(loaded):
        _origins.put(part, model_id)
        # Reading `__dict__` cannot trace anything. A restored function lists its traces there.
        for function in getattr(part, "__dict__", {}).get("concrete_functions", [part]):
            if hasattr(type(function), "function_def"):
                _functions.put(function, (function.name, model_id))


def parents_of(obj: object, function_names: Collection[bytes]) -> set[str]:
    """The IDs of the loaded models that `obj` holds a part of, or whose functions it calls."""
    called = {model_id for name, model_id in _functions.values() if name in function_names}
    held = map(_origins.get, _parts(obj)) if _origins.values() else ()
    return called.union(filter(None, held))


def _parts(root: object) -> Iterator[Any]:
    pending: list[Any] = [root]
    seen = {id(root): root}  # It keeps each alive, so that no id is used twice.
    while pending:
        part = pending.pop()
        yield part
        try:
            children = list(part._trackable_children().values())
        except Exception:  # Lineage is a courtesy; user classes can fail here in any way.
            continue
        for child in children:
            if id(child) not in seen:
                seen[id(child)] = child
                pending.append(child)
