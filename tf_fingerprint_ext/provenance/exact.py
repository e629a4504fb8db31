"""Looks for the weights of a model that is no conversion, by their digests."""

from tf_fingerprint_ext.kinds.tensor_labels import is_lookup_state
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.provenance import lora, tensors
from tf_fingerprint_ext.provenance.budget import Budget
from tf_fingerprint_ext.provenance.match import Match
from tf_fingerprint_ext.provenance.normalization import statistics_keys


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
