"""Checks the state that `adapt` sets, which a layer keeps outside its weights.

Some layers compute with a copy of their weights, which only `finalize_state` refreshes. A lookup
layer computes with a vocabulary, which only a whole .keras file holds.
"""

import sys
from typing import Any

from tf_fingerprint_ext.memory import layouts, user_code
from tf_fingerprint_ext.memory import weights as held

# The attribute of each variable of Keras's layers that has a copy, and that of the copy.
_COPIES = {"adapt_mean": "mean", "adapt_variance": "variance", "idf_weights": "idf_weights_const"}


def is_normalization(layer: Any) -> bool:
    return hasattr(layer, "adapt_mean")


def stale_layers(model: Any) -> list[str]:
    """The names of the layers that do not compute with what their weights hold."""
    names = []
    for layer in held.layers_in(model):
        if not user_code.is_from_keras(getattr(type(layer), "finalize_state", None)):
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
    return [name for name, lookup in lookups_in(model) if _has_learned(lookup)]


def _has_learned(lookup: Any) -> bool:
    is_adaptable = lookup.input_vocabulary is None
    return is_adaptable and bool(lookup.vocabulary_size() > lookup._token_start_index())


def garbled_vocabularies(model: Any) -> list[str]:
    """The names of the lookup layers whose tokens would change in a file with one on each line."""
    names = []
    for name, lookup in lookups_in(model):
        if _has_learned(lookup) and not layouts.has_own_format(lookup):
            tokens = tokens_of(lookup)
            if _read_back("\n".join(tokens), lookup) != tokens:
                names.append(name)
    return names


def _read_back(text: str, lookup: Any) -> list[str]:
    """Newer releases of Keras know more kinds of line break, and drop an empty last token."""
    if "splitlines" in user_code.names_in(type(lookup).load_assets):
        return text.rstrip("\n").splitlines()
    return text.replace("\r", "\n").split("\n")


def tokens_of(lookup: Any) -> list[str]:
    return [str(token) for token in lookup.get_vocabulary()]


def lookup_of(layer: Any) -> Any:
    """A `TextVectorization` has its lookup layer inside."""
    return vars(layer).get("_lookup_layer", layer)


def lookups_in(model: Any) -> list[tuple[str, Any]]:
    """Each with the user's name for it."""
    layers = held.layers_in(model)
    owners = {id(vars(layer).get("_lookup_layer")): layer for layer in layers}
    lookups = []
    for layer in layers:
        if hasattr(layer, "lookup_table") and hasattr(layer, "input_vocabulary"):
            lookups.append((owners.get(id(layer), layer).name, layer))
    return lookups
