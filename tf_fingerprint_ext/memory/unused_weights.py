"""Finds the weights in a file for which the loaded model has no variable. Keras skips them.

That happens when a model makes or builds its layers only at its first call, or when `get_config`
leaves out an argument. The model then goes on with new random weights, or without the layer.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.kinds.tensor_labels import is_checkpoint_bookkeeping
from tf_fingerprint_ext.memory import layouts, stored_paths, training_state, user_code
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.stored_paths import StoredPaths
from tf_fingerprint_ext.memory.weights import Digests
from tf_fingerprint_ext.scheme.digests import TensorDigest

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
        if not training_state.is_training_state(paths, path, group):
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
