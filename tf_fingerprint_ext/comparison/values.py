"""Prints attribute values, with small constants in full."""

import math
import struct
from collections.abc import Callable, Sequence

from tf_fingerprint_ext.formats import dtypes, saved_model
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import count, quoted, shape_text, some

_MOST_SHOWN = 8
_MOST_BINARY = 16
_MOST_COMPARED = 2**20
# Dtype name: its `struct` code, and the field that lists its values.
_LAYOUTS = {
    "float32": ("f", "float_val"),
    "float64": ("d", "double_val"),
    "float16": ("e", "half_val"),
    "int8": ("b", "int_val"),
    "int16": ("h", "int_val"),
    "int32": ("i", "int_val"),
    "int64": ("q", "int64_val"),
    "uint8": ("B", "int_val"),
    "uint16": ("H", "int_val"),
    "uint32": ("I", "uint32_val"),
    "uint64": ("Q", "uint64_val"),
    "bool": ("?", "bool_val"),
}


def typed_shape(dtype: int, dims: Sequence[int] | None) -> str:
    return dtypes.name(dtype) + shape_text(dims)


def value_change(old: view.AttrValue | None, new: view.AttrValue | None) -> str:
    before, after = _value_text(old), _value_text(new)
    if old is None or new is None or not (old.HasField("tensor") and new.HasField("tensor")):
        return f"{before} -> {after}" if before != after else f"{before} changed"
    if old.tensor.dtype != new.tensor.dtype or (before == after and _dims(old) != _dims(new)):
        return f"{_tensor_type(old)} -> {_tensor_type(new)}"
    if before != after:
        return f"{before} -> {after}"
    pairs = zip(
        first_elements(old.tensor, _MOST_COMPARED),
        first_elements(new.tensor, _MOST_COMPARED),
        strict=False,
    )
    for i, (a, b) in enumerate(pairs):
        if a != b:
            show = _element_printer(old.tensor.dtype)
            return f"{before}, first at element {i}: {show(a)} -> {show(b)}"
    return f"{before} changed"


def _dims(value: view.AttrValue) -> tuple[int, ...] | None:
    return saved_model.dims(value.tensor.tensor_shape)


def _tensor_type(value: view.AttrValue) -> str:
    return typed_shape(value.tensor.dtype, _dims(value))


def _value_text(value: view.AttrValue | None) -> str:
    kind = value.WhichOneof("value") if value is not None else None
    if value is None or kind is None:
        return "(default)"
    if kind != "list":
        return _PRINTERS[kind](getattr(value, kind))
    items = [_PRINTERS[f.name](item) for f, values in value.list.ListFields() for item in values]
    return f"[{some(items, _MOST_SHOWN)}]"


def tensor_text(tensor: view.TensorProto) -> str:
    dims = saved_model.dims(tensor.tensor_shape)
    size = math.prod(dims) if dims is not None and len(dims) <= limits.RANK else -1
    elements = first_elements(tensor, _MOST_SHOWN)
    show = _element_printer(tensor.dtype)
    if 0 < size <= _MOST_SHOWN and elements:
        # TensorFlow repeats the last listed value to fill the shape.
        shown = [show(elements[min(i, len(elements) - 1)]) for i in range(size)]
        return f"[{', '.join(shown)}]" if dims else shown[0]
    filled = f" of {show(elements[0])}" if len(elements) == 1 else ""
    return typed_shape(tensor.dtype, dims) + filled


def first_elements(tensor: view.TensorProto, most: int) -> list[bytes]:
    """The first elements as their bytes; none for a dtype that we cannot print."""
    if tensor.dtype == dtypes.STRING:
        return tensor.string_val[:most]
    if dtypes.name(tensor.dtype) not in _LAYOUTS:
        return []
    code, field = _LAYOUTS[dtypes.name(tensor.dtype)]
    size = struct.calcsize("<" + code)
    if content := tensor.tensor_content[: most * size]:
        return [content[at : at + size] for at in range(0, len(content) - size + 1, size)]
    listed = getattr(tensor, field)[:most]
    return [(bits % 256**size).to_bytes(size, "little") for bits in listed]


def _element_printer(dtype: int) -> Callable[[bytes], str]:
    if dtypes.name(dtype) not in _LAYOUTS:
        return _text
    return lambda data: _number(_LAYOUTS[dtypes.name(dtype)][0], data)


def _text(data: bytes) -> str:
    if len(data) > _MOST_BINARY and not _is_text(data[:4096]):
        return f"({count(len(data), 'byte')} of binary data)"
    return quoted(data, 60)


def _is_text(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")[:-1]  # The last character may have been cut.
    return "\0" not in text and "\N{REPLACEMENT CHARACTER}" not in text


def _number(code: str, data: bytes) -> str:
    """A float gets the fewest digits that tell it from its neighbours."""
    (value,) = struct.unpack("<" + code, data)
    if code in "ef" and math.isfinite(value):
        for digits in range(1, 10):
            short = float(f"{value:.{digits}g}")
            try:
                if struct.pack("<" + code, short) == data:
                    return repr(short)
            except OverflowError:  # Rounded up past the largest value.
                continue
    return repr(value)


_PRINTERS: dict[str, Callable[..., str]] = {
    "s": _text,
    "i": str,
    "f": lambda bits: _number("f", struct.pack("<I", bits)),
    "b": str,
    "type": dtypes.name,
    "shape": lambda shape: shape_text(saved_model.dims(shape)),
    "tensor": tensor_text,
    "placeholder": _text,
    "func": lambda function: _text(function.name),
}
