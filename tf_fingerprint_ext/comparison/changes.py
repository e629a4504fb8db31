"""The result of `diff`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.comparison import screen
from tf_fingerprint_ext.comparison.measures import Gate, LineChanges, Movement
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.support.text import printable

UNEXPLAINED = "differs in a detail that has no name here, such as an order or an unknown field"


@dataclass(frozen=True)
class Change:
    """One difference, in the model's own names."""

    part: str
    kind: str  # "added", "removed", "changed", "renamed", "moved" or "rewired".
    where: str
    what: str
    breaking: bool = False  # For signatures: whether existing callers would break.
    incidental: bool = False  # Whether it probably only follows from another change.

    def __str__(self) -> str:
        verdict = " (breaks callers)" if self.breaking else ""
        return printable(f"{self.where}: {self.what}{verdict}")


@dataclass(frozen=True)
class Diff:
    """How two models differ. It is true if they do."""

    old: Fingerprint
    new: Fingerprint
    changed: tuple[str, ...]  # The parts whose digests differ.
    changes: tuple[Change, ...]
    summaries: dict[str, str] = dataclasses.field(hash=False)  # A short verdict on some parts.
    movements: tuple[Movement, ...] = ()  # New non-finite values first, then the largest movers.
    unmoved: tuple[str, ...] = ()  # The layers that stayed as they were while weights changed.
    lines: tuple[LineChanges, ...] = ()
    pinned: tuple[Change, ...] = ()  # Changes to files that only the pin covers.
    new_effects: tuple[Effect, ...] = ()
    equivalent: bool = False  # Whether the IDs differ, yet all signatures are proved equivalent.
    notes: tuple[str, ...] = ()
    gates: tuple[Gate, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changed)

    @property
    def passed(self) -> bool:
        """Whether every gate that was asked for passed. One that is undecided has not."""
        return all(self.gates)

    def to_dict(self) -> dict[str, Any]:
        return {
            "old": self.old.id,
            "new": self.new.id,
            "changed": list(self.changed),
            "summaries": dict(self.summaries),
            "changes": [dataclasses.asdict(change) for change in self.changes],
            "movements": [movement.to_dict() for movement in self.movements],
            "unmoved": list(self.unmoved),
            "lines": [lines.to_dict() for lines in self.lines],
            "pinned": [dataclasses.asdict(change) for change in self.pinned],
            "new_effects": [effect.to_dict() for effect in self.new_effects],
            "equivalent": self.equivalent,
            "notes": list(self.notes),
            "gates": [gate.to_dict() for gate in self.gates],
        }

    def __str__(self) -> str:
        """The causes on one screen. The fields have everything."""
        return "\n".join(row.text for row in screen.rows(self))
