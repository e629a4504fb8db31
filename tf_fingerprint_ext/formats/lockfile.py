"""Lock files and approved lists as text.

A lock file is a header, then one line of fingerprint and path for each model, sorted by path. Its
three versions are read alike. An approved list is a lock file, or has one fingerprint on each line,
with or without a header of its own. In a signed list, a line may end in a signature.
"""

import json
import re
from collections.abc import Collection, Iterable
from io import BufferedReader
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError, UsageError
from tf_fingerprint_ext.fingerprint import QUOTES, SPACES, parse_pin
from tf_fingerprint_ext.text import printable, quoted

_NAME, _LIST_NAME = "tf-fingerprint-lock", "tf-fingerprint-approved"
_VERSIONS = {_NAME: ("1", "2", "3"), _LIST_NAME: ("1", "2")}
_LOCK_HEADER = f"{_NAME} 3"
LIST_HEADER = f"{_LIST_NAME} 1"
_SIGNED_HEADER = f"{_LIST_NAME} 2"
_SIGNATURE_MARK = "sshsig:"
_CONFLICT_MARKS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
_SEARCH_BYTES = 2**18  # A block of this size stays in the processor's cache.
_HEADER_BYTES = 2**14
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # With its end.
_SURROGATE = re.compile("[\ud800-\udfff]")
_SEPARATOR = re.compile(r"[,;\r\n]")
_AROUND_A_PIN = SPACES + "".join(QUOTES)
_START_OF_AN_ID = re.compile(r"fp[0-9]+:", re.IGNORECASE)

Line = tuple[int, str]
Lock = dict[str, str]  # The fingerprint of each model, by path.


class Entry(NamedTuple):
    """What one line of a list says about a fingerprint."""

    remark: str = ""  # A lock file's remark is the model's path.
    signature: str | None = None  # As it is written. Nothing here checks it.


class ApprovedList(NamedTuple):
    entries: dict[str, list[Entry]]  # By fingerprint.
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
    # Files with a header may be joined, and a merge may leave both versions of a list's header.
    headers = _own_headers(lines) if own else {}
    is_signed = 2 in headers.values()
    entries: dict[str, list[Entry]] = {}
    for number, line in lines:
        if number in headers or (lock and _words(line) == _words(lines[0][1])):
            continue
        if lock:
            pin, *path = line.split(None, 1)
            entries.setdefault(_pin(number, pin), [Entry("".join(path))])
        else:
            pins, _, remark = line.partition("#")
            entry = _signed_entry(remark) if is_signed else Entry(remark.strip())
            for pin in split_pins(pins):
                entries.setdefault(_pin(number, pin), []).append(entry)
    return ApprovedList(entries, has_header=bool(own), is_lock=bool(lock))


def _own_headers(lines: list[Line]) -> dict[int, int]:
    """The version of each header of an approved list, by the number of its line."""
    headers = {}
    for number, line in lines:
        if line[0] in "tT" and (version := _version([(number, line)], _LIST_NAME)):
            headers[number] = version
    return headers


def _signed_entry(after_the_hash: str) -> Entry:
    remark, mark, signature = after_the_hash.rpartition(_SIGNATURE_MARK)
    if not mark:
        return Entry(after_the_hash.strip())
    return Entry(remark.strip(), signature.strip())


def search_signed_list(file: BufferedReader, pins: Collection[str]) -> dict[str, list[Entry]]:
    """Finds the entries of a few fingerprints, far more quickly than `decode_list` reads them all.

    It finds none unless the list is signed, in UTF-8 and free of merge conflicts. The caller must
    then read the whole list, which also explains any fault.
    """
    block, found = bytearray(_SEARCH_BYTES), [_SIGNED_HEADER.encode()]
    try:
        head = file.read(_HEADER_BYTES).rpartition(b"\n")[0]
        if _version(_lines(head), _LIST_NAME) != 2:
            return {}
        file.seek(0)
        while size := file.readinto(block):
            end = size if size < len(block) else block.rfind(b"\n") + 1
            if end == 0 or _may_hold_conflict(block, end):
                return {}
            for pin in pins:
                found += _lines_with(pin.encode(), block, end)
            file.seek(end - size, 1)  # The next block begins with the line that this one cut.
        return decode_list(b"\n".join(found)).entries
    except MalformedError:
        return {}


def _may_hold_conflict(block: bytearray, end: int) -> bool:
    # One byte is found many times faster than seven, and `rfind` is twice as fast as `find`.
    first = block.find(b"<", 0, end)
    return first >= 0 and block.rfind(b"<<<<<<<", first, end) >= 0


def _lines_with(text: bytes, block: bytearray, end: int) -> list[bytes]:
    lines, line_start = [], end
    while (at := block.rfind(text, 0, line_start)) >= 0:
        line_start = block.rfind(b"\n", 0, at) + 1
        line_end = block.find(b"\n", at, end)
        if line_end < 0:
            line_end = end
        lines.append(bytes(block[line_start:line_end]))
    return lines[::-1]


def as_remark(text: str) -> str:
    """The text as a list gives it back: on one line, and with nothing like a signature."""
    return printable(text).replace(_SIGNATURE_MARK, "sshsig :").strip()


def signed_message(pin: str, remark: str) -> bytes:
    """What an entry's signature covers."""
    return f"{_SIGNED_HEADER}\n{pin}\n{remark}\n".encode("utf-8", "surrogateescape")


def with_entry(data: bytes, pin: str, entry: Entry) -> bytes:
    """The remark must come from `as_remark`. A signed entry needs a list that has a header."""
    line = f"{pin}  # {entry.remark}"
    if entry.signature is None:
        return _with_line(data, line)
    return _with_line(_with_signed_header(data), f"{line}  {_SIGNATURE_MARK}{entry.signature}")


def _with_signed_header(data: bytes) -> bytes:
    header = re.compile(rf"(^|[\r\n])([\s\ufeff]*?{_LIST_NAME}[ \t]+)[12]\b", re.IGNORECASE)
    text = header.sub(r"\1\g<2>2", _text(data), count=1)
    return text.encode(json.detect_encoding(data), "surrogateescape")


def with_entry_replaced(data: bytes, old: str, new: str) -> bytes:
    """The entry keeps its place and its remark. A signed one stays, as it cannot be edited."""
    whole_entry = re.compile(re.escape(old) + r"(?![+0-9a-f])", re.IGNORECASE)
    lines = []
    for line in _LINE.findall(_text(data)):
        entries, mark, remark = line.partition("#")
        if _SIGNATURE_MARK not in remark:
            entries = whole_entry.sub(new, entries)
        lines.append(entries + mark + remark)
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


def all_lines(data: bytes) -> list[str]:
    """The lines of a text file as any editor saves it, without the spaces around them."""
    text = _text(data).replace("\r\n", "\n").replace("\r", "\n")
    return [line.lstrip("\ufeff").strip() for line in text.split("\n")]


def refuse_conflict(number: int, line: str) -> None:
    if line.startswith(_CONFLICT_MARKS):
        raise MalformedError(f"line {number} marks a merge conflict, which must be resolved")


def _lines(data: bytes) -> list[Line]:
    """All but blank lines and comments, which may be in any code page."""
    return [(n, line) for n, line in enumerate(all_lines(data), start=1) if line and line[0] != "#"]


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
    refuse_conflict(number, text)
    try:
        return parse_pin(text.strip(_AROUND_A_PIN), f"the entry on line {number}")
    except UsageError as error:
        raise MalformedError(str(error).rstrip(".")) from error
