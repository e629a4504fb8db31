"""The digests of files and tensors, the `assets` part, and the ID over all five parts."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

from tf_fingerprint_ext.fingerprint import PARTS, SAVED_MODEL, SCHEME
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.scheme.encoding import digest


class Role(enum.IntEnum):
    WEIGHT = 0
    OBJECT_GRAPH = 1
    UNUSED_SEED = 2


class FileDigest(NamedTuple):
    size: int
    digest: bytes


class TensorDigest(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    digest: bytes
    role: Role = Role.WEIGHT


def assets(files: Mapping[str, FileDigest]) -> dict[str, FileDigest]:
    return {name: file for name, file in files.items() if name.startswith(layout.ASSETS)}


def assets_digest(files: Mapping[str, FileDigest]) -> bytes:
    named = ((layout.to_bytes(name), file.digest) for name, file in files.items())
    return digest("assets", sorted(named))


def model_id(parts: Mapping[str, str], kind: str = SAVED_MODEL) -> str:
    fields = [bytes.fromhex(parts[part]) for part in PARTS]
    if kind != SAVED_MODEL:
        fields.insert(0, kind.encode())
    return f"fp{SCHEME}:" + digest("id", *fields).hex()
