"""Rewrites a model on a disk to the bytes that every build of it has, and records it.

The model loads, and has its ID, before and after each step. So a kill costs only the record.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.saved_model import SavedModel
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification.writing import Recorded, record


class NotReproducibleError(FingerprintError):
    """The model is whole, but its bytes may differ from those of another build."""

    def __init__(self, message: str, result: Recorded | None = None) -> None:
        super().__init__(message)
        self.result = result  # None for a kind of model that holds no record.


def require_rewritable(place: Place) -> None:
    if place.kind not in (SAVED_MODEL, KERAS):
        raise NotReproducibleError(
            f"Cannot give {printable(place.path)} reproducible bytes: its kind is {place.kind}. "
            "Save it as a SavedModel or as a .keras file."
        )


@collector.paused()
def record_reproducibly(place: Place, parents_of: Callable[[Model], Iterable[str]]) -> Recorded:
    """As a forced `record`, for a local model that nothing else is writing to.

    Raises:
        NotReproducibleError: the rewriting failed, and the model is recorded as it is.
    """
    # Late, since start-up time counts.
    from tf_fingerprint_ext.publishing.rewriting import keras_files, saved_files

    require_rewritable(place)
    stable = None
    try:
        if place.kind == KERAS:
            keras_files.rewrite(place)
        else:
            stable = saved_files.rewrite(place)
    except Exception as error:  # Whatever it was, the model deserves its record.
        result = record(place, True, parents_of)  # If the model is damaged, this says how.
        reason = error.strerror if isinstance(error, OSError) else str(error) or repr(error)
        message = f"Cannot give {place.path} reproducible bytes: {str(reason).rstrip('.')}."
        remedy = "The model is whole, and can be used as it is."
        raise NotReproducibleError(printable(f"{message} {remedy}"), result) from error

    def as_saved(model: Model) -> Model:
        """A parent can be known only by the old name of a function that came from it."""
        if stable and isinstance(model, SavedModel):
            return replace(model, forms=stable.old_forms)
        return model

    known = stable.new_forms if stable else None
    return record(place, True, lambda model: parents_of(as_saved(model)), known=known)
