"""The one way in which values become digests: bencode, then BLAKE3 under a label."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from blake3 import blake3

Value: TypeAlias = bytes | int | Sequence["Value"]

_CONTEXT = "tf_fingerprint_ext 1 "


class Encoded(bytes):
    """A value that has been encoded already, and goes into a larger one as it is."""


def digest_bytes(label: str, data: bytes | memoryview) -> bytes:
    return blake3(data, derive_key_context=_CONTEXT + label).digest()


def digest_parts(label: str, parts: Iterable[bytes | memoryview]) -> bytes:
    """`digest_bytes` of the parts, without the copy that joining them would make."""
    hasher = blake3(derive_key_context=_CONTEXT + label)
    for part in parts:
        hasher.update(part)
    return hasher.digest()


def encode_parts(parts: Sequence[bytes | memoryview]) -> list[bytes | memoryview]:
    """`encode` of the string that the parts make, as parts."""
    return [b"%d:" % sum(map(len, parts)), *parts]


def encode(value: Value) -> bytes:
    parts: list[bytes] = []
    _append([value], parts)
    return b"".join(parts)


def _append(values: Sequence[Value], parts: list[bytes]) -> None:
    for value in values:
        if isinstance(value, bytes):
            parts.append(value if type(value) is Encoded else b"%d:%b" % (len(value), value))
        elif isinstance(value, int):
            parts.append(b"i%de" % value)
        elif value:
            parts.append(b"l")
            _append(value, parts)
            parts.append(b"e")
        else:
            parts.append(b"le")


def digest(label: str, *fields: Value) -> bytes:
    return digest_bytes(label, encode(fields))
