"""Checks the state that `adapt` sets, which a layer keeps outside its weights.

Some layers compute with a copy of their weights, which only `finalize_state` refreshes.
Vocabularies, the boundaries of bins and given statistics are only in a whole .keras file. Each is
compared with what the file has at its layer's path, or else with all that it has.
"""

import sys
from collections.abc import Iterator
from typing import Any

from tf_fingerprint_ext.kinds import tensor_labels
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.memory import layouts, user_code
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.stored_paths import StoredPaths
from tf_fingerprint_ext.scheme.keras_names import settings_of

# The attribute of each variable of Keras's layers that has a copy, and that of the copy.
_COPIES = {"adapt_mean": "mean", "adapt_variance": "variance", "idf_weights": "idf_weights_const"}


# For each setting in a config, the attribute in which Keras's layer keeps it.
_NUMBERS = {"bin_boundaries": "bin_boundaries", "mean": "input_mean", "variance": "input_variance"}
_VOCABULARY_FILE = "/vocabulary.txt"
_ARRAYS = ("__numpy__", "__tensor__")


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


def is_kept_by(model: Any) -> bool:
    for layer in held.layers_in(model):
        if any(hasattr(layer, attribute) for attribute in _NUMBERS.values()):
            return True
    return bool(lookups_in(model))


def other_vocabularies(model: Any, stored: KerasModel) -> list[str]:
    """The names of the lookup layers whose vocabulary is not that in the file."""
    lookups = lookups_in(model)
    if not lookups:
        return []
    paths = StoredPaths(model)
    texts, texts_by_lookup = set(), {}
    for path, text in _vocabulary_files(stored):
        texts.add(text)
        if (layer := paths.layer_at(path)) is not None:
            texts_by_lookup[id(lookup_of(layer))] = text
    given = {}
    for layer, settings in _settings_by_layer(model, stored):
        given[id(lookup_of(layer))] = _plain(settings.get("vocabulary"))
    all_given = [value for value in _values_of("vocabulary", stored) if _is_token_list(value)]

    names = []
    for name, lookup in lookups:
        if id(lookup) in texts_by_lookup:
            is_same = _text_of(lookup) == texts_by_lookup[id(lookup)]
        elif _is_token_list(given.get(id(lookup))):
            is_same = _has_tokens(lookup, given[id(lookup)])
        elif id(lookup) not in given and len(texts) + len(all_given) >= len(lookups):
            is_same = _text_of(lookup) in texts or any(_has_tokens(lookup, v) for v in all_given)
        else:  # The file may lack it, since the code can give it.
            continue
        if not is_same:
            names.append(name)
    return names


def _vocabulary_files(stored: KerasModel) -> Iterator[tuple[str, bytes]]:
    """The path of each layer that has one, and its text."""
    for asset in stored.assets:
        if asset.endswith(_VOCABULARY_FILE):
            path = asset.removesuffix(_VOCABULARY_FILE).partition("/")[2]
            yield path, _normalized(b"".join(stored.asset_blocks(asset)))


def _text_of(lookup: Any) -> bytes:
    return _normalized("\n".join(tokens_of(lookup)).encode())


def _normalized(vocabulary: bytes) -> bytes:
    return vocabulary.replace(b"\r\n", b"\n").rstrip(b"\n")


def _is_token_list(value: Any) -> bool:
    """A config may also have the path of a file, or tokens in a form that we do not read."""
    return type(value) is list and all(type(token) in (str, int) for token in value)


def _has_tokens(lookup: Any, given: list[Any]) -> bool:
    """A given vocabulary may begin with the tokens for the mask and for unknown values."""
    tokens = tokens_of(lookup)
    return [str(token) for token in given] in (tokens, tokens[lookup._token_start_index() :])


def other_numbers(model: Any, stored: KerasModel) -> list[str]:
    """The names of the layers that have other boundaries or statistics than the file's config."""
    placed = {id(layer): settings for layer, settings in _settings_by_layer(model, stored)}
    names = []
    for setting, attribute in _NUMBERS.items():
        layers = [layer for layer in held.layers_in(model) if _keeps(layer, attribute)]
        if not layers:
            continue
        everywhere = _values_of(setting, stored)
        for layer in layers:
            if id(layer) in placed:
                candidates = [_plain(placed[id(layer)].get(setting))]
            elif setting == "bin_boundaries" and len(everywhere) >= len(layers):
                candidates = everywhere
            else:  # An initializer has a `mean` too.
                continue
            value = getattr(layer, attribute)
            if None not in candidates and not any(_are_equal(value, c) for c in candidates):
                names.append(layer.name)
    return list(dict.fromkeys(names))


def _keeps(layer: Any, attribute: str) -> bool:
    is_preprocessing = user_code.is_from_keras(getattr(type(layer), "finalize_state", None))
    return is_preprocessing and hasattr(layer, attribute)


def unsaved_bins(model: Any, stored: KerasModel) -> list[str]:
    """The names of the layers whose adapted boundaries the file lacks. Keras 2 stores a summary."""
    names = []
    for layer in held.layers_in(model):
        if not held.is_keras3(layer) or not _keeps(layer, "bin_boundaries"):
            continue
        is_adapted = layer.num_bins is not None and layer.bin_boundaries is not None
        if not is_adapted or held.own_variables(layer):
            continue
        in_file = _values_of("bin_boundaries", stored)
        if not any(_are_equal(layer.bin_boundaries, boundaries) for boundaries in in_file):
            names.append(layer.name)
    return names


def _are_equal(ours: Any, theirs: Any) -> bool:
    import numpy

    if ours is None:
        return False
    try:
        first, second = numpy.asarray(ours, "float32"), numpy.asarray(theirs, "float32")
    except (TypeError, ValueError):  # The file has them in a form that we do not read.
        return True
    return bool(numpy.array_equal(first.ravel(), second.ravel(), equal_nan=True))


def _settings_by_layer(model: Any, stored: KerasModel) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each layer of the model for which the config has one at the same path, and its settings."""
    if stored.config is None:
        return
    yield model, settings_of(stored.config.model)
    paths = StoredPaths(model)
    for path, config in tensor_labels.layers_by_path(stored.config.model):
        if (layer := paths.layer_at(path)) is not None:
            yield layer, settings_of(config)


def _values_of(setting: str, stored: KerasModel) -> list[Any]:
    """Wherever in the config an object has this setting."""
    objects = stored.config.objects if stored.config else ()
    values = (settings_of(obj).get(setting) for obj in objects)
    return [_plain(value) for value in values if value is not None]


def _plain(value: Any) -> Any:
    """Without the wrapper that Keras puts around an array or a tuple."""
    if type(value) is not dict or "config" not in value:
        return value
    if value.get("class_name") in _ARRAYS:
        return settings_of(value).get("value")
    return value["config"] if value.get("class_name") == "__tuple__" else value
