"""Counts how often two models pick the same class, and tests whether chance explains a miss."""

import math
from collections import Counter
from typing import Any

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.agreement import ClassPicks
from tf_fingerprint_ext.running.arrays import by_row, is_exact

# The chance of a false alarm that the tests of all classes share.
_LEVEL = 0.01
_MOST_EXACT_TRIALS = 2000


NO_CLASS = -1  # What scores with a NaN pick.
_MOST_CLASSES = 100_000
_PLAIN_CLASSES = 100


def is_too_few(successes: int, trials: int, rate: float, tests: int) -> bool:
    """A one-sided binomial test, as one of so many `tests`."""
    if successes >= rate * trials:
        return False
    return _chance_of_at_most(successes, trials, rate) < _LEVEL / tests


def _chance_of_at_most(successes: int, trials: int, rate: float) -> float:
    if rate >= 1:
        return 0.0
    if trials > _MOST_EXACT_TRIALS:
        deviation = math.sqrt(trials * rate * (1 - rate))
        return math.erfc((rate * trials - successes - 0.5) / deviation / math.sqrt(2)) / 2
    total = 0.0
    for count in range(successes + 1):
        ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
        total += math.exp(ways + count * math.log(rate) + (trials - count) * math.log1p(-rate))
    return total


def top_classes(scores: Array) -> Array:
    """The place of the largest score along the last axis."""
    return np.where(np.isnan(scores).any(axis=-1), NO_CLASS, scores.argmax(axis=-1))


def split_at(scores: Array, threshold: float) -> Array:
    return np.where(np.isnan(scores), NO_CLASS, scores > threshold)


def counted(values: Array) -> dict[Any, int]:
    distinct, counts = np.unique(values, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))


class ClassNames:
    """Names the integers or strings that a model gives. They may be the user's own values."""

    def __init__(self) -> None:
        self._first_rows: dict[Any, int] = {}

    def add(self, lines: Array, first_row: int) -> None:
        distinct, places = np.unique(lines, return_index=True)
        for value, place in zip(distinct.tolist(), places.tolist(), strict=True):
            self._first_rows.setdefault(value, first_row + place // lines.shape[1])

    def name(self, value: Any) -> str:
        is_plain = not isinstance(value, bytes) and 0 <= value < _PLAIN_CLASSES
        if is_plain or value not in self._first_rows:
            return str(int(value))
        return f"as in row {self._first_rows[value]}"


class AgreementCounter:
    """One output's classes. Integers and strings agree in a row if they are equal there."""

    def __init__(self, tie_share: float, step: float, by_class: bool) -> None:
        """Old scores are tied if they lie within `tie_share` of their size, or within a `step`."""
        self._tie_share = tie_share
        self._step = step
        self._by_class = by_class
        self._has_classes = True
        self._total = self._same = self._tied = 0
        self._old_picks: Counter[Any] = Counter()
        self._new_picks: Counter[Any] = Counter()
        self._same_picks: Counter[Any] = Counter()
        self._names = ClassNames()
        self._first_picks: dict[str, Array] = {}
        self.varying_sides: set[str] = set()  # "old" and "new", once each has picked two classes.

    def add(self, old: Array, new: Array, first_row: int, rows: int) -> None:
        if not old.size or not self._has_classes:
            return
        if is_exact(old):
            self._add_exact(by_row(old, rows), by_row(new, rows), first_row)
        elif old.dtype.kind == "c" or new.dtype.kind == "c":
            self._has_classes = False
        elif old.ndim > 0 and old.shape[-1] > 1 and (old.ndim > 1 or rows == 1):
            self._add_scores(old, new, rows)
        elif ((old < 0) | (old > 1)).any():
            self._has_classes = False
        else:
            is_tied = np.abs(old - 0.5) <= max(self._tie_share / 2, self._step)
            self._add_picks(split_at(old, 0.5), split_at(new, 0.5), is_tied, rows)

    def _add_exact(self, old: Array, new: Array, first_row: int) -> None:
        is_same = (old == new).all(axis=1)
        self._total += len(is_same)
        self._same += int(is_same.sum())
        self._note_variation(old, new)
        if self._by_class and old.shape[1] == 1:
            self._names.add(old, first_row)
            self._count_classes(old[:, 0], new[:, 0])

    def _add_scores(self, old: Array, new: Array, rows: int) -> None:
        new_picks = top_classes(new)
        best = old.max(axis=-1)
        of_new_pick = np.take_along_axis(old, new_picks[..., None], axis=-1)[..., 0]
        with np.errstate(invalid="ignore", over="ignore"):
            is_tied = best - of_new_pick <= np.maximum(self._tie_share * np.abs(best), self._step)
        self._add_picks(top_classes(old), new_picks, is_tied, rows)

    def _add_picks(self, old: Array, new: Array, is_tied: Array, rows: int) -> None:
        self._note_variation(by_row(old, rows), by_row(new, rows))
        has_class = old != NO_CLASS  # Rows of NaNs must not count as agreeing.
        self._total += int(has_class.sum())
        self._same += int((has_class & (old == new)).sum())
        self._tied += int((has_class & (old != new) & is_tied).sum())
        if self._by_class:
            self._count_classes(old[has_class], new[has_class])

    def _note_variation(self, old: Array, new: Array) -> None:
        for side, lines in (("old", old), ("new", new)):
            first = self._first_picks.setdefault(side, lines[0])
            if first.shape != lines.shape[1:] or (lines != first).any():
                self.varying_sides.add(side)

    def _count_classes(self, old: Array, new: Array) -> None:
        self._old_picks.update(counted(old))
        self._new_picks.update(counted(new))
        self._same_picks.update(counted(old[old == new]))
        if len(self._old_picks) > _MOST_CLASSES:  # These are ids or texts, and no classes.
            self._by_class = False

    def agreement(self) -> float | None:
        if not self._has_classes or not self._total:
            return None
        return self._same / self._total

    def agreement_without_ties(self) -> float | None:
        if not self._has_classes or self._total == self._tied:
            return None
        return self._same / (self._total - self._tied)

    def classes(self, min_agreement: float) -> tuple[ClassPicks, ...]:
        """Those that the old model picks. Each must reach `min_agreement`, within chance."""
        if not self._has_classes or not self._by_class:
            return ()
        found = []
        for value, picks in sorted(self._old_picks.items()):
            same = self._same_picks[value]
            passed = not is_too_few(same, picks, min_agreement, len(self._old_picks))
            name = self._names.name(value)
            found.append(ClassPicks(name, picks, self._new_picks[value], same / picks, passed))
        return tuple(found)
