"""Keeps the random states and name counters of a process while a check runs the user's code."""

import contextlib
import copy
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def global_state_kept() -> Iterator[None]:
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
