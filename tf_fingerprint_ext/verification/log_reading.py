"""Reads the events of a log, of any release, one at a time."""

import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import count, printable, shown_path, some

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)
_OPTIONAL_TEXT = ("process", "path", "resolved", "pin", "remark", "by", "key")
_GZIP = b"\x1f\x8b"
_MOST_LINES_NAMED = 5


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


def read_events(path: str, notes: list[str]) -> Iterator[Event]:
    """Adds a note to `notes` if it skips lines.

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
