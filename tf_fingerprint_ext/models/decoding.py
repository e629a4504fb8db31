"""Turns the stored bytes of every numeric dtype into numpy arrays."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models.model import Quantization

Array = np.ndarray[Any, Any]

# Bits of exponent, bits of mantissa, bias, and the codes that mean NaN.
_SMALL_FLOATS = {
    "float8_e5m2": (5, 2, 15, (0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF)),
    "float8_e4m3fn": (4, 3, 7, (0x7F, 0xFF)),
    "float8_e4m3fnuz": (4, 3, 8, (0x80,)),
    "float8_e4m3b11fnuz": (4, 3, 11, (0x80,)),
    "float8_e5m2fnuz": (5, 2, 16, (0x80,)),
    "float4_e2m1fn": (2, 1, 1, ()),
}
_SMALL_INTEGERS = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2}


def is_numeric(dtype: int) -> bool:
    return dtypes.item_size(dtype) is not None


def is_floating(dtype: int) -> bool:
    return dtypes.name(dtype).startswith(("float", "bfloat", "complex"))


def decode(data: bytes | memoryview, dtype: int, big_endian: bool = False) -> Array:
    """The elements, exactly. Floats narrower than float32 are widened to it."""
    name, order = dtypes.name(dtype), ">" if big_endian else "<"
    if name in _SMALL_FLOATS:
        return _float_table(name).take(np.frombuffer(data, np.uint8))
    if name in _SMALL_INTEGERS:  # Each lies in the low bits of a byte.
        spare = 8 - _SMALL_INTEGERS[name]
        raised = np.frombuffer(data, "u1" if name.startswith("u") else "i1") << spare
        return np.asarray(raised >> spare)
    if name == "bfloat16":
        bits: Array = np.left_shift(np.frombuffer(data, order + "u2"), 16, dtype=np.uint32)
        return bits.view(np.float32)
    if name == "float16":  # A look-up is several times as fast as numpy's conversion.
        return _half_table().take(np.frombuffer(data, order + "u2"))
    native = np.dtype("uint8" if name == "bool" else name.removeprefix("q"))
    return np.frombuffer(data, native.newbyteorder(">" if big_endian else "<")).astype(
        native, copy=False
    )


@functools.cache
def _half_table() -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@functools.cache
def _float_table(name: str) -> Array:
    """The value of each byte."""
    exponent_bits, mantissa_bits, bias, nans = _SMALL_FLOATS[name]
    codes = np.arange(256)
    exponent = (codes >> mantissa_bits) % 2**exponent_bits
    fraction = codes % 2**mantissa_bits / 2**mantissa_bits
    leading_bit = np.where(exponent > 0, 1, 0)  # Subnormal numbers lack it.
    values = np.ldexp(leading_bit + fraction, np.maximum(exponent, 1) - bias)
    if name == "float8_e5m2":  # It alone has infinities.
        values[exponent == 31] = np.inf
    values[codes >> (exponent_bits + mantissa_bits) > 0] *= -1
    values[list(nans)] = np.nan
    table: Array = values.astype(np.float32)
    return table


def arrays(
    blocks: Iterable[bytes | memoryview], dtype: int, big_endian: bool, length: int
) -> Iterator[Array]:
    """Cuts blocks of any sizes into arrays of `length` elements. The last may be shorter."""
    size = length * (dtypes.item_size(dtype) or 1)
    pending = bytearray()
    for block in blocks:
        rest = memoryview(block)
        if pending:
            missing = size - len(pending)
            pending += rest[:missing]
            if len(pending) < size:
                continue
            yield decode(bytes(pending), dtype, big_endian)
            rest = rest[missing:]
        whole = len(rest) - len(rest) % size
        for at in range(0, whole, size):
            yield decode(rest[at : at + size], dtype, big_endian)
        pending = bytearray(rest[whole:])
    if pending:
        yield decode(bytes(pending), dtype, big_endian)


def dequantized(
    stored: Iterable[Array], shape: tuple[int, ...], quantization: Quantization
) -> Iterator[Array]:
    """The numbers that a tensor's stored ones stand for, as float32 or wider."""
    scales = np.array(quantization.scales, np.float32)
    zeros = np.array(quantization.zero_points, np.float32)
    run = quantization.block or math.prod(shape[quantization.axis + 1 :])
    done = 0
    for array in stored:
        which = np.arange(done, done + array.size) // run % len(scales) if len(scales) > 1 else 0
        with np.errstate(all="ignore"):
            real = (array.astype(np.result_type(array, scales)) - zeros[which]) * scales[which]
        yield real
        done += array.size
