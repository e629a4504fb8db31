"""Lock files and approved lists as text.

A lock file is a header, then one line of fingerprint and path for each model, sorted by path. Its
three versions are read alike. An approved list is a lock file, or has one fingerprint on each line,
with or without a header of its own.
"""

import json
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError, UsageError
from tf_fingerprint_ext.fingerprint import QUOTES, SPACES, parse_pin
from tf_fingerprint_ext.text import printable, quoted

_NAME, _LIST_NAME = "tf-fingerprint-lock", "tf-fingerprint-approved"
_VERSIONS = {_NAME: ("1", "2", "3"), _LIST_NAME: ("1",)}
_LOCK_HEADER = f"{_NAME} 3"
LIST_HEADER = f"{_LIST_NAME} 1"
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # With its end.
_SURROGATE = re.compile("[\ud800-\udfff]")
_SEPARATOR = re.compile(r"[,;\r\n]")
_AROUND_A_PIN = SPACES + "".join(QUOTES)
_START_OF_AN_ID = re.compile(r"fp[0-9]+:", re.IGNORECASE)

Line = tuple[int, str]
Lock = dict[str, str]  # The fingerprint of each model, by path.


class ApprovedList(NamedTuple):
    remarks: dict[str, str]  # By fingerprint. A lock file's remark is the model's path.
    has_header: bool  # Whether it has an approved list's own header.
    is_lock: bool


def encode_lock(lock: Lock) -> bytes:
    lines = [_LOCK_HEADER]
    for path, pin in sorted(lock.items()):
        plain = path.isprintable() and path == path.strip() and not path.startswith('"')
        lines.append(f"{pin}  {path if plain else json.dumps(path)}")
    return "".join(f"{line}\n" for line in lines).encode()


def decode_lock(data: bytes) -> Lock:
    lines = _lines(data)
    if _version(lines, _NAME) is None:
        raise MalformedError(f"it does not begin with a header such as '{_LOCK_HEADER}'")
    models: dict[str, str] = {}
    for number, line in lines[1:]:
        pin, path = _pin_and_path(number, line)
        if models.setdefault(path, pin) != pin:
            raise MalformedError(f"line {number} gives {quoted(path)} a second ID")
    return models


def decode_list(data: bytes) -> ApprovedList:
    lines = _lines(data)
    lock, own = _version(lines, _NAME), _version(lines, _LIST_NAME)
    remarks: dict[str, str] = {}
    for number, line in lines:
        if (lock or own) and _words(line) == _words(lines[0][1]):
            continue  # Files with one header may be joined.
        if lock:
            entry, *path = line.split(None, 1)
            remarks.setdefault(_pin(number, entry), "".join(path))
        else:
            entries, _, remark = line.partition("#")
            for entry in split_pins(entries):
                remarks.setdefault(_pin(number, entry), remark.strip())
    return ApprovedList(remarks, has_header=bool(own), is_lock=bool(lock))


def with_entry(data: bytes, pin: str, remark: str) -> bytes:
    return _with_line(data, f"{pin}  # {printable(remark)}")


def with_entry_replaced(data: bytes, old: str, new: str) -> bytes:
    """The entry keeps its place and its remark."""
    whole_entry = re.compile(re.escape(old) + r"(?![+0-9a-f])", re.IGNORECASE)
    lines = []
    for line in _LINE.findall(_text(data)):
        entries, mark, remark = line.partition("#")
        lines.append(whole_entry.sub(new, entries) + mark + remark)
    return "".join(lines).encode(json.detect_encoding(data), "surrogateescape")


def with_header(data: bytes) -> bytes:
    """Makes an empty list of a file that has at most comments. Any other stays as it is."""
    return data if _lines(data) else _with_line(data, LIST_HEADER)


def _with_line(data: bytes, line: str) -> bytes:
    """Adds a line to a list, in the encoding and with the line ends that it has."""
    text, encoding = _text(data), json.detect_encoding(data)
    end = match[0] if (match := _LINE_END.search(text)) else "\n"
    if text and not text.endswith(("\r", "\n")):
        text += end
    return f"{text}{line}{end}".encode(encoding, "surrogateescape")


def without_entries(data: bytes, pins: Collection[str]) -> bytes:
    """A line that had no other entry goes with its remark. Every other line stays as it is."""
    kept = []
    for line in _LINE.findall(_text(data)):
        entries, rest = re.split(r"(?=[ \t]*(?:[#\r\n]|$))", line, maxsplit=1)
        listed = split_pins(entries)
        left = [entry for entry in listed if entry.lower() not in pins]
        if left == listed:
            kept.append(line)
        elif left:
            kept.append(", ".join(left) + rest)
    return "".join(kept).encode(json.detect_encoding(data), "surrogateescape")


def split_pins(text: str) -> list[str]:
    entries = (entry.strip(_AROUND_A_PIN) for entry in _SEPARATOR.split(text))
    return [entry for entry in entries if entry]


def begins_as_pin(text: str) -> bool:
    return any(_START_OF_AN_ID.match(entry) for entry in split_pins(text)[:1])


def is_lock(data: bytes) -> bool:
    """It may be one that a merge left in conflict."""
    try:
        lines = _lines(data)
    except MalformedError:
        return False
    unmarked = (line for line in lines if not line[1].startswith("<<<<<<<"))
    return _header(unmarked, _NAME) is not None


def _text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape").rstrip("\x1a")
    except UnicodeDecodeError as error:
        raise MalformedError(f"byte {error.start} is not {error.encoding.upper()} text") from error


def _lines(data: bytes) -> list[Line]:
    """All but blank lines and comments, which may be in any code page."""
    lines = (line.lstrip("\ufeff").strip() for line in _LINE_END.split(_text(data)))
    return [(n, line) for n, line in enumerate(lines, start=1) if line and line[0] != "#"]


def _words(line: str) -> list[str]:
    return line.partition("#")[0].lower().split()


def _header(lines: Iterable[Line], name: str) -> str | None:
    """The version as the first line spells it, if that is a header."""
    words = _words(next(iter(lines), (0, ""))[1])
    return words[1] if len(words) == 2 and words[0] == name else None


def _version(lines: list[Line], name: str) -> int | None:
    version = _header(lines, name)
    if version is None:
        return None
    if version not in _VERSIONS[name]:
        raise MalformedError(
            f"it has version {quoted(version)}, which needs a newer tf_fingerprint_ext"
        )
    return int(version)


def _pin_and_path(number: int, line: str) -> tuple[str, str]:
    if _SURROGATE.search(line):
        raise MalformedError(f"line {number} is not UTF-8")
    pin = _pin(number, line.split()[0])
    try:
        _, path = line.split(None, 1)
        return pin, json.loads(path) if path.startswith('"') else path
    except ValueError as error:
        raise MalformedError(f"line {number}, {quoted(line)}, is not an ID and a path") from error


def _pin(number: int, text: str) -> str:
    try:
        return parse_pin(text.strip(_AROUND_A_PIN), f"the entry on line {number}")
    except UsageError as error:
        raise MalformedError(str(error).rstrip(".")) from error
