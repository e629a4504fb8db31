"""Prepares a model for its comparison with each candidate. Importing this imports numpy."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import problems_raised
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.provenance import exact, tracing
from tf_fingerprint_ext.provenance.conversions import read_conversion
from tf_fingerprint_ext.provenance.match import Match
from tf_fingerprint_ext.storage.local import LocalTree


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
        keys = exact.weight_keys(model)
        return Search(model, partial(exact.compare, model, keys), len(keys))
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
