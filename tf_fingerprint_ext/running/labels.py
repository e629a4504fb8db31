"""Scores both models against the user's labels: accuracy and recall, or the error of a quantity."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_fingerprint_ext.comparison.measures import share_text
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running import classes
from tf_fingerprint_ext.running.agreement import (
    ACCURACY,
    MEAN_ABSOLUTE_ERROR,
    ClassRecall,
    LabelScore,
)
from tf_fingerprint_ext.running.arrays import is_exact, names_text, spec_of, spec_text
from tf_fingerprint_ext.running.classes import ClassNames, counted, split_at, top_classes
from tf_fingerprint_ext.text import quoted, some

_ROUNDING = 1e-9  # So that a drop of exactly the limit passes.
_MOST_LABEL_VALUES = 100  # Labels with more values than this are a quantity.
_MOST_STRAYS = 0.05  # Of the labels.
_CHECK_THE_LABELS = "Check that the labels belong to these rows, and that there are enough rows"


class LabelJudgement(NamedTuple):
    score: LabelScore
    reasons: list[str]  # Why the new model is worse.
    doubts: list[str]  # Why a pass would mean nothing.
    notes: tuple[str, ...] = ()


def outputs_to_judge(labels: Collection[str], outputs: Collection[str]) -> dict[str, str]:
    """For the name of each array of labels, the output that it is meant for."""
    if len(labels) == len(outputs) == 1:
        return dict(zip(labels, outputs, strict=True))
    for name in labels:
        if name not in outputs:
            raise UsageError(
                f"The model gives {names_text(outputs)}, so the labels {quoted(name)} could be for "
                "any of them. Give the column, array or file of labels the name of its output."
            )
    return {name: name for name in labels}


class _Recalls:
    """For each class, how often each model was right."""

    def __init__(self, name_of: Callable[[Any], str], chance_recall: float | None = None) -> None:
        self._name_of = name_of
        self._chance_recall = chance_recall  # By default, that of a guess among all the classes.
        self._rows: Counter[Any] = Counter()
        self._old_right: Counter[Any] = Counter()
        self._new_right: Counter[Any] = Counter()
        self._lost: Counter[Any] = Counter()  # Rows that only the old model has right.

    def add(self, classes: Array, is_old_right: Array, is_new_right: Array) -> None:
        self._rows.update(counted(classes))
        self._old_right.update(counted(classes[is_old_right]))
        self._new_right.update(counted(classes[is_new_right]))
        self._lost.update(counted(classes[is_old_right & ~is_new_right]))

    def judge(
        self, output: str, max_drop: float, expected: int, columns: int = 1
    ) -> LabelJudgement:
        """The output has `expected` classes, or 0 if that is unknown. Each column has its own."""
        total = self._rows.total()
        old, new = self._old_right.total() / total, self._new_right.total() / total
        reasons = []
        if old - new > max_drop + _ROUNDING:
            reasons.append(
                f"the accuracy of {quoted(output)} fell from {share_text(old)} to "
                f"{share_text(new)}, which is by more than {max_drop:g}"
            )
        classes = []
        for value, rows in sorted(self._rows.items()):
            was, now = self._old_right[value], self._new_right[value]
            name, passed = self._name_of(value), not self._is_worse(value, max_drop)
            classes.append(ClassRecall(name, rows, was / rows, now / rows, passed))
            if not passed:
                reasons.append(
                    f"the recall of class {name} fell from {was:,} of {rows:,} rows to {now:,}, "
                    "which chance does not explain"
                )
        doubts = []
        if len(self._rows) <= columns:
            doubts.append(
                f"the labels of {quoted(output)} are all of one class. Add rows of the others"
            )
        elif not any(map(self._beats_guessing, (self._old_right, self._new_right))):
            doubts.append(f"neither model's {quoted(output)} beats a guess. {_CHECK_THE_LABELS}")
        score = LabelScore(output, ACCURACY, old, new, not reasons, tuple(classes))
        unjudged = [self._name_of(value) for value in range(expected) if value not in self._rows]
        if not unjudged:
            return LabelJudgement(score, reasons, doubts)
        note = f"No rows judge these classes of {quoted(output)}: {some(unjudged)}."
        return LabelJudgement(score, reasons, doubts, (note,))

    def _is_worse(self, value: Any, max_drop: float) -> bool:
        """McNemar's exact test, once the rows that `max_drop` allows to be lost are taken off."""
        gained = self._lost[value] + self._new_right[value] - self._old_right[value]
        lost = max(0, self._lost[value] - math.floor(max_drop * self._rows[value]))
        return classes.is_too_few(gained, gained + lost, 0.5, len(self._rows))

    def _beats_guessing(self, right: Counter[Any]) -> bool:
        """Whether the mean recall lies two standard errors above that of a guess."""
        total = variance = 0.0
        for value, rows in self._rows.items():
            total += right[value] / rows
            smoothed = (right[value] + 0.5) / (rows + 1)
            variance += smoothed * (1 - smoothed) / rows
        classes = len(self._rows)
        guess = self._chance_recall or 1 / classes
        return (total - 2 * math.sqrt(variance)) / classes > guess


class _Distances:
    """For each column of a quantity, sums from which both models' errors follow."""

    def __init__(self) -> None:
        self._sums: dict[str, Array] = {}

    def add(self, old: Array, new: Array, labels: Array) -> None:
        is_usable = np.isfinite(old) & np.isfinite(new)
        old_errors = np.where(is_usable, np.abs(old - labels), 0)
        new_errors = np.where(is_usable, np.abs(new - labels), 0)
        both = old_errors + new_errors
        # From -1 to 1, so that no outlier among the labels outweighs the other rows.
        worsening = np.divide(new_errors - old_errors, both, np.zeros(both.shape), where=both > 0)
        terms = {
            "rows": is_usable,
            "old": old_errors,
            "new": new_errors,
            "worsening": worsening,
            "worsening squared": worsening**2,
            "labels": labels * is_usable,
            "labels squared": labels**2 * is_usable,
        }
        for name, values in terms.items():
            self._sums[name] = self._sums.get(name, 0) + values.sum(axis=0)

    def judge(self, output: str, max_drop: float) -> LabelJudgement:
        rows = np.maximum(self._sums["rows"], 1)
        means = {name: total / rows for name, total in self._sums.items()}
        old, new = float(means["old"].mean()), float(means["new"].mean())
        variances = np.maximum(means["worsening squared"] - means["worsening"] ** 2, 0)
        is_worse = means["worsening"] - 3 * np.sqrt(variances / rows) > max_drop + _ROUNDING
        reasons = []
        if new > old * (1 + max_drop + _ROUNDING):
            reasons.append(
                f"the mean absolute error of {quoted(output)} rose from {old:.4g} to {new:.4g}, "
                f"which is by more than {share_text(max_drop)}"
            )
        elif is_worse.any():
            reasons.append(
                f"column {is_worse.argmax()} of {quoted(output)} is further from the labels in a "
                "typical row, which chance does not explain"
            )
        spread = np.sqrt(np.maximum(means["labels squared"] - means["labels"] ** 2, 0))
        doubts = []
        if (np.minimum(means["old"], means["new"]) >= spread).all():
            doubts.append(f"neither model's {quoted(output)} beats a constant. {_CHECK_THE_LABELS}")
        return LabelJudgement(
            LabelScore(output, MEAN_ABSOLUTE_ERROR, old, new, not reasons), reasons, doubts
        )


class _LabelValues:
    """Tells a quantity from classes that are not all written as 0 and 1."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._are_whole = True
        self.first_stray_row: int | None = None

    def add(self, labels: Array, first_row: int) -> None:
        """`labels` has an axis for the rows."""
        self._are_whole &= bool((labels == np.round(labels)).all())
        if len(self._counts) <= _MOST_LABEL_VALUES:
            self._counts.update(counted(labels))
        is_row_fine = np.isin(labels, (0, 1)).reshape(len(labels), -1).all(axis=1)
        if self.first_stray_row is None and not is_row_fine.all():
            self.first_stray_row = first_row + int(is_row_fine.argmin())

    def look_like_classes(self, gives_probabilities: bool) -> bool:
        if self._are_whole and gives_probabilities:
            return True
        counts = sorted(self._counts.values(), reverse=True)
        if len(counts) <= 3:  # Two classes, and perhaps a mark for rows of neither.
            return True
        strays = sum(counts[2:])
        are_few = strays <= _MOST_STRAYS * sum(counts) and strays <= counts[1]
        return are_few and len(counts) <= _MOST_LABEL_VALUES


class LabelMeter:
    """One output against its labels.

    Labels of the output's own shape may be one-hot, yes or no, or quantities. Only the last row
    settles which, so each reading is counted for as long as it is possible.
    """

    def __init__(self, output: str, class_names: Sequence[str] = ()) -> None:
        """`class_names` are those of a folder's subfolders."""
        self._output = output
        self._class_names = class_names
        self._names = ClassNames()
        self._columns = 1
        self._by_class = _Recalls(self._class_name)
        self._by_probability = _Recalls(self._answer_name, 0.5)
        self._by_logit = _Recalls(self._answer_name, 0.5)
        self._distances = _Distances()
        self._values = _LabelValues()
        self._class_count = 0  # If the output has a score for each class.
        self._are_classes = self._are_answers = self._are_probabilities = True

    def _class_name(self, value: Any) -> str:
        if value in range(len(self._class_names)):
            return f"{int(value)} ({self._class_names[int(value)]})"
        return self._names.name(value)

    def _answer_name(self, value: int) -> str:
        column, answer = divmod(value, 2)
        return self._class_name(answer) if self._columns == 1 else f"{answer} in column {column}"

    def add(self, old: Array, new: Array, labels: Array, first_row: int) -> None:
        """`labels` has an axis for the rows."""
        rows = len(labels)
        has_rows = rows == 1 or old.shape[:1] == (rows,)
        columns = old.shape[-1] if old.ndim > 1 or (old.ndim == 1 and rows == 1) else 1
        if labels.dtype == object and old.dtype != object:
            labels = self._as_numbers(labels)
        if labels.dtype != object:
            _require(np.isfinite(labels), first_row, "is missing or not finite")
        if not has_rows or (old.dtype == object and labels.dtype != object):
            raise self._misfit(old, labels)
        if is_exact(old) and labels.size == old.size:
            self._names.add(labels.reshape(rows, -1), first_row)
            classes = labels.ravel()
            self._by_class.add(classes, old.ravel() == classes, new.ravel() == classes)
        elif labels.size == old.size:
            self._values.add(labels.astype(float), first_row)
            lines = (array.reshape(-1, columns).astype(float) for array in (old, new, labels))
            self._add_of_the_same_shape(*lines)
        elif labels.size * columns == old.size and not is_exact(old):
            self._require_class_count(columns)
            is_class = (labels == labels.astype(int)) & (labels >= 0) & (labels < columns)
            _require(is_class, first_row, f"is not a class from 0 to {columns - 1}")
            scores = old.reshape(-1, columns), new.reshape(-1, columns)
            self._add_classes(*scores, labels.ravel().astype(int))
        else:
            raise self._misfit(old, labels)

    def _as_numbers(self, texts: Array) -> Array:
        try:
            return np.where(texts == b"", b"nan", texts).astype(float)
        except ValueError:
            raise UsageError(
                f"The labels are text, but {quoted(self._output)} gives numbers. Give each label "
                "as the number of its class, counted from 0, or as the quantity."
            ) from None

    def _add_classes(self, old: Array, new: Array, classes: Array) -> None:
        self._class_count = old.shape[1]
        self._by_class.add(classes, top_classes(old) == classes, top_classes(new) == classes)

    def _add_of_the_same_shape(self, old: Array, new: Array, labels: Array) -> None:
        self._columns = old.shape[1]
        self._require_class_count(max(2, self._columns))
        self._are_answers &= bool(np.isin(labels, (0, 1)).all())
        is_one_hot = self._columns > 1 and bool((labels.sum(axis=1) == 1).all())
        self._are_classes &= self._are_answers and is_one_hot
        self._are_probabilities &= not ((old < 0) | (old > 1)).any()
        self._distances.add(old, new, labels)
        if self._are_classes:
            self._add_classes(old, new, labels.argmax(axis=1))
        if self._are_answers:
            answers = labels.astype(int) + 2 * np.arange(self._columns)
            for recalls, threshold in ((self._by_probability, 0.5), (self._by_logit, 0.0)):
                is_old_right = split_at(old, threshold) == labels
                recalls.add(answers, is_old_right, split_at(new, threshold) == labels)

    def _require_class_count(self, classes: int) -> None:
        if self._class_names and len(self._class_names) != classes:
            raise UsageError(
                f"The images lie in {len(self._class_names)} subfolders, but "
                f"{quoted(self._output)} has {classes} classes. Give one subfolder for each class."
            )

    def _misfit(self, old: Array, labels: Array) -> UsageError:
        return UsageError(
            f"For {len(labels)} rows the model gives {spec_text(spec_of(self._output, old))}, "
            f"which does not fit {spec_text(spec_of('labels', labels))}. Give the number of a "
            "class for each row, or values of the output's own shape and type."
        )

    def judge(self, max_drop: float) -> LabelJudgement:
        if self._are_classes:
            return self._by_class.judge(self._output, max_drop, self._class_count)
        if self._are_answers:
            recalls = self._by_probability if self._are_probabilities else self._by_logit
            return recalls.judge(self._output, max_drop, 2 * self._columns, self._columns)
        if self._values.look_like_classes(self._are_probabilities):
            raise UsageError(
                f"The label of row {self._values.first_stray_row}, counted from 0, is neither 0 "
                "nor 1, but the labels look like classes. Write those as 0 and 1, and drop rows of "
                "no class. If they are a quantity, judge by --tolerance instead."
            )
        return self._distances.judge(self._output, max_drop)


def _require(is_fine: Array, first_row: int, fault: str) -> None:
    is_row_fine = is_fine.reshape(len(is_fine), -1).all(axis=1)
    if not is_row_fine.all():
        row = first_row + int(is_row_fine.argmin())
        raise UsageError(f"The label of row {row}, counted from 0, {fault}. Fix or drop that row.")
