"""Where a load puts a model. That decides what is compared, and what gets the fingerprint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.memory import tracking
from tf_fingerprint_ext.verification.checking import CheckedFiles

if TYPE_CHECKING:  # A TFLite interpreter needs none of the code that compares weights.
    from tf_fingerprint_ext.memory.baselines import Baseline

NO_FINGERPRINT = "The loaded model gets no fingerprint."


@dataclass(frozen=True)
class Restored:
    """What a load put into memory."""

    baseline: "Baseline | None" = None
    missing: Sequence[Problem] = ()  # What should have been restored, and was not.
    is_whole: bool = True  # Whether the object is the stored model, and so gets its fingerprint.


NOT_COMPARED = Restored(is_whole=False)


class Destination:
    """This one is out of our sight, as when TensorFlow 1 restores a session."""

    is_new = False  # Whether the load only makes an object, which a refusal can throw away.

    def before_load(self) -> "Destination":
        """Notes whatever `compare` needs to know of the time before the load."""
        return self

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        """Compares what is in memory with the files. `result` is what the library returned."""
        return Restored()

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        """`fingerprint` is None if the files were not checked."""

    def after_failure(self, files: CheckedFiles | None) -> None:
        """Runs if the library raised."""


@dataclass(frozen=True)
class Handles(Destination):
    """Objects with no weights to read, such as a session. The result of the call is one too."""

    others: Sequence[object] = ()

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        for handle in (result, *self.others):
            tracking.remember(handle, fingerprint)


@dataclass(frozen=True)
class OpaqueWeights(Destination):
    """A Keras model that is filled from files which we do not parse. It gets no fingerprint."""

    model: object = None  # None if the load returns it.

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        tracking.note_opaque_load(result if self.model is None else self.model, fingerprint)
