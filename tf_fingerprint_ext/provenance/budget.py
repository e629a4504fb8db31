"""Limits the work of comparing two models, so that no shape of input takes unbounded time."""

import math

from tf_fingerprint_ext.errors import LimitError
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.support import limits

_STEPS_FOR_A_CALL = 4000  # What a few numpy calls cost, however small the arrays are.


class SearchLimitError(LimitError):
    verdict = "could not be compared"
    remedy = (
        "The two models have too many tensors of one size. Give the export that was converted as "
        "the model, since its weights are compared by their digests."
    )


class Budget:
    """Counts steps and not seconds, so that a result is the same on every machine."""

    def __init__(self, values: int = 0) -> None:
        self._limit = limits.ORIGIN_STEPS + limits.ORIGIN_STEPS_PER_VALUE * values
        self._spent = 0

    @classmethod
    def for_models(cls, *models: Model) -> "Budget":
        return cls(sum(_stored_values(model) for model in models))

    def spend(self, elements: int = 0) -> None:
        """Call it before the work on so many array elements."""
        self._spent += _STEPS_FOR_A_CALL + elements
        if self._spent > self._limit:
            raise SearchLimitError("the number of steps in the search", self._limit)


def file_bytes(model: Model) -> int:
    return sum(file.size for file in model.files.values())


def _stored_values(model: Model) -> int:
    """A constant that claims more values than the file holds earns no more steps."""
    claimed = sum(math.prod(tensor.shape) for tensor in model.tensors.values())
    return min(claimed, file_bytes(model))
