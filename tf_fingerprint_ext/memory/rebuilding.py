"""Builds a layer once more, to see whether it matters that one of its variables is in no file.

It matters if the new layer has another value there, and computes its outputs from that variable.
A variable that only a loss or a training step reads is state of training, as an optimizer's is.
"""

import contextlib
import copy
import math
import random
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tf_fingerprint_ext.memory import user_code
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.weights import Digests, Weight

_MAX_PARAMETERS = 2**22  # A copy of a larger layer would make every save slow.


def lost_by_a_load(root: Any, unsaved: Sequence[Weight], digests: Digests) -> list[Weight]:
    """Those whose loss changes the outputs. It leaves out any for which we cannot tell."""
    by_layer: dict[int, list[Weight]] = defaultdict(list)
    for weight in unsaved:
        if weight.layer is not None and not user_code.is_from_keras(type(weight.layer)):
            by_layer[id(weight.layer)].append(weight)
    lost = []
    for weights in by_layer.values():
        with _global_state_kept(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            lost += _lost_in_layer(root, weights, digests)
    return lost


def _lost_in_layer(root: Any, weights: list[Weight], digests: Digests) -> list[Weight]:
    layer = weights[0].layer
    try:
        if sum(math.prod(w.variable.shape) for w in held.weights_of(layer)) > _MAX_PARAMETERS:
            return []
        copy = _rebuild(layer)
        changed = _changed_in(copy, weights, digests)
    except Exception:  # The user's class can fail in any way, and need not have a config.
        return []
    if not changed:
        return []

    traced = _behind_outputs(layer, copy, list(changed.values()))
    if traced is None:
        return [w for w in changed if _is_mentioned(w, held.layers_in(root))]
    inside = {id(part) for part in held.layers_in(layer)}
    others = [part for part in held.layers_in(root) if id(part) not in inside]
    return [w for w, twin in changed.items() if twin in traced or _is_mentioned(w, others)]


def _rebuild(layer: Any) -> Any:
    """As `load_model` does."""
    copy = type(layer).from_config(layer.get_config())
    if build_config := layer.get_build_config():
        copy.build_from_config(build_config)
    return copy


def _changed_in(copy: Any, weights: list[Weight], digests: Digests) -> dict[Weight, Weight]:
    """Each weight whose counterpart in the copy has another value, with that counterpart."""
    places = {id(w.variable): place for place, w in _by_place(weights[0].layer).items()}
    counterparts = _by_place(copy)
    changed = {}
    for weight in weights:
        twin = counterparts.get(places[id(weight.variable)])
        if twin is not None and held.digests_of([twin])[twin] != digests[weight]:
            changed[weight] = twin
    return changed


def _by_place(layer: Any) -> dict[tuple[str, int], Weight]:
    """The layer's own weights, by name and by number among those of that name."""
    seen: Counter[str] = Counter()
    places = {}
    for weight in held.weights_of(layer):
        if weight.layer is layer:
            name = weight.name.rpartition("/")[2]
            places[name, seen[name]] = weight
            seen[name] += 1
    return places


def _behind_outputs(layer: Any, copy: Any, weights: list[Weight]) -> list[Weight] | None:
    """Those weights of the copy that its outputs depend on. None if it cannot be traced."""
    originals = {id(part) for part in held.layers_in(layer)}
    if any(id(part) in originals for part in held.layers_in(copy)):
        return None  # A trace would leave its tensors in the user's own layers.
    for dtype in ("float32", "int32"):  # Keras notes only the shapes of a layer's inputs.
        try:
            handles = _handles_behind_outputs(_trace(copy, layer.get_build_config(), dtype))
            return [w for w in weights if id(held.backing(w.variable).handle) in handles]
        except Exception:  # The user's code can fail in any way on these inputs.
            continue
    return None


def _trace(layer: Any, build_config: dict[str, Any], dtype: str) -> Any:
    tf = sys.modules["tensorflow"]
    inputs, options = [], {}
    if "input_shape" in build_config:
        inputs.append(_specs(build_config["input_shape"], dtype))
    else:
        for name, shape in build_config["shapes_dict"].items():
            options[name.removesuffix("_shape")] = _specs(shape, dtype)
    function = tf.function(lambda inputs, options: layer(*inputs, **options), autograph=False)
    return function.get_concrete_function(inputs, options).graph


def _specs(shapes: Any, dtype: str) -> Any:
    if isinstance(shapes, dict):
        return {name: _specs(shape, dtype) for name, shape in shapes.items()}
    if all(size is None or isinstance(size, int) for size in shapes):
        return sys.modules["tensorflow"].TensorSpec(list(shapes), dtype)
    return [_specs(shape, dtype) for shape in shapes]


def _handles_behind_outputs(graph: Any) -> set[int]:
    """By `id`. An update of a variable is only a control input, and so is not followed."""
    pending = [output.op for output in graph.outputs]
    reached = set()
    while pending:
        op = pending.pop()
        if op.name not in reached:
            reached.add(op.name)
            pending += [tensor.op for tensor in op.inputs]
    return {id(outer) for outer, inner in graph.captures if inner.op.name in reached}


def _is_mentioned(weight: Weight, layers: Sequence[Any]) -> bool:
    """Whether the `call` of one of these layers names it.

    That says too little of a scalar, which is mostly a step, a flag or the factor of a loss.
    """
    if not tuple(weight.variable.shape):
        return False
    for layer in layers:
        if layer is weight.layer and not weight.attribute:  # `add_weight` made it.
            return True
        own = vars(layer).get(weight.attribute, weight.variable)
        is_another = layer is not weight.layer and own is not weight.variable
        if not is_another and weight.attribute in user_code.used_for_outputs(layer):
            return True
    return False


@contextlib.contextmanager
def _global_state_kept() -> Iterator[None]:
    """Keeps the random states and name counters of the process while the user's code runs."""
    with contextlib.ExitStack() as undo:
        _keep_python(undo)
        _keep_tensorflow(undo)
        _keep_keras3(undo)
        for name in ("keras.src.backend", "tf_keras.src.backend"):
            if hasattr(sys.modules.get(name), "PER_GRAPH_OBJECT_NAME_UIDS"):
                _keep_keras2(undo, sys.modules[name])
        yield


def _keep_python(undo: contextlib.ExitStack) -> None:
    import numpy

    undo.callback(random.setstate, random.getstate())
    undo.callback(numpy.random.set_state, numpy.random.get_state())


def _keep_tensorflow(undo: contextlib.ExitStack) -> None:
    """A random op's state lies in a cached kernel for its seeds, where it cannot be put back.

    So the ops get another global seed meanwhile. `tf.random.set_seed` would empty that cache.
    """
    if "tensorflow" not in sys.modules:
        return
    context = sys.modules["tensorflow.python.eager.context"].context()
    _replace(undo, context, "_seed", random.SystemRandom().randrange(1, 2**31 - 1))
    _replace(undo, context, "_rng", random.Random())

    generators = sys.modules["tensorflow.python.ops.stateful_random_ops"]
    _replace(undo, generators, "global_generator", None)


def _keep_keras3(undo: contextlib.ExitStack) -> None:
    module = sys.modules.get("keras.src.backend.common.global_state")
    if module is None:
        return
    state = vars(module.GLOBAL_STATE_TRACKER)
    undo.callback(_refill, state, dict(state))
    for name, value in list(state.items()):
        if type(value) in (list, dict, defaultdict):  # Keras changes these in place.
            state[name] = copy.copy(value)
    if generator := state.get("global_seed_generator"):
        undo.callback(generator.state.assign, generator.state.numpy())


def _keep_keras2(undo: contextlib.ExitStack, backend: Any) -> None:
    for names in (backend.get_default_graph_uid_map(), backend.OBSERVED_NAMES):
        undo.callback(_refill, names, copy.copy(names))
    if generator := getattr(backend._SEED_GENERATOR, "generator", None):
        undo.callback(generator.setstate, generator.getstate())


def _replace(undo: contextlib.ExitStack, holder: object, name: str, value: object) -> None:
    undo.callback(setattr, holder, name, getattr(holder, name, None))
    setattr(holder, name, value)


def _refill(container: Any, earlier: Any) -> None:
    container.clear()
    container.update(earlier)
