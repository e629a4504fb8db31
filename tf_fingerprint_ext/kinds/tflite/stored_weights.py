"""Turns a TFLite weight, which may be packed or sparse, into what `Model` promises."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.flatbuffer import Extent, FlatTable
from tf_fingerprint_ext.formats.tflite_file import TfliteFile, element_type, shape_of
from tf_fingerprint_ext.models.model import Quantization
from tf_fingerprint_ext.support import limits

ReadExtent = Callable[[Extent], Iterator[bytes]]


def dense_values(file: TfliteFile, tensor: FlatTable, read: ReadExtent) -> Iterator[bytes]:
    data, (_, bits) = file.data(tensor), element_type(tensor)
    assert data is not None
    blocks = read(data)
    if bits < 8:
        blocks = _unpacked(blocks, bits, math.prod(shape_of(tensor)))
    if tensor["sparsity"] is None:
        return blocks
    width = max(1, bits // 8)
    limits.check_expansion(math.prod(shape_of(tensor)) * width, data.size)
    try:
        return iter([_densified(tensor, b"".join(blocks), width, read)])
    except (IndexError, TypeError, ValueError):
        raise MalformedError("the indexes of a sparse tensor do not fit its shape") from None


def _unpacked(blocks: Iterable[bytes], bits: int, count: int) -> Iterator[bytes]:
    """One element to a byte. The first lies in the lowest bits."""
    tables = []
    for shift in range(0, 8, bits):
        tables.append(bytes((byte >> shift) % 2**bits for byte in range(256)))
    for block in blocks:
        wide = bytearray(len(block) * len(tables))
        for position, table in enumerate(tables):
            wide[position :: len(tables)] = block.translate(table)
        yield bytes(wide[:count])
        count = max(0, count - len(wide))


def _densified(tensor: FlatTable, stored: bytes, width: int, read: ReadExtent) -> bytes:
    """Each level of the format is an axis of the tensor, or of its blocks, in `traversal_order`."""
    import numpy as np

    def numbers(vector: FlatTable) -> Any:
        values = vector["values"]
        is_bytes = isinstance(values, Extent)
        return np.array(memoryview(b"".join(read(values))) if is_bytes else values, np.int64)

    shape, sparsity = shape_of(tensor), tensor["sparsity"]
    order, levels = list(sparsity["traversal_order"]), sparsity["dim_metadata"]
    axes = [*range(len(shape)), *(sparsity["block_map"] or ())]
    strides = [math.prod(shape[axis + 1 :]) for axis in axes]
    for inner in range(len(shape), len(axes)):
        strides[axes[inner]] *= levels[order.index(inner)]["dense_size"]
    if max(map(abs, strides), default=0) > math.prod(shape):
        raise ValueError
    places = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level["format"]:
            counts, steps = np.diff(numbers(level["array_segments"])), level["array_indices"]
            if counts.sum() > math.prod(shape):
                raise ValueError
            places = np.repeat(places, counts) + numbers(steps) * strides[axis]
        elif max(1, len(places)) * level["dense_size"] <= math.prod(shape):
            places = np.add.outer(places, np.arange(level["dense_size"]) * strides[axis]).ravel()
        else:
            raise ValueError
    dense = np.zeros((math.prod(shape), width), np.uint8)
    dense[places] = np.frombuffer(stored, np.uint8).reshape(-1, width)[: len(places)]
    return dense.tobytes()


def quantization_of(
    file: TfliteFile, graph: FlatTable, tensor: FlatTable, read: ReadExtent
) -> Quantization | None:
    """Without scales if the tensor is quantized in a way that `Quantization` cannot state."""
    table, shape = tensor["quantization"], shape_of(tensor)
    if table is None or not (table["scale"] or table["details_type"]):
        return None
    unknown, details = Quantization((), ()), table["details"]
    if table["details_type"]:
        if details is None or details.type != "BlockwiseQuantization" or details["block_shape"]:
            return unknown
        scales = _constant(file, graph, details["scales"], read)
        has_zeros = details["zero_points"] >= 0
        zeros = _constant(file, graph, details["zero_points"], read) if has_zeros else [0]
        axis, block = 0, details["block_size"]
        fits = block > 0 and len(scales) * block == math.prod(shape)
    else:
        scales, zeros = table["scale"], table["zero_point"] or [0]
        # Old converters gave the bias of a depthwise convolution the axis of its kernel.
        axis, block = table["quantized_dimension"] if len(scales) > 1 < len(shape) else 0, 0
        fits = len(scales) == 1 or (0 <= axis < len(shape) and shape[axis] == len(scales))
    zeros = list(zeros) * (len(scales) if len(zeros) == 1 else 1)
    fits = fits and len(zeros) == len(scales)
    return Quantization(tuple(scales), tuple(map(int, zeros)), axis, block) if fits else unknown


def _constant(file: TfliteFile, graph: FlatTable, index: int, read: ReadExtent) -> Sequence[Any]:
    from tf_fingerprint_ext.models import decoding  # Late, as it imports numpy.

    tensor = graph["tensors"][index] if 0 <= index < len(graph["tensors"]) else None
    if tensor is None or not file.data(tensor):
        return ()
    dtype, _ = element_type(tensor)
    if dtypes.name(dtype) not in ("float16", "float32", "int8", "uint8", "int16", "int32", "int64"):
        return ()
    data = b"".join(dense_values(file, tensor, read))
    odd_bytes = len(data) % (dtypes.item_size(dtype) or 1)
    values: list[Any] = decoding.decode(data[: len(data) - odd_bytes], dtype).tolist()
    return values
