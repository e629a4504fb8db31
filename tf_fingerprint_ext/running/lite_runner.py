"""Runs a TFLite file on real numbers: it quantizes the inputs and dequantizes the outputs."""

import contextlib
import functools
import importlib.util
import math
import warnings
from typing import Any

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, as_array, in_counting_order
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    FLOAT16_TOLERANCE,
    SMALL_CONSTANT,
    TOLERANCE,
    Contents,
    Runner,
    Runners,
    RunOptions,
    Table,
    Traits,
)
from tf_fingerprint_ext.support.optional import library
from tf_fingerprint_ext.text import quoted, some

_PURPOSE = "Running a TFLite model"
_Details = dict[str, Any]  # What the interpreter says of a tensor.


def load(path: str, options: RunOptions) -> Runners:
    file = _LiteFile(path)
    keys = sorted(file.interpreter.get_signature_list())
    if not keys:
        return {None: LiteRunner(file, None)}
    return {key: LiteRunner(file, key) for key in keys}


def _interpreter(path: str) -> tuple[Any, dict[str, str]]:
    if importlib.util.find_spec("ai_edge_litert"):
        litert = library("ai_edge_litert.interpreter", _PURPOSE)
        version = library("ai_edge_litert", _PURPOSE).__version__
        return litert.Interpreter(model_path=path), {"ai_edge_litert": version}
    tf = library(
        "tensorflow",
        _PURPOSE,
        "LiteRT or TensorFlow, and neither is installed. Install tf_fingerprint_ext with the "
        "extra [litert].",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It is deprecated in favour of LiteRT.
        return tf.lite.Interpreter(model_path=path), {"tensorflow": tf.__version__}


class _LiteFile:
    """An interpreter, and what it says of the file's main graph."""

    def __init__(self, path: str) -> None:
        self.interpreter, self.libraries = _interpreter(path)
        # Allocating hands the graph to a delegate, so it is looked at first.
        self.tensors = {t["index"]: t for t in self.interpreter.get_tensor_details()}
        self.ops = self.interpreter._get_ops_details()
        self.inputs = self.interpreter.get_input_details()
        self.outputs = self.interpreter.get_output_details()
        self.interpreter.allocate_tensors()

    def as_integers(self, details: _Details) -> _Details | None:
        """The quantized form of an input or output, which may lie just inside a float one."""
        if _is_quantized(details):
            return details
        index = details["index"]
        if self.tensors.get(index, {}).get("name") != details["name"]:
            return None  # It belongs to another graph.
        for op in self.ops:
            if op["op_name"] == "QUANTIZE" and op["inputs"][0] == index:
                inner = self.tensors[op["outputs"][0]]
            elif op["op_name"] == "DEQUANTIZE" and op["outputs"][0] == index:
                inner = self.tensors[op["inputs"][0]]
            else:
                continue
            return inner if _is_quantized(inner) else None
        return None

    def constants(self) -> list[_Details]:
        computed = {details["index"] for details in self.inputs}
        read = set()
        for op in self.ops:
            computed.update(op["outputs"])
            read.update(op["inputs"])
        stored = [self.tensors[index] for index in sorted(read - computed) if index in self.tensors]
        return [details for details in stored if np.dtype(details["dtype"]).kind in "iuf"]


class LiteRunner(Runner):
    def __init__(self, file: _LiteFile, signature: str | None) -> None:
        self._file = file
        self._signature_runner = None
        if signature is None:
            self._inputs = {details["name"]: details for details in file.inputs}
            self._outputs = {details["name"]: details for details in file.outputs}
        else:
            self._signature_runner = file.interpreter.get_signature_runner(signature)
            self._inputs = _sorted(self._signature_runner.get_input_details())
            self._outputs = _sorted(self._signature_runner.get_output_details())
        self.libraries = file.libraries
        self.inputs = tuple(_spec(name, details) for name, details in self._inputs.items())
        self.ranges = {name: _range(d) for name, d in self._as_integers(self._inputs).items()}
        tolerance = max(map(_tolerance, file.tensors.values()), default=TOLERANCE)
        steps = {name: d["quantization"][0] for name, d in self._as_integers(self._outputs).items()}
        self.traits = Traits(
            tolerance,
            is_quantized=tolerance == COARSE_TOLERANCE,
            steps=steps,
            ordered_inputs=signature is None,
            ordered_outputs=signature is None,
        )
        self.notes = tuple(self._notes())

    def _as_integers(self, ends: dict[str, _Details]) -> dict[str, _Details]:
        found = {name: self._file.as_integers(details) for name, details in ends.items()}
        return {name: details for name, details in found.items() if details}

    def _notes(self) -> list[str]:
        notes = []
        if self.ranges:
            ranges = [
                f"{quoted(name)} from {low:.3g} to {high:.3g}"
                for name, (low, high) in self.ranges.items()
            ]
            notes.append(f"The TFLite file was calibrated for {some(ranges)}.")
        if self._signature_runner:
            notes += _index_notes("inputs", self._inputs, self._file.inputs)
            notes += _index_notes("outputs", self._outputs, self._file.outputs)
        return notes

    def call(self, batch: Batch) -> Batch:
        fed = {name: _quantized(batch[name], details) for name, details in self._inputs.items()}
        # A fused LSTM starts from where the last call ended, which its source does not.
        # After a call that failed, the interpreter may refuse until the next one has allocated.
        with contextlib.suppress(RuntimeError):
            self._file.interpreter.reset_all_variables()
        results = self._signature_runner(**fed) if self._signature_runner else self._invoke(fed)
        return {name: _real(results[name], details) for name, details in self._outputs.items()}

    def _invoke(self, fed: Batch) -> Batch:
        interpreter = self._file.interpreter
        for name, details in self._inputs.items():
            interpreter.resize_tensor_input(details["index"], fed[name].shape, strict=True)
        interpreter.allocate_tensors()
        for name, details in self._inputs.items():
            interpreter.set_tensor(details["index"], fed[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(t["index"]) for name, t in self._outputs.items()}

    def contents(self) -> Contents:
        numbers, tables = [], []
        for details in self._file.constants():
            shape = tuple(int(size) for size in details["shape"])
            read = functools.partial(self._file.interpreter.get_tensor, details["index"])
            if len(shape) > 1:
                tables.append(Table(shape, read))
            if math.prod(shape) <= SMALL_CONSTANT and not _is_quantized(details):
                with contextlib.suppress(ValueError):  # It holds state, and no data yet.
                    numbers += read().ravel().tolist()
        return Contents(numbers, tables)


def _sorted(ends: dict[str, _Details]) -> dict[str, _Details]:
    return {name: ends[name] for name in in_counting_order(ends)}


def _index_notes(what: str, by_name: dict[str, _Details], by_index: list[_Details]) -> list[str]:
    """The converter orders the tensors at will, and many callers go by their index."""
    names = {(details["index"], details["name"]): name for name, details in by_name.items()}
    keys = [(details["index"], details["name"]) for details in by_index]
    if len(keys) < 2 or not all(key in names for key in keys):
        return []
    listed = some([f"{index} is {quoted(names[key])}" for index, key in enumerate(keys)], 20)
    return [f"The TFLite file was run by its signature. Among its {what}, index {listed}."]


def _is_quantized(details: _Details) -> bool:
    return bool(details["quantization"][0]) and np.dtype(details["dtype"]).kind in "iu"


def _range(details: _Details) -> tuple[float, float]:
    scale, zero = details["quantization"]
    ends = np.iinfo(details["dtype"])
    return (ends.min - zero) * scale, (ends.max - zero) * scale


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
    scale, zero = details["quantization"]
    ends = np.iinfo(details["dtype"])
    return np.asarray(np.clip(np.round(array / scale) + zero, ends.min, ends.max), details["dtype"])


def _real(array: Array, details: _Details) -> Array:
    if not _is_quantized(details):
        return as_array(array)
    scale, zero = details["quantization"]
    return np.asarray((array.astype("float32") - zero) * scale, "float32")
