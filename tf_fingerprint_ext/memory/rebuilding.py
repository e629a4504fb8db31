"""Tells a constant from learned or random state, by building its layer once more."""

import math
import random
import warnings
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.scheme.digests import TensorDigest

_MAX_PARAMETERS = 2**22  # A copy of a larger layer would make every save slow.


def gives_another_value(weight: Weight, digest: TensorDigest) -> bool:
    """Whether a load would give this unsaved weight another value. False if we cannot tell."""
    layer = weight.layer
    is_a_counter = not digest.shape and dtypes.is_integer(digest.dtype)
    if layer is None or held.is_from_keras(type(layer)) or is_a_counter:
        return False
    try:
        weights = held.weights_of(layer)
        if sum(math.prod(w.variable.shape) for w in weights) > _MAX_PARAMETERS:
            return False
        rebuilt = held.weights_of(_rebuild(layer))
    except Exception:  # The user's class can fail in any way, and need not have a config.
        return False
    if len(rebuilt) != len(weights):  # It makes some only when it is called.
        return False
    digests = held.digests_of([w for w in rebuilt if not w.trainable])
    return bool(digests) and digest not in digests.values()


def _rebuild(layer: Any) -> Any:
    """As `load_model` does. Initializers draw random numbers, which a seeded run must not miss."""
    import numpy

    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            copy = type(layer).from_config(layer.get_config())
            if build_config := layer.get_build_config():
                copy.build_from_config(build_config)
            return copy
    finally:
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)
