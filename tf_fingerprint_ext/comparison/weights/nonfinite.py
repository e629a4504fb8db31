"""`verify --fail-on nonfinite`: finds the NaNs and infinities of one model."""

import math

from tf_fingerprint_ext.comparison.model_or_record import side_of
from tf_fingerprint_ext.comparison.weights import graph_constants, movements
from tf_fingerprint_ext.comparison.weights.weight_pairs import distinct_weights
from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.text import count

_REMEDY = "Training probably diverged. Go back to an earlier checkpoint."


def problems(model: Model) -> list[Problem]:
    """Programs use a lone NaN or infinity on purpose, and a metric may start at infinity."""
    side, causes = side_of(model), []
    learned = {key for pair in model.biases().items() for key in pair}
    for key, weight in distinct_weights(side).items():
        if model.is_conversion and math.prod(weight.tensor.shape) == 1 and key not in learned:
            continue
        nans, infinities = movements.count_nonfinite(weight)
        if nans:
            causes.append(f"{count(nans, 'NaN')} in {weight.where}")
        elif infinities and not weight.is_training_state:
            causes.append(f"{count(infinities, 'infinite value')} in {weight.where}")
    causes += (f"a NaN in {where}" for where in graph_constants.arrays_with_nans(side))
    return [Problem(model.place.name or ".", "nonfinite", f"has {c}", _REMEDY) for c in causes]
