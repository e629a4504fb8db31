"""Measures the error of one output as its batches go by.

Each difference counts against the size that is usual at its place in a row. So neither a mask, nor
a sentinel, nor a column of large values can hide a difference elsewhere.
"""

import math
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.arrays import by_row

# Usual sizes are found anew for each window of rows. Generated batches differ in scale.
_WINDOW_ROWS = 256
_GENERATED_WINDOW_ROWS = 8
_WINDOW_ELEMENTS = 2**22
_ENOUGH_LINES = 8  # To tell a column's usual size.
_SAMPLED_LINES = 256
_FEW_COLUMNS = 16
_MOST_COLUMNS = 2**16
_OUTLIER_RATIO = 10  # To the median.
_SIMILAR_RATIO = 4  # Columns this close in size share the larger size, as their rounding is alike.
_MASK_GAP = 100  # A mask is this many times larger than every value that is not masked.
_ORDINARY_SIZE = 100  # Larger values say nothing about the precision of those near zero.
_STEP_SLACK = 1.01  # Dequantizing rounds too.


class Error(NamedTuple):
    size: float  # Infinite where a difference has no size.
    worst_row: int | None


class _RowErrors(NamedTuple):
    rows: Array  # Their numbers.
    relative: Array  # The largest of each row, among the values whose scale is more than 1.
    absolute: Array  # The largest among the others.


class ErrorMeter:
    def __init__(self, is_generated: bool, step: float = 0.0) -> None:
        """A difference of one quantization `step` counts as none."""
        self._is_generated = is_generated
        self._step = step
        self._window: list[tuple[Array, Array, Array]] = []  # Row numbers, old and new lines.
        self._window_rows = 0
        self._last_axis = 1
        self._first_sizes: Array | None = None
        self._largest_ordinary = 0.0
        self._measured: list[_RowErrors] = []
        self.has_no_size = False  # Whether a NaN, an infinity or a string differs.
        self.has_skipped_steps = False  # Whether some difference was too small to count.

    def add(self, old: Array, new: Array, first_row: int, rows: int) -> None:
        """The arrays have one shape."""
        old_lines, new_lines = by_row(old, rows), by_row(new, rows)
        if not old.size:
            return
        if self._window and self._window[0][1].shape[1] != old_lines.shape[1]:
            self._measure_window()
        self._window.append((first_row + np.arange(len(old_lines)), old_lines, new_lines))
        self._window_rows += len(old_lines)
        self._last_axis = old.shape[-1] if old.ndim > 1 else 1
        if self._is_window_full(old_lines.shape[1]):
            self._measure_window()

    def _is_window_full(self, width: int) -> bool:
        most_rows = _GENERATED_WINDOW_ROWS if self._is_generated else _WINDOW_ROWS
        return self._window_rows >= most_rows or self._window_rows * width >= _WINDOW_ELEMENTS

    def _measure_window(self) -> None:
        if not self._window:
            return
        rows, old, new = (np.concatenate(parts) for parts in zip(*self._window, strict=True))
        is_full = self._is_window_full(old.shape[1])
        self._window, self._window_rows = [], 0
        magnitudes = _magnitudes(old)
        ordinary = magnitudes.max(initial=0, where=magnitudes <= _ORDINARY_SIZE)
        self._largest_ordinary = max(self._largest_ordinary, float(ordinary))
        gaps = _gaps(old, new)
        if self._step:
            is_within_step = gaps <= self._step * _STEP_SLACK
            self.has_skipped_steps |= bool(gaps[is_within_step].any())
            gaps[is_within_step] = 0
        if self._first_sizes is None:
            self._first_sizes = _usual_sizes(magnitudes, self._last_axis)
        if not gaps.any():
            if self._is_generated:
                self._measured.append(_RowErrors(rows, np.zeros(len(rows)), np.zeros(len(rows))))
            return
        self.has_no_size |= bool(np.isinf(gaps).any())
        sizes = _usual_sizes(magnitudes, self._last_axis)
        # Small inputs, or a few last rows, say too little about the size of rounding errors.
        if (self._is_generated or not is_full) and sizes.shape == self._first_sizes.shape:
            sizes = np.maximum(sizes, self._first_sizes)
        scales = np.maximum(magnitudes, sizes)
        relative = (gaps / np.maximum(scales, 1)).max(axis=1)
        absolute = gaps.max(axis=1, initial=0, where=scales <= 1)
        # Of the user's rows only the worst are kept, so that memory does not grow with the data.
        kept = slice(None) if self._is_generated else [relative.argmax(), absolute.argmax()]
        self._measured.append(_RowErrors(rows[kept], relative[kept], absolute[kept]))

    def row_errors(self) -> tuple[Array, Array]:
        """The numbers of rows, and their errors. All rows are listed only if they are generated."""
        self._measure_window()
        if not self._measured:
            return np.zeros(0, int), np.zeros(0)
        rows, relative, absolute = map(np.concatenate, zip(*self._measured, strict=True))
        # Small values count against 1, or against the largest value if the output stays below 1.
        unit = min(self._largest_ordinary, 1.0) or 1.0
        return rows, np.maximum(relative, absolute.astype(float) / unit)

    def error(self) -> Error:
        rows, errors = self.row_errors()
        if not errors.any():
            return Error(0.0, None)
        return Error(float(errors.max()), int(rows[errors.argmax()]))


def _as_floats(array: Array) -> Array:
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)


def _magnitudes(array: Array) -> Array:
    """Strings, NaNs and infinities have none."""
    if array.dtype == object:
        return np.zeros(array.shape)
    magnitudes: Array = np.abs(_as_floats(array))
    magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes


def _gaps(old: Array, new: Array) -> Array:
    """A NaN equals a NaN in the same place."""
    if old.dtype == object:
        return np.where(old == new, 0.0, math.inf)
    with np.errstate(all="ignore"):
        gaps: Array = np.abs(_as_floats(old) - _as_floats(new))
    if old.dtype.kind in "iu" and new.dtype.kind in "iu":  # A float cannot tell large ones apart.
        return np.where(old == new, 0.0, np.maximum(gaps, 1))
    if not np.isfinite(gaps).all():
        gaps[np.isnan(gaps)] = math.inf
        gaps[(old == new) | (np.isnan(old) & np.isnan(new))] = 0
    return gaps


def _usual_sizes(magnitudes: Array, last_axis: int) -> Array:
    """One for each place in a row. Too few rows, or too long ones, are pooled along an axis."""
    rows, width = magnitudes.shape
    if width <= _FEW_COLUMNS or (rows >= _ENOUGH_LINES and width <= _MOST_COLUMNS):
        columns = width
    elif width % last_axis == 0 and magnitudes.size >= _ENOUGH_LINES * last_axis:
        columns = last_axis
    else:
        columns = 1
    lines = magnitudes.reshape(-1, columns)
    if len(lines) > _SAMPLED_LINES:  # At random, since a stride could meet the same place always.
        lines = lines[np.random.default_rng(0).integers(len(lines), size=_SAMPLED_LINES)]
    return np.tile(_column_sizes(lines), width // columns)


def _column_sizes(lines: Array) -> Array:
    ranked = np.sort(_without_masks(lines), axis=0)
    zeros = np.count_nonzero(ranked == 0, axis=0)
    middle = (zeros + len(ranked) - 1) // 2
    medians = ranked[middle, np.arange(ranked.shape[1])]  # Of the values that are not zero.
    sizes = ranked.max(axis=0, initial=0, where=ranked / _OUTLIER_RATIO <= medians)
    in_order = np.sort(sizes)
    # A unit that seldom fires, as after a ReLU, is rounded like those that often do.
    is_mostly_zero = 2 * np.count_nonzero(lines == 0, axis=0) >= len(lines)
    sizes[is_mostly_zero] = np.maximum(sizes[is_mostly_zero], in_order[(len(sizes) - 1) // 2])
    similar = np.searchsorted(in_order / _SIMILAR_RATIO, sizes, "right") - 1
    return np.asarray(in_order[similar])


def _without_masks(lines: Array) -> Array:
    """Zeroes the largest values of a column where a wide gap parts them from all the others."""
    largest = lines.max(axis=0)
    is_high = lines >= largest / _SIMILAR_RATIO
    others = lines.max(axis=0, initial=0, where=~is_high)
    has_mask = (others > 0) & (others < largest / _MASK_GAP)
    return np.where(is_high & has_mask, 0, lines)
