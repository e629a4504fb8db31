"""The one way in which values become digests: bencode, then BLAKE3 under a label."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from blake3 import blake3

Value: TypeAlias = bytes | int | Sequence["Value"]

_CONTEXT = "tf_fingerprint_ext 1 "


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
    if isinstance(value, bytes):
        return b"%d:%b" % (len(value), value)
    if isinstance(value, int):
        return b"i%de" % value
    parts = [b"l"]
    for item in value:  # The common items are handled here, as a call costs more than they do.
        if type(item) is bytes:
            parts.append(b"%d:%b" % (len(item), item))
        elif type(item) is int:
            parts.append(b"i%de" % item)
        else:
            parts.append(encode(item))
    parts.append(b"e")
    return b"".join(parts)


def digest(label: str, *fields: Value) -> bytes:
    return digest_bytes(label, encode(fields))
