"""Reads the tensors that changed once more, to say how far each one moved."""

import math
from collections.abc import Iterator
from functools import partial

from tf_fingerprint_ext.comparison import model_or_record
from tf_fingerprint_ext.comparison.measures import Movement
from tf_fingerprint_ext.comparison.weights import distance
from tf_fingerprint_ext.comparison.weights.weight_changes import WeightChange
from tf_fingerprint_ext.comparison.weights.weight_pairs import Weight
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models import decoding
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.support import progress, workers

_SMALL_BYTES = 2**18


def measure(changes: list[WeightChange]) -> tuple[Movement, ...]:
    """Both sides must be models. New non-finite values come first, then the largest movers."""
    pairs = [
        (old if old and is_comparable(old, new) else None, new)
        for _, old, new in changes
        if new and _is_readable(new) and not (old and old.tensor == new.tensor)
    ]
    advance = progress.meter(sum(_size(new) for _, new in pairs))
    tasks = [partial(_movement, old, new, advance) for old, new in pairs]
    shared = {i for i, pair in enumerate(pairs) if _is_worth_a_thread(*pair)}
    results = workers.in_order(tasks[i] for i in sorted(shared))
    found = dict(zip(sorted(shared), results, strict=True))
    measured = (found[i] if i in shared else task() for i, task in enumerate(tasks))
    return tuple(sorted(filter(None, measured), key=_urgency))


def _is_worth_a_thread(old: Weight | None, new: Weight) -> bool:
    """Over small tensors on a disk, threads would only wait for each other."""
    models = [weight.side.model for weight in (old, new) if weight]
    is_remote = any(model and model.snapshot.tree.local_path is None for model in models)
    return is_remote or _size(new) > _SMALL_BYTES


def is_comparable(old: Weight, new: Weight) -> bool:
    if not (_is_readable(old) and _is_readable(new) and old.tensor.shape == new.tensor.shape):
        return False
    is_same_form = old.tensor.dtype == new.tensor.dtype and _is_code(old) == _is_code(new)
    return is_same_form or not (_is_code(old) or _is_code(new))


def _is_code(weight: Weight) -> bool:
    """Whether its numbers may stand for others by a scale that is kept elsewhere, as in Keras."""
    dtype = weight.tensor.dtype
    is_narrow = dtypes.is_integer(dtype) and dtypes.item_size(dtype) == 1
    return (is_narrow or dtypes.name(dtype).startswith("q")) and weight.quantization is None


def _is_readable(weight: Weight) -> bool:
    """A seed that nothing reads has no digest, as its value does not count."""
    is_numeric = decoding.is_numeric(weight.tensor.dtype) and not weight.has_unknown_quantization
    return is_numeric and bool(weight.tensor.digest)


def _size(weight: Weight) -> int:
    return math.prod(weight.tensor.shape) * (dtypes.item_size(weight.tensor.dtype) or 0)


def _arrays(weight: Weight, advance: progress.Advance | None = None) -> Iterator[Array]:
    model, dtype = weight.side.model, weight.tensor.dtype
    assert model is not None
    blocks = model_or_record.values(model, weight.key)
    arrays = decoding.arrays(blocks, dtype, model.big_endian, distance.BLOCK_ELEMENTS)
    if quantization := weight.quantization:
        arrays = decoding.dequantized(arrays, weight.tensor.shape, quantization)
    for array in arrays:
        yield array
        if advance:
            advance(array.size * (dtypes.item_size(dtype) or 0))


def count_nonfinite(weight: Weight) -> tuple[int, int]:
    """The NaNs and the infinities, of which a tensor that is not read as numbers has none."""
    return distance.nonfinite(_arrays(weight)) if _is_readable(weight) else (0, 0)


def _movement(old: Weight | None, new: Weight, advance: progress.Advance) -> Movement | None:
    """A tensor with no old self is worth a line only if it is not finite."""
    named = partial(Movement, new.where, new.short_key, training_state=new.is_training_state)
    if old is None:
        nans, infinities = distance.nonfinite(_arrays(new, advance))
        return named(None, None, None, nans, infinities, nans) if nans or infinities else None
    moved = distance.between(_arrays(old), _arrays(new, advance))
    share = moved.changed / (math.prod(new.tensor.shape) or 1)
    return named(
        moved.relative, moved.largest, share, moved.new_nans, moved.new_infinities, moved.nans
    )


def _urgency(movement: Movement) -> tuple[bool, bool, float]:
    size = movement.relative
    return (
        not (movement.new_nans or movement.new_infinities),
        movement.training_state,
        -math.inf if size is None or math.isnan(size) else -size,
    )
