"""Lock files and approved lists as text.

A lock file is a header, then one line of ID and path for each model, sorted by path. Version 2 has
pins in place of IDs. An approved list is a lock file, or has one ID or pin on each line.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from tf_fingerprint_ext.errors import MalformedError, UsageError
from tf_fingerprint_ext.fingerprint import QUOTES, SPACES, parse_pin
from tf_fingerprint_ext.text import quoted

_NAME = "tf-fingerprint-lock"
_LINE_END = re.compile(r"\r\n|\r|\n")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SEPARATOR = re.compile(r"[,;\r\n]")
_AROUND_A_PIN = SPACES + "".join(QUOTES)
_START_OF_AN_ID = re.compile(r"fp[0-9]+:", re.IGNORECASE)

Line = tuple[int, str]


@dataclass(frozen=True)
class Lock:
    models: dict[str, str]  # The ID or pin, by path.
    exact: bool  # Version 2: each entry is a whole pin, even one that looks like a bare ID.


def encode_lock(lock: Lock) -> bytes:
    lines = [f"{_NAME} {2 if lock.exact else 1}"]
    for path, pin in sorted(lock.models.items()):
        plain = path.isprintable() and path == path.strip() and not path.startswith('"')
        lines.append(f"{pin}  {path if plain else json.dumps(path)}")
    return "".join(f"{line}\n" for line in lines).encode()


def decode_lock(data: bytes) -> Lock:
    lines = _lines(data)
    version = _version(lines)
    if version is None:
        raise MalformedError(f"it does not begin with '{_NAME} 1' or '{_NAME} 2'")
    models: dict[str, str] = {}
    for number, line in lines[1:]:
        pin, path = _pin_and_path(number, line)
        if models.setdefault(path, pin) != pin:
            raise MalformedError(f"line {number} gives {quoted(path)} a second ID")
    return Lock(models, exact=version == 2)


def decode_list(data: bytes) -> tuple[list[str], bool]:
    """The pins in an approved list, and whether they are exact, as those of lock file 2 are."""
    lines = _lines(data)
    version = _version(lines)
    if version is None:
        entries = [(n, entry) for n, line in lines for entry in split_pins(line.partition("#")[0])]
    else:  # Paths are ignored, so lock files of one version may be joined.
        entries = [(n, line.split()[0]) for n, line in lines if line != lines[0][1]]
    return [_pin(number, entry) for number, entry in entries], version == 2


def split_pins(text: str) -> list[str]:
    entries = (entry.strip(_AROUND_A_PIN) for entry in _SEPARATOR.split(text))
    return [entry for entry in entries if entry]


def begins_as_pin(text: str) -> bool:
    return any(_START_OF_AN_ID.match(entry) for entry in split_pins(text)[:1])


def stated_version(data: bytes) -> str | None:
    """None unless this is a lock file, though it may be one that a merge left in conflict."""
    try:
        lines = _lines(data)
    except MalformedError:
        return None
    return _header(line for line in lines if not line[1].startswith("<<<<<<<"))


def _lines(data: bytes) -> list[Line]:
    """All but blank lines and comments, which may be in any code page."""
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise MalformedError(f"byte {error.start} is not {error.encoding.upper()} text") from error
    lines = (line.lstrip("\ufeff").strip() for line in _LINE_END.split(text.rstrip("\x1a")))
    return [(n, line) for n, line in enumerate(lines, start=1) if line and line[0] != "#"]


def _header(lines: Iterable[Line]) -> str | None:
    """The version as the first line spells it, if that is a header."""
    words = next(iter(lines), (0, ""))[1].partition("#")[0].lower().split()
    return words[1] if len(words) == 2 and words[0] == _NAME else None


def _version(lines: list[Line]) -> int | None:
    version = _header(lines)
    if version is None:
        return None
    if version not in ("1", "2"):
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
