"""The result of `diff`."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.support.text import printable

_MOST_LINES = 20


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

    def __bool__(self) -> bool:
        return bool(self.changed)

    def to_dict(self) -> dict[str, Any]:
        return {
            "old": self.old.id,
            "new": self.new.id,
            "changed": list(self.changed),
            "summaries": dict(self.summaries),
            "changes": [dataclasses.asdict(change) for change in self.changes],
        }

    def __str__(self) -> str:
        """The causes on one screen. `changes` has everything."""
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        if not self.changed:
            yield f"Same model: {self.new.id}"
            return
        yield f"Changed: {', '.join(self.changed)}"
        causes = {
            part: [c for c in self.changes if c.part == part and not c.incidental]
            for part in self.changed
        }
        spare = _MOST_LINES - 2 - len(causes)  # One line is left for the caller's verdict.
        room = {}
        for done, part in enumerate(sorted(causes, key=lambda part: len(causes[part]))):
            room[part] = min(len(causes[part]), spare // (len(causes) - done))
            spare -= room[part]
        for part, found in causes.items():
            yield f"{part}: {self.summaries.get(part, '')}".rstrip()
            shown = found if len(found) <= room[part] else found[: room[part] - 1]
            yield from (f"  {change}" for change in shown)
            if len(shown) < len(found):
                yield f"  ... and {len(found) - len(shown):,} more"
