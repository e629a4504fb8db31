"""The one table that classes every op: pure, state inside the model, or a reach outside it."""

import enum
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from tf_fingerprint_ext.effects import op_names
from tf_fingerprint_ext.graph.ops import (
    EFFECT_KINDS,
    FILE_READ,
    FILE_WRITE,
    NETWORK,
    PYTHON,
    UNKNOWN_OP,
)

if TYPE_CHECKING:  # It imports protobuf's descriptors, which a TFLite file does not need.
    from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


class Nature(enum.Enum):
    PURE = enum.auto()
    STATEFUL = enum.auto()
    UNTRACKED = enum.auto()  # State inside the process that a proof cannot follow.
    OUTSIDE = enum.auto()


class OpClass(NamedTuple):
    nature: Nature
    kinds: tuple[str, ...] = ()


def _rows(names: bytes, nature: Nature, *kinds: str) -> dict[bytes, OpClass]:
    return dict.fromkeys(names.split(), OpClass(nature, kinds))


OPS = {
    **_rows(op_names.PURE, Nature.PURE),
    **_rows(op_names.STATEFUL, Nature.STATEFUL),
    **_rows(op_names.UNTRACKED, Nature.UNTRACKED),
    **_rows(op_names.READING, Nature.OUTSIDE, FILE_READ),
    **_rows(op_names.WRITING, Nature.OUTSIDE, FILE_WRITE),
    **_rows(op_names.READING_AND_WRITING, Nature.OUTSIDE, FILE_READ, FILE_WRITE),
    **_rows(op_names.WRITING_OR_SENDING, Nature.OUTSIDE, FILE_WRITE, NETWORK),
    **_rows(op_names.CALLING_PYTHON, Nature.OUTSIDE, PYTHON),
    **_rows(op_names.NETWORKING, Nature.OUTSIDE, NETWORK),
    **_rows(op_names.HIDING_CODE, Nature.OUTSIDE, UNKNOWN_OP),
    **_rows(op_names.RUNNING_ANY_OP, Nature.OUTSIDE, *EFFECT_KINDS),
}
UNLISTED = OpClass(Nature.OUTSIDE, (UNKNOWN_OP,))
TAKES_FUNCTIONS = frozenset(op_names.TAKING_FUNCTIONS.split())


class SafePath(enum.Enum):
    """The paths that are no reach outside the model."""

    ASSET = enum.auto()  # An asset's, as the loader feeds it.
    RESTORED = enum.auto()  # The checkpoint's, as the loader feeds it.
    SAVED = enum.auto()  # The one that whoever runs the Saver feeds it, or a shard of it.
    EMPTY = enum.auto()  # No path: a dataset is then cached in memory.
    GIVEN = enum.auto()  # One of the model's inputs. To read it is an effect, but the caller's.
    SUFFIX = enum.auto()  # What a Saver appends for its temporary shards.


_ASSET_READERS = b"""
    CSVDataset CSVDatasetV2 ExperimentalCSVDataset FixedLengthRecordDataset
    FixedLengthRecordDatasetV2 ReadFile TFRecordDataset TFRecordDatasetV2 TextLineDataset
"""

# An op here has no effect if each of these inputs can only be that path.
HARMLESS_PATHS: dict[bytes, tuple[SafePath, tuple[int, ...]]] = {
    **dict.fromkeys(_ASSET_READERS.split(), (SafePath.ASSET, (0,))),
    b"InitializeTableFromTextFile": (SafePath.ASSET, (1,)),
    b"InitializeTableFromTextFileV2": (SafePath.ASSET, (1,)),
    b"GenerateVocabRemapping": (SafePath.ASSET, (0, 1)),
    **dict.fromkeys((b"Restore", b"RestoreSlice", b"RestoreV2"), (SafePath.RESTORED, (0,))),
    **dict.fromkeys((b"Save", b"SaveSlices", b"SaveV2"), (SafePath.SAVED, (0,))),
    b"MergeV2Checkpoints": (SafePath.SAVED, (0, 1)),
    b"CacheDataset": (SafePath.EMPTY, (1,)),
    b"CacheDatasetV2": (SafePath.EMPTY, (1,)),
}

_LOG_STREAMS = (b"stdout", b"stderr", b"log(info)", b"log(warning)", b"log(error)")


def _is_plain_stablehlo(value: "view.AttrValue") -> bool:
    """MLIR's bytecode spells out the name of each op that it uses. Only one op leaves XLA."""
    module = value.s
    return module.startswith(b"ML\xefR") and b"custom_call" not in module


def _is_built_in(value: "view.AttrValue") -> bool:
    return value.s == b"local://" or value.s.startswith(b"bytes://")


_DEBUG_OPS = b"DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugNanCount DebugNumericSummary"

# An op here has no effect if this attribute is absent or passes the test.
HARMLESS_ATTRIBUTES: dict[bytes, tuple[bytes, Callable[["view.AttrValue"], bool]]] = {
    b"PrintV2": (b"output_stream", lambda value: value.s in _LOG_STREAMS),
    b"FixedUnigramCandidateSampler": (b"vocab_file", lambda value: not value.s),
    b"DecodeProtoV2": (b"descriptor_source", _is_built_in),
    b"EncodeProto": (b"descriptor_source", _is_built_in),
    b"XlaCallModule": (b"module", _is_plain_stablehlo),
    **dict.fromkeys(_DEBUG_OPS.split(), (b"debug_urls", lambda value: not value.list.s)),
}


def has_harmless_attributes(op: bytes, attributes: Mapping[bytes, "view.AttrValue"]) -> bool:
    key, is_harmless = HARMLESS_ATTRIBUTES[op]
    value = attributes.get(key)
    # A placeholder is filled in by whoever calls the function.
    return value is None or (not value.HasField("placeholder") and is_harmless(value))
