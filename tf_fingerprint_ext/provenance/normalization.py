"""Finds the statistics of a model's Keras `Normalization` layers.

The layer computes with copies of them, so an export or a conversion holds them as constants.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.kinds.tensor_labels import checkpoint_name
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.provenance import tensors

# The mean, the variance and the count: by variable, by attribute, and by number in a Keras file.
_WEIGHT_NAMES = (
    ("mean", "variance", "count"),
    ("adapt_mean", "adapt_variance", "count"),
    ("0", "1", "2"),
)
# The key of what an op subtracts, in a TFLite file and in a frozen graph.
_SUBTRACTED = re.compile(rb"(.*/)?(SUB#[0-9]+/1|[Ss]ub(_[0-9]+)?/y)")
_SMALLEST_DEVIATION = 1e-7  # Keras divides by no less.


@dataclass(frozen=True)
class Normalization:
    mean: Array
    variance: Array

    @property
    def deviation(self) -> Array:
        return np.asarray(np.maximum(np.sqrt(self.variance), _SMALLEST_DEVIATION))

    def mean_forms(self, key: bytes) -> list[Array]:
        """What a converter may make of the mean, for the constant with this key."""
        if _SUBTRACTED.fullmatch(key):
            return [self.mean, self.mean / self.deviation]
        return [self.mean, -self.mean, -self.mean / self.deviation]

    def variance_forms(self) -> list[Array]:
        """The constants that a converter may make of the variance."""
        return [self.variance, self.deviation, 1 / self.deviation]


def read_normalizations(model: Model) -> list[Normalization]:
    return [
        Normalization(tensors.read(model, mean), tensors.read(model, variance))
        for mean, variance in statistics_keys(model)
    ]


def statistics_keys(model: Model) -> list[tuple[bytes, bytes]]:
    """The keys of the mean and the variance of each distinct layer."""
    found = {}
    for weights in _weights_by_layer(model):
        for names in _WEIGHT_NAMES:
            if not all(name in weights for name in names):
                continue
            mean, variance, count = (weights[name] for name in names)
            if _are_statistics(model, mean, variance, count):
                contents = tensors.content(model, mean), tensors.content(model, variance)
                found[contents] = (mean, variance)
    return list(found.values())


def _weights_by_layer(model: Model) -> list[dict[str, bytes]]:
    """The layer shows in the key of a Keras 2 SavedModel, and in the name of a Keras 3 one."""
    names = model.tensor_names()
    layers: dict[str, dict[str, bytes]] = defaultdict(dict)
    for key in model.tensors:
        for name in (checkpoint_name(key), names.get(key, "")):
            layer, _, weight = name.rpartition("/")
            layers[layer][weight] = key
    return list(layers.values())


def _are_statistics(model: Model, mean: bytes, variance: bytes, count: bytes) -> bool:
    counter = model.tensors[count]
    return (
        dtypes.is_integer(counter.dtype)
        and not counter.shape
        and tensors.is_float(model, mean)
        and tensors.is_float(model, variance)
        and model.tensors[mean].shape == model.tensors[variance].shape
    )
