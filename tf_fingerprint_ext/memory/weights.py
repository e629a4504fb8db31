"""The weights of an object in memory, and their digests as a file's reader would give them."""

import functools
import re
import sys
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any, cast

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.pieces import string_header
from tf_fingerprint_ext.kinds.tensor_labels import is_checkpoint_bookkeeping
from tf_fingerprint_ext.memory import user_code
from tf_fingerprint_ext.memory.user_code import is_from_keras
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
    # A `tf.Variable` in a layer of Keras 3, which neither lists nor saves it.
    is_plain_tf_variable: bool = False
    is_untracked: bool = False  # It or its layer is kept where Keras does not list it.
    attribute: str = ""  # That of `layer` which leads to a variable that Keras does not list.

    @property
    def is_frozen(self) -> bool:
        return not getattr(self.layer, "trainable", True)


Digests = Mapping[Weight, TensorDigest]


def is_keras(obj: object) -> bool:
    return hasattr(type(obj), "_flatten_layers")


def is_keras3(obj: object) -> bool:
    return hasattr(type(obj), "stateless_call")


def is_from_keras_or_derived(obj: object) -> bool:
    return any(is_from_keras(cls) for cls in type(obj).__mro__)


def is_layer(obj: object) -> bool:
    return is_keras(obj) and not is_metric(obj)


def layers_in(model: Any) -> list[Any]:
    """The model and all its layers. In Keras 2 a metric is a layer too."""
    return [layer for layer in model._flatten_layers() if not is_metric(layer)]


def is_metric(obj: object) -> bool:
    return hasattr(type(obj), "update_state") and hasattr(type(obj), "result")


def own_variables(layer: Any) -> list[Any]:
    """In the order in which Keras numbers them in a file."""
    if is_keras3(layer):
        return [*layer._trainable_variables, *layer._non_trainable_variables]
    if not hasattr(layer, "_trainable_weights"):  # A `FeatureSpace` skips `Layer.__init__`.
        return []
    return [*layer._trainable_weights, *layer._non_trainable_weights]


def arrays_saved_by(layer: Any) -> list[Any]:
    """What the layer itself would write to a Keras file."""
    import numpy

    written: dict[str, Any] = {}
    layer.save_own_variables(written)
    arrays = []
    for value in written.values():
        arrays.append(numpy.asarray(value.numpy() if hasattr(value, "numpy") else value))
    return arrays


def is_lora_factor(variable: Any) -> bool:
    return str(variable.name).startswith("lora_")


def variable_name(variable: Any) -> str:
    return str(getattr(variable, "path", None) or variable.name).removesuffix(":0")


def weights_of(obj: Any) -> list[Weight]:
    """Each weight once, without training state, metrics and seeds."""
    found: dict[int, Weight] = {}
    weights = _of_keras(obj) if is_keras(obj) else _of_trackable(obj)
    for weight in weights:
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


def is_variable(obj: object) -> bool:
    return _is_tf_variable(obj) or hasattr(type(obj), "_direct_assign")


def _of_keras(model: Any) -> Iterator[Weight]:
    yield from _listed_weights(model)
    layers = layers_in(model)
    tracked = {id(layer) for layer in layers}
    for layer in layers:
        if not is_from_keras(type(layer)):
            yield from _in_attributes(layer, tracked)
        elif type(layer).__name__ == "Lambda":
            yield from _in_lambda(layer, tracked)


def _in_attributes(layer: Any, tracked: set[int]) -> Iterator[Weight]:
    """The weights of a user's layer that `model.weights` may lack. `tracked` has layers' `id`s."""
    used, for_training = user_code.used_for_outputs(layer), user_code.set_by_compile(layer)
    for attribute, value in vars(layer).items():
        if attribute.startswith(_TRACKING) or attribute in for_training:
            continue
        parts = _used_through(value, used) if attribute in used else _held_by(value)
        for part in parts:
            if id(part) not in tracked:
                yield from _unlisted_weights(layer, attribute, part)


def _in_lambda(layer: Any, tracked: set[int]) -> Iterator[Weight]:
    """A scalar that the function reads is a setting, such as the factor of a loss."""
    for part in _used_through([layer.function, layer.arguments], frozenset()):
        is_a_setting = is_variable(part) and part.shape == ()
        if id(part) not in tracked and not is_a_setting:
            yield from _unlisted_weights(layer, "function", part)


def _unlisted_weights(layer: Any, attribute: str, part: Any) -> Iterator[Weight]:
    if is_keras(part) and is_keras3(part) == is_keras3(layer):
        is_its_owner = any(below is layer for below in layers_in(part))
        if not is_its_owner:
            yield from _untracked_weights(part)
    elif is_keras3(layer):
        yield from _plain_tf_variables(layer, attribute, part)
    elif _is_tf_variable(part) and _can_be_trained(part):
        name = f"{layer.name}/{attribute}"
        yield Weight(name, part, True, layer, is_untracked=True, attribute=attribute)


def _can_be_trained(variable: Any) -> bool:
    """A counter or a flag is `trainable` too, unless the user says otherwise."""
    dtype = backing(variable).dtype
    return bool(variable.trainable and (dtype.is_floating or dtype.is_complex))


def _listed_weights(model: Any) -> Iterator[Weight]:
    """Those in `model.weights`."""
    owners, own, document_counts = {}, [], set()
    for layer in model._flatten_layers():
        document_counts.add(id(vars(layer).get("num_documents")))  # Only `adapt` uses it.
        for variable in own_variables(layer):
            owners[id(variable)] = layer
            own.append(variable)
    try:
        variables = model.weights
    except (ValueError, AttributeError):  # In Keras 2, an unbuilt model or a `FeatureSpace`.
        variables = own
    of_metrics = _variables_of_metrics(model) - owners.keys()
    for variable in variables:
        owner = owners.get(id(variable))
        if not is_variable(variable) or is_metric(owner) or id(variable) in document_counts:
            continue
        if id(variable) in of_metrics:
            continue
        name = variable_name(variable)
        if owner is not None and "/" not in name:
            name = f"{owner.name}/{name}"
        yield Weight(name, variable, bool(variable.trainable), owner)


def _variables_of_metrics(model: Any) -> set[int]:
    """By `id`. Keras 2 lists them among the weights of the layer that holds the metric."""
    ids: set[int] = set()
    if not is_keras3(model):
        for layer in layers_in(model):
            for metric in vars(layer).get("_metrics", ()):
                ids.update(id(variable) for variable in metric.variables)
    return ids


def _untracked_weights(layer: Any) -> Iterator[Weight]:
    """A whole model is kept out of Keras's sight on purpose, as a teacher or an owner is."""
    if not hasattr(type(layer), "fit"):
        for weight in _listed_weights(layer):
            yield replace(weight, is_untracked=True)


def _plain_tf_variables(layer: Any, attribute: str, part: Any) -> Iterator[Weight]:
    """`part` itself if it is a `tf.Variable`, or those in a `tf.Module` or a loaded SavedModel."""
    tf = sys.modules.get("tensorflow")
    if tf is None:
        return
    # The code loads a SavedModel's variables again, so only a new build shows if they were trained.
    is_loaded = hasattr(type(part), "_trackable_children") and hasattr(part, "tensorflow_version")
    variables = []
    if _is_tf_variable(part):
        variables = [part]
    elif is_loaded or isinstance(part, tf.Module):
        variables = [weight.variable for weight in _of_trackable(part)]
    name = f"{layer.name}/{attribute}"
    for variable in variables:
        trainable = _can_be_trained(variable) and bool(layer.trainable) and not is_loaded
        yield Weight(
            name, variable, trainable, layer, is_plain_tf_variable=True, attribute=attribute
        )


def _held_by(value: Any) -> Iterator[Any]:
    """What an attribute holds, also in containers and in the fields of a plain object."""
    for part in contents([value]):
        yield part
        if _is_plain_object(part):
            yield from contents(vars(part).values())


def _used_through(value: Any, names: frozenset[str]) -> Iterator[Any]:
    """What `_held_by` gives, and all that code with these names in it can reach from there."""
    pending = [(part, names) for part in _held_by(value)]
    seen = {}  # It keeps each alive, so that no id is used twice.
    while pending:
        part, known_names = pending.pop()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        yield part
        if _is_plain_object(part) or isinstance(part, MethodType):
            inner, more_names = _used_by(part, known_names)
            pending += [(item, known_names | more_names) for item in contents(inner)]


def _used_by(part: Any, names: frozenset[str]) -> tuple[list[Any], frozenset[str]]:
    """What a function or an object leads to, and the names in its own code."""
    if isinstance(part, partial):
        return [part.func, part.args, part.keywords], frozenset()
    if isinstance(part, MethodType):
        return [part.__self__], frozenset({part.__name__})
    if isinstance(part, FunctionType):
        if is_from_keras(part):
            return [], frozenset()
        enclosed, in_module = user_code.variables_of(part)
        with_weights = [value for value in in_module if is_variable(value) or is_keras(value)]
        return [*enclosed, part.__defaults__, *with_weights], frozenset(user_code.names_in(part))
    own_names = user_code.used_by(part, names | {"__call__"})
    used = names | own_names
    return [value for name, value in vars(part).items() if name in used], own_names


def _is_plain_object(obj: object) -> bool:
    """Such as a function, a dataclass, or an instance of a helper class of the user's."""
    if not hasattr(obj, "__dict__") or isinstance(obj, (type, ModuleType)):
        return False
    return not is_from_keras_or_derived(obj)


def contents(values: Iterable[Any]) -> Iterator[Any]:
    """The values, and all that the containers among them hold, except text and numbers."""
    pending = list(values)
    seen = {}  # It keeps each alive, so that no id is used twice.
    while pending:
        value = pending.pop()
        if isinstance(value, (str, bytes, int, float)) or id(value) in seen:
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, (list, tuple, set, deque)):
            pending.extend(value)


def _of_trackable(root: Any) -> Iterator[Weight]:
    for path, part in _walk(root):
        if is_keras(part):
            yield from _of_keras(part)
        elif is_variable(part):
            dtype = _DTYPE_NUMBERS.get(getattr(part.dtype, "name", part.dtype), 0)
            shape = (1,) if part.shape != () else ()
            if not is_checkpoint_bookkeeping(_key(path), TensorDigest(dtype, shape, b"")):
                yield Weight(path or variable_name(part), part, bool(part.trainable))


def checkpoint_keys(root: Any) -> dict[int, bytes]:
    """By the `id` of each variable's backing, the key that a checkpoint of `root` gives it."""
    keys: dict[int, bytes] = {}
    for path, part in _walk(root, into_keras=True):
        if is_variable(part):
            keys.setdefault(id(backing(part)), _key(path))
    return keys


def _key(path: str) -> bytes:
    return f"{path}/.ATTRIBUTES/VARIABLE_VALUE".encode()


def _walk(root: Any, into_keras: bool = False) -> Iterator[tuple[str, Any]]:
    """Each trackable part with its shortest path, which is how TensorFlow names it."""
    pending, seen = deque([("", root)]), {id(root): root}
    while pending:
        path, part = pending.popleft()
        yield path, part
        if is_variable(part) or is_metric(part) or hasattr(type(part), "apply_gradients"):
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
        if type(variable).__name__ == "ResourceVariable":  # This takes one op instead of two.
            value = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
        else:
            value = tf.convert_to_tensor(variable.read_value())
        return numpy.asarray(value._numpy())
    except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
        return None  # It was never initialized.


def digests_of(weights: Sequence[Weight]) -> dict[Weight, TensorDigest]:
    """Those that can be read. It holds one large weight at a time, or a batch of small ones."""
    digests: dict[Weight, TensorDigest] = {}
    batch: dict[Weight, Any] = {}
    batch_bytes = 0
    for weight in weights:
        value = value_of(weight.variable)
        if value is not None:
            batch[weight] = value
            batch_bytes += value.nbytes
        del value  # On a GPU it is a copy, which must go before the next is made.
        if batch_bytes >= _BATCH_BYTES:
            digests.update(_digest_batch(batch, batch_bytes))
            batch, batch_bytes = {}, 0
    digests.update(_digest_batch(batch, batch_bytes))
    return digests


def _digest_batch(values: Mapping[Weight, Any], total_bytes: int) -> Digests:
    if total_bytes <= _WINDOW_BYTES:
        return _digest_each(values)
    # A job costs as much as hashing a small weight does, so each job gets several.
    jobs: list[dict[Weight, Any]] = []
    room = 0
    for weight, value in values.items():
        if room <= 0:
            jobs.append({})
            room = _WINDOW_BYTES
        jobs[-1][weight] = value
        room -= value.nbytes
    digests: dict[Weight, TensorDigest] = {}
    for found in workers.run_all([partial(_digest_each, job) for job in jobs]):
        digests.update(found)
    return digests


def _digest_each(values: Mapping[Weight, Any]) -> Digests:
    return {weight: array_digest(value) for weight, value in values.items()}


@functools.cache
def _dtype_number(dtype: Any) -> int:
    """numpy takes several microseconds to name a dtype."""
    return _DTYPE_NUMBERS.get(dtype.name, 0)


def array_digest(value: Any) -> TensorDigest:
    if value.dtype.kind in "OS":
        return tensor_digest(dtypes.STRING, value.shape, hashing.digest_stream(_strings(value)))
    data = memoryview(value.ravel().view("uint8"))
    if len(data) <= _WINDOW_BYTES:
        content = hashing.digest_data(cast(bytes, data))
    else:
        content = hashing.digest_sliced(_InWindows(data))
    dtype = _dtype_number(value.dtype)
    return tensor_digest(dtype, value.shape, content, sys.byteorder == "big")


def _strings(value: Any) -> Iterator[bytes]:
    lengths = array("Q", map(len, value.flat))
    yield string_header(lengths)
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
