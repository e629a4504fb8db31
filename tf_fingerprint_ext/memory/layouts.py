"""Where a file keeps each weight of a model in memory, as far as its layout tells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tf_fingerprint_ext.formats.keras_weights import Legacy
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.memory import layer_names, user_code
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.layer_names import Binding, ranked
from tf_fingerprint_ext.memory.stored_paths import by_class, is_graph_of_layers
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.text import printable

Tensors = Mapping[bytes, TensorDigest]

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
        if method and not user_code.is_from_keras(method):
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
    tensors: Tensors,
    legacy: Legacy | None,
) -> dict[Weight, bytes]:
    """The key of each weight that has one among the `tensors`, in whichever layout."""
    checkpoint_keys = held.checkpoint_keys(root)
    keras_keys = _keras_keys(root, legacy, tensors) if held.is_keras(root) else {}
    keys = {}
    for weight in weights:
        number = id(held.backing(weight.variable))
        tf1_key = held.variable_name(weight.variable).encode()
        for key in (checkpoint_keys.get(number), keras_keys.get(number), tf1_key):
            if key and key in tensors:
                keys[weight] = key
                break
    return keys


def _keras_keys(model: Any, legacy: Legacy | None, tensors: Tensors) -> dict[int, bytes]:
    """By the `id` of each variable's backing."""
    found = _legacy_keys(model, legacy, tensors) if legacy else _path_keys(model, "")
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
    if is_graph_of_layers(layer):
        return [(f"layers/{group}", child) for group, child in by_class(layer.layers)]
    attributes = vars(layer).items()
    children = [(name, value) for name, value in attributes if held.is_keras(value)]
    for name, value in attributes:
        if isinstance(value, (list, tuple)) and all(held.is_keras(item) for item in value):
            children += [(f"{name}/{group}", child) for group, child in by_class(value)]
    return children


def _variables(weights: Sequence[Any]) -> Sequence[Any]:
    """Keras 2 lists a vocabulary among the weights, and then the numbers tell nothing."""
    return weights if all(hasattr(weight, "assign") for weight in weights) else ()


def _may_reorder(layer: Any) -> bool:
    is_plain = user_code.is_from_keras(getattr(type(layer), "save_own_variables", None))
    is_changed = getattr(layer, "lora_enabled", False) or getattr(layer, "quantization_mode", None)
    return bool(is_changed) or not is_plain


def _legacy_layers(model: Any) -> list[Any]:
    return [layer for layer in getattr(model, "layers", ()) if layer.weights]


def _legacy_order(layer: Any) -> Sequence[Any]:
    return _variables([*layer.trainable_weights, *layer.non_trainable_weights])


def _layer_names(legacy: Legacy) -> list[str]:
    return [printable(name) for name in legacy.layer_names]


def _legacy_bindings(model: Any, legacy: Legacy) -> list[Binding]:
    """Empty if the numbers of layers differ, which Keras refuses itself."""
    layers, stored_names = _legacy_layers(model), _layer_names(legacy)
    if len(layers) != len(stored_names):
        return []
    return [Binding(name, layer) for name, layer in zip(stored_names, layers, strict=True)]


def _legacy_keys(model: Any, legacy: Legacy, tensors: Tensors) -> Iterator[tuple[str, Any]]:
    """By the names of the layers and of their weights, since freezing changes the order."""
    for position, layer in _legacy_positions(model, legacy):
        variables = _legacy_order(layer)
        if order := _stored_order(variables, legacy, tensors, position):
            for number, variable in zip(order, variables, strict=True):
                yield f"/layer/{position}/{number}", variable


def _legacy_positions(model: Any, legacy: Legacy) -> list[tuple[int, Any]]:
    """Each layer with the position of its namesake, if the two sides have the same names."""
    bindings = _legacy_bindings(model, legacy)
    layers = [binding.layer for binding in bindings]
    ours, theirs = ranked([layer.name for layer in layers]), ranked(_layer_names(legacy))
    if sorted(ours) != sorted(theirs):
        return []
    only_counters_differ = all(b.is_automatic for b in layer_names.differing(bindings))
    if only_counters_differ and not layer_names.swapped(model, bindings):
        return list(enumerate(layers))
    positions = {name: position for position, name in enumerate(theirs)}
    return [(positions[name], layer) for name, layer in zip(ours, layers, strict=True)]


def _weight_paths(legacy: Legacy, position: int) -> list[str]:
    paths: list[str] = []
    while path := legacy.paths.get(b"/layer/%d/%d" % (position, len(paths))):
        paths.append(printable(path).removesuffix(":0"))
    return paths


def _stored_order(
    variables: Sequence[Any], legacy: Legacy, tensors: Tensors, position: int
) -> list[int] | None:
    """For each variable the number of its namesake, if the two sides have the same names.

    A namesake of another shape shows that the counters in the names ran in another order.
    """
    ours = _labels([held.variable_name(variable) for variable in variables])
    theirs = _labels(_weight_paths(legacy, position))
    numbers = {label: number for number, label in enumerate(theirs)}
    if len(numbers) < len(theirs) or sorted(ours) != sorted(theirs):
        return None
    order = [numbers[label] for label in ours]
    for place, (variable, number) in enumerate(zip(variables, order, strict=True)):
        namesake = tensors[b"/layer/%d/%d" % (position, number)]
        if number != place and tuple(namesake.shape) != tuple(variable.shape):
            return None
    return order


def _labels(paths: list[str]) -> list[tuple[tuple[str, int], str]]:
    """For each weight, the ranked name of its layer and its own name."""
    steps = [f"/{path}".split("/") for path in paths]
    owners = ranked([path[-2] for path in steps])
    return [(owner, path[-1]) for owner, path in zip(owners, steps, strict=True)]


class Misbinding(NamedTuple):
    stored: str
    live: str
    is_swap: bool  # Whether the stored name is that of another part of the model.


def misbindings(model: Any, stored: KerasModel, is_named_by_file: bool) -> list[Misbinding]:
    """Where a load by position puts a layer or a weight into one of another name."""
    if stored.legacy:
        return _legacy_misbindings(model, stored.legacy, stored.tensors, is_named_by_file)
    if is_named_by_file:  # The config that orders the layers also made the paths.
        return []
    swapped = layer_names.swapped_by_path(model, stored)
    return [Misbinding(name, layer.name, is_swap=True) for name, layer in swapped]


def _legacy_misbindings(
    model: Any, legacy: Legacy, tensors: Tensors, is_named_by_file: bool
) -> list[Misbinding]:
    bindings = _legacy_bindings(model, legacy)
    swapped = {id(b.layer) for b in layer_names.swapped(model, bindings, is_named_by_file)}
    renamed = {id(b.layer) for b in layer_names.differing(bindings) if not b.is_automatic}
    found = []
    for position, (stored_name, layer) in enumerate(bindings):
        if id(layer) in swapped or id(layer) in renamed:
            found.append(Misbinding(stored_name, layer.name, id(layer) in swapped))
        found += _swapped_weights(layer, legacy, tensors, position)
    return found


def _swapped_weights(
    layer: Any, legacy: Legacy, tensors: Tensors, position: int
) -> list[Misbinding]:
    variables, paths = _legacy_order(layer), _weight_paths(legacy, position)
    found = []
    for number, namesake in enumerate(_stored_order(variables, legacy, tensors, position) or ()):
        if number != namesake:
            stored = "/".join(paths[number].split("/")[-2:])
            found.append(Misbinding(stored, held.variable_name(variables[number]), is_swap=True))
    return found
