"""Runs a Keras model of either line."""

import contextlib
import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import function_runner
from tf_fingerprint_ext.running.pairing import pair_names
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    FLOAT16_TOLERANCE,
    TOLERANCE,
    Batch,
    Runner,
    RunOptions,
    Vocabulary,
    named_outputs,
    numpy_dtype,
    row_count,
    spec_of,
)
from tf_fingerprint_ext.support.optional import importing, tensorflow

_PURPOSE = "Running a Keras model"
_TOLERANCES = {"float16": FLOAT16_TOLERANCE, "bfloat16": COARSE_TOLERANCE}
# A graph runs faster than eager calls do, but only large batches repay its tracing.
_TRACED_ELEMENTS, _TRACED_ROWS = 2**18, 16


def load(path: str, options: RunOptions) -> Runner:
    """The model under test gets the Keras that `tf.keras` is, since that is what will serve it."""

    unsafe = {"safe_mode": False} if options.trust else {}

    def load_with(keras: Any) -> KerasRunner:
        # Keras 3.0 drops the argument `custom_objects` for an HDF5 file.
        with keras.utils.custom_object_scope(dict(options.custom_objects)):
            return KerasRunner(keras.models.load_model(path, compile=False, **unsafe))

    tf = tensorflow(_PURPOSE)
    with importing("keras", _PURPOSE):
        keras, _ = tf.keras, tf.keras.models  # It is imported only once it is used.
    try:
        return load_with(keras)
    except Exception:
        if options.is_reference and importlib.util.find_spec("tf_keras"):
            with contextlib.suppress(Exception):  # The first error is the one to report.
                runner = load_with(importlib.import_module("tf_keras"))
                runner.notes = ("Keras 3 cannot load the old model, so tf_keras ran it.",)
                return runner
        raise


def package_of(model: object) -> str | None:
    """The line of Keras that a model or a layer belongs to."""
    bases = (c.__module__.partition(".")[0] for c in type(model).__mro__ if c.__name__ == "Layer")
    return next((package for package in bases if package in ("keras", "tf_keras")), None)


def _is_shape(value: Any) -> bool:
    is_sequence = value is not None and not isinstance(value, Mapping)
    return is_sequence and all(size is None or isinstance(size, int) for size in value)


class KerasRunner(Runner):
    def __init__(self, model: Any) -> None:
        self._model, self._tf = model, tensorflow(_PURPOSE)
        package = package_of(model) or "keras"
        version = sys.modules[package].__version__
        self.libraries = {"tensorflow": self._tf.__version__, package: version}
        self.tolerance = max(
            _TOLERANCES.get(layer.compute_dtype, TOLERANCE) for layer in self._layers()
        )
        self._structure = None
        # A Sequential model keeps its structure in the Functional one that it wraps.
        inner = getattr(model, "_functional", None) or model
        self._output_names = getattr(inner, "output_names", None) or ()
        if tensors := getattr(inner, "inputs", None):
            self._structure = getattr(inner, "_inputs_struct", None)
            if self._structure is None:
                self._structure = getattr(inner, "_nested_inputs", tensors)
            self.inputs = self._specs(tensors)

    def _specs(self, tensors: list[Any]) -> tuple[TensorSpec, ...]:
        given = self._structure.items() if isinstance(self._structure, Mapping) else ()
        keys = {id(tensor): str(key) for key, tensor in given}
        own = {id(t): t.name.partition(":")[0] for t in tensors}
        self._names = own | keys
        self.aliases = {self._names[number]: name for number, name in own.items()}
        return tuple(
            TensorSpec(self._names[id(t)], getattr(t.dtype, "name", t.dtype), tuple(t.shape))
            for t in tensors
        )

    def likely_inputs(self) -> tuple[TensorSpec, ...] | None:
        """A subclass remembers the shapes that it was built for, but no dtype."""
        if self.inputs:
            return self.inputs
        shapes = self._built_for()
        if not shapes:
            return None
        if isinstance(shapes, Mapping):
            shapes = dict(sorted(shapes.items()))  # As an export numbers them.
        else:
            shapes = {
                f"input_{i}": s for i, s in enumerate([shapes] if _is_shape(shapes) else shapes)
            }
        if not all(map(_is_shape, shapes.values())):
            return None
        return tuple(TensorSpec(n, "float32", (None, *shape[1:])) for n, shape in shapes.items())

    def _built_for(self) -> Any:
        return (self._model.get_build_config() or {}).get("input_shape")

    def call(self, batch: Batch) -> Batch:
        fed = {name: self._tf.constant(array) for name, array in batch.items()}
        if self.inputs:
            given = self._tf.nest.map_structure(lambda t: fed[self._names[id(t)]], self._structure)
        else:
            given = self._as_built(fed, batch)
        is_large = sum(array.size for array in batch.values()) >= _TRACED_ELEMENTS
        if is_large and (row_count(batch) or 0) >= _TRACED_ROWS and self._traced:
            result = self._traced(given)
        else:
            result = self._model(given, training=False)
        outputs = named_outputs(result)
        names = self._output_names
        if isinstance(result, Mapping) or len(set(names)) != len(outputs):
            return outputs
        return dict(zip(names, outputs.values(), strict=False))

    @functools.cached_property
    def _traced(self) -> Any:
        """The model as a graph, as `predict` runs it. None if custom code may not trace."""
        classes = [type(layer) for layer in self._layers()]
        is_plain = all(
            cls.__module__.startswith(("keras.", "tf_keras.")) and cls.__name__ != "Lambda"
            for cls in classes
        )
        backend = sys.modules[package_of(self._model) or "keras"].backend.backend()
        if not (self.inputs and is_plain and backend == "tensorflow"):
            return None
        specs = self._tf.nest.map_structure(
            lambda t: self._tf.TensorSpec(t.shape, numpy_dtype(getattr(t.dtype, "name", t.dtype))),
            self._structure,
        )
        return self._tf.function(lambda x: self._model(x, training=False), input_signature=[specs])

    def _as_built(self, fed: dict[str, Any], batch: Batch) -> Any:
        shapes = self._built_for()
        if isinstance(shapes, Mapping):
            given = [spec_of(name, array) for name, array in batch.items()]
            keys = pair_names(given, self.likely_inputs() or (), "inputs").names
            return {keys.get(name, name): value for name, value in fed.items()}
        if not shapes and len(fed) > 1:
            return fed
        values = list(fed.values())
        return values if len(values) > 1 else values[0]

    def table_sizes(self) -> set[int]:
        return {weight.shape[0] for weight in self._model.weights if len(weight.shape) > 1}

    def vocabulary(self) -> Vocabulary:
        lookups = (layer for layer in self._layers() if hasattr(layer, "get_vocabulary"))
        return {
            (self._tf.compat.as_bytes(key) if isinstance(key, (str, bytes)) else int(key), index)
            for layer in lookups
            for index, key in enumerate(layer.get_vocabulary())
        }

    def _layers(self) -> list[Any]:
        return list(self._model._flatten_layers())

    @contextlib.contextmanager
    def state_kept(self) -> Iterator[None]:
        # A stateful RNN's states are not among the variables in Keras 2, nor are bare tf.Variables
        # in Keras 3.
        held = [list(vars(layer).values()) for layer in self._layers()]
        states = [getattr(layer, "states", None) for layer in self._layers()]
        found = [*self._model.variables, *self._tf.nest.flatten(states)]
        found = [getattr(item, "_value", item) for item in found]
        with function_runner.restoring([*found, *(item for items in held for item in items)]):
            yield
