"""Works out from logs which models were loaded where, and who approved and revoked them.

The logs may come in any order and may overlap, so an end can be read before its load.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.verification.log_reading import Event, read_events

_LOADS = ("accepted", "loaded", "inherited")
_CHANGES = ("approved", "revoked", "promoted")


@dataclass(frozen=True)
class Stay:
    """The time that one model spent in one process."""

    start: Event
    until: str | None  # None if the process was killed or still runs, or 1.2 wrote the log.
    ended_by: str | None  # "unloaded" or "exited".
    last_seen: str  # The last time at which the model is known to have been loaded.

    def to_dict(self) -> dict[str, Any]:
        start = self.start
        return {
            "event": start.event,
            "from": start.time,
            "until": self.until,
            "ended_by": self.ended_by,
            "last_seen": self.last_seen,
            "host": start.host,
            "pid": start.pid,
            "process": start.process,
            "path": start.resolved or start.path,
            "signers": list(start.signers),
            "remark": start.remark,
        }


@dataclass(frozen=True)
class History:
    """What the logs say of one model, in order of time."""

    pin: str | None  # None for the loads whose files were too damaged to have one.
    changes: list[Event] = field(default_factory=list)
    stays: list[Stay] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        changes = []
        for change in self.changes:
            keys = ("event", "time", "host", "path", "by", "key", "signers", "remark")
            changes.append({key: getattr(change, key) for key in keys})
        loads = [stay.to_dict() for stay in self.stays]
        return {"pin": self.pin, "changes": changes, "loads": loads}


class _Collector:
    """Keeps only what the report needs, so that one day of a long log takes little memory."""

    def __init__(self, day: str | None) -> None:
        self._day = day
        self._starts: dict[object, Event] = {}
        self._changes: dict[Event, None] = {}  # An ordered set.
        self._unloads: dict[object, str] = {}  # The time, by process and load.
        self._exits: dict[str, str] = {}  # The time, by process.
        self._last_seen: dict[str, str] = {}

    def add(self, event: Event) -> None:
        if event.process and event.time > self._last_seen.get(event.process, ""):
            self._last_seen[event.process] = event.time
        if event.event in _CHANGES:
            self._changes[event] = None
        elif event.event in _LOADS and not self._is_after_the_day(event.time):
            self._starts[_load_key(event)] = event
        elif event.event == "exited" and event.process:
            self._exits[event.process] = max(event.time, self._exits.get(event.process, ""))
        elif event.event == "unloaded":
            self._add_unload(event)

    def _add_unload(self, event: Event) -> None:
        key = _load_key(event)
        self._unloads[key] = event.time
        if self._is_before_the_day(event.time):
            self._starts.pop(key, None)

    def histories(self) -> list[History]:
        """With a day, the models that were loaded or changed then, with all of their changes."""
        histories: dict[str | None, History] = {}
        for start in sorted(self._starts.values(), key=lambda event: event.time):
            stay = self._stay(start)
            if not (stay.until and self._is_before_the_day(stay.until)):
                histories.setdefault(start.pin, History(start.pin)).stays.append(stay)
        changes = sorted(self._changes, key=lambda event: event.time)
        for change in changes:
            if self._day is None or change.time.startswith(self._day):
                histories.setdefault(change.pin, History(change.pin))
        for change in changes:
            if change.pin in histories:
                histories[change.pin].changes.append(change)
        return list(histories.values())

    def _stay(self, start: Event) -> Stay:
        # A pid says nothing. It is used again, and containers with one host name share it.
        if start.process is None:
            return Stay(start, None, None, start.time)
        if time := self._unloads.get(_load_key(start)):
            return Stay(start, time, "unloaded", time)
        exit_time = self._exits.get(start.process, "")
        if exit_time >= start.time:  # An exit handler may load a model after that event.
            return Stay(start, exit_time, "exited", exit_time)
        return Stay(start, None, None, self._last_seen[start.process])

    def _is_before_the_day(self, time: str) -> bool:
        return self._day is not None and time[:10] < self._day

    def _is_after_the_day(self, time: str) -> bool:
        return self._day is not None and time[:10] > self._day


def _load_key(event: Event) -> object:
    if event.process is None or event.load is None:
        return event
    return event.process, event.load


def audit(paths: Iterable[str], day: str | None) -> tuple[list[History], list[str]]:
    """Returns each model's history, and notes. `day` is a date in UTC, such as "2026-12-22"."""
    collector = _Collector(day)
    notes: list[str] = []
    for path in paths:
        for event in read_events(path, notes):
            collector.add(event)
    return collector.histories(), notes
