"""Finds out whether the inputs move a model's outputs. Two dead models would agree."""

import math

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.arrays import by_row, is_exact


class Variation:
    """How far one output has moved so far, at each place in a row."""

    def __init__(self) -> None:
        # By the length of a row, since that may change from one batch to the next.
        self._lows: dict[int, Array] = {}
        self._highs: dict[int, Array] = {}
        self._first_lines: dict[int, Array] = {}
        self._lines = 0
        self._has_unequal_lines = False
        self.has_nans = False

    def add(self, array: Array, rows: int) -> None:
        if not array.size:
            return
        lines = by_row(array, rows)
        self._lines += len(lines)
        if is_exact(lines):
            first = self._first_lines.setdefault(lines.shape[1], lines[0])
            self._has_unequal_lines |= bool((lines != first).any())
            return
        if lines.dtype.kind == "c":
            lines = np.concatenate([lines.real, lines.imag], axis=1)
        is_finite = np.isfinite(lines)
        self.has_nans |= not is_finite.all() and bool(np.isnan(lines).any())
        low = lines.min(axis=0, where=is_finite, initial=math.inf).astype(float)
        high = lines.max(axis=0, where=is_finite, initial=-math.inf).astype(float)
        width = lines.shape[1]
        self._lows[width] = np.minimum(low, self._lows.get(width, low))
        self._highs[width] = np.maximum(high, self._highs.get(width, high))

    def exceeds(self, share: float) -> bool:
        """Whether some value moved by more than this share of its size."""
        if self._first_lines:
            return self._exact_values_vary()
        lows, highs = self._ends()
        sizes = np.maximum(np.abs(lows), np.abs(highs))
        unit = min(sizes.max(initial=0), 1.0)
        return bool((highs - lows > share * np.maximum(sizes, unit)).any())

    def widest_move(self) -> float:
        lows, highs = self._ends()
        return float((highs - lows).max(initial=0))

    def _exact_values_vary(self) -> bool:
        if self._has_unequal_lines:
            return True
        if self._lines > 1 and len(self._first_lines) == 1:
            return False
        values = np.concatenate(list(self._first_lines.values()))
        return bool((values != values[0]).any())

    def _ends(self) -> tuple[Array, Array]:
        """The least and the greatest value at each place that has had a finite one."""
        lows = np.concatenate([np.zeros(0), *self._lows.values()])
        highs = np.concatenate([np.zeros(0), *self._highs.values()])
        is_seen = lows <= highs
        lows, highs = lows[is_seen], highs[is_seen]
        # One row of each length can show only that its values are not all alike.
        if self._lines == len(self._lows) and lows.size:
            return lows.min(keepdims=True), highs.max(keepdims=True)
        return lows, highs
