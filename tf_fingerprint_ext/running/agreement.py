"""The result of running two models."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.comparison.measures import FAILED, PASSED, UNDECIDED, share_text
from tf_fingerprint_ext.text import count, printable

_OPENINGS = {PASSED: "agree", FAILED: "differ", UNDECIDED: "nothing can be concluded"}
_MOST_OUTPUTS = 15


@dataclass(frozen=True)
class OutputDifference:
    """How far one output differs, over all the inputs."""

    name: str
    # The largest absolute difference over the largest old magnitude. It is infinite where the
    # difference has no size: another shape, another string, or a NaN on one side only.
    error: float
    agreement: float | None  # The share of rows with the same top class, if it has classes.
    passed: bool
    worst_row: int | None = None  # Where it differs most, counted from 0 through all the inputs.

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "error": self.error if math.isfinite(self.error) else None}

    def __str__(self) -> str:
        share = "" if self.agreement is None else f", agreement {share_text(self.agreement)}"
        return printable(f"{self.name}: error {self.error:.3g}{share}")


@dataclass(frozen=True)
class OutputComparison:
    """Whether two models gave the same outputs. It is true only if they did."""

    verdict: str  # "passed", "failed" or "undecided".
    reasons: tuple[str, ...] = ()
    outputs: tuple[OutputDifference, ...] = ()
    rows: int = 0
    generated: bool = False  # Whether the inputs were made up.
    tolerance: float | None = None  # None if it was not applied.
    min_agreement: float | None = None
    worst_row: int | None = None
    # The first values of that row, if it was generated. The user's own data is never shown.
    worst_input: Mapping[str, str] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.verdict == PASSED

    def _heading(self) -> str:
        facts = [_OPENINGS[self.verdict]]
        if self.rows:
            facts[0] += f" on {count(self.rows, 'generated row' if self.generated else 'row')}"
            if self.tolerance is not None:
                facts.append(f"tolerance {self.tolerance:g}")
            if self.min_agreement is not None:
                facts.append(f"least agreement {share_text(self.min_agreement)}")
        return ", ".join(facts)

    def _worst_text(self) -> str:
        values = "; ".join(f"{name} = {text}" for name, text in self.worst_input.items())
        return printable(f"row {self.worst_row}: {values}" if values else f"row {self.worst_row}")

    def _lines(self) -> Iterator[str]:
        yield from map(str, sorted(self.outputs, key=lambda output: output.passed)[:_MOST_OUTPUTS])
        if len(self.outputs) > _MOST_OUTPUTS:
            yield f"... and {len(self.outputs) - _MOST_OUTPUTS:,} more"
        if self.worst_row is not None:
            yield f"They differ most on {self._worst_text()}"
        yield from (f"{reason[0].upper()}{reason[1:]}." for reason in self.reasons[:_MOST_OUTPUTS])
        yield from (f"note: {note}" for note in self.notes)

    def __str__(self) -> str:
        return "\n  ".join([f"Outputs: {self._heading()}", *map(printable, self._lines())])

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "reasons": list(self.reasons),
            "outputs": [output.to_dict() for output in self.outputs],
            "worst_input": dict(self.worst_input),
            "notes": list(self.notes),
        }
