"""Where a file keeps each weight of a model in memory, as far as its layout tells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tf_fingerprint_ext.formats.keras_weights import Legacy
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.text import printable

_WITH_COUNTER = re.compile(r"(.*)_([0-9]+)", re.DOTALL)
_FORMAT_METHODS = ("save_own_variables", "load_own_variables", "save_assets", "load_assets")


def legacy_of(stored: Model | None) -> Legacy | None:
    """What the file lists, if it is an HDF5 file that binds weights by position."""
    if isinstance(stored, KerasModel):
        return stored.legacy
    return None


def has_own_format(layer: Any) -> bool:
    """Whether the user's class decides for itself how it is stored."""
    for name in _FORMAT_METHODS:
        method = getattr(type(layer), name, None)
        if method and not held.is_from_keras(method):
            return True
    return False


def variables_in_own_format(root: Any) -> set[int]:
    """The `id`s of the variables in and below the layers that are quantized or have one."""
    ids: set[int] = set()
    for layer in held.layers_in(root):
        if not getattr(layer, "quantization_mode", None) and not has_own_format(layer):
            continue
        ids.update(id(weight.variable) for weight in held.weights_of(layer))
    return ids


def keys_of(
    root: Any,
    weights: Iterable[Weight],
    tensors: Mapping[bytes, TensorDigest],
    legacy: Legacy | None,
) -> dict[Weight, bytes]:
    """The key of each weight that has one among the `tensors`, in whichever layout."""
    checkpoint_keys = held.checkpoint_keys(root)
    keras_keys = _keras_keys(root, legacy) if held.is_keras(root) else {}
    keys = {}
    for weight in weights:
        number = id(held.backing(weight.variable))
        tf1_key = held.variable_name(weight.variable).encode()
        for key in (checkpoint_keys.get(number), keras_keys.get(number), tf1_key):
            if key and key in tensors:
                keys[weight] = key
                break
    return keys


def _keras_keys(model: Any, legacy: Legacy | None) -> dict[int, bytes]:
    """By the `id` of each variable's backing."""
    found = _legacy_keys(model, legacy) if legacy else _path_keys(model, "")
    return {id(held.backing(variable)): key.encode() for key, variable in found}


def _path_keys(layer: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not _may_reorder(layer):
        for number, variable in enumerate(_variables(held.own_variables(layer))):
            yield f"{prefix}vars/{number}", variable
    below = {id(part) for part in held.layers_in(layer) if part is not layer}
    for name, child in _children(layer):
        # An attribute may lead back up.
        if id(child) in below and all(part is not layer for part in held.layers_in(child)):
            yield from _path_keys(child, f"{prefix}{name}/")


def _children(layer: Any) -> list[tuple[str, Any]]:
    """Each sublayer, with the path of its group below that of the layer."""
    class_names = {cls.__name__ for cls in type(layer).__mro__}
    if "Functional" in class_names or "Sequential" in class_names:
        return [(f"layers/{group}", child) for group, child in _by_class(layer.layers)]
    attributes = vars(layer).items()
    children = [(name, value) for name, value in attributes if held.is_keras(value)]
    for name, value in attributes:
        if isinstance(value, (list, tuple)) and all(held.is_keras(item) for item in value):
            children += [(f"{name}/{group}", child) for group, child in _by_class(value)]
    return children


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
        group = f"{stem}_{seen[stem]}" if seen[stem] else stem
        yield group, layer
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
    ours = _labels([held.variable_name(variable) for variable in variables])
    theirs = _labels(paths)
    numbers = {label: number for number, label in enumerate(theirs)}
    if len(numbers) < len(theirs) or sorted(ours) != sorted(theirs):
        return None
    return [numbers[label] for label in ours]


def _labels(paths: list[str]) -> list[tuple[tuple[str, int], str]]:
    """For each weight, the ranked name of its layer and its own name."""
    steps = [f"/{path}".split("/") for path in paths]
    owners = _ranked([path[-2] for path in steps])
    return [(owner, path[-1]) for owner, path in zip(owners, steps, strict=True)]


def _ranked(names: list[str]) -> list[tuple[str, int]]:
    """Replaces each counter by its rank, which is the same in every build of a model."""
    parts = [_split_counter(name) for name in names]
    seen: Counter[str] = Counter()
    ranks = {}
    for stem, number in sorted(set(parts)):
        ranks[stem, number] = stem, seen[stem]
        seen[stem] += 1
    return [ranks[part] for part in parts]


def _split_counter(name: str) -> tuple[str, int]:
    if match := _WITH_COUNTER.fullmatch(name):
        return match[1], int(match[2])
    return name, 0


class Misbinding(NamedTuple):
    stored: str
    live: str
    is_swap: bool  # Whether the stored name is that of another part of the model.


def misbindings(model: Any, legacy: Legacy) -> list[Misbinding]:
    """Where a load by position puts a layer or a weight into one of another name."""
    layers, stored_names = _legacy_layers(model), _layer_names(legacy)
    if len(layers) != len(stored_names):  # Keras refuses this itself.
        return []
    ours, theirs = _ranked([layer.name for layer in layers]), _ranked(stored_names)
    is_reordered = _differ_in_order(ours, theirs)
    found = []
    for position, layer in enumerate(layers):
        if ours[position] != theirs[position] and stored_names[position] != layer.name:
            found.append(Misbinding(stored_names[position], layer.name, is_reordered))
        found += _swapped_weights(layer, _weight_paths(legacy, position))
    return found


def _differ_in_order(ours: list[tuple[str, int]], theirs: list[tuple[str, int]]) -> bool:
    """Only the names that both sides have count, since any other layer may have been renamed."""
    shared = set(ours).intersection(theirs)
    our_order = [name for name in ours if name in shared]
    their_order = [name for name in theirs if name in shared]
    return our_order != their_order


def _swapped_weights(layer: Any, paths: list[str]) -> list[Misbinding]:
    variables = _legacy_order(layer)
    found = []
    for number, namesake in enumerate(_stored_order(variables, paths) or ()):
        if number != namesake:
            stored = "/".join(paths[number].split("/")[-2:])
            found.append(Misbinding(stored, held.variable_name(variables[number]), is_swap=True))
    return found
