"""Reads a model's tensors as numbers."""

import math
from collections.abc import Iterable

import numpy as np

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models.decoding import Array, decode
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.provenance.budget import file_bytes
from tf_fingerprint_ext.support import limits

Content = tuple[int, tuple[int, ...], bytes]  # A dtype, a shape and a digest.

# The relative and the absolute error of rounding to each. Float32's is within that of folding.
FLOAT_ERRORS = {
    "float64": (0.0, 0.0),
    "float32": (0.0, 0.0),
    "float16": (2**-11, 2**-25),
    "bfloat16": (2**-8, 0.0),
}
_BYTES_FOR_A_VALUE = 32  # Its two bounds, and the temporary arrays of a search.


def content(model: Model, key: bytes) -> Content:
    tensor = model.tensors[key]
    return tensor.dtype, tensor.shape, tensor.digest


def size(model: Model, key: bytes) -> int:
    return math.prod(model.tensors[key].shape)


def is_float(model: Model, key: bytes) -> bool:
    """Whether the tensor has floating-point values, and at least one."""
    return dtypes.name(model.tensors[key].dtype) in FLOAT_ERRORS and size(model, key) > 0


def distinct_floats(model: Model) -> list[bytes]:
    """One key for each distinct floating-point tensor, an optimizer's averages among them."""
    keys = {content(model, key): key for key in model.tensors if is_float(model, key)}
    return list(keys.values())


def check_expansion(model: Model, keys: Iterable[bytes]) -> None:
    """A few bytes can stand for many repeated or sparse values, so check before reading."""
    values = sum(size(model, key) for key in keys)
    limits.check_expansion(_BYTES_FOR_A_VALUE * values, file_bytes(model))


def read(model: Model, key: bytes) -> Array:
    """As float32, with at least one axis. NaNs stand for one that is not stored value by value."""
    tensor = model.tensors[key]
    shape = tensor.shape or (1,)
    data = b"".join(model.values(key))
    if len(data) != size(model, key) * (dtypes.item_size(tensor.dtype) or 0):
        return np.full(shape, np.nan, np.float32)
    numbers = decode(data, tensor.dtype, model.big_endian)
    return numbers.astype(np.float32, copy=False).reshape(shape)
