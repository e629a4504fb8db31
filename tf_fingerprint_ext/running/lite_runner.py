"""Runs a TFLite file on real numbers: it quantizes the inputs and dequantizes the outputs."""

import importlib.util
import warnings
from typing import Any

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    FLOAT16_TOLERANCE,
    STRING,
    TOLERANCE,
    Batch,
    Runner,
    RunOptions,
    as_array,
    in_counting_order,
    pick_signature,
)
from tf_fingerprint_ext.support.optional import library

_Details = dict[str, Any]  # What the interpreter says of a tensor.


def _interpreter(path: str) -> tuple[Any, dict[str, str]]:
    purpose = "Running a TFLite model"
    if importlib.util.find_spec("ai_edge_litert"):
        litert = library("ai_edge_litert.interpreter", purpose)
        version = library("ai_edge_litert", purpose).__version__
        return litert.Interpreter(model_path=path), {"ai_edge_litert": version}
    tf = library(
        "tensorflow",
        purpose,
        "LiteRT or TensorFlow, and neither is installed. Install tf_fingerprint_ext with the "
        "extra [litert].",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It is deprecated in favour of LiteRT.
        return tf.lite.Interpreter(model_path=path), {"tensorflow": tf.__version__}


class LiteRunner(Runner):
    def __init__(self, path: str, options: RunOptions) -> None:
        self._interpreter, self.libraries = _interpreter(path)
        # Allocating hands the graph to a delegate, so it is looked at first.
        self._tensors = {t["index"]: t for t in self._interpreter.get_tensor_details()}
        ops = self._interpreter._get_ops_details()
        self._quantized_as = {
            op["inputs"][0]: op["outputs"][0] for op in ops if op["op_name"] == "QUANTIZE"
        }
        self._interpreter.allocate_tensors()
        self._signature_runner = None
        if keys := list(self._interpreter.get_signature_list()):
            self.signature, self.notes = pick_signature(keys, options)
            runner = self._signature_runner = self._interpreter.get_signature_runner(self.signature)
            self._inputs, self._outputs = (
                {name: details[name] for name in in_counting_order(details)}
                for details in (runner.get_input_details(), runner.get_output_details())
            )
        else:
            self._inputs = {t["name"]: t for t in self._interpreter.get_input_details()}
            self._outputs = {t["name"]: t for t in self._interpreter.get_output_details()}
        self.inputs = tuple(_spec(name, details) for name, details in self._inputs.items())
        self.tolerance = max(map(_tolerance, self._tensors.values()), default=TOLERANCE)

    def call(self, batch: Batch) -> Batch:
        fed = {name: _quantized(batch[name], details) for name, details in self._inputs.items()}
        # A fused LSTM starts from where the last call ended, which its source does not.
        self._interpreter.reset_all_variables()
        results = self._signature_runner(**fed) if self._signature_runner else self._invoke(fed)
        return {name: _real(results[name], details) for name, details in self._outputs.items()}

    def _invoke(self, fed: Batch) -> Batch:
        interpreter = self._interpreter
        for name, details in self._inputs.items():
            interpreter.resize_tensor_input(details["index"], fed[name].shape, strict=True)
        interpreter.allocate_tensors()
        for name, details in self._inputs.items():
            interpreter.set_tensor(details["index"], fed[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(t["index"]) for name, t in self._outputs.items()}

    def table_sizes(self) -> set[int]:
        return {int(t["shape"][0]) for t in self._tensors.values() if len(t["shape"]) > 1}

    def ranges(self) -> dict[str, tuple[float, float]]:
        """A model that takes floats and computes in integers quantizes them in its first op."""
        found = {}
        for name, details in self._inputs.items():
            index = details["index"]
            is_known = (
                index in self._quantized_as and self._tensors[index]["name"] == details["name"]
            )
            if is_known and not details["quantization"][0]:
                details = self._tensors[self._quantized_as[index]]
            scale, zero = details["quantization"]
            if scale and np.dtype(details["dtype"]).kind in "iu":
                ends = np.iinfo(details["dtype"])
                found[name] = (ends.min - zero) * scale, (ends.max - zero) * scale
        return found


def _is_quantized(details: _Details) -> bool:
    return bool(details["quantization"][0]) and np.dtype(details["dtype"]).kind in "iu"


def _spec(name: str, details: _Details) -> TensorSpec:
    dtype = np.dtype("float32" if _is_quantized(details) else details["dtype"])
    shape = tuple(None if size < 0 else int(size) for size in details["shape_signature"])
    return TensorSpec(name, STRING if dtype.kind in "OSU" else dtype.name, shape)


def _tolerance(details: _Details) -> float:
    if len(details["quantization_parameters"]["scales"]) and np.dtype(details["dtype"]).kind != "f":
        return COARSE_TOLERANCE
    return FLOAT16_TOLERANCE if details["dtype"] == np.float16 else TOLERANCE


def _quantized(array: Array, details: _Details) -> Array:
    if not _is_quantized(details):
        return array
    (scale, zero), ends = details["quantization"], np.iinfo(details["dtype"])
    return np.asarray(np.clip(np.round(array / scale) + zero, ends.min, ends.max), details["dtype"])


def _real(array: Array, details: _Details) -> Array:
    if not _is_quantized(details):
        return as_array(array)
    scale, zero = details["quantization"]
    return np.asarray((array.astype("float32") - zero) * scale, "float32")
