"""Finds the weights in a file for which the loaded model has no variable. Keras skips them.

That happens when a model makes or builds its layers only at its first call, or when `get_config`
leaves out an argument. The model then goes on with new random weights, or without the layer.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.kinds.tensor_labels import is_checkpoint_bookkeeping, is_hdf5_bookkeeping
from tf_fingerprint_ext.memory import layouts, stored_paths, user_code
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.stored_paths import StoredPaths
from tf_fingerprint_ext.memory.weights import Digests
from tf_fingerprint_ext.scheme.digests import TensorDigest

# The groups of those of Keras's metrics whose state is more than scalars.
_METRIC_GROUP = re.compile(
    r"(.*[/_])?(auc|precision|recall|sensitivity|specificity|io_?u|(f1|f_?beta|r2)(_?score)?"
    r"|(true|false)_(positives|negatives))(_[0-9]+)?",
    re.DOTALL,
)


Tensors = Mapping[bytes, TensorDigest]
Shapes = Counter[tuple[int, ...]]

_KEY_BY_PATH = re.compile(rb"(.*/)?vars/[0-9]+", re.DOTALL)
_KEY_BY_POSITION = re.compile(rb"/layer/.*|layer_with_weights-.*/VARIABLE_VALUE", re.DOTALL)


def weights_by_path(model: Any, tensors: Tensors) -> Tensors:
    """The layers' weights in a .keras or .weights.h5 file, without the state of training."""
    groups: dict[str, dict[bytes, TensorDigest]] = defaultdict(dict)
    for key, tensor in tensors.items():
        if _KEY_BY_PATH.fullmatch(key):
            groups[stored_paths.owner_of(key)][key] = tensor
    paths = StoredPaths(model)
    weights: dict[bytes, TensorDigest] = {}
    for path, group in groups.items():
        if not is_training_state(paths, path, group):
            weights.update(group)
    return weights


def weights_by_position(tensors: Tensors) -> Tensors:
    """The layers' weights in a legacy .h5 file or a Keras 2 checkpoint, without vocabularies."""
    weights = {}
    for key, tensor in tensors.items():
        if tensor.dtype == dtypes.STRING or dtypes.is_integer(tensor.dtype):
            continue
        if _KEY_BY_POSITION.fullmatch(key) and not is_checkpoint_bookkeeping(key, tensor):
            weights[key] = tensor
    return weights


def find_unused(model: Any, digests: Digests, stored: Tensors) -> list[bytes]:
    """The keys of those of the `stored` weights that the model has no place for.

    It counts shapes, since a weight may have been cast, and two may have equal values.
    """
    surplus = Counter(tuple(tensor.shape) for tensor in stored.values())
    surplus -= _shapes_in_memory(model, digests)
    if not surplus or _has_converted_weights(model, digests, stored):
        return []
    try:
        surplus -= _shapes_in_own_formats(model)
    except Exception:  # The layer's code needs a real file, so we cannot tell what it stores.
        return []
    candidates = [key for key, tensor in stored.items() if tuple(tensor.shape) in surplus]
    in_memory = {digest.digest for digest in digests.values()}
    if not_in_memory := [key for key in candidates if stored[key].digest not in in_memory]:
        return not_in_memory
    paths = StoredPaths(model)
    return [key for key in candidates if not _is_tied(paths, key, stored[key])]


def _is_tied(paths: StoredPaths, key: bytes, tensor: TensorDigest) -> bool:
    """For a tensor that equals some weight. Equal vectors are mostly untrained ones and zeros."""
    if len(tensor.shape) < 2:
        return False
    if not _KEY_BY_PATH.fullmatch(key):
        return True
    layer = paths.layer_at(stored_paths.owner_of(key))
    if layer is None:
        return False
    # A layer that is still to make a weight will not share it, as in a target network.
    names = user_code.names_in(type(layer).build) | user_code.used_by(layer, ("build", "call"))
    return bool(held.own_variables(layer)) or "add_weight" not in names


def _shapes_in_memory(model: Any, digests: Digests) -> Shapes:
    """A variable counts once for each layer that holds it, as it does in a file."""
    shapes: Shapes = Counter()
    for layer in held.layers_in(model):
        for variable in held.own_variables(layer):
            if hasattr(variable, "assign"):  # Keras 2 also lists vocabularies.
                shapes[tuple(variable.shape)] += 1
    for weight, digest in digests.items():
        # A variable of Keras 2 may leave its shape open.
        if weight.is_untracked or None in tuple(weight.variable.shape):
            shapes[tuple(digest.shape)] += 1
    return shapes


def _has_converted_weights(model: Any, digests: Digests, stored: Tensors) -> bool:
    """A layer's own code may have made its weights of tensors of any shape."""
    in_own_format = layouts.variables_in_own_format(model)
    in_file = {tensor.digest for tensor in stored.values()}
    for weight, digest in digests.items():
        if id(weight.variable) in in_own_format and digest.digest not in in_file:
            return True
    return False


def _shapes_in_own_formats(model: Any) -> Shapes:
    """What layers store besides their variables."""
    shapes: Shapes = Counter()
    for layer in held.layers_in(model):
        if layouts.has_own_format(layer) and layer.built:
            written = Counter(array.shape for array in held.arrays_saved_by(layer))
            shapes += written - Counter(tuple(v.shape) for v in held.own_variables(layer))
    return shapes


def is_training_state(paths: StoredPaths, path: str, group: Mapping[bytes, TensorDigest]) -> bool:
    """Whether a group of a .keras or .weights.h5 file holds the state of training, and no layer.

    What the model has at the group's path decides, or else what the code of its class does with
    that attribute. Only where both are silent do names and shapes count.
    """
    steps, parts = stored_paths.steps_of(path), paths.along(path)
    if any(_serves_training(part) for part in parts):
        return True
    for holder, step in zip(parts, steps, strict=False):
        if held.is_layer(holder) and _is_left_to_compile(holder, step):
            return True

    last = parts[-1]
    if len(parts) > len(steps):  # The model has the whole path.
        return not held.is_layer(last) and _looks_like_training_state(path, group)
    missing = steps[len(parts) - 1]
    if not stored_paths.is_container(last):
        is_used = missing in user_code.used_for_outputs(last)
        return not is_used and _looks_like_training_state(path, group)
    if steps[len(parts) - 2] in stored_paths.LAYERS:
        return _only_compile_can_make(parts[-2])
    holds_layers = any(held.is_layer(item) for item in paths.items_of(last).values())
    return not holds_layers and _looks_like_training_state(path, group)


def _serves_training(part: Any) -> bool:
    """Whether it is a metric, an optimizer or a loss. Any of them may hold a network."""
    if held.is_layer(part):
        return False
    is_loss = any(cls.__name__ == "Loss" for cls in type(part).__mro__)
    return is_loss or held.is_metric(part) or hasattr(type(part), "apply_gradients")


def _is_left_to_compile(model: Any, attribute: str) -> bool:
    if attribute not in user_code.set_by_compile(model):
        return False
    value = getattr(model, attribute, None)
    return not (held.is_layer(value) and getattr(value, "built", False))


def _only_compile_can_make(model: Any) -> bool:
    """For a layer that the model lacks, and that the file lists without its attribute."""
    if stored_paths.is_graph_of_layers(model):
        return False
    assigned = user_code.set_by_any_method(model)
    unset = {name for name in assigned if getattr(model, name, None) is None}
    if not unset or not unset <= user_code.set_by_compile(model):
        return False
    if "setattr" in user_code.used_by(model, ("__init__", "build", "call")):
        return False
    return not any(_may_lack_a_layer(getattr(model, name)) for name in assigned - unset)


def _may_lack_a_layer(value: Any) -> bool:
    if not stored_paths.is_container(value):
        return False
    return not value or any(held.is_layer(item) for item in held.contents([value]))


def _looks_like_training_state(path: str, group: Mapping[bytes, TensorDigest]) -> bool:
    if any(map(is_hdf5_bookkeeping, group)) or _METRIC_GROUP.fullmatch(path):
        return True
    first = group.get(f"{path}/vars/0".encode())
    # An optimizer begins with its number of steps.
    if first is not None and not first.shape and dtypes.is_integer(first.dtype):
        return True
    is_in_a_list_of_layers = any(step in stored_paths.LAYERS for step in path.split("/")[-2:-1])
    return not is_in_a_list_of_layers and all(not tensor.shape for tensor in group.values())
