"""`--allow retrain`: decides whether all that changed is what Keras's `adapt` sets.

That is statistics, vocabularies, and the sizes that follow from them. In doubt, a change is not.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from tf_fingerprint_ext.comparison.changes import Change, Diff
from tf_fingerprint_ext.comparison.configs import same
from tf_fingerprint_ext.comparison.graphs import adapted_graphs
from tf_fingerprint_ext.comparison.graphs.adapted_graphs import SizePairs, follows_from
from tf_fingerprint_ext.effects.keras_metadata import without_optimizer
from tf_fingerprint_ext.fingerprint import GRAPH_DEF, TFLITE
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.keras_classes import is_object, is_own
from tf_fingerprint_ext.scheme.keras_config import objects_in
from tf_fingerprint_ext.scheme.keras_names import settings_of, split_counter

_OF_A_LOOKUP = ("vocabulary", "vocabulary_size", "idf_weights")
# `adapt` puts a Normalization's statistics into weights. Those in its config were given by hand.
_ADAPTED_SETTINGS = {
    "IntegerLookup": _OF_A_LOOKUP,
    "StringLookup": _OF_A_LOOKUP,
    "TextVectorization": _OF_A_LOOKUP,
}
_SIZE_SETTINGS = ("input_dim", "num_tokens")
# Keras works these out from the layers' settings, which are compared.
_DERIVED_KEYS = ("build_config", "build_input_shape", "input_spec")


def adapted_parts(old: Model, new: Model, diff: Diff) -> set[str]:
    """The parts in which nothing else changed. The models are of one kind."""
    assets = [change for change in diff.changes if change.part == "assets"]
    if old.forms:
        parts, sizes = adapted_graphs.adapted_parts(old, new)
        has_vocabulary_files = adapted_graphs.reads_only_vocabularies(new.forms, len(new.assets))
    else:
        parts, sizes = set(), set()
        if old.settings() and new.settings() and _are_alike(old.settings(), new.settings()):
            parts.add("program")
        has_vocabulary_files = all(_is_vocabulary_of_a_layer(change) for change in assets)
    if has_vocabulary_files and all(change.kind == "changed" for change in assets):
        parts.add("assets")
    for change in diff.pinned:
        is_metadata = change.where == layout.KERAS_METADATA and change.kind == "changed"
        if not (is_metadata and _has_alike_metadata(old, new, sizes)):
            parts.discard(change.part)
    return parts


def has_other_scalars(old: Model, new: Model) -> bool:
    """A converter stores a setting, such as an epsilon or a ReLU's cap, as it does a weight."""
    if not {old.fingerprint.kind, new.fingerprint.kind} <= {TFLITE, GRAPH_DEF}:
        return False
    before = Counter(tensor for tensor in old.tensors.values() if tensor.shape == ())
    after = Counter(tensor for tensor in new.tensors.values() if tensor.shape == ())
    return before != after


def _is_vocabulary_of_a_layer(change: Change) -> bool:
    return change.where.endswith("/vocabulary.txt") and "tokenizer/" not in change.where


def _has_alike_metadata(old: Model, new: Model, sizes: SizePairs) -> bool:
    """Keras 2 keeps the configs of a SavedModel's layers in a file of their own."""
    sides = []
    for model in (old, new):
        entries = without_optimizer(model.snapshot, model.files)
        if not isinstance(entries, list):
            return False
        sides.append([[repr(entry[:-1]), json.loads(entry[-1])] for entry in entries])
    return _ConfigMatcher(sizes, _last_layer_with_units(sides[1]), with_counters=True).match(*sides)


def _are_alike(old: Any, new: Any) -> bool:
    sizes = set(zip(_vocabulary_sizes(old), _vocabulary_sizes(new), strict=False))
    return _ConfigMatcher(sizes, _last_layer_with_units(new), with_counters=False).match(old, new)


def _last_layer_with_units(config: Any) -> Any:
    """Only its width can follow from a vocabulary. That of a hidden layer is chosen."""
    layers = [obj for obj in objects_in(config) if "units" in settings_of(obj)]
    return layers[-1] if layers else None


def _vocabulary_sizes(config: Any) -> Iterator[int]:
    for obj in objects_in(config):
        size = settings_of(obj).get("vocabulary_size")
        if _ADAPTED_SETTINGS.get(obj["class_name"]) == _OF_A_LOOKUP and type(size) is int:
            yield size


class _ConfigMatcher:
    def __init__(self, sizes: SizePairs, last_layer: Any, with_counters: bool) -> None:
        """`with_counters` is for configs whose names still end in Keras's counters."""
        self._sizes = sizes
        self._last_layer = last_layer
        self._with_counters = with_counters
        self._new_names: dict[str, str] = {}
        self._old_names: dict[str, str] = {}

    def match(self, old: Any, new: Any) -> bool:
        if is_object(old) and is_object(new):
            return self._match_objects(old, new)
        if type(old) is dict and type(new) is dict:
            return self._match_dicts(old, new, ())
        if type(old) is list and type(new) is list:
            return len(old) == len(new) and all(map(self.match, old, new))
        if self._with_counters and type(old) is str and type(new) is str:
            is_renamed_alike = (
                self._new_names.setdefault(old, new) == new
                and self._old_names.setdefault(new, old) == old
            )
            return is_renamed_alike and split_counter(old)[0] == split_counter(new)[0]
        return same(old, new)

    def _match_dicts(self, old: dict[str, Any], new: dict[str, Any], free: Collection[str]) -> bool:
        keys = [key for key in old if key not in free]
        if keys != [key for key in new if key not in free]:
            return False
        return all(self.match(old[key], new[key]) for key in keys)

    def _match_objects(self, old: dict[str, Any], new: dict[str, Any]) -> bool:
        if not self._match_dicts(old, new, ("config", *_DERIVED_KEYS)):
            return False
        if type(old["config"]) is not dict or type(new["config"]) is not dict:
            return self.match(old["config"], new["config"])
        return self._match_dicts(old["config"], new["config"], self._free_settings(old, new))

    def _free_settings(self, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
        before, after, name = settings_of(old), settings_of(new), old["class_name"]
        if name == "__keras_tensor__":
            return ["shape"]
        free = []
        if is_own(old):
            # A string is the path of a file.
            settings = _ADAPTED_SETTINGS.get(name, ())
            free += [key for key in settings if type(after.get(key)) is not str]
            if name == "Discretization" and after.get("num_bins") is not None:
                free.append("bin_boundaries")  # Without `num_bins`, a person chose them.
        for key, value in before.items():
            may_be_a_size = key in _SIZE_SETTINGS or not is_own(old)
            if follows_from(self._sizes, value, after.get(key)):
                scores_each_word = key == "units" and (value, after[key]) in self._sizes
                if may_be_a_size or (scores_each_word and new is self._last_layer):
                    free.append(key)
        return free
