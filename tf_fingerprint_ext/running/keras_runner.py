"""Runs a Keras model of either line, on any backend."""

import contextlib
import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from tf_fingerprint_ext.errors import MissingTensorFlowError
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import arrays, tensorflow_state
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.running.pairing import pair_names
from tf_fingerprint_ext.running.runner import (
    COARSE_TOLERANCE,
    SMALL_CONSTANT,
    TOLERANCE,
    TOLERANCE_OF_DTYPE,
    Contents,
    Runner,
    RunOptions,
    Table,
    Traits,
    Vocabulary,
)
from tf_fingerprint_ext.support.optional import library, tensorflow

_PURPOSE = "Running a Keras model"
# Compiling a model repays its cost only for more rows or more layers than these.
_EAGER_ROWS = 16
_EAGER_LAYERS = 50


def load(path: str, options: RunOptions) -> Runner:
    """The new model gets the Keras that would serve it. The old one may fall back on Keras 2."""
    keras = _serving_keras()
    try:
        return _load_with(keras, path, options)
    except Exception:
        if options.is_reference and importlib.util.find_spec("tf_keras"):
            with contextlib.suppress(Exception):  # The first error is the one to report.
                runner = _load_with(importlib.import_module("tf_keras"), path, options)
                runner.notes = ("Keras 3 cannot load the old model, so tf_keras ran it.",)
                return runner
        raise


def _serving_keras() -> Any:
    if os.environ.get("TF_USE_LEGACY_KERAS") in ("true", "True", "1"):
        tensorflow(_PURPOSE)
        if importlib.util.find_spec("tf_keras"):
            return library("tf_keras", _PURPOSE)
    try:
        return library("keras", _PURPOSE)
    except MissingTensorFlowError:
        if os.environ.get("KERAS_BACKEND", "tensorflow") == "tensorflow":
            tensorflow(_PURPOSE)  # If that is what is missing or broken, its error says more.
        raise


def _load_with(keras: Any, path: str, options: RunOptions) -> Runner:
    unsafe = {"safe_mode": False} if options.trust else {}
    # Keras 3.0 drops the argument `custom_objects` for an HDF5 file.
    with keras.utils.custom_object_scope(dict(options.custom_objects)):
        return KerasRunner(keras.models.load_model(path, compile=False, **unsafe))


def package_of(model: object) -> str | None:
    """The line of Keras that a model or a layer belongs to."""
    for base in type(model).__mro__:
        package = base.__module__.partition(".")[0]
        if base.__name__ == "Layer" and package in ("keras", "tf_keras"):
            return package
    return None


class KerasRunner(Runner):
    def __init__(self, model: Any) -> None:
        self._model = model
        self._layers = list(model._flatten_layers())
        package = package_of(model) or "keras"
        self._keras = sys.modules[package]
        self._backend_name = self._keras.backend.backend()
        self._backend = importlib.import_module(self._backend_name)
        self.libraries = {
            self._backend_name: str(self._backend.__version__),
            package: self._keras.__version__,
        }
        # A Sequential model keeps its structure in the Functional one that it wraps.
        functional = getattr(model, "_functional", None) or model
        self._output_names = getattr(functional, "output_names", None) or ()
        self._structure = None
        if tensors := getattr(functional, "inputs", None):
            self._structure = getattr(functional, "_inputs_struct", None)
            if self._structure is None:
                self._structure = getattr(functional, "_nested_inputs", tensors)
            self._name_inputs(tensors)
        outputs = getattr(functional, "_outputs_struct", None)
        if outputs is None:
            outputs = getattr(functional, "_nested_outputs", None)
        self.traits = Traits(
            max(_tolerance(layer) for layer in self._layers),
            any(_is_quantized(layer) for layer in self._layers),
            ordered_inputs=isinstance(self._structure, (list, tuple)),
            ordered_outputs=isinstance(outputs, (list, tuple)),
        )

    def _name_inputs(self, tensors: list[Any]) -> None:
        """An input goes by its key if the model takes a dict, and otherwise by its own name."""
        own_names = {id(tensor): tensor.name.partition(":")[0] for tensor in tensors}
        self._names = dict(own_names)
        if isinstance(self._structure, Mapping):
            self._names |= {id(tensor): str(key) for key, tensor in self._structure.items()}
        self.aliases = {self._names[number]: name for number, name in own_names.items()}
        self.inputs = tuple(
            TensorSpec(self._names[id(tensor)], _dtype_name(tensor), tuple(tensor.shape))
            for tensor in tensors
        )

    def likely_inputs(self) -> tuple[TensorSpec, ...] | None:
        """A subclass remembers the shapes that it was built for, but no dtype."""
        if self.inputs:
            return self.inputs
        built_for = self._built_for()
        if not built_for:
            return None
        if isinstance(built_for, Mapping):
            shapes = dict(sorted(built_for.items()))  # As an export numbers them.
        elif _is_shape(built_for):
            shapes = {"input_0": built_for}
        else:
            shapes = {f"input_{number}": shape for number, shape in enumerate(built_for)}
        if not all(_is_shape(shape) for shape in shapes.values()):
            return None
        return tuple(TensorSpec(n, "float32", (None, *shape[1:])) for n, shape in shapes.items())

    def _built_for(self) -> Any:
        return (self._model.get_build_config() or {}).get("input_shape")

    def call(self, batch: Batch) -> Batch:
        tensors = {name: self._as_tensor(array) for name, array in batch.items()}
        if self.inputs:
            given = self._map(lambda t: tensors[self._names[id(t)]], self._structure)
        else:
            given = self._as_built(tensors, batch)
        if self._repays_compiling(batch) and self._compiled:
            result = self._compiled(given)
        elif self._backend_name == "torch":
            with self._backend.no_grad():
                result = self._model(given, training=False)
        else:
            result = self._model(given, training=False)
        outputs = arrays.named_outputs(result)
        if isinstance(result, Mapping) or len(set(self._output_names)) != len(outputs):
            return outputs
        return dict(zip(self._output_names, outputs.values(), strict=False))

    def _as_tensor(self, array: Any) -> Any:
        if self._backend_name == "tensorflow":
            return self._backend.constant(array)
        if array.dtype == object:  # Only TensorFlow has tensors of strings.
            return array
        return self._keras.ops.convert_to_tensor(array.copy())  # PyTorch would share its memory.

    def _map(self, function: Any, structure: Any) -> Any:
        nest = self._backend.nest if self._backend_name == "tensorflow" else self._keras.tree
        return nest.map_structure(function, structure)

    def _as_built(self, tensors: dict[str, Any], batch: Batch) -> Any:
        """Arranges the inputs of a subclass as they were when it was built."""
        shapes = self._built_for()
        if isinstance(shapes, Mapping):
            keys = pair_names(arrays.specs_of(batch), self.likely_inputs() or (), "inputs").names
            return {keys.get(name, name): tensor for name, tensor in tensors.items()}
        if len(tensors) == 1:
            return next(iter(tensors.values()))
        return list(tensors.values()) if shapes else tensors

    def _repays_compiling(self, batch: Batch) -> bool:
        """It does not depend on earlier calls, so that two equal models round alike."""
        if arrays.rows_in(batch) > _EAGER_ROWS:
            return True
        # JAX would compile again for each shape.
        return self._backend_name == "tensorflow" and len(self._layers) > _EAGER_LAYERS

    @functools.cached_property
    def _compiled(self) -> Any:
        """The model as a graph, as `predict` runs it. None if custom code may not trace."""
        if not self.inputs or not all(_is_built_in(layer) for layer in self._layers):
            return None
        if self._backend_name == "jax":
            can_compile = all(layer.supports_jit for layer in self._layers)
            return self._model.predict_on_batch if can_compile else None
        if self._backend_name != "tensorflow":
            return None
        tf = self._backend
        specs = self._map(
            lambda t: tf.TensorSpec(t.shape, arrays.numpy_dtype(_dtype_name(t))), self._structure
        )
        return tf.function(
            lambda given: self._model(given, training=False),
            input_signature=[specs],
            autograph=False,
        )

    def contents(self) -> Contents:
        numbers: list[float] = []
        vocabulary: Vocabulary = set()
        # A Functional model also holds ops, such as a comparison with a threshold.
        for layer in self._layers:
            numbers += _numbers_in(_own_settings(layer))
            for nodes in getattr(layer, "_nodes_by_depth", {}).values():
                for node in nodes:
                    numbers += _numbers_in(_arguments(node))
            if hasattr(layer, "get_vocabulary") and hasattr(layer, "adapt"):
                for index, key in enumerate(layer.get_vocabulary()):
                    vocabulary.add((_lookup_key(key), index))
        weights = [weight for weight in self._model.weights if len(weight.shape) > 1]
        tables = [Table(tuple(weight.shape), weight.numpy) for weight in weights]
        return Contents(numbers, tables, vocabulary)

    def state_kept(self) -> contextlib.AbstractContextManager[None]:
        states = [getattr(layer, "states", None) for layer in self._layers]
        if self._backend_name != "tensorflow":
            untrained = [variable for variable in self._model.variables if not variable.trainable]
            of_rnns = [state for state in self._keras.tree.flatten(states) if state is not None]
            return _restoring([*untrained, *of_rnns])
        # A stateful RNN's states are not among the variables in Keras 2, nor are bare tf.Variables
        # in Keras 3.
        variables = [*self._model.variables, *self._backend.nest.flatten(states)]
        objects = [getattr(variable, "_value", variable) for variable in variables]
        for layer in self._layers:
            objects += vars(layer).values()
        return tensorflow_state.restoring(objects)


@contextlib.contextmanager
def _restoring(variables: list[Any]) -> Iterator[None]:
    values = [variable.numpy().copy() for variable in variables]
    try:
        yield
    finally:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)


def _dtype_name(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype))


def _is_shape(value: Any) -> bool:
    is_sequence = value is not None and not isinstance(value, Mapping)
    return is_sequence and all(size is None or isinstance(size, int) for size in value)


def _is_built_in(layer: Any) -> bool:
    kind = type(layer)
    return kind.__module__.startswith(("keras.", "tf_keras.")) and kind.__name__ != "Lambda"


def _is_quantized(layer: Any) -> bool:
    return bool(getattr(layer, "quantization_mode", None))


def _tolerance(layer: Any) -> float:
    if _is_quantized(layer):
        return COARSE_TOLERANCE
    return TOLERANCE_OF_DTYPE.get(layer.compute_dtype, TOLERANCE)


def _lookup_key(key: Any) -> bytes | int:
    if isinstance(key, str):
        return key.encode()
    return bytes(key) if isinstance(key, bytes) else int(key)


def _own_settings(layer: Any) -> Any:
    """A model's config would only repeat its layers'."""
    if hasattr(layer, "layers"):
        return {}
    try:
        return layer.get_config()
    except Exception:  # A custom layer need not have a config.
        return {}


def _arguments(node: Any) -> Any:
    if hasattr(node, "arguments"):
        return [node.arguments.args, node.arguments.kwargs]
    return [node.call_args, node.call_kwargs]  # Keras 2.


def _numbers_in(value: Any) -> Iterator[float]:
    if type(value) in (int, float):
        yield value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if key != "seed":
                yield from _numbers_in(item)
    elif isinstance(value, (list, tuple)) and len(value) <= SMALL_CONSTANT:
        for item in value:
            yield from _numbers_in(item)
