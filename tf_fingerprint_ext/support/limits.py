"""The most that we accept from a file. `docs/limits.md` states each of these."""

import io
from typing import IO

from tf_fingerprint_ext.errors import LimitError

GRAPH_BYTES = 2**31 - 1  # Protobuf's own limit, so TensorFlow cannot write more.
GRAPH_NODES = 5_000_000
ATTRIBUTE_DEPTH = 32  # Three messages a level, and protobuf stops at 100.
SYMBOL_USES = 20_000_000
RECORD_BYTES = 2**28
INDEX_BYTES = 2**28  # On disk, and again once blocks and shared key prefixes are expanded.
INDEX_ENTRIES = 2_000_000
CHECKPOINT_GRAPH_BYTES = 2**28
RANK = 254  # TensorFlow's own limit.
TENSOR_ELEMENTS = 2**63 - 1
SLICES = 100_000
SLICED_AXES = 6
FILES = 500_000
LOCK_BYTES = 2**28
SIGNERS_BYTES = 2**24
LOG_LINE_CHARACTERS = 2**24
# An archive may expand to the allowance plus so many times its own size.
ARCHIVE_ALLOWANCE_BYTES = 2**28
ARCHIVE_RATIO = 100
ARCHIVE_HEADER_BYTES = 2**24
# Keras files and checkpoints. What they hold may expand as an archive may.
CONFIG_BYTES = 2**26
CONFIG_VALUES = 5_000_000
CONFIG_DEPTH = 128
MEMBERS = 20_000  # Of a .keras file, and shards of weights.
ZIP_DIRECTORY_BYTES = 2**23
DATASETS = 200_000  # With the groups.
DATASET_PATH_BYTES = 2**11
STATE_BYTES = 2**22
# TFLite files. The bytes that their buffers refer to may expand as an archive may.
FLATBUFFER_TABLES = 1_000_000  # The FlatBuffers verifier's own limit.
FLATBUFFER_BYTES = 2**28  # Of names, shapes, scales and Flex nodes, counted at each use.
PROOF_STEPS = 5_000_000  # For one MetaGraph under one loader. Past it, nothing is proved.
PROOF_REPEATED_BYTES = 2**30  # Of constants that repeat their last value.
# `origin` gives up on a candidate after so many steps, plus so many for each stored value.
ORIGIN_STEPS = 1_000_000_000
ORIGIN_STEPS_PER_VALUE = 100
# Past these, `diff` says that a text asset changed, but does not count its lines.
ASSET_LINES = 4_000_000
ASSET_LINE_BYTES = 2**24


def most_expanded(stored_bytes: int) -> int:
    """The most bytes that an archive or a Keras file of this size may expand to."""
    return ARCHIVE_ALLOWANCE_BYTES + ARCHIVE_RATIO * stored_bytes


def check_expansion(expanded: int, stored: int) -> None:
    most = most_expanded(stored)
    if expanded > most:
        raise LimitError("the size in bytes to which it expands", most)


def read_within(file: IO[bytes] | io.BufferedIOBase, most: int) -> bytes:
    """All that is left of a stream. One `read(most)` would reserve that much memory."""
    data = io.BytesIO()
    while block := file.read(2**20):
        data.write(block)
        if data.tell() > most:
            raise LimitError("its size in bytes", most)
    return data.getvalue()
