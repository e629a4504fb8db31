"""Runs an ONNX model with ONNX Runtime, on the CPU."""

import functools
import hashlib
import math
import os
from collections import Counter
from typing import Any

import numpy as np

from tf_fingerprint_ext.formats import onnx_file, wire
from tf_fingerprint_ext.formats.window import Window, window_of_file
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, as_array
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    SMALL_CONSTANT,
    TOLERANCE,
    TOLERANCE_OF_DTYPE,
    Contents,
    RunError,
    Runner,
    Runners,
    RunOptions,
    Table,
    Traits,
)
from tf_fingerprint_ext.storage import paths
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support.optional import library
from tf_fingerprint_ext.text import quoted, some

_DECODED = ("float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64")
_QUANTIZED = ("int8", "uint8")
_BLOCK_BYTES = 2**22


LIBRARY = "onnxruntime"
_DTYPE_NAMES = {"float": "float32", "double": "float64", "string": STRING}
_QUANTIZED_OPS = (b"Quantize", b"Dequantize", b"DynamicQuantize", b"QLinear", b"MatMulNBits")
_FATAL = 4  # ONNX Runtime's log would quote the user's values, and its errors are raised anyway.


def _window_at(path: str) -> Window:
    folder, name = paths.file_at(path)
    entry = folder.entry(name)
    if entry is None:
        raise RunError(f"lacks the file {quoted(name)}")
    return window_of_file(folder, name, entry)


class OnnxConstants:
    """Reads the values of a file's constants, with no need for the `onnx` package."""

    def __init__(self, path: str) -> None:
        self._folder = os.path.dirname(path)
        self._constants = onnx_file.constants(_window_at(path))
        self.dtypes = {constant.dtype for constant in self._constants}

    def contents(self) -> Contents:
        numbers, tables = [], []
        for constant in self._constants:
            if constant.dtype not in _DECODED:
                continue
            if len(constant.shape) > 1:
                tables.append(Table(constant.shape, functools.partial(self._values, constant)))
            if math.prod(constant.shape) <= SMALL_CONSTANT and constant.dtype not in _QUANTIZED:
                numbers += self._values(constant).ravel().tolist()
        return Contents(numbers, tables)

    def digests(self) -> Counter[bytes]:
        """One for each constant. A tensor's name does not count."""
        found: Counter[bytes] = Counter()
        for constant in self._constants:
            digest = hashlib.sha256(repr((constant.dtype, constant.shape)).encode())
            for piece in self._pieces(constant):
                digest.update(wire.varint(piece.size))
                for start in range(0, piece.size, _BLOCK_BYTES):
                    digest.update(piece.read(start, _BLOCK_BYTES))
            found[digest.digest()] += 1
        return found

    def _pieces(self, constant: onnx_file.Constant) -> list[Window]:
        external = constant.external
        if not external:
            return constant.pieces
        file = _window_at(join(self._folder, os.path.normpath(os.fsdecode(external[b"location"]))))
        offset = int(external.get(b"offset", 0))
        return [file.part(offset, int(external.get(b"length", 0)) or file.size - offset)]

    def _values(self, constant: onnx_file.Constant) -> Array:
        data = b"".join(piece.read(0, piece.size) for piece in self._pieces(constant))
        dtype = np.dtype(constant.dtype).newbyteorder("<")
        if constant.has_varints:  # Each holds the bits of one value.
            data = _varints(data).astype(f"<u{dtype.itemsize}").tobytes()
        return np.frombuffer(data, dtype, math.prod(constant.shape)).reshape(constant.shape)


def _varints(data: bytes) -> Array:
    return np.array(onnx_file.varints(data), np.uint64)


def load(path: str, options: RunOptions) -> Runners:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = library(
        "onnxruntime",
        "Running an ONNX model",
        "ONNX Runtime, which is not installed. Install tf_fingerprint_ext with the extra [onnx].",
    )
    settings = runtime.SessionOptions()
    settings.log_severity_level = _FATAL
    session = runtime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    return {None: OnnxRunner(session, runtime.__version__, path)}


def _has_quantized_ops(window: Window) -> bool:
    called, _ = onnx_file.ops(window)
    return any(op.name.startswith(_QUANTIZED_OPS) for op in called)


class OnnxRunner(Runner):
    def __init__(self, session: Any, version: str, path: str) -> None:
        self._session = session
        self.libraries = {LIBRARY: version}
        self.inputs = tuple(map(_spec, session.get_inputs()))
        outputs = [_spec(output) for output in session.get_outputs()]
        self._output_names = [output.name for output in outputs]
        dtypes = {spec.dtype for spec in (*self.inputs, *outputs)}
        self._constants = None
        is_quantized = False
        window = _window_at(path)
        if onnx_file.is_onnx(window):  # We do not read the content of an .ort file.
            self._constants = OnnxConstants(path)
            dtypes |= self._constants.dtypes
            is_quantized = _has_quantized_ops(window)
        tolerance = max(TOLERANCE_OF_DTYPE.get(str(dtype), TOLERANCE) for dtype in dtypes)
        if is_quantized:
            tolerance = COARSE_TOLERANCE
        self.traits = Traits(tolerance, is_quantized, has_exported_order=True)
        if len(outputs) > 1:
            order = some([quoted(name) for name in self._output_names], 20)
            self.notes = (f"The ONNX model gives its outputs in the order {order}.",)

    def call(self, batch: Batch) -> Batch:
        fed = {name: _for_the_runtime(array) for name, array in batch.items()}
        results = self._session.run(None, fed)
        return dict(zip(self._output_names, map(as_array, results), strict=True))

    def contents(self) -> Contents:
        return self._constants.contents() if self._constants else Contents()

    def constant_digests(self) -> Counter[bytes] | None:
        return self._constants.digests() if self._constants else None


def _spec(value: Any) -> TensorSpec:
    """ONNX Runtime names a type `tensor(float)`, and an open size by a string or None."""
    if not value.type.startswith("tensor("):
        raise RunError(f"has {quoted(value.name)} as {quoted(value.type)}, which is no tensor")
    dtype = value.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(size if isinstance(size, int) and size >= 0 else None for size in value.shape)
    return TensorSpec(value.name, _DTYPE_NAMES.get(dtype, dtype), shape)


def _for_the_runtime(array: Array) -> Array:
    """It would take `bytes` for their repr."""
    if array.dtype.kind != "O":
        return array
    texts = [item.decode() for item in array.ravel()]
    return np.array(texts, object).reshape(array.shape)
