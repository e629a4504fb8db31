"""Helpers for protobuf messages whose maps are repeated entries, and for varints."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from tf_fingerprint_ext.errors import MalformedError

M = TypeVar("M", bound=Message)
K = TypeVar("K", bytes, int)
V = TypeVar("V")


class MapEntry(Protocol[K, V]):
    key: K
    value: V


def parse(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    # Older pure-Python backends have no nesting limit, and let their text errors through.
    except (DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise MalformedError(
            f"it holds a {kind.DESCRIPTOR.name} that is cut short, garbled or nested too deeply"
        ) from error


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


def rest(message: Message, *fields: str) -> bytes:
    """The message without `fields`. Whatever we did not think of stays in, unknown fields too."""
    result = copy(message)
    for field in fields:
        result.ClearField(field)
    return result.SerializeToString()


def unknown(message: Message) -> bytes:
    """The fields that our view does not declare."""
    return rest(message, *message.DESCRIPTOR.fields_by_name) if has_unknown(message) else b""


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
