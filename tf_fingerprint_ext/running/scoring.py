"""Judges one output of the new model against the old one's."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.comparison.measures import share_text
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.agreement import ClassPicks, OutputDifference
from tf_fingerprint_ext.running.arrays import is_exact, spec_of, spec_text
from tf_fingerprint_ext.running.classes import AgreementCounter
from tf_fingerprint_ext.running.error_meter import ErrorMeter
from tf_fingerprint_ext.running.runner import TOLERANCE
from tf_fingerprint_ext.text import quoted

_LARGEST_SHARE = 0.1  # Of a column's largest value. No rounding of a float32 moves it this far.
_LEAST_GAP = 1e-6  # Fast sigmoids are off by about 1e-7 at any size.


DEFAULT_MAX_DROP = 0.02
_DEFAULT_AGREEMENT = 0.9
_TIE_SHARE = 0.1  # Of the tolerance that the models' precision calls for.
# Rounding does not move most rows by this many times the tolerance of a quantized model.
_BEYOND_ROUNDING = 2


class SmallColumns:
    """Finds a change in a column of small positive values, such as the chance of a rare event.

    The error counts such values against the larger columns beside them, and so stays tiny.
    Columns lie along the last axis of one output.
    """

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


@dataclass(frozen=True)
class Limits:
    """What the user accepts. With no limit at all, the defaults of the precision apply."""

    tolerance: float | None = None
    min_agreement: float | None = None
    max_drop: float | None = None  # It is set if there are labels.

    @property
    def are_default(self) -> bool:
        return self == Limits()


class Precision(NamedTuple):
    """The coarser of the two models'."""

    tolerance: float
    step: float = 0.0  # Of a quantized output.
    old_step: float = 0.0


class Judgement(NamedTuple):
    difference: OutputDifference
    reason: str = ""  # Why it does not pass.
    may_be_rounding: bool = False  # Whether quantization could explain that. Only if generated.


class OutputScore:
    def __init__(self, name: str, limits: Limits, precision: Precision, is_generated: bool) -> None:
        self._name = name
        self._limits = limits
        self._precision = precision
        self._is_exact = False
        self._reshaped: Judgement | None = None
        self.errors = ErrorMeter(is_generated, precision.step)
        self._small_columns = SmallColumns()
        by_class = limits.min_agreement is not None and limits.max_drop is None
        tie_share = _TIE_SHARE * precision.tolerance
        self.classes = AgreementCounter(tie_share, precision.old_step, by_class)

    def add(self, old: Array, new: Array, first_row: int, rows: int) -> bool:
        """Returns whether the arrays could be compared."""
        if self._reshaped:
            return False
        if old.shape != new.shape or (old.dtype == object) != (new.dtype == object):
            difference = OutputDifference(self._name, math.inf, None, False, first_row)
            was, now = spec_text(spec_of(self._name, old)), spec_text(spec_of(self._name, new))
            self._reshaped = Judgement(difference, f"{was} became {now}")
            return False
        self._is_exact = is_exact(old)
        self.errors.add(old, new, first_row, rows)
        self.classes.add(old, new, first_row, rows)
        if self._limits.are_default and self._precision.tolerance == TOLERANCE:
            self._small_columns.add(old, new)
        return True

    def judge(self) -> Judgement:
        if self._reshaped:
            return self._reshaped
        error, worst_row = self.errors.error()
        classes = self.classes.classes(self._limits.min_agreement or 0)
        has_stray_nan = self.errors.has_no_size and not self._is_exact
        if has_stray_nan:
            reason = "has a NaN or an infinity in one model only"
        else:
            reason = (
                self._below_least_agreement(classes)
                or self._beyond_tolerance(error)
                or self._below_default_agreement()
                or self._small_columns.change()
            )
        agreement = self.classes.agreement()
        difference = OutputDifference(self._name, error, agreement, not reason, worst_row, classes)
        if not reason:
            return Judgement(difference)
        may_be_rounding = not has_stray_nan and self._most_rows_are_near()
        return Judgement(difference, f"{quoted(self._name)} {reason}", may_be_rounding)

    def _below_least_agreement(self, classes: tuple[ClassPicks, ...]) -> str:
        least, agreement = self._limits.min_agreement, self.classes.agreement()
        if least is None or agreement is None:
            return ""
        too_little = f"which is less than {share_text(least)}"
        if agreement < least:
            return f"agrees in {share_text(agreement)} of rows, {too_little}"
        for picks in classes:
            if not picks.passed:
                return (
                    f"agrees in {share_text(picks.agreement)} of the {picks.old_rows:,} rows in "
                    f"which the old model picks class {picks.name}, {too_little}"
                )
        return ""

    def _beyond_tolerance(self, error: float) -> str:
        limits = self._limits
        if self._is_exact:
            must_be_equal = limits.min_agreement is None and limits.max_drop is None
            return (
                "is not equal, as integers and strings must be" if error and must_be_equal else ""
            )
        tolerance = self._precision.tolerance if limits.are_default else limits.tolerance
        if tolerance is not None and error > tolerance:
            return f"has an error of {error:.3g}, which is more than {tolerance:g}"
        return ""

    def _below_default_agreement(self) -> str:
        agreement = self.classes.agreement_without_ties()
        if not self._limits.are_default or agreement is None or agreement >= _DEFAULT_AGREEMENT:
            return ""
        return (
            f"agrees in {share_text(agreement)} of rows, ties aside, which is less than "
            f"{share_text(_DEFAULT_AGREEMENT)}"
        )

    def _most_rows_are_near(self) -> bool:
        if self._is_exact:
            return (self.classes.agreement() or 0) >= 0.5
        _, errors = self.errors.row_errors()
        if not errors.size:
            return True
        return bool(np.median(errors) <= _BEYOND_ROUNDING * self._precision.tolerance)
