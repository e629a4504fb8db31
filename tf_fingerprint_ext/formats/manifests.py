"""Reads the JSON that says where weights lie: of TF.js, of safetensors, and an index of shards."""

import math
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import keras_json
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.support import limits

TFJS_TOPOLOGY, TFJS_MANIFEST, WEIGHT_MAP = "modelTopology", "weightsManifest", "weight_map"

_LENGTH_BYTES = 8
_ITEM_SIZES = {"bool": 1, "uint8": 1, "uint16": 2, "float16": 2, "float32": 4, "int32": 4}


class ShardGroup(NamedTuple):
    """Files that a loader joins."""

    names: list[str]
    least_size: int = 0


def parse(window: Window) -> dict[str, Any]:
    keras_json.check_size(window.size, "its JSON")
    return keras_json.parse_object(window.read(0, window.size), "its JSON")


def tfjs_groups(window: Window) -> list[ShardGroup]:
    model = parse(window)
    if TFJS_TOPOLOGY not in model and TFJS_MANIFEST not in model:
        raise MalformedError(f"it has neither `{TFJS_TOPOLOGY}` nor `{TFJS_MANIFEST}`")
    groups = []
    for group in _list_of(dict, model.get(TFJS_MANIFEST) or [], TFJS_MANIFEST):
        weights = _list_of(dict, group.get("weights", []), "weights")
        paths = _list_of(str, group.get("paths"), "paths")
        groups.append(ShardGroup(paths, sum(map(_least_size, weights))))
    return groups


def _least_size(weight: dict[str, Any]) -> int:
    """It is 0 where the manifest does not tell, as for strings."""
    stored = weight.get("quantization") or weight
    shape = weight.get("shape")
    if not isinstance(stored, dict) or not isinstance(shape, list) or len(shape) > limits.RANK:
        return 0
    if not all(type(size) is int and 0 <= size < 2**32 for size in shape):
        return 0
    elements: int = math.prod(shape)
    return elements * _ITEM_SIZES.get(str(stored.get("dtype")), 0)


def indexed_shards(window: Window) -> list[str]:
    weight_map = parse(window).get(WEIGHT_MAP)
    if not isinstance(weight_map, dict):
        raise MalformedError(f"it has no `{WEIGHT_MAP}`")
    return sorted(set(_list_of(str, list(weight_map.values()), WEIGHT_MAP)))


def _list_of(kind: type, value: object, key: str) -> list[Any]:
    if not isinstance(value, list) or not all(isinstance(item, kind) for item in value):
        raise MalformedError(f"its `{key}` does not have the form that a loader expects")
    return value


def begins_as_safetensors(head: bytes) -> bool:
    """The header's length comes first, in eight bytes, and is below 100 MB."""
    return head[4:8] == bytes(4) and head[8:10] in (b'{"', b"{}", b"{ ", b"{\n")


def safetensors_size(window: Window) -> int:
    """The size that the file has if it is whole."""
    if not begins_as_safetensors(window.read(0, 10)):
        raise MalformedError("it does not begin as a safetensors file does")
    length = int.from_bytes(window.read(0, _LENGTH_BYTES), "little")
    data_start = _LENGTH_BYTES + length
    if data_start > window.size:
        return data_start
    ends = [0]
    for name, tensor in parse(window.part(_LENGTH_BYTES, length)).items():
        if name != "__metadata__":
            offsets = tensor.get("data_offsets") if isinstance(tensor, dict) else None
            ends += _list_of(int, offsets, "data_offsets")
    return data_start + max(ends)
