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

# These formats get no ID, so a scan names their files as skipped.
_UNREAD = {
    "a GGUF or GGML model": r".*\.(gguf|ggml)",
    "a Flax checkpoint": r".*(model|params|weights|checkpoint|ckpt).*\.msgpack",
    "a manifest of TF.js weights": r".*weights_manifest\.json",
    "a Core ML model": r".*\.mlmodel",
    "a TensorRT engine": r".*\.(trt|engine)|.*model\.plan",
    "a model for a device": r".*\.(litertlm|pte|rknn|mnn)",
    "a model of another library": r".*\.(caffemodel|pdmodel|pdiparams|pdparams|nemo|cbm)",
    "a compressed model": (
        r"(.*\.(onnx|ort|safetensors|pth|torchscript|gguf|keras|tflite|pb)|.*model\.(h5|pt|bin|json))"
        r"\.(gz|bz2|xz|br)"
    ),
}
_UNREAD_NAME = re.compile("|".join(_UNREAD.values()), re.DOTALL)
# Models go by these names too, but only the content shows one. Downloaders number a second copy.
_POSSIBLE_NAME = re.compile(r"\.(torchscript|jit|sft|(onnx|ort|safetensors|pth?)\.[0-9]+)\Z")
_NUMBERED = re.compile(r"([^0-9]*[0-9]){3}")
_MODEL_WORD = re.compile(r"model|weights|checkpoint|ckpt|epoch|best|net[-_]?[0-9]{1,3}\b")

TFJS_MODEL = "model.json"
TFJS_SHARD = re.compile(r"group[0-9]+-shard[0-9]+of[0-9]+(\.bin)?")
BROWSER_WEIGHTS = ".weights.bin"  # TF.js saves NAME.json and NAME.weights.bin from a browser.
# The shards of today's checkpoints end in `.data-00000-of-00001`.
V1_SHARD = re.compile(r"(?P<prefix>.*)(?<!\.data)-[0-9]{5}-of-(?P<count>[0-9]{5})", re.DOTALL)
ORBAX_UNFINISHED = ".orbax-checkpoint-tmp"
ORBAX_MARKERS = ("_METADATA", "orbax.checkpoint", "_CHECKPOINT_METADATA")


def format_by_name(name: str) -> Format | None:
    """What a file with this name may be."""
    folded = name.lower()
    if certain := BY_SUFFIX.get(folded[folded.rfind(".") :]):
        return certain
    match = _SHARED_NAME.fullmatch(folded)
    return Format[str(match.lastgroup)] if match else None


def unread_format(name: str) -> str | None:
    """What a file with this name is, if that is a model which gets no ID."""
    folded = name.lower()
    if not _UNREAD_NAME.fullmatch(folded):
        return None
    return next(what for what, known in _UNREAD.items() if re.fullmatch(known, folded, re.DOTALL))


def is_worth_opening(name: str) -> bool:
    """A data set can have a million `.bin` files, but their names are then numbered."""
    folded = name.lower()
    if folded.endswith(".bin"):
        return not _NUMBERED.match(folded) or _MODEL_WORD.search(folded) is not None
    return _POSSIBLE_NAME.search(folded) is not None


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
