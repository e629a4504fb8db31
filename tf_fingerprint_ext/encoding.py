"""The one way in which values become digests: bencode, then BLAKE3 under a label."""

from collections.abc import Sequence
from typing import TypeAlias

from blake3 import blake3

Value: TypeAlias = bytes | int | Sequence["Value"]


def hasher(label: str) -> blake3:
    return blake3(derive_key_context=f"tf_fingerprint_ext 1 {label}")


def digest_bytes(label: str, data: bytes | memoryview) -> bytes:
    return hasher(label).update(data).digest()


def encode(value: Value) -> bytes:
    if isinstance(value, bytes):
        return b"%d:%b" % (len(value), value)
    if isinstance(value, int):
        return b"i%de" % value
    return b"l%be" % b"".join([encode(item) for item in value])


def digest(label: str, *fields: Value) -> bytes:
    return digest_bytes(label, encode(fields))
