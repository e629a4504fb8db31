"""Rewrites a model on a disk to the bytes that every build of it has, and records it.

The model loads, and has its ID, before and after each step. So a kill costs only the record.
"""

from collections.abc import Callable
from functools import partial

from tf_fingerprint_ext.errors import FingerprintError, problems_raised
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.models.records import ParentsOf, Recorded
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.fingerprints import record


class NotReproducibleError(FingerprintError):
    """The model is whole, but its bytes may differ from those of another build."""

    def __init__(self, message: str, result: Recorded | None = None) -> None:
        super().__init__(message)
        self.result = result  # None for a kind of model that holds no record.


def require_rewritable(place: Place) -> None:
    if place.kind not in (SAVED_MODEL, KERAS):
        raise NotReproducibleError(
            f"Cannot give {printable(place.path)} reproducible bytes: its kind is {place.kind}. "
            "Save it as a SavedModel or a .keras model."
        )


@garbage.gc_disabled()
def record_reproducibly(place: Place, parents_of: ParentsOf) -> Recorded:
    """As a forced `record`, for a local model that nothing else is writing to.

    Raises:
        NotReproducibleError: the rewriting failed, and the model is recorded as it is.
    """
    require_rewritable(place)
    try:
        record_rewritten = _rewrite(place)
    except Exception as error:  # Whatever it was, the model deserves its record.
        result = record(place, True, parents_of)  # If the model is damaged, this says how.
        reason = error.strerror if isinstance(error, OSError) else str(error) or repr(error)
        message = f"Cannot give {place.path} reproducible bytes: {str(reason).rstrip('.')}."
        remedy = "The model is whole, and can be used as it is."
        raise NotReproducibleError(printable(f"{message} {remedy}"), result) from error
    with problems_raised(place.path, place.name or "."):
        return record_rewritten(parents_of)


def _rewrite(place: Place) -> Callable[[ParentsOf], Recorded]:
    """Returns the step that records the rewritten model. The imports are late, as few saves ask."""
    if place.kind == SAVED_MODEL:
        from tf_fingerprint_ext.normalizing import saved_files

        return saved_files.normalize(place)
    from tf_fingerprint_ext.normalizing import keras_files

    keras_files.rewrite(place)
    return partial(record, place, True)
