"""Finds the floating-point constants of a program, which are all the weights of a frozen graph."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.comparison.weights import distance
from tf_fingerprint_ext.formats import dtypes, saved_model
from tf_fingerprint_ext.models import decoding
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.functions import Library
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.text import printable

# For each dtype, the field that lists the bits of its values, and how wide each entry is.
_LISTED = {
    "float16": ("half_val", "<u2"),
    "bfloat16": ("half_val", "<u2"),
    "float32": ("float_val", "<u4"),
    "float64": ("double_val", "<u8"),
    "complex64": ("scomplex_val", "<u4"),
    "complex128": ("dcomplex_val", "<u8"),
}
_WRAPPERS = ("config", "value")  # Keras puts these keys around an array.


class Constant(NamedTuple):
    where: str
    tensor: view.TensorProto

    @property
    def spec(self) -> tuple[int, tuple[int, ...] | None]:
        return self.tensor.dtype, saved_model.dims(self.tensor.tensor_shape)


def _is_finite(value: view.AttrValue) -> bool:
    floats = np.array([value.f, *value.list.f], "<u4").view("<f4")  # They are parsed as bits.
    tensors = (t for t in (value.tensor, *value.list.tensor) if decoding.is_floating(t.dtype))
    return bool(np.isfinite(floats).all()) and not any(any(_nonfinite(t)) for t in tensors)


def _nonfinite(tensor: view.TensorProto) -> tuple[int, int]:
    data = tensor.tensor_content or _listed_bytes(tensor)
    whole = memoryview(data)[: len(data) - len(data) % (dtypes.item_size(tensor.dtype) or 1)]
    blocks = decoding.arrays([whole], tensor.dtype, False, distance.BLOCK_ELEMENTS)
    return distance.nonfinite(blocks)


def _listed_bytes(tensor: view.TensorProto) -> bytes:
    if dtypes.name(tensor.dtype) not in _LISTED:
        return tensor.float8_val
    field, width = _LISTED[dtypes.name(tensor.dtype)]
    return np.array(getattr(tensor, field)).astype(width).tobytes()


def new_nonfinite(old: Side, new: Side, is_equivalent: bool) -> list[str]:
    """The constants, attributes and settings that are not finite, and that `new` has more of."""
    olds = Counter(raw for _, node in _nodes(old) for raw in node.attrs)
    news = Counter(raw for _, node in _nodes(new) for raw in node.attrs)
    # Saving a model again may copy a function, and the masks in it.
    surplus = news.keys() - olds.keys() if is_equivalent else set(news - olds)
    found = []
    for library, node in _nodes(new):
        for raw in surplus.intersection(node.attrs):
            surplus.remove(raw)
            entry = library.labeller.entry(raw)
            if not _is_finite(entry.value):
                what = "constant" if node.op == b"Const" else f"attribute {printable(entry.key)} of"
                found.append(f"the {what} {printable(node.name)}")
    settings = _nonfinite_settings(new) - _nonfinite_settings(old)
    return sorted(found) + [f"a value of the setting {printable(name)}" for name, _ in settings]


def arrays_with_nans(side: Side) -> list[str]:
    """The settings, and the constants of more than one number, that hold a NaN."""
    arrays = (c for _, c in _constants(side) if math.prod(c.spec[1] or ()) > 1)
    settings = (name for name, value in _nonfinite_settings(side) if value == "nan")
    found = [constant.where for constant in arrays if _nonfinite(constant.tensor)[0]]
    return sorted({*found, *(f"the setting {printable(name)}" for name in settings)})


def _nonfinite_settings(side: Side) -> Counter[tuple[str, str]]:
    """A layer such as Normalization can keep learned numbers in a Keras config."""
    found: Counter[tuple[str, str]] = Counter()
    pending: list[tuple[str, object]] = [("model", side.model and side.model.settings())]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += ((name if k in _WRAPPERS else k, item) for k, item in value.items())
        elif isinstance(value, list):
            pending += ((name, item) for item in value)
        elif isinstance(value, float) and not math.isfinite(value):
            found[name, str(value)] += 1
    return found


def replaced(old: Side, new: Side) -> list[str]:
    """The new constants that are of the dtype and shape of one that went."""
    gone, fresh = _exchanged(old, new)
    specs = {constant.spec for constant in gone}
    return [constant.where for constant in fresh if constant.spec in specs]


def _exchanged(old: Side, new: Side) -> tuple[list[Constant], list[Constant]]:
    olds, news = dict(_constants(old)), dict(_constants(new))
    gone = [constant for raw, constant in olds.items() if raw not in news]
    return gone, [constant for raw, constant in news.items() if raw not in olds]


def _compiled_code(side: Side) -> set[bytes]:
    return {raw for _, raw, entry in _attributes(side, b"XlaCallModule") if entry.key == b"module"}


def has_new_compiled_code(old: Side, new: Side) -> bool:
    """jax2tf puts the weights that a function closes over into its bytecode."""
    olds, news = _compiled_code(old), _compiled_code(new)
    return not news <= olds


def _constants(side: Side) -> Iterator[tuple[bytes, Constant]]:
    for name, raw, entry in _attributes(side, b"Const"):
        if decoding.is_floating(entry.value.tensor.dtype):
            yield raw, Constant(f"the constant {printable(name)}", entry.value.tensor)


def _attributes(side: Side, op: bytes) -> Iterator[tuple[bytes, bytes, view.AttrEntry]]:
    """For each attribute of such an op, the node's name and the attribute, stored and parsed."""
    for library, node in _nodes(side):
        if node.op == op:
            yield from ((node.name, raw, library.labeller.entry(raw)) for raw in node.attrs)


def _nodes(side: Side) -> Iterator[tuple[Library, Node]]:
    for form in side.forms:
        library = form.code.library
        # The top-level graph also holds the constants that only Python's functions capture.
        bodies = [form.code.main.nodes.values(), *(f.nodes for f in library.described.values())]
        yield from ((library, node) for nodes in bodies for node in nodes)
