"""Prepares a model for its comparison with each candidate, and compares digests.

Importing this imports numpy.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import problems_raised
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.tensor_labels import is_lookup_state
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.provenance import lora, tensors, tracing
from tf_fingerprint_ext.provenance.budget import Budget
from tf_fingerprint_ext.provenance.conversions import read_conversion
from tf_fingerprint_ext.provenance.match import Match
from tf_fingerprint_ext.provenance.normalization import statistics_keys
from tf_fingerprint_ext.storage.local import LocalTree


def weight_keys(model: Model) -> list[bytes]:
    """What it computes with, and the statistics that an export has also copied into its graph."""
    names = model.tensor_names()
    keys = [key for key in model.computes_with() if not is_lookup_state(names.get(key, ""))]
    contents = {tensors.content(model, key) for key in keys}
    for statistics in statistics_keys(model):
        keys += [key for key in statistics if tensors.content(model, key) not in contents]
    return keys


def compare(model: Model, keys: list[bytes], candidate: Model) -> Match:
    """`keys` are the model's weights."""
    # Any tensor may be the source: an export can hold an optimizer's moving averages.
    stored = {tensors.content(candidate, key) for key in candidate.tensors}
    wanted = {tensors.content(model, key) for key in keys}
    missing = {key for key in keys if tensors.content(model, key) not in stored}
    others = {
        key for key in weight_keys(candidate) if tensors.content(candidate, key) not in wanted
    }

    # Either side may have merged a LoRA adapter that the other keeps apart.
    budget = Budget.for_models(model, candidate)
    if missing:
        adapters = lora.find_adapters(model)
        floats = tensors.distinct_floats(candidate)
        for adapter, key in lora.merged_pairs(model, adapters, candidate, floats, budget):
            missing.difference_update(adapter)
            others.discard(key)
    if missing:
        adapters = lora.find_adapters(candidate)
        for adapter, key in lora.merged_pairs(candidate, adapters, model, sorted(missing), budget):
            missing.discard(key)
            others.difference_update(adapter)
    return Match(len(keys) - len(missing), len(others))


@dataclass(frozen=True)
class Search:
    model: Model
    matcher: Callable[[Model], Match]
    required: int  # How many weights every source must hold.
    optional: frozenset[bytes] = frozenset()  # A conversion's vectors, which may be of the code.
    unread: int = 0  # How many tensors cannot be looked for.

    def compare(self, candidate: Model) -> Match:
        with np.errstate(all="ignore"):  # A weight may be a NaN, which then fits nothing.
            return self.matcher(candidate)

    def __reduce__(self) -> tuple[Any, ...]:
        """A model cannot be pickled, so a worker process reads it again, or stays unused."""
        if type(self.model.place.tree) is not LocalTree:
            raise pickle.PicklingError("only a local model can be read by another process")
        return _search_again, (self.model.place, self.model.fingerprint)


def search_for(model: Model) -> Search:
    if not model.is_conversion:
        keys = weight_keys(model)
        return Search(model, partial(compare, model, keys), len(keys))
    with problems_raised(model.place.path), np.errstate(all="ignore"):
        conversion = read_conversion(model)
    matcher = partial(tracing.compare, conversion)
    return Search(
        model, matcher, conversion.required, frozenset(conversion.vectors), conversion.unread
    )


def _search_again(place: Place, expected: Fingerprint) -> Search:
    model = read_model(place)
    if model.fingerprint.pin != expected.pin:
        raise pickle.UnpicklingError("the model changed after it was read")
    return search_for(model)
