"""Follows a path in a .keras or .weights.h5 file through a model in memory, as Keras does."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from tf_fingerprint_ext.memory import weights as held

LAYERS = ("layers", "_layer_checkpoint_dependencies")  # The second is the older name.


def is_container(obj: object) -> bool:
    return isinstance(obj, (list, tuple, dict))


def is_graph_of_layers(model: Any) -> bool:
    """Whether it is a Functional or a Sequential model."""
    return any(cls.__name__ in ("Functional", "Sequential") for cls in type(model).__mro__)


def by_class(items: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """The names of the groups in which Keras stores the items of a list."""
    seen: Counter[str] = Counter()
    for item in items:
        stem = stem_of(item)
        group = f"{stem}_{seen[stem]}" if seen[stem] else stem
        yield group, item
        seen[stem] += 1


def stem_of(item: Any) -> str:
    if is_container(item):
        return "container"
    stem = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", type(item).__name__)
    return re.sub(r"([a-z])([A-Z])", r"\1_\2", stem).lower()


def steps_of(path: str) -> list[str]:
    return path.split("/") if path else []


def owner_of(key: bytes) -> str:
    """`layers/dense` for the key `layers/dense/vars/0`."""
    return f"/{key.decode('utf-8', 'replace')}".rpartition("/vars/")[0].removeprefix("/")


class StoredPaths:
    """The parts of one model, by path. It remembers each step, since paths share most of theirs."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._attributes: dict[tuple[int, str], Any] = {}
        self._items: dict[int, dict[str, Any]] = {}

    def along(self, path: str) -> list[Any]:
        """The model, and then the part at each step, for as long as the model has one."""
        parts = [self._model]
        for step in steps_of(path):
            part = self._child(parts[-1], step)
            if part is None:
                break
            parts.append(part)
        return parts

    def layer_at(self, path: str) -> Any:
        """None if the model has no layer there."""
        parts = self.along(path)
        is_found = len(parts) > len(steps_of(path))
        return parts[-1] if is_found and held.is_layer(parts[-1]) else None

    def items_of(self, container: Any) -> dict[str, Any]:
        """By their groups, in order. The container must be one that `along` gave."""
        if id(container) not in self._items:
            items = container.values() if isinstance(container, dict) else container
            self._items[id(container)] = dict(by_class(items))
        return self._items[id(container)]

    def _child(self, holder: Any, step: str) -> Any:
        if is_container(holder):
            return self.items_of(holder).get(step)
        if (id(holder), step) not in self._attributes:
            self._attributes[id(holder), step] = _attribute(holder, step)
        return self._attributes[id(holder), step]


def _attribute(holder: Any, name: str) -> Any:
    if name.startswith("__") or not held.is_from_keras_or_derived(holder):
        return None
    with contextlib.suppress(Exception):  # Keras too skips a property that fails.
        return _stored_layers(holder) if name in LAYERS else getattr(holder, name)
    return None


def _stored_layers(model: Any) -> Any:
    """Keras 2 goes through the attributes backwards, and does not count a layer that it has met."""
    if held.is_keras3(model) or not hasattr(type(model), "fit"):
        return model.layers
    earlier = [value for name, value in vars(model).items() if name > "layers"]
    met = {id(part) for part in held.contents(earlier)}
    return [layer for layer in model.layers if id(layer) not in met]
