"""The arrays that go into and come out of a model, in forms that numpy alone can hold."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.text import quoted, shape_text, some

STRING = "string"
_NOT_IN_NUMPY = ("bfloat", "float8")  # float32 holds every value of these.

# The inputs or the outputs of one call. A string tensor is an array of `bytes` objects.
Batch = dict[str, Array]


def row_count(batch: Mapping[str, Array]) -> int | None:
    """The size of the first axis, if all the arrays share one."""
    first_axes = {array.shape[:1] for array in batch.values()}
    if len(first_axes) != 1 or first_axes == {()}:
        return None
    return int(first_axes.pop()[0])


def rows_in(batch: Batch) -> int:
    """A call whose inputs share no first axis counts as one row."""
    return row_count(batch) or 1


def take_rows(batch: Batch, rows: Any) -> Batch:
    return {name: array[rows, ...] for name, array in batch.items()}


def by_row(array: Array, rows: int) -> Array:
    """A line for each row of inputs, or one for all if the output has no axis for them."""
    if array.shape[:1] == (rows,):
        return array.reshape(rows, array.size // rows)
    return array.reshape(1, array.size)


def is_exact(array: Array) -> bool:
    """Whether it holds integers, booleans or strings, which are not rounded."""
    return array.dtype.kind not in "fc"


def fixed_batch_size(specs: Collection[TensorSpec]) -> int | None:
    """The only axis of a vector is not taken for a batch, unless it is of size 1."""
    sizes = set()
    for spec in specs:
        if not spec.shape or (len(spec.shape) == 1 and spec.shape != (1,)):
            return None
        sizes.add(spec.shape[0])
    return sizes.pop() if len(sizes) == 1 else None


def numpy_dtype(name: str | None) -> np.dtype[Any] | None:
    """None for a dtype that is not stated, or that numpy cannot stand in for."""
    if name is None:
        return None
    if name == STRING:
        return np.dtype(object)
    if name.startswith(_NOT_IN_NUMPY):
        return np.dtype("float32")
    try:
        return np.dtype(name)
    except TypeError:
        return None


def converted(array: Array, spec: TensorSpec) -> Array | None:
    """The array in the spec's dtype. Floats may be rounded. None if any other value changes."""
    dtype = numpy_dtype(spec.dtype)
    if dtype is None:
        return None
    if array.dtype.kind == dtype.kind and dtype.kind not in "iu":
        return array.astype(dtype, copy=False)
    if array.dtype.kind not in "biuf" or dtype.kind == "O":
        return None
    with np.errstate(all="ignore"):
        result = array.astype(dtype, copy=False)
    if dtype.kind in "fc" or np.array_equal(result, array):
        return result
    return None


def as_array(value: Any) -> Array:
    """A tensor's values, in a dtype that numpy alone can store, or as `bytes` objects."""
    if hasattr(value, "detach"):  # PyTorch gives numpy no gradients and no GPU memory.
        value = value.detach().cpu()
        if "bfloat" in str(value.dtype):
            value = value.float()
    if _is_bytes(value):  # numpy's own strings drop the zero bytes at their end.
        return np.array(value, object)
    array = np.asarray(value)
    if array.dtype.kind in "OSUT":
        items = [_encoded(item) for item in array.ravel().tolist()]
        return np.array(items, object).reshape(array.shape)
    if array.dtype.name.startswith(_NOT_IN_NUMPY):
        return array.astype("float32")
    return array


def _is_bytes(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, bytes) for item in value)
    return isinstance(value, bytes)


def _encoded(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return item
    raise TypeError("the values are neither an array of numbers nor one of strings")


def spec_of(name: str, array: Array) -> TensorSpec:
    return TensorSpec(name, STRING if array.dtype == object else array.dtype.name, array.shape)


def specs_of(batch: Batch) -> list[TensorSpec]:
    return [spec_of(name, array) for name, array in batch.items()]


def spec_text(spec: TensorSpec) -> str:
    dims = None
    if spec.shape is not None:
        dims = [-1 if size is None else size for size in spec.shape]
    return f"{quoted(spec.name)} {spec.dtype}{shape_text(dims)}"


def specs_text(specs: Collection[TensorSpec]) -> str:
    return some([spec_text(spec) for spec in specs], 10) or "no input"


def names_text(names: Collection[str]) -> str:
    return some([quoted(name) for name in names], 10)


def in_counting_order(names: Collection[str]) -> list[str]:
    """`output_2` comes before `output_10`."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def named_outputs(result: Any, prefix: str = "") -> Batch:
    """Names what a call returned as a signature does. Sparse and ragged tensors come in parts."""
    if result is None:
        return {}
    parts = _parts(result, "" if prefix else "output_")
    if parts is None:
        return {prefix or "output_0": np.array(as_array(result))}
    outputs: Batch = {}
    for name, part in parts.items():
        outputs |= named_outputs(part, f"{prefix}/{name}" if prefix else name)
    return outputs


def _parts(result: Any, stem: str) -> dict[str, Any] | None:
    """None for one dense tensor."""
    if isinstance(result, Mapping):
        by_name = {str(key): value for key, value in result.items()}
        return {name: by_name[name] for name in in_counting_order(by_name)}
    if isinstance(result, (list, tuple)) and not _is_json_array(result):
        return {f"{stem}{number}": item for number, item in enumerate(result)}
    if hasattr(result, "row_splits"):
        return {"values": result.values, "row_splits": result.row_splits}
    if hasattr(result, "dense_shape"):
        return {name: getattr(result, name) for name in ("values", "indices", "dense_shape")}
    return None


def _is_json_array(value: Any) -> bool:
    """Whether it is nested lists of plain values, as a server's answer holds."""
    if not isinstance(value, list) or not value:
        return False
    return type(value[0]) in (bool, int, float, str, bytes) or _is_json_array(value[0])
