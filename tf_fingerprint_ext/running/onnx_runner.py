"""Runs an ONNX model with ONNX Runtime, on the CPU."""

import os
from collections import Counter
from typing import Any

import numpy as np

from tf_fingerprint_ext.formats import onnx_file
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, as_array
from tf_fingerprint_ext.running.onnx_constants import OnnxConstants, window_at
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    TOLERANCE,
    TOLERANCE_OF_DTYPE,
    Contents,
    RunError,
    Runner,
    Runners,
    RunOptions,
    Traits,
)
from tf_fingerprint_ext.support.optional import library
from tf_fingerprint_ext.text import quoted, some

LIBRARY = "onnxruntime"
_DTYPE_NAMES = {"float": "float32", "double": "float64", "string": STRING}
_QUANTIZED_OPS = (b"Quantize", b"Dequantize", b"DynamicQuantize", b"QLinear", b"MatMulNBits")
_FATAL = 4  # ONNX Runtime's log would quote the user's values, and its errors are raised anyway.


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
        window = window_at(path)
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
