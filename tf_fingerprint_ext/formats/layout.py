"""The names of the files in a SavedModel folder, and what each name means to us."""

import os
import re

GRAPH = "saved_model.pb"
TEXT_GRAPH = "saved_model.pbtxt"
GRAPHS = (GRAPH, TEXT_GRAPH)
CHUNKED_GRAPH = "saved_model.cpb"
RECORD = "fingerprint.pb"
KERAS_METADATA = "keras_metadata.pb"
HUB_MODULE = "tfhub_module.pb"
TFLITE = "model.tflite"
BATCHING = "batching_params.pbtxt"
CHECKPOINT = "variables/variables"
INDEX = "variables/variables.index"
VARIABLES = "variables/"
ASSETS = "assets/"
EXTRA_ASSETS = "assets.extra/"

# We look inside these folders alone: others may hold logs, checkpoints or further models.
FOLDERS = ("variables", "assets", "assets.extra", "debug")

# Files that a loader reads whenever they are present.
_LOADED = frozenset(
    {
        GRAPH,
        INDEX,
        KERAS_METADATA,
        HUB_MODULE,
        TFLITE,
        "debug/saved_model_debug_info.pb",
        "assets.extra/saved_model_config.pb",
    }
)

# A signature covers fingerprint.pb, so fingerprint.pb cannot cover the signature.
_SIGNATURE = "model.sig"

_SHARD = re.compile(r"variables/variables\.data-[0-9]{5,10}-of-([0-9]{5,10})")
_CLUTTER = re.compile(r"(^|/)(\.DS_Store|Thumbs\.db|\._[^/]*|\.[^/]*\.tfe-tmp-[0-9a-f]+)$")
_PLACEHOLDER = re.compile(r"\..*|(git)?keep|placeholder|empty", re.IGNORECASE | re.DOTALL)


def to_bytes(name: str) -> bytes:
    """A file's name as the disk and the model hold it, whatever the locale."""
    return os.fsencode(name)


def from_bytes(name: bytes) -> str:
    try:
        return os.fsdecode(name)
    except UnicodeDecodeError:  # Windows, where no such file can exist.
        return name.decode("utf-8", "replace")


def shard_name(number: int, total: int, prefix: str = CHECKPOINT) -> str:
    return f"{prefix}.data-{number:05d}-of-{total:05d}"


def is_shard(name: str, of: int | None = None) -> bool:
    """Whether this is a shard of any checkpoint, or of one with `of` shards."""
    match = _SHARD.fullmatch(name)
    return match is not None and of in (None, int(match[1]))


def is_clutter(name: str) -> bool:
    """Whether a file manager or an interrupted write of ours left this file."""
    return _CLUTTER.search(name) is not None


def is_checkpoint_data(name: str) -> bool:
    """Shards of today's format, or of the V1 format that Python's loader falls back to."""
    return is_shard(name) or name == CHECKPOINT or name.startswith(f"{CHECKPOINT}-")


def is_placeholder(name: str, size: int) -> bool:
    """Whether this is an empty file such as `.gitkeep`, which only keeps its folder in being."""
    return size == 0 and _PLACEHOLDER.fullmatch(name.rpartition("/")[2]) is not None


def is_fixed_name(name: str) -> bool:
    """Whether a loader opens this name as it stands, without finding it in the model."""
    others = (TEXT_GRAPH, CHUNKED_GRAPH, RECORD, BATCHING, *FOLDERS)
    return name in _LOADED or name in others or is_checkpoint_data(name)


def is_loaded(name: str) -> bool:
    """Whether adding this file changes what a loader may read."""
    return name in _LOADED or (name.startswith(ASSETS) and not is_clutter(name))


def is_companion(name: str) -> bool:
    """Whether the record covers this file merely because it lies in the model's folder."""
    return name not in (RECORD, _SIGNATURE) and not is_clutter(name) and not is_shard(name)
