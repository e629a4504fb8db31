"""Writes small SavedModels with any tensors and files, without TensorFlow."""

import numpy as np

from tests.scheme import building

# TensorFlow's numbers.
DTYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "complex64": 8,
    "int64": 9,
    "bool": 10,
    "bfloat16": 14,
    "uint16": 17,
    "complex128": 18,
    "float16": 19,
    "uint32": 22,
    "uint64": 23,
    "float8_e5m2": 24,
    "float8_e4m3fn": 25,
    "float8_e4m3fnuz": 26,
    "float8_e4m3b11fnuz": 27,
    "float8_e5m2fnuz": 28,
    "int4": 29,
    "uint4": 30,
    "int2": 31,
    "uint2": 32,
    "float4_e2m1fn": 33,
}


def _stored(value, big_endian):
    """A list stands for float32, and a tuple is the dtype, shape and bytes already."""
    if isinstance(value, tuple):
        return value
    array = np.float32(value) if isinstance(value, list) else value
    width = array.itemsize // 2 if array.dtype.kind == "c" else array.itemsize
    raw = array.reshape(-1).view(f"u{width}")
    return DTYPES[array.dtype.name], array.shape, (raw.byteswap() if big_endian else raw).tobytes()


def write(path, tensors=None, *, nodes=(), functions=(), files=None, big_endian=False):
    meta = building.graph(*nodes or [building.node("y", "Neg", "x")], functions=functions)
    meta.graph_def.versions.producer = 1000
    stored = {key: _stored(value, big_endian) for key, value in (tensors or {}).items()}
    contents = building.model(meta) | (building.checkpoint(stored, big_endian) if stored else {})
    for name, data in (contents | (files or {})).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def pair(folder, old, new):
    return write(folder / "old", old), write(folder / "new", new)


def constant(name, *values):
    tensor = {
        "dtype": 1,
        "tensor_shape": building.shape(len(values)),
        "tensor_content": np.float32(values).tobytes(),
    }
    return building.node(name, "Const", dtype={"type": 1}, value={"tensor": tensor})


def checkpoints(folder, old, new):
    """The prefixes of two checkpoints with no model around them."""
    for name, tensors in (("old", old), ("new", new)):
        stored = {key: _stored(value, False) for key, value in tensors.items()}
        for file, data in building.checkpoint(stored).items():
            (folder / file.replace("variables/variables", name)).write_bytes(data)
    return folder / "old", folder / "new"
