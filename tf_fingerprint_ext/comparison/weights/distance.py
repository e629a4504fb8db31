"""Measures how far the values of one tensor moved, a block at a time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tf_fingerprint_ext.models.decoding import Array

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
