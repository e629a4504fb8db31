"""The formats that get a fingerprint of their bytes, and the names that their files go by."""

import enum
import re
from collections.abc import Collection


class Format(enum.Enum):
    ONNX = "an ONNX model"
    ORT = "a model in ONNX Runtime's own format"
    TFJS = "a TF.js model"
    TASK = "a MediaPipe task"
    SAFETENSORS = "a safetensors file"
    INDEX = "an index with shards of weights"
    PYTORCH = "a PyTorch file"
    META_GRAPH = "a TensorFlow 1 .meta graph"
    ORBAX = "an Orbax checkpoint"
    V1_CHECKPOINT = "a checkpoint in the V1 format"


# Nothing else has these suffixes, so such a file is a model even if its content is lost.
BY_SUFFIX = {".onnx": Format.ONNX, ".ort": Format.ORT, ".safetensors": Format.SAFETENSORS}
# Other files have these names too, so their content has a say.
_SHARED_NAMES = {
    Format.INDEX: r".*\.(safetensors|bin)\.index(\.\w+)?\.json",
    Format.TFJS: r"(.*[._-])?model\.json",
    Format.PYTORCH: r".*\.(pt|pth|ptl|pt2|ckpt)|.*(pytorch|adapter)_model.*\.bin",
    Format.TASK: r".*\.task",
    Format.META_GRAPH: r".*\.meta",
    Format.V1_CHECKPOINT: r".*\.ckpt-[0-9]+",
}
_SHARED_NAME = re.compile(
    "|".join(f"(?P<{found.name}>{pattern})" for found, pattern in _SHARED_NAMES.items()), re.DOTALL
)

TFJS_MODEL = "model.json"
TFJS_SHARD = re.compile(r"group[0-9]+-shard[0-9]+of[0-9]+(\.bin)?")
# The shards of today's checkpoints end in `.data-00000-of-00001`.
V1_SHARD = re.compile(r"(?P<prefix>.*)(?<!\.data)-[0-9]{5}-of-(?P<count>[0-9]{5})", re.DOTALL)
ORBAX_MARKERS = ("_METADATA", "orbax.checkpoint", "_CHECKPOINT_METADATA")


def format_by_name(name: str) -> Format | None:
    """What a file with this name may be."""
    folded = name.lower()
    if certain := BY_SUFFIX.get(folded[folded.rfind(".") :]):
        return certain
    match = _SHARED_NAME.fullmatch(folded)
    return Format[str(match.lastgroup)] if match else None


def v1_shards(name: str) -> list[str]:
    """All the files of the V1 checkpoint that has this one, in order."""
    match = V1_SHARD.fullmatch(name)
    if match is None:
        return [name]
    prefix, count = match["prefix"], match["count"]
    shards = [f"{prefix}-{number:05d}-of-{count}" for number in range(int(count))]
    return shards if name in shards else [name]


def is_orbax_folder(names: Collection[str]) -> bool:
    if "_CHECKPOINT_METADATA" in names or "orbax.checkpoint" in names:
        return True
    # Earlier versions wrote neither of those, but always two of these.
    older = ("_METADATA", "_sharding", "manifest.ocdbt", "checkpoint")
    return len([name for name in older if name in names]) > 1
