"""Where a file keeps each weight of a model in memory, as far as its layout tells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tf_fingerprint_ext.formats.keras_weights import Legacy
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.text import printable

_COUNTER = re.compile(r"(.*?)(?:_([0-9]+))?", re.DOTALL)


def legacy_of(stored: Model | None) -> Legacy | None:
    return getattr(stored, "legacy", None)


def keys_of(root: Any, legacy: Legacy | None) -> list[dict[int, bytes]]:
    """For each layout, the key of each variable by the `id` of its backing."""
    layouts = [held.checkpoint_keys(root)]
    if held.is_keras(root):
        found = _legacy_keys(root, legacy) if legacy else _path_keys(root, "")
        layouts.append({id(held.backing(variable)): key.encode() for key, variable in found})
    return layouts


def _path_keys(layer: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not _may_reorder(layer):
        for number, variable in enumerate(_variables(held.own_variables(layer))):
            yield f"{prefix}vars/{number}", variable
    children = [item for item in vars(layer).items() if held.is_keras(item[1])]
    for name, value in vars(layer).items():
        if isinstance(value, (list, tuple)) and value and all(map(held.is_keras, value)):
            children += [(f"{name}/{group}", child) for group, child in _by_class(value)]
    if {"Functional", "Sequential"} & {cls.__name__ for cls in type(layer).__mro__}:
        children = [(f"layers/{group}", child) for group, child in _by_class(layer.layers)]
    below = {id(part) for part in held.layers_in(layer)} - {id(layer)}
    for name, child in children:
        # An attribute may lead back up.
        if id(child) in below and all(part is not layer for part in held.layers_in(child)):
            yield from _path_keys(child, f"{prefix}{name}/")


def _variables(weights: Sequence[Any]) -> Sequence[Any]:
    """Keras 2 lists a vocabulary among the weights, and then the numbers tell nothing."""
    return weights if all(hasattr(weight, "assign") for weight in weights) else ()


def _may_reorder(layer: Any) -> bool:
    is_plain = held.is_from_keras(getattr(type(layer), "save_own_variables", None))
    is_changed = getattr(layer, "lora_enabled", False) or getattr(layer, "quantization_mode", None)
    return bool(is_changed) or not is_plain


def _by_class(layers: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """The names of the groups in which Keras stores the layers of a list."""
    seen: Counter[str] = Counter()
    for layer in layers:
        stem = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", type(layer).__name__)
        stem = re.sub(r"([a-z])([A-Z])", r"\1_\2", stem).lower()
        yield stem + (f"_{seen[stem]}" if seen[stem] else ""), layer
        seen[stem] += 1


def _legacy_layers(model: Any) -> list[Any]:
    return [layer for layer in getattr(model, "layers", ()) if layer.weights]


def _legacy_order(layer: Any) -> Sequence[Any]:
    return _variables([*layer.trainable_weights, *layer.non_trainable_weights])


def _layer_names(legacy: Legacy) -> list[str]:
    return [printable(name) for name in legacy.layer_names]


def _legacy_keys(model: Any, legacy: Legacy) -> Iterator[tuple[str, Any]]:
    """By the names of the layers and of their weights, since freezing changes the order."""
    layers = _legacy_layers(model)
    ours = _ranked([layer.name for layer in layers])
    theirs = _ranked(_layer_names(legacy))
    if sorted(ours) != sorted(theirs):
        return
    positions = {name: position for position, name in enumerate(theirs)}
    for name, layer in zip(ours, layers, strict=True):
        variables, position = _legacy_order(layer), positions[name]
        if order := _stored_order(variables, _weight_paths(legacy, position)):
            for number, variable in zip(order, variables, strict=True):
                yield f"/layer/{position}/{number}", variable


def _weight_paths(legacy: Legacy, position: int) -> list[str]:
    paths: list[str] = []
    while path := legacy.paths.get(b"/layer/%d/%d" % (position, len(paths))):
        paths.append(printable(path).removesuffix(":0"))
    return paths


def _stored_order(variables: Sequence[Any], paths: list[str]) -> list[int] | None:
    """For each variable the number of its namesake, if the two sides have the same names."""
    ours, theirs = _labels(list(map(held.variable_name, variables))), _labels(paths)
    numbers = {label: number for number, label in enumerate(theirs)}
    if len(numbers) < len(theirs) or sorted(ours) != sorted(theirs):
        return None
    return [numbers[label] for label in ours]


def _labels(paths: list[str]) -> list[tuple[tuple[str, int], str]]:
    steps = [f"/{path}".split("/") for path in paths]
    owners = _ranked([path[-2] for path in steps])
    return [(owner, path[-1]) for owner, path in zip(owners, steps, strict=True)]


def _ranked(names: list[str]) -> list[tuple[str, int]]:
    """Replaces each counter by its rank, which is the same in every build of a model."""
    parts = [(m[1], int(m[2] or 0)) for m in map(_COUNTER.fullmatch, names) if m]
    seen: Counter[str] = Counter()
    ranks = {}
    for stem, number in sorted(set(parts)):
        ranks[stem, number] = stem, seen[stem]
        seen[stem] += 1
    return [ranks[part] for part in parts]


class Misbinding(NamedTuple):
    stored: str
    live: str
    is_swap: bool  # Whether the stored name is that of another part of the model.


def misbindings(model: Any, legacy: Legacy) -> Iterator[Misbinding]:
    """Where a load by position puts a layer or a weight into one of another name."""
    layers, names = _legacy_layers(model), _layer_names(legacy)
    if len(layers) != len(names):  # Keras refuses this itself.
        return
    ours, theirs = _ranked([layer.name for layer in layers]), _ranked(names)
    is_permuted = sorted(ours) == sorted(theirs)
    for position, layer in enumerate(layers):
        if ours[position] != theirs[position] and names[position] != layer.name:
            yield Misbinding(names[position], layer.name, is_permuted)
        variables, paths = _legacy_order(layer), _weight_paths(legacy, position)
        for number, namesake in enumerate(_stored_order(variables, paths) or ()):
            if number != namesake:
                stored = "/".join(paths[number].split("/")[-2:])
                yield Misbinding(stored, held.variable_name(variables[number]), True)
