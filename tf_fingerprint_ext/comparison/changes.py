"""The result of `diff`, and how it fits on one screen."""

import dataclasses
import enum
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from tf_fingerprint_ext.comparison.measures import Gate, LineChanges, Movement
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.text import count, printable, some

UNEXPLAINED = "differs in a detail that has no name here, such as an order or an unknown field"
EQUIVALENT = "All signatures are proved equivalent."
OPTIMIZER = "optimizer"
RETRAIN = "retrain"

_MOST_LINES = 20
_MOST_LAYERS = 6


class Topic(enum.Enum):
    """What a program needs to know of a change, beyond its part and its kind."""

    OTHER = enum.auto()
    VALUES = enum.auto()  # A tensor has other values, in the same dtype and shape.
    UNEXPLAINED = enum.auto()
    KEEPS_SHAPES = enum.auto()  # It cannot change the shape or dtype of a layer's output.
    UNSET = enum.auto()  # Only one side has the setting, and there it is None or False.


class Role(enum.Enum):
    """What the thing that changed does when the model runs."""

    UNKNOWN = enum.auto()
    SETTING = (
        enum.auto()
    )  # A setting or a constant of an op that stayed, and that outputs depend on.
    OP = enum.auto()  # One op or layer took the place of another.
    TRAINING = enum.auto()  # The state or a setting of an optimizer.


@dataclass(frozen=True)
class Change:
    """One difference, in the model's own names.

    Attributes:
        part: The part of the fingerprint that it belongs to.
        kind: "added", "removed", "changed", "renamed", "moved" or "rewired".
        where: The layer, op, tensor, signature or file.
        what: The difference, in words.
        breaking: For signatures: whether existing callers would break.
        incidental: Whether it probably only follows from another change.
    """

    part: str
    kind: str
    where: str
    what: str
    breaking: bool = False
    incidental: bool = False
    _topic: Topic = dataclasses.field(default=Topic.OTHER, repr=False, compare=False)
    _role: Role = dataclasses.field(default=Role.UNKNOWN, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __str__(self) -> str:
        verdict = " (breaks callers)" if self.breaking else ""
        return printable(f"{self.where}: {self.what}{verdict}")


@dataclass(frozen=True)
class Diff:
    """How two models differ. It is true if they do.

    Attributes:
        old: The old model's fingerprint.
        new: The new model's fingerprint.
        changed: The parts that differ.
        changes: Each difference that could be named.
        summaries: A short verdict on some parts.
        movements: New non-finite values first, then the largest movers.
        unmoved: The layers that stayed as they were while weights changed.
        lines: How each text asset changed.
        pinned: Those of the changes that the ID leaves out.
        new_effects: The ways in which only the new model reaches outside itself.
        equivalent: Whether the IDs differ, yet all signatures are proved equivalent.
        notes: What the comparison leaves open.
        gates: The verdict of each gate that was run.
        writers: The library and version that wrote each model, if they differ.
        refused: The changed parts that `allow` leaves out, if it names any.
        would_allow: If parts are refused, the narrowest value of `allow` that accepts them.
    """

    old: Fingerprint
    new: Fingerprint
    changed: tuple[str, ...]
    changes: tuple[Change, ...]
    summaries: dict[str, str] = dataclasses.field(hash=False)
    movements: tuple[Movement, ...] = ()
    unmoved: tuple[str, ...] = ()
    lines: tuple[LineChanges, ...] = ()
    pinned: tuple[Change, ...] = ()
    new_effects: tuple[Effect, ...] = ()
    equivalent: bool = False
    notes: tuple[str, ...] = ()
    gates: tuple[Gate, ...] = ()
    writers: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    would_allow: str = ""

    def __bool__(self) -> bool:
        return bool(self.changed)

    @property
    def passed(self) -> bool:
        """Whether no gate failed, each required one passed, and only allowed parts changed."""
        return not self.refused and not any(gate.blocks for gate in self.gates)

    def to_dict(self) -> dict[str, Any]:
        return {
            "old": self.old.pin,
            "new": self.new.pin,
            "changed": list(self.changed),
            "refused": list(self.refused),
            "would_allow": self.would_allow,
            "summaries": dict(self.summaries),
            "changes": [change.to_dict() for change in self.changes],
            "movements": [movement.to_dict() for movement in self.movements],
            "unmoved": list(self.unmoved),
            "lines": [lines.to_dict() for lines in self.lines],
            "pinned": [change.to_dict() for change in self.pinned],
            "new_effects": [effect.to_dict() for effect in self.new_effects],
            "equivalent": self.equivalent,
            "notes": list(self.notes),
            "writers": list(self.writers),
            "gates": [gate.to_dict() for gate in self.gates],
        }

    def __str__(self) -> str:
        """The causes on one screen. The fields have everything."""
        return "\n".join(map(str, rows(self)))


class Row(NamedTuple):
    """One line of the report: `heading`, then `text`."""

    text: str
    bar: float | None = None  # For a tensor, from 0 to 1: its change beside the largest.
    alarming: bool = False
    heading: str = ""
    is_indented: bool = False

    def __str__(self) -> str:
        indent = "  " if self.is_indented else ""
        return indent + self.heading + self.text


class _Section(NamedTuple):
    title: Row
    rows: list[Row]
    footer: list[Row]


def causes_in(diff: Diff, part: str) -> list[Change]:
    return [change for change in diff.changes if change.part == part and not change.incidental]


def writers_text(diff: Diff) -> list[str]:
    text = "The versions differ: {} wrote the old model, and {} the new one."
    return [printable(text.format(*diff.writers))] if diff.writers else []


def rows(diff: Diff) -> Iterator[Row]:
    """The lines of a report that fits on one screen."""
    notes = [Row(note) for note in diff.notes]
    if not diff.changed:
        yield Row(f" {diff.new}", heading="Same model:")
        yield from notes
        return
    top = [Row(text) for text in writers_text(diff)]
    top.append(Row(f" {', '.join(diff.changed)}", heading="Changed:"))
    if diff.equivalent:
        top.append(Row(EQUIVALENT))
    top += notes
    yield from top

    sections = list(_sections(diff))
    room = _share_lines(sections, _MOST_LINES - len(top) - 1)  # One is for the caller's verdict.
    for title, found, footer in sections:
        yield title
        shown = found
        if len(found) > room[title]:
            shown = found[: room[title] - 1]
            shown.append(Row(f"... and {len(found) - len(shown):,} more"))
        for row in shown + footer:
            yield row._replace(is_indented=True)


def _share_lines(sections: list[_Section], lines: int) -> dict[Row, int]:
    """The rows that each section may show. What a short one does not need goes to the longer."""
    spare = lines - sum(1 + len(section.footer) for section in sections)
    room = {}
    for done, section in enumerate(sorted(sections, key=lambda section: len(section.rows))):
        fair_share = max(1, spare // (len(sections) - done))
        room[section.title] = min(len(section.rows), fair_share)
        spare -= room[section.title]
    return room


def _sections(diff: Diff) -> Iterator[_Section]:
    lines = {changes.where: changes for changes in diff.lines}
    for part in diff.changed:
        heading = Row(f" {diff.summaries.get(part, '')}".rstrip(), heading=f"{part}:")
        found = causes_in(diff, part)
        if part == "weights":
            unmoved = f"{count(len(diff.unmoved), 'layer')} did not move: "
            footer = [Row(unmoved + some(diff.unmoved, _MOST_LAYERS))] if diff.unmoved else []
            yield _Section(heading, list(_weight_rows(diff, found)), footer)
        elif part == "assets":
            texts = [f"{c}; {lines[c.where]}" if c.where in lines else str(c) for c in found]
            yield _Section(heading, list(map(Row, texts)), [])
        elif found or part in diff.summaries:
            yield _Section(heading, [Row(str(change)) for change in found], [])
    if diff.new_effects:
        effects = [Row(str(effect), alarming=True) for effect in diff.new_effects]
        yield _Section(Row(f" {len(effects):,} new", heading="effects:"), effects, [])


def _weight_rows(diff: Diff, found: list[Change]) -> Iterator[Row]:
    """The tensors that were measured, largest mover first, and then the others."""
    left = {change.where: change for change in reversed(found)}
    told = set()
    for movement, bar in zip(diff.movements, bars(diff), strict=True):
        change = left.pop(movement.where, None)
        told.add(id(change))
        text = f"{change}; {movement}" if change else f"{movement.where}: {movement}"
        yield Row(printable(text), bar, bool(movement.new_nans or movement.new_infinities))
    yield from (Row(str(change)) for change in found if id(change) not in told)


def bars(diff: Diff) -> list[float]:
    """The length of each movement's bar. An optimizer's state does not set the scale."""
    finite = [m for m in diff.movements if m.relative and math.isfinite(m.relative)]
    scaling = [movement for movement in finite if not movement.training_state] or finite
    longest = max((movement.relative or 0 for movement in scaling), default=1.0)
    sizes = [math.inf if m.relative is None else m.relative for m in diff.movements]
    return [min(1.0, size / longest) if math.isfinite(size) else 1.0 for size in sizes]


T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def renames(
    old: Mapping[K, T], new: Mapping[K, T], likeness: Callable[[T], Hashable]
) -> dict[K, K]:
    """Pairs the keys that went with the keys that came, where their values are alike."""
    fresh: dict[Hashable, list[K]] = {}
    for key in reversed(list(new)):
        if key not in old:
            fresh.setdefault(likeness(new[key]), []).append(key)
    gone = ((key, fresh.get(likeness(old[key]))) for key in old if key not in new)
    return {key: candidates.pop() for key, candidates in gone if candidates}
