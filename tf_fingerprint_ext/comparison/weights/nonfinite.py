"""Finds the NaNs and infinities of one model."""

import math
from collections.abc import Iterator

from tf_fingerprint_ext.comparison.model_or_record import side_of
from tf_fingerprint_ext.comparison.weights import distance, graph_constants
from tf_fingerprint_ext.comparison.weights.weight_pairs import Weight, distinct_weights
from tf_fingerprint_ext.errors import TRUST_IT, Problem
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.text import count

_REMEDY = "Training probably diverged. Go back to an earlier checkpoint."


def problems(model: Model) -> list[Problem]:
    """Every NaN, and every infinity outside the training state, since a metric may start at one."""
    if model.place.kind == OPAQUE:
        cause = "is known only by its bytes, so its weights were not checked for NaNs"
        return [Problem(".", "unsupported", cause, "Check the model that it was exported from.")]
    causes = []
    for weight, nans, infinities in _counts(model):
        if nans:
            causes.append(f"{count(nans, 'NaN')} in {weight.where}")
        elif infinities and not weight.is_training_state:
            causes.append(f"{count(infinities, 'infinite value')} in {weight.where}")
    return _as_problems(model, causes, _REMEDY)


def nan_weights(model: Model) -> list[Problem]:
    """What `approve` and `promote` refuse. A mask may hold infinities on purpose."""
    causes = []
    for weight, nans, infinities in _counts(model):
        if weight.is_training_state:
            continue
        if nans:
            causes.append(f"{count(nans, 'NaN')} in {weight.where}")
        elif 1 < infinities == math.prod(weight.tensor.shape):
            causes.append(f"only infinite values in {weight.where}")
    return _as_problems(model, causes, f"{_REMEDY} {TRUST_IT}")


def _counts(model: Model) -> Iterator[tuple[Weight, int, int]]:
    """Each weight with its NaNs and its infinities. Programs use a lone one on purpose."""
    for part in (model, *model.parts):
        learned = {key for pair in part.biases().items() for key in pair}
        for key, weight in distinct_weights(side_of(part)).items():
            is_lone = math.prod(weight.tensor.shape) == 1 and key not in learned
            if not (part.is_conversion and is_lone):
                yield weight, *distance.count_nonfinite(weight)


def _as_problems(model: Model, causes: list[str], remedy: str) -> list[Problem]:
    in_graph = [f"a NaN in {where}" for where in graph_constants.arrays_with_nans(side_of(model))]
    file = model.place.name or "."
    return [Problem(file, "nonfinite", f"has {cause}", remedy) for cause in (*causes, *in_graph)]
