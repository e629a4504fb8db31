"""The figures in a `Diff`: how far a tensor moved, how a text changed, and what a gate found."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.text import count

PASSED, FAILED, UNDECIDED = "passed", "failed", "undecided"


@dataclass(frozen=True, eq=False)
class Movement:
    """How far one tensor moved. The three measures are None if it has no old self of its shape.

    Attributes:
        where: As in its `Change`.
        key: The tensor's key in its file.
        relative: The norm of the difference over the old norm. It is infinite if the old values
            were all zero, and NaN if an element changed to or from a NaN or an infinity.
        largest: The largest difference among the elements that are finite on both sides.
        share: The share of its elements that changed.
        new_nans: How many elements became NaN.
        new_infinities: How many became infinite.
        nans: How many are NaN in the new tensor, whether or not they are new.
        training_state: Whether it belongs to an optimizer, a metric or a counter.
    """

    where: str
    key: str
    relative: float | None
    largest: float | None
    share: float | None
    new_nans: int = 0
    new_infinities: int = 0
    nans: int = 0
    training_state: bool = False

    def _compared(self) -> tuple[object, ...]:
        """A NaN equals nothing, but two diffs of the same models must be equal."""
        return tuple("NaN" if value != value else value for value in vars(self).values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Movement) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def __str__(self) -> str:
        figures = [nonfinite_text(self.new_nans, self.new_infinities)]
        if self.share == 0:
            figures.append("every element is equal in value")
        elif self.relative is not None and self.largest is not None and self.share is not None:
            if not math.isnan(self.relative):
                figures += [f"moved {relative_text(self.relative)}", f"max {self.largest:.3g}"]
            elif not figures[0]:
                figures.append("was not finite")
            figures.append(f"{share_text(self.share)} of elements")
        return ", ".join(filter(None, figures))

    def to_dict(self) -> dict[str, Any]:
        """JSON has no NaN or infinity, so those become None."""
        return {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in vars(self).items()
        }


def nonfinite_text(nans: int, infinities: int) -> str:
    texts = [count(nans, "new NaN")] if nans else []
    if infinities:
        texts.append(f"{infinities:,} new {'infinity' if infinities == 1 else 'infinities'}")
    return ", ".join(texts)


def relative_text(relative: float) -> str:
    """In the unit of `--max-change`."""
    return "from zero" if math.isinf(relative) else f"{relative:.3g}"


def share_text(share: float) -> str:
    """It never rounds to all or nothing."""
    text = f"{100 * share:.3g}%"
    return ">99.9%" if text == "100%" and share < 1 else text


@dataclass(frozen=True)
class LineChanges:
    """How a text asset changed. A line that both sides have has moved if its number differs.

    Attributes:
        where: The asset's name.
        added: How many lines only the new asset has.
        removed: How many only the old one has.
        moved: How many have another number.
        first_added: Some of the added lines.
        first_removed: Some of the removed lines.
    """

    where: str
    added: int
    removed: int
    moved: int
    first_added: tuple[str, ...] = ()
    first_removed: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not (self.added or self.removed or self.moved):
            return "only line endings differ"
        added = f"{count(self.added, 'line')} added{_examples(self.first_added, self.added)}"
        removed = f"{self.removed:,} removed{_examples(self.first_removed, self.removed)}"
        return f"{added}, {removed}, {self.moved:,} moved"

    def to_dict(self) -> dict[str, Any]:
        lists = {"first_added": list(self.first_added), "first_removed": list(self.first_removed)}
        return {**dataclasses.asdict(self), **lists}


def _examples(lines: tuple[str, ...], total: int) -> str:
    shown = [f"'{line}'" for line in lines]
    if total > len(lines):
        shown.append("...")
    return f" ({', '.join(shown)})" if lines else ""


@dataclass(frozen=True)
class Gate:
    """One check of a change. It is true only if it passed.

    Attributes:
        name: "nonfinite", "breaking", "effects", "pin" or "max-change".
        verdict: "passed", "failed" or "undecided".
        reasons: Why it did not pass.
        required: Whether it must pass. If not, it may be undecided.
    """

    name: str
    verdict: str
    reasons: tuple[str, ...] = ()
    required: bool = True

    def __bool__(self) -> bool:
        return self.verdict == PASSED

    @property
    def blocks(self) -> bool:
        """Whether it keeps the change from passing."""
        return self.verdict == FAILED or (self.required and self.verdict == UNDECIDED)

    def to_dict(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "reasons": list(self.reasons)}
