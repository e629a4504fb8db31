"""Reads the tensors that changed once more, a block at a time, to say how far each one moved."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tf_fingerprint_ext.comparison import model_or_record
from tf_fingerprint_ext.comparison.measures import Movement
from tf_fingerprint_ext.comparison.weights.weight_changes import WeightChange
from tf_fingerprint_ext.comparison.weights.weight_pairs import Weight
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models import decoding
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.support import progress, workers

BLOCK_ELEMENTS = 2**17  # Both sides and their difference then stay in a core's cache.
_LEAST_QUICK = 2**12
# Within this range, a sum of squares in float32 has neither overflowed nor lost its terms.
_SAFE_SQUARES = (1e-25, 1e35)


@dataclass(frozen=True)
class Distance:
    """The norms and `largest` cover the elements that are finite on both sides."""

    old_norm: float = 0.0
    difference_norm: float = 0.0
    largest: float = 0.0
    changed: int = 0
    nans: int = 0  # On the new side, whether or not they are new.
    new_nans: int = 0
    new_infinities: int = 0
    unmeasured: int = 0  # Elements that changed to or from a NaN or an infinity.

    def __add__(self, other: "Distance") -> "Distance":
        return Distance(
            math.hypot(self.old_norm, other.old_norm),
            math.hypot(self.difference_norm, other.difference_norm),
            max(self.largest, other.largest),
            self.changed + other.changed,
            self.nans + other.nans,
            self.new_nans + other.new_nans,
            self.new_infinities + other.new_infinities,
            self.unmeasured + other.unmeasured,
        )

    @property
    def relative(self) -> float:
        if self.unmeasured or math.isinf(self.old_norm):
            return math.nan
        if not self.old_norm:
            return math.inf if self.difference_norm else 0.0
        return self.difference_norm / self.old_norm


def between(old: Iterable[Array], new: Iterable[Array]) -> Distance:
    """The two sides must come in blocks of equal lengths."""
    total = Distance()
    with np.errstate(all="ignore"):
        for a, b in zip(old, new, strict=True):
            total += _quick(a, b) or _careful(a, b)
    return total


def nonfinite(blocks: Iterable[Array]) -> tuple[int, int]:
    """The numbers of NaNs and of infinities."""
    nans = others = 0
    for block in blocks:
        if bad := block.size - _count(np.isfinite(block)):
            here = _count(np.isnan(block))
            nans, others = nans + here, others + bad - here
    return nans, others


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def _quick(a: Array, b: Array) -> Distance | None:
    """The usual case, in few passes and mostly in float32. None where that could be wrong."""
    is_short_integer = a.dtype.kind in "iu" and a.itemsize <= 2
    if a.dtype != b.dtype or a.size < _LEAST_QUICK or not (is_short_integer or a.dtype.kind == "f"):
        return None
    changed = _count(a != b)
    if is_short_integer:
        a, b = a.astype(np.float32), b.astype(np.float32)
    difference = b - a
    old_squares, squares = _squares(a), _squares(difference)
    low, high = _SAFE_SQUARES
    if not ((low < old_squares < high or not a.any()) and (low < squares < high or not changed)):
        return None
    largest = max(abs(float(difference.max())), abs(float(difference.min())))
    return Distance(math.sqrt(old_squares), math.sqrt(squares), largest, changed)


def _squares(values: Array) -> float:
    # For float64, `dot` would start threads of its own beside ours.
    return float(values.dot(values) if values.itemsize == 4 else np.einsum("i,i", values, values))


def _careful(a: Array, b: Array) -> Distance:
    differs = a != b
    if a.dtype == b.dtype and a.dtype.kind in "iu":
        # Subtracting as unsigned is exact, where float64 would drop the low bits of an int64.
        gaps = (np.maximum(a, b) - np.minimum(a, b)).view(f"u{a.itemsize}")
        return _finite(a.astype(np.float64), gaps.astype(np.float64), _count(differs))
    wide = np.result_type(a.dtype, b.dtype, np.float64)
    a, b = a.astype(wide, copy=False), b.astype(wide, copy=False)
    finite = np.isfinite(a) & np.isfinite(b)
    if finite.all():
        return _finite(a, b - a, _count(differs))
    was_nan, is_nan = np.isnan(a), np.isnan(b)
    differs &= ~(was_nan & is_nan)
    return _finite(a[finite], b[finite] - a[finite], _count(differs)) + Distance(
        nans=_count(is_nan),
        new_nans=_count(is_nan & ~was_nan),
        new_infinities=_count(np.isinf(b) & ~is_nan & differs),
        unmeasured=_count(differs & ~finite),
    )


def _finite(old: Array, difference: Array, changed: int) -> Distance:
    return Distance(_norm_and_peak(old)[0], *_norm_and_peak(difference), changed)


def _norm_and_peak(values: Array) -> tuple[float, float]:
    sizes = np.abs(values)
    peak = float(sizes.max(initial=0))
    if peak in (0, math.inf):
        return peak, peak
    sizes /= peak  # So that the squares neither overflow nor vanish.
    return peak * math.sqrt(_squares(sizes)), peak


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
    arrays = decoding.arrays(blocks, dtype, model.big_endian, BLOCK_ELEMENTS)
    if quantization := weight.quantization:
        arrays = decoding.dequantized(arrays, weight.tensor.shape, quantization)
    for array in arrays:
        yield array
        if advance:
            advance(array.size * (dtypes.item_size(dtype) or 0))


def count_nonfinite(weight: Weight) -> tuple[int, int]:
    """The NaNs and the infinities, of which a tensor that is not read as numbers has none."""
    return nonfinite(_arrays(weight)) if _is_readable(weight) else (0, 0)


def _movement(old: Weight | None, new: Weight, advance: progress.Advance) -> Movement | None:
    """A tensor with no old self is worth a line only if it is not finite."""
    named = partial(Movement, new.where, new.short_key, training_state=new.is_training_state)
    if old is None:
        nans, infinities = nonfinite(_arrays(new, advance))
        return named(None, None, None, nans, infinities, nans) if nans or infinities else None
    moved = between(_arrays(old), _arrays(new, advance))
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
