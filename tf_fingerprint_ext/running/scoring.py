"""Measures how far one output of a model is from another's."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.comparison.measures import share_text
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.agreement import OutputDifference
from tf_fingerprint_ext.running.runner import spec_of, spec_text
from tf_fingerprint_ext.text import quoted


@dataclass(frozen=True)
class Strictness:
    tolerance: float | None
    min_agreement: float | None = None


class Series(NamedTuple):
    """One output, in every batch."""

    arrays: Sequence[Array]
    rows: Sequence[int]  # Of each batch's inputs.

    @property
    def is_exact(self) -> bool:
        return self.arrays[0].dtype.kind not in "fc"

    def magnitude(self) -> float:
        return max(map(_magnitude, self.arrays))

    def yardsticks(self, is_generated: bool) -> list[float]:
        """The magnitude against which each batch's differences count.

        Inputs at the largest generated scale can blow an output up, as `exp` does, and that must
        not hide a difference in the other batches. The median is a floor, against rounding.
        """
        sizes = [_magnitude(array) for array in self.arrays]
        floor = statistics.median(sizes) if is_generated and not self.is_exact else 0
        return [max(size, floor) for size in sizes] if floor else [max(sizes)] * len(sizes)

    def by_row(self, array: Array, batch: int) -> Array:
        """A line for each row of inputs, or one for all if the output has no axis for them."""
        rows = self.rows[batch] if array.shape[:1] == (self.rows[batch],) else 1
        return array.reshape(rows, array.size // rows)


def _magnitude(array: Array) -> float:
    if array.dtype == object:
        return 1.0
    return float(np.abs(_wide(array[np.isfinite(array)])).max(initial=0))


def _wide(array: Array) -> Array:
    return array.astype(np.result_type(array.dtype, np.float64))


def score(
    name: str, old: Series, new: Sequence[Array], strictness: Strictness, is_generated: bool = False
) -> tuple[OutputDifference, str]:
    """The figures, and the reason why they do not pass, if they do not."""
    largest, error, worst_row, first_row = 0.0, 0.0, None, 0
    yardsticks = old.yardsticks(is_generated)
    for batch, (a, b) in enumerate(zip(old.arrays, new, strict=True)):
        if a.shape != b.shape or (a.dtype == object) != (b.dtype == object):
            was, now = (spec_text(spec_of(name, array)) for array in (a, b))
            return OutputDifference(name, math.inf, None, False, first_row), f"{was} became {now}"
        gaps = old.by_row(_gaps(a, b), batch).max(axis=1, initial=0)
        gap, yardstick = float(gaps.max()), yardsticks[batch]
        share = gap / yardstick if yardstick else math.inf if gap else 0.0
        if share > error:
            error, worst_row = share, first_row + int(gaps.argmax())
        largest = max(largest, gap)
        first_row += old.rows[batch]
    agreement = _agreement(old, new)
    least, tolerance, reason = strictness.min_agreement, strictness.tolerance, ""
    if not old.is_exact and math.isinf(largest):
        reason = "has a NaN or an infinity in one model only"
    elif least is not None and agreement is not None and agreement < least:
        reason = (
            f"agrees in {share_text(agreement)} of rows, which is less than {share_text(least)}"
        )
    elif old.is_exact:
        reason = (
            "is not equal, as integers and strings must be" if largest and least is None else ""
        )
    elif tolerance is not None and error > tolerance:
        reason = f"has an error of {error:.3g}, which is more than {tolerance:g}"
    found = OutputDifference(name, error, agreement, not reason, worst_row)
    return found, reason and f"{quoted(name)} {reason}"


def _gaps(a: Array, b: Array) -> Array:
    """A NaN equals a NaN in the same place."""
    if a.dtype == object:
        return np.where(a == b, 0.0, math.inf)
    with np.errstate(all="ignore"):
        gaps = np.abs(_wide(a) - _wide(b))
    if a.dtype.kind in "iu" and b.dtype.kind in "iu":  # A float cannot tell large integers apart.
        return np.where(a == b, 0.0, np.maximum(gaps, 1))
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(is_same, 0.0, np.where(np.isnan(gaps), math.inf, gaps))


def classes(old: Series, arrays: Sequence[Array]) -> list[Array] | None:
    """The top class along the last axis. A lone score between 0 and 1 is split at one half."""
    if old.is_exact:
        return list(arrays)
    if old.arrays[0].dtype.kind == "c" or not all(a.size for a in old.arrays):
        return None
    if all(a.ndim > 1 and a.shape[-1] > 1 for a in old.arrays):
        return [np.where(np.isnan(a).any(axis=-1), -1, a.argmax(axis=-1)) for a in arrays]
    if all(a.ndim == 1 and rows == 1 < a.size for a, rows in zip(*old, strict=True)):
        return [np.where(np.isnan(a).any(), -1, a.argmax()) for a in arrays]
    if any(((a < 0) | (a > 1)).any() for a in old.arrays):
        return None
    return [np.where(np.isnan(a), -1, a > 0.5) for a in arrays]


def _agreement(old: Series, new: Sequence[Array]) -> float | None:
    olds, news = classes(old, old.arrays), classes(old, new)
    if olds is None or news is None:
        return None
    same = []
    for batch, (a, b) in enumerate(zip(olds, news, strict=True)):
        # Rows of NaNs have no class, and must not count as agreeing.
        same.append(
            old.by_row(np.asarray(a == b), batch).all(axis=1) if old.is_exact else (a == b)[a >= 0]
        )
    rows = np.concatenate(same)
    return float(rows.mean()) if rows.size else None


def varies(series: Series, by: float) -> bool:
    """Whether the inputs move the output by more than this share of its magnitude."""
    lines = [series.by_row(array, batch) for batch, array in enumerate(series.arrays)]
    if len({line.shape[1] for line in lines}) > 1:
        table = np.concatenate([line.ravel() for line in lines])[:, None]
    else:
        table = np.concatenate(lines)
    if len(table) == 1:  # One row can show only that its values are not all alike.
        table = table.T
    if not table.size or series.is_exact:
        return bool((table != table[:1]).any())
    step = by * series.magnitude()
    for part in (table.real, table.imag) if table.dtype.kind == "c" else (table,):
        finite = np.isfinite(part)
        high = part.max(axis=0, where=finite, initial=-math.inf)
        if (_wide(high) - part.min(axis=0, where=finite, initial=math.inf) > step).any():
            return True
    return False
