"""Helpers for protobuf messages whose maps are repeated entries, and for varints."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, Protocol, TypeVar

from google.protobuf.message import DecodeError, EncodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from tf_fingerprint_ext.errors import MalformedError

M = TypeVar("M", bound=Message)
K = TypeVar("K", bytes, int)
V = TypeVar("V")

_VARINT, _DELIMITED = 0, 2
_GROUP_ENDS = (3, 4)
_FIXED_SIZES = {1: 8, 3: 0, 4: 0, 5: 4}  # By wire type.


class MapEntry(Protocol[K, V]):
    key: K
    value: V


def parse(kind: type[M], data: bytes) -> M:
    message = kind()
    try:
        message.MergeFromString(data)
    # Older pure-Python backends have no nesting limit, and let their text errors through.
    except (DecodeError, RecursionError, UnicodeDecodeError) as error:
        if "corrupt" not in str(error):
            _require_room_to_parse(len(data))
        raise MalformedError(
            f"it holds a {kind.DESCRIPTOR.name} that is cut short, garbled or nested too deeply"
        ) from error
    return message


def _require_room_to_parse(size: int) -> None:
    """Before version 7, protobuf has one error for bad bytes and for a lack of memory.

    So ask for as much as it may have asked for last. These pages are never touched.
    """
    bytes(min(16 * size, size + 2**30) + 2**22)


@contextlib.contextmanager
def memory_errors() -> Iterator[None]:
    """A message that was parsed can always be serialized, unless memory runs out."""
    try:
        yield
    except EncodeError as error:
        raise MemoryError from error


def has_unknown(message: Any) -> bool:
    return len(UnknownFieldSet(message)) > 0


def check_entry(entry: object) -> None:
    # upb drops such an entry and C++ keeps it, so loaders disagree on what the model is.
    if has_unknown(entry):
        raise MalformedError("a map entry holds more than a key and a value")


def as_map(entries: Iterable[MapEntry[K, V]]) -> dict[K, V]:
    """The entries sorted by key; of duplicates, the last."""
    result = {}
    for entry in entries:
        check_entry(entry)
        result[entry.key] = entry.value
    return {key: result[key] for key in sorted(result)}


def copy(message: M) -> M:
    result = type(message)()
    result.CopyFrom(message)
    return result


def rest(message: Message, *names: str) -> bytes:
    """The message less these fields. Whatever we did not think of stays in, unknown ones too."""
    result = copy(message)
    for field in names:
        result.ClearField(field)
    return result.SerializeToString()


def unknown(message: Message) -> bytes:
    """The fields that our view does not declare."""
    return rest(message, *message.DESCRIPTOR.fields_by_name) if has_unknown(message) else b""


def _next_field(data: bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """The tag of the field at `at`, and the offsets of its value, its first byte and its end."""
    tag, value = read_varint(data, at)
    if tag & 7 == _DELIMITED:
        size, body = read_varint(data, value)
    elif tag & 7 == _VARINT:
        size, body = read_varint(data, value)[1] - value, value
    elif tag & 7 in _FIXED_SIZES:
        size, body = _FIXED_SIZES[tag & 7], value
    else:
        raise MalformedError("a field has an unknown type")
    if body + size > end:
        raise MalformedError("a field is cut short")
    return tag, value, body, body + size


def fields(data: bytes) -> Iterator[tuple[int, bytes, bytes | None]]:
    """Each field's number, its encoding, and its content if it is a string or a message."""
    start = 0
    while start < len(data):
        tag, _, body, end = _next_field(data, start, len(data))
        if tag & 7 in _GROUP_ENDS:
            raise MalformedError("a field is a group")
        yield tag >> 3, data[start:end], data[body:end] if tag & 7 == _DELIMITED else None
        start = end


def delimited(number: int, content: bytes) -> bytes:
    return varint(number << 3 | _DELIMITED) + varint(len(content)) + content


def next_delimited(data: bytes, at: int, end: int) -> tuple[int, int, int, int] | None:
    """Finds the next string or message in an encoded message, without parsing it.

    Returns the field's number, and the offsets of its length, of its first byte and of its end.
    Returns None at the end of the message, and where it is not well formed.
    """
    try:
        while at < end:
            tag, length, body, at = _next_field(data, at, end)
            if tag & 7 == _DELIMITED:
                return tag >> 3, length, body, at
    except MalformedError:
        pass
    return None


def body_pattern(below: int) -> bytes:
    """A regular expression for a length below `below`, and that many bytes. It needs DOTALL."""
    return b"(?:%b)" % b"|".join(rb"\x%02x.{%d}" % (size, size) for size in range(below))


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at offset `at`, and the offset after it."""
    value = shift = 0
    while at < len(data) and shift < 70:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    raise MalformedError("a number is cut short or too long")


def varint(value: int) -> bytes:
    result = bytearray()
    while value > 0x7F:
        result.append(value & 0x7F | 0x80)
        value >>= 7
    result.append(value)
    return bytes(result)
