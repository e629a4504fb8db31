"""The weights of an object in memory, and their digests as a file's reader would give them."""

import re
import sys
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from tf_fingerprint_ext.formats import dtypes, pieces, wire
from tf_fingerprint_ext.formats.slices import SlicedTensor
from tf_fingerprint_ext.kinds.tensor_labels import is_checkpoint_bookkeeping
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.weights import tensor_digest
from tf_fingerprint_ext.support import workers

_DTYPE_NUMBERS = {dtypes.name(number): number for number in range(1, 34)}
# Seeds and the state of a stateful RNN change whenever the model runs.
_RUNNING_STATE = re.compile(r"(.*/)?(seed_generator_state|rnn_state|StateVar)(_\d+)?(:0)?")
# The attributes in which TensorFlow lists a layer's other attributes once more.
_TRACKING = ("_self_", "_tracked")
_WINDOW_BYTES = 4 * hashing.CHUNK_BYTES
_BATCH_BYTES = 32 * hashing.CHUNK_BYTES  # Of small weights, which are hashed side by side.


@dataclass(frozen=True, eq=False)
class Weight:
    name: str
    variable: Any
    trainable: bool
    layer: Any = None  # The Keras layer that owns it.


def is_keras(obj: object) -> bool:
    return hasattr(type(obj), "_flatten_layers")


def is_keras3(obj: object) -> bool:
    return hasattr(type(obj), "stateless_call")


def is_from_keras(definition: object) -> bool:
    """Whether a class or a method is Keras's own."""
    module = getattr(definition, "__module__", None) or ""
    return module.startswith(("keras.", "tf_keras.", "tensorflow."))


def layers_in(model: Any) -> list[Any]:
    """The model and all its layers. In Keras 2 a metric is a layer too."""
    return [layer for layer in model._flatten_layers() if not _is_metric(layer)]


def _is_metric(obj: object) -> bool:
    return hasattr(type(obj), "update_state") and hasattr(type(obj), "result")


def own_variables(layer: Any) -> list[Any]:
    """In the order in which Keras numbers them in a file."""
    if is_keras3(layer):
        return [*layer._trainable_variables, *layer._non_trainable_variables]
    return [*layer._trainable_weights, *layer._non_trainable_weights]


def variable_name(variable: Any) -> str:
    return str(getattr(variable, "path", None) or variable.name).removesuffix(":0")


def weights_of(obj: Any) -> list[Weight]:
    """Each weight once, without training state, metrics and seeds."""
    found: dict[int, Weight] = {}
    for weight in _of_keras(obj) if is_keras(obj) else _of_trackable(obj):
        if not _RUNNING_STATE.fullmatch(variable_name(weight.variable)):
            found.setdefault(id(backing(weight.variable)), weight)
    return list(found.values())


def backing(variable: Any) -> Any:
    """The TensorFlow variable inside one of Keras 3, or else the variable itself."""
    inner = vars(variable).get("_value")
    return inner if _is_tf_variable(inner) else variable


def _is_tf_variable(obj: object) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(obj, tf.Variable)


def _is_variable(obj: object) -> bool:
    return _is_tf_variable(obj) or hasattr(type(obj), "_direct_assign")


def _of_keras(model: Any) -> Iterator[Weight]:
    layers = list(model._flatten_layers())
    owners = {id(variable): layer for layer in layers for variable in own_variables(layer)}
    # Only `adapt` uses a lookup's count of documents.
    counts = {id(vars(layer).get("num_documents")) for layer in layers}
    try:
        variables = model.weights
    except ValueError:  # Keras 2 has not built the model yet.
        variables = [variable for layer in layers for variable in own_variables(layer)]
    for variable in filter(_is_variable, variables):
        layer = owners.get(id(variable))
        if not _is_metric(layer) and id(variable) not in counts:
            name = variable_name(variable)
            if layer is not None and "/" not in name:
                name = f"{layer.name}/{name}"
            yield Weight(name, variable, bool(variable.trainable), layer)
    for layer in layers:
        if is_keras3(layer) and not is_from_keras(type(layer)):
            for attribute, value in vars(layer).items():
                if attribute.startswith(_TRACKING):
                    continue
                for variable in _bare_variables(value):  # Keras 3 neither lists nor trains it.
                    yield Weight(f"{layer.name}/{attribute}", variable, False, layer)


def _bare_variables(value: Any) -> Iterator[Any]:
    """The `tf.Variable`s in an attribute, also within a list, a dict or a `tf.Module`."""
    tf = sys.modules.get("tensorflow")
    for part in contents([value]):
        if _is_tf_variable(part):
            yield part
        elif tf and isinstance(part, tf.Module):
            yield from (weight.variable for weight in _of_trackable(part))


def contents(values: list[Any]) -> Iterator[Any]:
    """The values, and all that the containers among them hold."""
    seen = {}
    while values:
        value = values.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            yield value
            if isinstance(value, (list, tuple, set, dict)):
                values += value.values() if isinstance(value, dict) else value


def _of_trackable(root: Any) -> Iterator[Weight]:
    for path, part in _walk(root):
        if is_keras(part):
            yield from _of_keras(part)
        elif _is_variable(part):
            dtype = _DTYPE_NUMBERS.get(getattr(part.dtype, "name", part.dtype), 0)
            shape = (1,) if part.shape != () else ()
            if not is_checkpoint_bookkeeping(_key(path), TensorDigest(dtype, shape, b"")):
                yield Weight(path or variable_name(part), part, bool(part.trainable))


def checkpoint_keys(root: Any) -> dict[int, bytes]:
    """By the `id` of each variable's backing, the key that a checkpoint of `root` gives it."""
    found = [(path, part) for path, part in _walk(root, into_keras=True) if _is_variable(part)]
    return {id(backing(part)): _key(path) for path, part in reversed(found)}


def _key(path: str) -> bytes:
    return f"{path}/.ATTRIBUTES/VARIABLE_VALUE".encode()


def _walk(root: Any, into_keras: bool = False) -> Iterator[tuple[str, Any]]:
    """Each trackable part with its shortest path, which is how TensorFlow names it."""
    pending, seen = deque([("", root)]), {id(root): root}
    while pending:
        path, part = pending.popleft()
        yield path, part
        if _is_variable(part) or _is_metric(part) or hasattr(type(part), "apply_gradients"):
            continue
        if hasattr(part, "_trackable_children") and (into_keras or not is_keras(part)):
            for name, child in part._trackable_children().items():
                if id(child) not in seen:
                    seen[id(child)] = child
                    step = name.replace(".", "..").replace("/", ".S")
                    pending.append((f"{path}/{step}" if path else step, child))


def value_of(variable: Any) -> Any:
    """An array, which on a CPU shares the variable's memory. None if it cannot be read here."""
    import numpy

    variable = backing(variable)
    if not _is_tf_variable(variable):
        return numpy.asarray(variable.numpy())
    tf = sys.modules["tensorflow"]
    if not tf.executing_eagerly() or not variable.dtype.is_numpy_compatible:
        return None
    strategy = getattr(variable, "_distribute_strategy", None)
    is_on_read = variable.synchronization == tf.VariableSynchronization.ON_READ
    if is_on_read and strategy and strategy.extended._in_multi_worker_mode():
        return None  # Reading it would wait for all the other workers.
    try:
        return numpy.asarray(tf.convert_to_tensor(variable.read_value())._numpy())
    except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
        return None  # It was never initialized.


def digests_of(weights: Sequence[Weight]) -> dict[Weight, TensorDigest]:
    """Those that can be read. It holds one large weight at a time, or a batch of small ones."""
    digests: dict[Weight, TensorDigest] = {}
    batch: dict[Weight, Any] = {}
    size = 0

    def flush() -> None:
        tasks = [partial(array_digest, value) for value in batch.values()]
        results = workers.run_all(tasks) if size > _WINDOW_BYTES else [task() for task in tasks]
        digests.update(zip(batch, results, strict=True))
        batch.clear()

    for weight in weights:
        if (value := value_of(weight.variable)) is not None:
            batch[weight], size = value, size + value.nbytes
        del value
        if size >= _BATCH_BYTES:
            flush()
            size = 0
    flush()
    return digests


def array_digest(value: Any) -> TensorDigest:
    if value.dtype.kind in "OS":
        return tensor_digest(dtypes.STRING, value.shape, hashing.digest_stream(_strings(value)))
    data = memoryview(value.ravel().view("uint8"))
    if len(data) <= _WINDOW_BYTES:
        content = hashing.digest_data(cast(bytes, data))
    else:
        content = hashing.digest_sliced(cast(SlicedTensor, _InWindows(data)))
    dtype = _DTYPE_NUMBERS.get(value.dtype.name, 0)
    return tensor_digest(dtype, value.shape, content, sys.byteorder == "big")


def _strings(value: Any) -> Iterator[bytes]:
    lengths = array("Q", map(len, value.flat))
    yield b"".join(map(wire.varint, lengths))
    yield pieces.stored_crc(pieces.lengths_crc(lengths, "<"), "<")
    yield from value.flat


@dataclass(frozen=True)
class _InWindows:
    """Bytes in the form that `digest_sliced` hashes on all cores."""

    data: memoryview

    def windows(self) -> list[tuple[int, int]]:
        size = len(self.data)
        return [(at, min(_WINDOW_BYTES, size - at)) for at in range(0, size, _WINDOW_BYTES)]

    def read(self, offset: int, length: int) -> memoryview:
        return self.data[offset : offset + length]
