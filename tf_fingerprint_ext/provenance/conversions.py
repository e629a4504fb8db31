"""Reads the weights of a converted model, each with the bounds that its rounding leaves."""

from dataclasses import dataclass

import numpy as np

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import Model, Quantization
from tf_fingerprint_ext.provenance import tensors
from tf_fingerprint_ext.provenance.bounds import Bounds

_INTEGERS = ("int4", "int8", "uint8", "int16", "int32", "int64")
_HALF_A_STEP = 0.501


@dataclass(frozen=True)
class Kernel:
    key: bytes
    bounds: Bounds
    bias_key: bytes | None  # None if it has no bias, or one of zeros.
    bias: Bounds | None


@dataclass(frozen=True)
class Conversion:
    model: Model
    kernels: list[Kernel]  # A source must explain these, and their biases.
    vectors: dict[bytes, Bounds]  # These may be constants of the code, which no source holds.
    scalars: dict[bytes, Bounds]  # Of a shape such as (1, 1), as a `Normalization` makes them.
    unread: int  # How many tensors are complex, or quantized in a way that we cannot undo.

    @property
    def required(self) -> int:
        """How many kernels and biases it has."""
        biases = [kernel for kernel in self.kernels if kernel.bias is not None]
        return len(self.kernels) + len(biases)


def read_conversion(model: Model) -> Conversion:
    """A tensor that repeats one value says nothing, unless the model has no kernel."""
    keys = [key for key in model.computes_with() if tensors.size(model, key)]
    tensors.check_expansion(model, keys)
    weights = {}
    for key in keys:
        bounds = _read_bounds(model, key)
        if bounds is not None:
            weights[key] = bounds

    kernels = _kernels(model, weights)
    taken = {kernel.key for kernel in kernels} | {kernel.bias_key for kernel in kernels}
    vectors, scalars = {}, {}
    for key, bounds in weights.items():
        if key in taken:
            continue
        if not kernels or not bounds.is_uniform():
            vectors[key] = bounds.each(np.ravel)
        elif bounds.size == 1 and bounds.low.ndim > 1:
            scalars[key] = bounds.each(np.ravel)
    return Conversion(model, kernels, vectors, scalars, unread=len(keys) - len(weights))


def _kernels(model: Model, weights: dict[bytes, Bounds]) -> list[Kernel]:
    biases = model.biases()
    kernels = []
    for key, bounds in weights.items():
        is_matrix = np.squeeze(bounds.low).ndim > 1
        if bounds.is_uniform() or not (is_matrix or key in biases):
            continue
        bias_key = biases.get(key)
        if bias_key in weights and not weights[bias_key].contains(0.0).all():
            kernels.append(Kernel(key, bounds, bias_key, weights[bias_key].each(np.ravel)))
        else:
            kernels.append(Kernel(key, bounds, None, None))
    return kernels


def _read_bounds(model: Model, key: bytes) -> Bounds | None:
    """None if we cannot tell which real numbers the tensor stands for."""
    dtype = dtypes.name(model.tensors[key].dtype)
    quantization = model.quantization(key)
    if dtype in tensors.FLOAT_ERRORS:
        numbers = tensors.read(model, key)
        if np.isnan(numbers).all():
            return None
        relative, absolute = tensors.FLOAT_ERRORS[dtype]
        return Bounds.around(numbers, relative * np.abs(numbers) + absolute)
    if quantization and dtype in _INTEGERS:
        codes = tensors.read(model, key)
        if not np.isnan(codes).all():
            return _dequantized(codes, quantization)
    return None


def _dequantized(codes: Array, quantization: Quantization) -> Bounds | None:
    scales = _broadcast(np.array(quantization.scales, np.float32), codes, quantization)
    zero_points = np.array(list(quantization.zero_points) or [0], np.float32)
    zeros = _broadcast(zero_points, codes, quantization)
    if scales is None or zeros is None:
        return None
    steps: Array = np.full(codes.shape, _HALF_A_STEP, np.float32)
    if zeros.any():  # The range was moved to make zero exact, which clips the values at one end.
        steps[(codes == codes.min()) | (codes == codes.max())] *= 2
    return Bounds.around((codes - zeros) * scales, steps * np.abs(scales))


def _broadcast(values: Array, codes: Array, quantization: Quantization) -> Array | None:
    """Lines up scales or zero points with the codes. None if their number does not fit."""
    axis, block = quantization.axis, quantization.block
    if values.size == 1:
        return values
    if block:
        if values.size * block != codes.size:
            return None
        return np.repeat(values, block).reshape(codes.shape)
    if codes.shape[axis : axis + 1] != values.shape:
        return None
    return values.reshape(-1, *[1] * (codes.ndim - axis - 1))
