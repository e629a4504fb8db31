"""Interval arithmetic on arrays, for values that were rounded."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.provenance.budget import Budget

ARITHMETIC_ERROR = 1e-6  # Relative. A converter folds in float32, in a few steps.
BLOCK = 2**18  # The most elements in a temporary array of a search.
_STEPS_TO_SORT = 16  # For each value that is sorted or looked up.


class Bounds(NamedTuple):
    """Between which numbers each value lay before it was rounded."""

    low: Array
    high: Array

    @classmethod
    def around(cls, values: Array, error: Array | float) -> "Bounds":
        error = error + ARITHMETIC_ERROR * np.abs(values) + np.finfo(np.float32).tiny
        return cls(values - error, values + error)

    @property
    def size(self) -> int:
        return self.low.size

    def at(self, index: Any) -> "Bounds":
        return Bounds(self.low[index], self.high[index])

    def each(self, change: Callable[[Array], Array]) -> "Bounds":
        return Bounds(change(self.low), change(self.high))

    def widened(self, slack: Array | float) -> "Bounds":
        return Bounds(self.low - slack, self.high + slack)

    def contains(self, values: Array | float) -> Any:
        return (self.low <= values) & (values <= self.high)

    def is_possible(self) -> Any:
        return self.low <= self.high

    def is_uniform(self) -> bool:
        """Whether all of the values may be one number."""
        return bool(self.low.max() <= self.high.min())

    def divided_by(self, divisor: "Bounds") -> "Bounds":
        """`divisor` is one interval, which does not contain zero."""
        ends = [
            self.low / divisor.low,
            self.low / divisor.high,
            self.high / divisor.low,
            self.high / divisor.high,
        ]
        return Bounds(np.min(ends, axis=0), np.max(ends, axis=0))


def common_factor(bounds: Bounds, source: Array) -> Bounds:
    """The factors that bring all of `source` within bounds, along the last axis."""
    with np.errstate(all="ignore"):
        from_low, from_high = bounds.low / source, bounds.high / source
    # No factor moves a zero, so it allows all of them or none.
    widest = np.where(bounds.contains(0.0), np.inf, -np.inf)
    is_zero = source == 0
    return Bounds(
        np.where(is_zero, -widest, np.minimum(from_low, from_high)).max(axis=-1),
        np.where(is_zero, widest, np.maximum(from_low, from_high)).min(axis=-1),
    )


def pairs_within(
    intervals: Bounds, values: Array, row_length: int, budget: Budget
) -> Iterator[tuple[Array, Array]]:
    """Yields the indices of each interval and of each value in it, a block of pairs at a time.

    A search calls this with one column of its rows, and then compares the whole rows only for
    these pairs. `row_length` sets the size and the cost of a block.
    """
    budget.spend(_STEPS_TO_SORT * (intervals.size + values.size))
    order = np.argsort(values, kind="stable")
    starts = np.searchsorted(values[order], intervals.low, "left")
    stops = np.searchsorted(values[order], intervals.high, "right")
    counts = np.maximum(stops - starts, 0)
    first_pairs = np.cumsum(counts) - counts
    total = int(counts.sum())
    block_size = max(1, BLOCK // row_length)
    for first in range(0, total, block_size):
        pairs = np.arange(first, min(first + block_size, total))
        budget.spend(len(pairs) * (row_length + _STEPS_TO_SORT))
        which = np.searchsorted(first_pairs, pairs, "right") - 1
        yield which, order[starts[which] + pairs - first_pairs[which]]
