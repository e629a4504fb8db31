"""The result of running two models. Pickles of it name this module."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.comparison.measures import FAILED, PASSED, UNDECIDED, share_text
from tf_fingerprint_ext.text import count, printable

ACCURACY, MEAN_ABSOLUTE_ERROR = "accuracy", "mean absolute error"
_OPENINGS = {PASSED: "agree", FAILED: "differ", UNDECIDED: "nothing can be concluded"}
_OPENINGS_WITH_LABELS = {**_OPENINGS, PASSED: "no worse", FAILED: "not good enough"}
_MOST_LINES = 15


@dataclass(frozen=True)
class ClassPicks:
    """How often each model picks one class.

    Attributes:
        name: The class's number.
        old_rows: The rows in which the old model picks it.
        new_rows: Those in which the new one does.
        agreement: The share of `old_rows` in which the new model picks it too.
        passed: Whether that reaches the least agreement, within chance.
    """

    name: str
    old_rows: int
    new_rows: int
    agreement: float
    passed: bool


@dataclass(frozen=True)
class OutputDifference:
    """How far one output differs, over all the inputs.

    Attributes:
        name: The old model's name for it, after its signature's key if several were run.
        error: The largest difference, relative to the usual size at its place. It is infinite
            where a difference has no size: another shape, another string, or a NaN on one side.
        agreement: The share of rows with the same top class, if it has classes.
        passed: Whether it is within the limits.
        worst_row: Where it differs most, counted from 0 through all the inputs.
        classes: Each class that the old model picks, if a least agreement and no labels were given.
    """

    name: str
    error: float
    agreement: float | None
    passed: bool
    worst_row: int | None = None
    classes: tuple[ClassPicks, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            **dataclasses.asdict(self),
            "error": self.error if math.isfinite(self.error) else None,
            "classes": [dataclasses.asdict(picks) for picks in self.classes],
        }

    def __str__(self) -> str:
        share = "" if self.agreement is None else f", agreement {share_text(self.agreement)}"
        return printable(f"{self.name}: error {self.error:.3g}{share}")


@dataclass(frozen=True)
class ClassRecall:
    """The share of one class's rows that each model has right."""

    name: str
    rows: int
    old: float
    new: float
    passed: bool

    def __str__(self) -> str:
        recalls = f"{share_text(self.old)} -> {share_text(self.new)}"
        return f"class {self.name}: recall {recalls} of {count(self.rows, 'row')}"


@dataclass(frozen=True)
class LabelScore:
    """How well each model's output matches the labels.

    Attributes:
        output: The output's name.
        metric: "accuracy" or "mean absolute error".
        old: The old model's figure.
        new: The new model's figure.
        passed: Whether the new model is no worse than the limit allows, in any class.
        classes: The recall of each class.
    """

    output: str
    metric: str
    old: float
    new: float
    passed: bool
    classes: tuple[ClassRecall, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        classes = [dataclasses.asdict(recall) for recall in self.classes]
        return {**dataclasses.asdict(self), "classes": classes}

    def _figure_text(self, figure: float) -> str:
        return share_text(figure) if self.metric == ACCURACY else f"{figure:.4g}"

    def _worst_first(self) -> list[ClassRecall]:
        """A short list keeps its order. A long one will be cut, so its largest drops lead."""
        if len(self.classes) <= _MOST_LINES:
            return list(self.classes)
        return sorted(self.classes, key=lambda recall: (recall.passed, recall.new - recall.old))

    def __str__(self) -> str:
        figures = f"{self._figure_text(self.old)} -> {self._figure_text(self.new)}"
        return printable(f"{self.output}: {self.metric} {figures}")


@dataclass(frozen=True)
class OutputComparison:
    """Whether two models gave the same outputs, within the limits. It is true only if they did.

    Attributes:
        verdict: "passed", "failed" or "undecided".
        reasons: Why it did not pass.
        outputs: How far each output differs.
        rows: How many rows were compared.
        generated: Whether the inputs were made up.
        tolerance: The largest error that was accepted, or None if it was not applied.
        min_agreement: The least agreement that was asked for.
        worst_row: The row on which the models differ most.
        worst_input: That row's first values, if it was generated. The user's are never shown.
        notes: What was and was not run.
        max_drop: How much worse the new model may match the labels, if there are any.
        labels: How well each model matches them.
    """

    verdict: str
    reasons: tuple[str, ...] = ()
    outputs: tuple[OutputDifference, ...] = ()
    rows: int = 0
    generated: bool = False
    tolerance: float | None = None
    min_agreement: float | None = None
    worst_row: int | None = None
    worst_input: Mapping[str, str] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = ()
    max_drop: float | None = None
    labels: tuple[LabelScore, ...] = ()

    def __bool__(self) -> bool:
        return self.verdict == PASSED

    def _heading(self) -> str:
        opening = (_OPENINGS_WITH_LABELS if self.labels else _OPENINGS)[self.verdict]
        if not self.rows:
            return opening
        facts = [f"{opening} on {count(self.rows, 'generated row' if self.generated else 'row')}"]
        if self.tolerance is not None:
            facts.append(f"tolerance {self.tolerance:g}")
        if self.min_agreement is not None:
            facts.append(f"least agreement {share_text(self.min_agreement)}")
        if self.max_drop is not None:
            facts.append(f"largest drop {self.max_drop:g}")
        return ", ".join(facts)

    def _worst_text(self) -> str:
        values = "; ".join(f"{name} = {text}" for name, text in self.worst_input.items())
        return printable(f"row {self.worst_row}: {values}" if values else f"row {self.worst_row}")

    def _lines(self) -> Iterator[str]:
        for score in self.labels:
            yield str(score)
            yield from _cut([f"  {recall}" for recall in score._worst_first()])
        yield from _cut([str(o) for o in sorted(self.outputs, key=lambda output: output.passed)])
        if self.worst_row is not None:
            yield f"They differ most on {self._worst_text()}"
        yield from _cut([f"{reason[0].upper()}{reason[1:]}." for reason in self.reasons])
        for note in self.notes:
            yield f"note: {note}"

    def __str__(self) -> str:
        return "\n  ".join([f"Outputs: {self._heading()}", *map(printable, self._lines())])

    def to_dict(self) -> dict[str, Any]:
        return {
            **{item.name: getattr(self, item.name) for item in dataclasses.fields(self)},
            "reasons": list(self.reasons),
            "outputs": [output.to_dict() for output in self.outputs],
            "worst_input": dict(self.worst_input),
            "notes": list(self.notes),
            "labels": [score.to_dict() for score in self.labels],
        }


def _cut(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:_MOST_LINES], f"... and {len(lines) - _MOST_LINES:,} more"]
