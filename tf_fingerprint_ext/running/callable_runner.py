"""Runs any Python function, such as one that asks a server. It needs no TensorFlow."""

import contextlib
import inspect
import sys
from collections.abc import Collection
from typing import Any

from tf_fingerprint_ext.running import tensorflow_state
from tf_fingerprint_ext.running.arrays import Batch, named_outputs
from tf_fingerprint_ext.running.runner import Runner


class CallableRunner(Runner):
    """The function gets numpy arrays, or tensors if it is a `tf.function` or a `tf.Module`."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._tf = sys.modules.get("tensorflow")
        self._tracked = []
        self.libraries = {}
        if self._tf:
            self._tracked = tensorflow_state.tracked_objects(
                getattr(function, "__self__", function)
            )
            self.libraries = {"tensorflow": self._tf.__version__}

    def call(self, batch: Batch) -> Batch:
        if self._tf and self._tracked:
            fed = {name: self._tf.constant(array) for name, array in batch.items()}
        else:  # The other model gets the same arrays, so the function must not change them.
            fed = {name: array.copy() for name, array in batch.items()}
        if _takes_by_name(self._function, fed):
            return named_outputs(self._function(**fed))
        return named_outputs(self._function(*fed.values()))

    def state_kept(self) -> contextlib.AbstractContextManager[None]:
        if not self._tracked:
            return contextlib.nullcontext()
        return tensorflow_state.restoring(self._tracked)


def _takes_by_name(function: Any, names: Collection[str]) -> bool:
    """Whether it can take the inputs only by name, as `def f(**inputs)` can."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        return True
    except ValueError:  # A built-in function may have no signature.
        return False
    return False
