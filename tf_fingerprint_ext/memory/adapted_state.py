"""Checks the state that `adapt` sets, which a layer keeps outside its weights.

Some layers compute with a copy of their weights, which only `finalize_state` refreshes. A lookup
layer computes with a vocabulary, which only a whole .keras file holds.
"""

import sys
from typing import Any

from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.models.model import Model

# The attribute of each variable of Keras's layers that has a copy, and that of the copy.
_COPIES = {"adapt_mean": "mean", "adapt_variance": "variance", "idf_weights": "idf_weights_const"}


def is_normalization(layer: Any) -> bool:
    return hasattr(layer, "adapt_mean")


def stale_layers(model: Any) -> list[str]:
    """The names of the layers that do not compute with what their weights hold."""
    names = []
    for layer in held.layers_in(model):
        if not held.is_from_keras(getattr(type(layer), "finalize_state", None)):
            continue
        if _has_stale_copy(layer) or _has_stale_boundaries(layer):
            names.append(layer.name)
    return names


def _has_stale_copy(layer: Any) -> bool:
    import numpy

    for variable_attribute, copy_attribute in _COPIES.items():
        variable = getattr(layer, variable_attribute, None)
        if not held.is_variable(variable):
            continue
        value = held.value_of(variable)
        copy = _array_of(getattr(layer, copy_attribute, None))
        if value is None or copy is None:
            continue
        with numpy.errstate(all="ignore"):
            expected = value.astype(copy.dtype)
        if expected.tobytes() != copy.tobytes():
            return True
    return False


def _array_of(tensor: Any) -> Any:
    """None if there is no tensor, or if it has no value here, as in a graph."""
    import numpy

    if tensor is None:
        return None
    try:
        return numpy.asarray(tensor)
    except (TypeError, NotImplementedError, RuntimeError):
        return None


def _has_stale_boundaries(layer: Any) -> bool:
    """A `Discretization` of Keras 2 stores a summary of the data. Keras 3 stores the boundaries."""
    import numpy

    if not hasattr(layer, "bin_boundaries"):
        return False
    if not held.is_variable(getattr(layer, "summary", None)):
        return False
    summary = held.value_of(layer.summary)
    if summary is None or summary.size == 0:
        return False
    module = sys.modules[type(layer).finalize_state.__module__]
    expected = numpy.asarray(module.get_bin_boundaries(summary, layer.num_bins), "float32")
    actual = numpy.asarray(list(layer.bin_boundaries), "float32")
    return not numpy.array_equal(expected, actual, equal_nan=True)


def learned_vocabularies(model: Any) -> list[str]:
    """The names of the lookup layers that have a vocabulary which is in no config."""
    names = []
    for name, lookup in _adaptable_lookups(model):
        if lookup.vocabulary_size() > lookup._token_start_index():
            names.append(name)
    return names


def has_adaptable_lookups(model: Any) -> bool:
    return bool(_adaptable_lookups(model))


def other_vocabularies(model: Any, stored: Model) -> list[str]:
    """The names of the lookup layers whose vocabulary is none of those in the file."""
    in_file = set()
    for asset in stored.assets:
        if asset.endswith("vocabulary.txt"):
            in_file.add(_normalized(b"".join(stored.asset_blocks(asset))))
    if not in_file:
        return []
    names = []
    for name, lookup in _adaptable_lookups(model):
        text = "\n".join(str(token) for token in lookup.get_vocabulary())
        if _normalized(text.encode()) not in in_file:
            names.append(name)
    return names


def _normalized(vocabulary: bytes) -> bytes:
    return vocabulary.replace(b"\r\n", b"\n").rstrip(b"\n")


def _adaptable_lookups(model: Any) -> list[tuple[str, Any]]:
    """Each with the user's name for it. A `TextVectorization` has its lookup layer inside."""
    layers = held.layers_in(model)
    owners = {id(vars(layer).get("_lookup_layer")): layer for layer in layers}
    lookups = []
    for layer in layers:
        if hasattr(layer, "lookup_table") and getattr(layer, "input_vocabulary", "") is None:
            lookups.append((owners.get(id(layer), layer).name, layer))
    return lookups
