"""Tells which groups of a .keras or .weights.h5 file hold the state of training, and no layer.

What the model has at the group's path decides, or else what the code of its class does with that
attribute. Only where both are silent do names and shapes count.
"""

import re
from collections.abc import Mapping
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.kinds.tensor_labels import is_hdf5_bookkeeping
from tf_fingerprint_ext.memory import stored_paths, user_code
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.stored_paths import StoredPaths
from tf_fingerprint_ext.scheme.digests import TensorDigest

# The groups of those of Keras's metrics whose state is more than scalars.
_METRIC_GROUP = re.compile(
    r"(.*[/_])?(auc|precision|recall|sensitivity|specificity|io_?u|(f1|f_?beta|r2)(_?score)?"
    r"|(true|false)_(positives|negatives))(_[0-9]+)?",
    re.DOTALL,
)


def is_training_state(paths: StoredPaths, path: str, group: Mapping[bytes, TensorDigest]) -> bool:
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
