"""Finds the weights of a model that a save did not write, or that a load did not restore."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tf_fingerprint_ext.fingerprint import CHECKPOINT, SAVED_MODEL
from tf_fingerprint_ext.memory import adapted_state, layouts, rebuilding
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.matching import TensorMatcher
from tf_fingerprint_ext.memory.weights import Digests, Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest


class Omissions(NamedTuple):
    certain: Sequence[Weight] = ()
    constants: Sequence[Weight] = ()  # The code may set them, or only training may use them.


@dataclass(frozen=True)
class _Comparison:
    """What the reasons below go by. Each notes in `matcher` the tensors that it uses up."""

    digests: Digests
    matcher: TensorMatcher
    read_file: Callable[[], Model]  # Slow, so it is called only for a weight that needs it.
    in_own_format: set[int]  # The `id`s of variables.
    # Both are empty unless the load went into an existing model.
    changed: set[Weight]
    unchanged: set[Weight]

    def spare_tensors(self) -> list[bytes]:
        return self.matcher.unmatched(self.read_file().computes_with())


def find_omissions(
    root: object,
    digests: Digests,
    tensors: Mapping[bytes, TensorDigest],
    read_file: Callable[[], Model],
    before: Mapping[int, TensorDigest] | None = None,
) -> Omissions:
    """`before` has the digests from before a load into `root`, by the `id` of each variable."""
    changed, unchanged = _split_by_change(digests, before or {})
    in_own_format = layouts.variables_in_own_format(root)
    comparison = _Comparison(
        digests, TensorMatcher(tensors), read_file, in_own_format, changed, unchanged
    )
    # Keras does not store these, so an equal tensor in the file is chance.
    never_stored = [
        w for w in digests if w.is_plain_tf_variable and id(w.variable) not in in_own_format
    ]
    remaining = [weight for weight in digests if weight not in never_stored]
    for reason in _REASONS:
        if remaining:
            restored = set(reason(remaining, comparison))
            remaining = [weight for weight in remaining if weight not in restored]
    return _separate_constants(root, [*remaining, *never_stored], comparison)


def _split_by_change(
    digests: Digests, before: Mapping[int, TensorDigest]
) -> tuple[set[Weight], set[Weight]]:
    changed, unchanged = set(), set()
    for weight, digest in digests.items():
        earlier = before.get(id(weight.variable))
        if earlier == digest:
            unchanged.add(weight)
        elif earlier is not None:
            changed.add(weight)
    return changed, unchanged


def _equal_to_a_tensor(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    """A tensor goes first to a weight that the load has changed."""
    in_order = sorted(weights, key=lambda weight: weight in comparison.unchanged)
    return [weight for weight in in_order if comparison.matcher.match(comparison.digests[weight])]


def _merged_by_lora(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    return comparison.matcher.match_lora(weights)


def _changed_by_the_load(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    """The loader converted them. That can leave a part of the layer as it was, such as zeros."""
    converted = comparison.changed.intersection(weights)
    layers = {id(weight.layer) for weight in converted if weight.layer is not None}
    return [weight for weight in weights if weight in converted or id(weight.layer) in layers]


def _cast_from_a_tensor(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    stored = comparison.read_file()
    return [w for w in weights if comparison.matcher.match_cast(stored, comparison.digests[w])]


def _copied_from_another_weight(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    """The code may copy one stored weight into two. Equal zeros or ones are chance."""
    if comparison.spare_tensors():
        return []
    copies = []
    for weight in weights:
        is_stored = comparison.matcher.holds(comparison.digests[weight])
        if is_stored and weight not in comparison.unchanged and _varies(weight):
            copies.append(weight)
    return copies


def _varies(weight: Weight) -> bool:
    value = held.value_of(weight.variable)
    return value is not None and value.size > 1 and bool((value != value.flat[0]).any())


def _converted_from_an_older_layout(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    """These loaders convert cuDNN and Keras 1 layouts, and fail on a weight they cannot fill."""
    stored = comparison.read_file()
    fills_all = layouts.legacy_of(stored) or stored.place.kind in (SAVED_MODEL, CHECKPOINT)
    if not fills_all or not comparison.spare_tensors():
        return []
    return [w for w in weights if w not in comparison.unchanged and not w.is_untracked]


def _stored_in_own_format(weights: list[Weight], comparison: _Comparison) -> list[Weight]:
    """The file holds something else, of which the layer's own code may make them."""
    if not comparison.spare_tensors() and not comparison.read_file().assets:
        return []
    own = [weight for weight in weights if id(weight.variable) in comparison.in_own_format]
    return [weight for weight in own if weight not in comparison.unchanged]


# Why a weight counts as saved or restored. Each gets the weights that those before it have left,
# and returns the ones that it explains. The first three do not read the file.
_REASONS = (
    _equal_to_a_tensor,
    _merged_by_lora,
    _changed_by_the_load,
    _cast_from_a_tensor,
    _copied_from_another_weight,
    _converted_from_an_older_layout,
    _stored_in_own_format,
)


def _separate_constants(root: object, missing: list[Weight], comparison: _Comparison) -> Omissions:
    learned = {weight for weight in missing if not _may_be_constant(weight, comparison)}
    doubtful = [weight for weight in missing if weight not in learned]
    learned.update(rebuilding.lost_by_a_load(root, doubtful, comparison.digests))
    # A weight is no constant if the rest of its layer was left out too.
    dropped_layers = {
        id(w.layer) for w in learned if w.layer is not None and not w.is_plain_tf_variable
    }
    certain, constants = [], []
    for weight in missing:
        if weight in learned or id(weight.layer) in dropped_layers:
            certain.append(weight)
        else:
            constants.append(weight)
    return Omissions(certain, constants)


def _may_be_constant(weight: Weight, comparison: _Comparison) -> bool:
    if weight.trainable or adapted_state.is_normalization(weight.layer):
        return False
    if not weight.is_plain_tf_variable:
        was_skipped = weight in comparison.unchanged
        is_left_out_on_purpose = id(weight.variable) in comparison.in_own_format
        if weight.is_frozen and (was_skipped or not is_left_out_on_purpose):
            return False
        if was_skipped and comparison.spare_tensors():
            return False
    return True
