"""Reads the weights of a converted model, and looks for them in a model that may be its source."""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.errors import problems_raised
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models.model import Model, Quantization
from tf_fingerprint_ext.provenance import folding
from tf_fingerprint_ext.provenance.folding import Bounds, Floats
from tf_fingerprint_ext.scheme.digests import TensorDigest

# The relative and the absolute error of rounding to each. Float32's is within that of folding.
_FLOAT_ERRORS = {
    "float64": (0.0, 0.0),
    "float32": (0.0, 0.0),
    "float16": (2**-11, 2**-25),
    "bfloat16": (2**-8, 0.0),
}
_INTEGERS = ("int4", "int8", "uint8", "int16", "int32", "int64")
_HALF_A_STEP = 0.501
_VECTORS_IN_A_TENSOR = (*folding.GATES, 6)  # A GRU has two biases for each of its gates.


class Rounded(NamedTuple):
    tensor: TensorDigest
    bounds: Bounds


class Kernel(NamedTuple):
    weight: Rounded
    bias: Rounded | None

    def fit_unchanged(self, stored: Container[object]) -> folding.Fit:
        is_held = self.weight.tensor[:3] in stored
        return folding.Fit(is_held, is_held and (not self.bias or self.bias.tensor[:3] in stored))

    def fit(self, source: Floats, vectors: folding.VectorsOf) -> folding.Fit:
        bias = self.bias.bounds.each(np.ravel) if self.bias else None
        return folding.fit(self.weight.bounds, bias, source, vectors)


class Traces(NamedTuple):
    """What a candidate holds of a conversion."""

    held: int  # Of the kernels and their biases.
    vectors: frozenset[int]  # By position.


class Conversion(NamedTuple):
    kernels: list[Kernel]  # A source must explain these.
    vectors: list[Rounded]  # These may be constants of the code, which no source holds.
    unread: int  # How many tensors are complex, or quantized in a way that we cannot undo.

    @property
    def required(self) -> int:
        return sum(1 + bool(kernel.bias) for kernel in self.kernels)

    def traces_in(self, model: Model) -> Traces:
        sources = _Sources(model)
        with np.errstate(all="ignore"):  # A weight may be a NaN, which then fits nothing.
            return self._traces(sources, self._fits(model, sources))

    def _fits(self, model: Model, sources: "_Sources") -> list[folding.Fit]:
        """Each of the candidate's kernels is read once, and only one is in memory at a time."""
        stored = {tensor[:3] for tensor in model.tensors.values()}
        fits = [kernel.fit_unchanged(stored) for kernel in self.kernels]
        for size, keys in sources.by_size.items():
            sized = [i for i, k in enumerate(self.kernels) if _may_give(size, k.weight.bounds)]
            for key in keys:
                pending = [i for i in sized if not fits[i].bias]
                if pending and (source := _numbers(model, key)) is not None:
                    for i in pending:
                        fits[i] = max(fits[i], self.kernels[i].fit(source, sources.vectors))
        return fits

    def _traces(self, sources: "_Sources", fits: list[folding.Fit]) -> Traces:
        held = sum(
            fit.kernel + bool(fit.bias and kernel.bias)
            for fit, kernel in zip(fits, self.kernels, strict=True)
        )
        if held < self.required:
            return Traces(held, frozenset())
        wanted = [vector.bounds.each(np.ravel) for vector in self.vectors]
        are_found = folding.found_vectors(wanted, sources.vectors)
        return Traces(held, frozenset(i for i, is_found in enumerate(are_found) if is_found))


def read_conversion(model: Model) -> Conversion:
    """A tensor that repeats one value says nothing, unless the model has no kernel."""
    biases = model.biases()
    with problems_raised(model.place.path):
        weights = dict(_rounded_weights(model))
    varied = {key: w for key, w in weights.items() if not _is_uniform(w.bounds)}
    kernel_keys = [
        key
        for key, weight in varied.items()
        if key in biases or sum(size > 1 for size in weight.tensor.shape) > 1
    ]
    folded = {key: biases[key] for key in kernel_keys if biases.get(key) in weights}
    folded = {key: bias for key, bias in folded.items() if not weights[bias].bounds.has(0.0).all()}
    kernels = [Kernel(varied[k], weights[folded[k]] if k in folded else None) for k in kernel_keys]
    taken = {*kernel_keys, *folded.values()}
    rest = varied if kernels else weights
    unread = [k for k in model.computes_with() if k not in weights and all(model.tensors[k].shape)]
    return Conversion(kernels, [w for key, w in rest.items() if key not in taken], len(unread))


def _is_uniform(bounds: Bounds) -> bool:
    return bool(bounds.low.max() <= bounds.high.min())


def _may_give(size: int, kernel: Bounds) -> bool:
    return any(size == gates * kernel.low.size for gates in folding.GATES)


def _rounded_weights(model: Model) -> Iterator[tuple[bytes, Rounded]]:
    for key in model.computes_with():
        tensor, quantization = model.tensors[key], model.quantization(key)
        name = dtypes.name(tensor.dtype)
        is_number = name in _FLOAT_ERRORS or (quantization and name in _INTEGERS)
        if not is_number or (numbers := _numbers(model, key)) is None:
            continue
        with np.errstate(all="ignore"):
            if name in _FLOAT_ERRORS:
                relative, absolute = _FLOAT_ERRORS[name]
                bounds = Bounds.around(numbers, relative * np.abs(numbers) + absolute)
                yield key, Rounded(tensor, bounds)
            elif quantization and (found := _dequantized(numbers, quantization)):
                yield key, Rounded(tensor, found)


def _dequantized(numbers: Floats, quantization: Quantization) -> Bounds | None:
    """None if there are no scales that fit the tensor."""

    def spread(values: Floats) -> Floats | None:
        axis, block = quantization.axis, quantization.block
        if values.size == 1:
            return values
        if block:
            fits = values.size * block == numbers.size
            return np.repeat(values, block).reshape(numbers.shape) if fits else None
        if numbers.shape[axis : axis + 1] != values.shape:
            return None
        return values.reshape(-1, *[1] * (numbers.ndim - axis - 1))

    scales = spread(np.array(quantization.scales, np.float32))
    zeros = spread(np.array(list(quantization.zero_points) or [0], np.float32))
    if scales is None or zeros is None:
        return None
    steps: Floats = np.full(numbers.shape, _HALF_A_STEP, np.float32)
    if zeros.any():  # The range was moved to make zero exact, which clips the values at one end.
        steps[(numbers == numbers.min()) | (numbers == numbers.max())] *= 2
    return Bounds.around((numbers - zeros) * scales, steps * np.abs(scales))


def _numbers(model: Model, key: bytes) -> Floats | None:
    """With at least one axis. None for a tensor that is empty, or not stored element by element."""
    tensor = model.tensors[key]
    name, data = dtypes.name(tensor.dtype), b"".join(model.values(key))
    if not data or len(data) != math.prod(tensor.shape) * (dtypes.item_size(tensor.dtype) or 0):
        return None
    stored_as = np.dtype({"bfloat16": "uint16", "int4": "int8"}.get(name, name))
    numbers = np.frombuffer(data, stored_as.newbyteorder(">" if model.big_endian else "<"))
    if name == "bfloat16":
        numbers = (numbers.astype(np.uint32) << 16).view(np.float32)
    elif name == "int4":
        numbers = numbers << 4 >> 4
    return numbers.astype(np.float32, copy=False).reshape(tensor.shape or (1,))


class _Sources:
    """The distinct floating-point tensors of a candidate, an optimizer's averages among them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._vectors: dict[int, Floats] = {}
        self.by_size: dict[int, list[bytes]] = {}
        for key in {tensor[:3]: key for key, tensor in model.tensors.items()}.values():
            tensor = model.tensors[key]
            if dtypes.name(tensor.dtype) in _FLOAT_ERRORS:
                self.by_size.setdefault(math.prod(tensor.shape), []).append(key)

    def vectors(self, length: int) -> Floats:
        if length not in self._vectors:
            keys = (key for n in _VECTORS_IN_A_TENSOR for key in self.by_size.get(n * length, ()))
            found = (_numbers(self._model, key) for key in keys)
            rows = [numbers.reshape(-1, length) for numbers in found if numbers is not None]
            self._vectors[length] = np.concatenate([np.empty((0, length)), *rows])
        return self._vectors[length]
