"""What is known of a file or a tensor once it has been hashed."""

import enum
from typing import NamedTuple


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
