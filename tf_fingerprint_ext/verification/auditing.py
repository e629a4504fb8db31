"""Works out from logs which models were loaded where, and who approved and revoked them.

The logs may come in any order and may overlap, so an end can be read before its load.
"""

import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import count, printable, shown_path, some

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)
_OPTIONAL_TEXT = ("process", "path", "resolved", "pin", "remark", "by", "key")
_GZIP = b"\x1f\x8b"
_MOST_LINES_NAMED = 5


_LOADS = ("accepted", "loaded", "inherited")
_CHANGES = ("approved", "revoked", "promoted")


class Event(NamedTuple):
    """One line. docs/format-approvals.md describes the keys. Release 1.2 wrote fewer."""

    time: str
    event: str
    host: str
    pid: int
    load: int | None
    signers: tuple[str, ...]
    process: str | None
    path: str | None
    resolved: str | None
    pin: str | None
    remark: str | None
    by: str | None
    key: str | None


def _read_events(path: str, notes: list[str]) -> Iterator[Event]:
    """Reads a log of any release. It adds a note to `notes` if it skips lines.

    Raises:
        FingerprintError: the file cannot be read, or is no log.
    """
    first_skipped: list[str] = []
    skipped, has_events = 0, False
    for number, line in enumerate(_lines(path), start=1):
        text = line.strip("\0\ufeff \t\n")  # A crash can leave zeros before the next line.
        if event := _parse(text):
            has_events = True
            yield event
        elif text:
            skipped += 1
            if skipped <= _MOST_LINES_NAMED:
                first_skipped.append(str(number))
    if skipped and not has_events:
        cause = (
            f"{shown_path(path)} holds no event: no line is a whole JSON object with the time, "
            "event, host and pid that we write"
        )
        remedy = "Give a file that TF_FINGERPRINT_LOG named, without what a log collector adds."
        raise FingerprintError(printable(f"{cause}. {remedy}"))
    if skipped:
        more = ", ..." if skipped > len(first_skipped) else ""
        notes.append(
            f"Skipped {count(skipped, 'torn or malformed line')} of {shown_path(path)}: "
            f"line {some(first_skipped)}{more}."
        )


def _lines(path: str) -> Iterator[str]:
    """The log may be a pipe, rotated with gzip, or saved again in another encoding."""
    try:
        with contextlib.ExitStack() as stack:
            file: Any = stack.enter_context(open(path, "rb"))
            if file.peek(2).startswith(_GZIP):
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            head = file.peek(4)[:4]
            encoding = json.detect_encoding(head) if head[:1] in b"\xff\xfe{" else "utf-8"
            text = io.TextIOWrapper(file, encoding, "replace")
            while line := text.readline(limits.LOG_LINE_CHARACTERS):
                yield line
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise cannot("read", path, getattr(error, "strerror", None) or error) from error


def _parse(text: str) -> Event | None:
    try:
        line = json.loads(text)
        time, name, host, pid = line["time"], line["event"], line["host"], line["pid"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    load, signers = line.get("load"), line.get("signers", [])
    texts = [line.get(key) for key in _OPTIONAL_TEXT]
    is_sound = (
        isinstance(signers, list)
        and all(isinstance(value, str) for value in (time, name, host, *signers))
        and all(value is None or isinstance(value, str) for value in texts)
        and isinstance(pid, int)
        and (load is None or isinstance(load, int))
        and _TIME.fullmatch(time)
    )
    return Event(time, name, host, pid, load, tuple(signers), *texts) if is_sound else None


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
        for event in _read_events(path, notes):
            collector.add(event)
    return collector.histories(), notes
