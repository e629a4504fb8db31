"""Finds a change in a column of small positive values, such as the probability of a rare event.

The error counts such values against the larger columns beside them, and so stays tiny.
"""

import numpy as np

from tf_fingerprint_ext.models.decoding import Array

_LARGEST_SHARE = 0.1  # Of a column's largest value. No rounding of a float32 moves it this far.
_LEAST_GAP = 1e-6  # Fast sigmoids are off by about 1e-7 at any size.


class SmallColumns:
    """Along the last axis of one output, in all rows."""

    def __init__(self) -> None:
        # By the number of columns: the lowest value, the highest, and the widest gap of each.
        self._ends: dict[int, tuple[Array, Array, Array]] = {}

    def add(self, old: Array, new: Array) -> None:
        if old.dtype.kind != "f" or new.dtype.kind != "f" or old.ndim < 2 or not old.size:
            return
        columns = old.shape[-1]
        lines = old.reshape(-1, columns)
        with np.errstate(all="ignore"):
            gaps = np.abs(lines - new.reshape(-1, columns))
        lowest, highest, widest = self._ends.get(columns, (lines[0], lines[0], gaps[0]))
        self._ends[columns] = (
            np.fmin(lowest, np.fmin.reduce(lines)),
            np.fmax(highest, np.fmax.reduce(lines)),
            np.fmax(widest, np.fmax.reduce(gaps)),
        )

    def change(self) -> str:
        """Describes the first column that moved too far. Empty if none did."""
        for lowest, highest, widest in self._ends.values():
            is_positive = (lowest >= 0) & (highest > 0)
            has_moved = is_positive & (widest > np.maximum(_LARGEST_SHARE * highest, _LEAST_GAP))
            if has_moved.any():
                column = int(has_moved.argmax())
                ratio = widest[column] / highest[column]
                return (
                    f"has small values in column {column}, which differ by {ratio:.2g} times the "
                    "largest of them"
                )
        return ""
