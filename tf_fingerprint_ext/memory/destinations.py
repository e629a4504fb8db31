"""Where a load puts a model. That decides what is compared, and what gets the fingerprint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from absl import logging

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.memory import checks, tracking
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.checks import NO_FINGERPRINT, Baseline, CheckedFiles
from tf_fingerprint_ext.memory.omissions import WEIGHTS_DIFFER
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.support.logs import log, tolerated

_BY_NAME = "`by_name=True` skips each layer whose name is not in the file. Compare the names."
_BUILD_IT = "Call the model on a batch first."
_MISMATCH = "`skip_mismatch=True` skips each layer that does not fit the file's weights."


@dataclass(frozen=True)
class Restored:
    """What a load put into memory."""

    baseline: Baseline | None = None
    missing: Sequence[Problem] = ()  # The weights that should have been restored, and were not.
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
class NewObject(Destination):
    """What TensorFlow makes of a SavedModel. It fails unless it restores every variable."""

    skips_weights: bool = False
    is_new = True

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        with tolerated(True, "`verify_loaded` will need `against=` for this model."):
            tensors = files.stored_tensors()
            return Restored(Baseline(files.place.path, files.verdict.fingerprint, tensors))
        return Restored()

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        self._attach(result, fingerprint, restored)

    def _attach(
        self, root: Any, fingerprint: Fingerprint | None, restored: Restored, *others: object
    ) -> None:
        if self.skips_weights:
            fingerprint = None
        checks.attach(root, fingerprint, restored.baseline, restored.is_whole, others)


class NewNodes(NewObject):
    """The dict of objects that `load_partial` returns. Only "root" is the whole model."""

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        others = [node for name, node in result.items() if name != "root"]
        self._attach(result.get("root"), fingerprint, restored, *others)


class NewKerasModel(NewObject):
    """What Keras's `load_model` returns."""

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        if self.skips_weights or not held.is_keras(result):  # Keras 2 loads any SavedModel.
            return super().compare(result, files)
        checks.warn_of_positions(result, files)
        baseline, omitted = checks.compare_with_file(result, files)
        file = files.place.name
        missing = checks.omission_problems(result, omitted, file, "did not restore")
        return Restored(baseline, missing, is_whole=not missing)


@dataclass(frozen=True)
class ExistingModel(Destination):
    """The model that `load_weights` fills."""

    model: Any
    by_name: bool = False
    skips_mismatch: bool = False
    skipped: Sequence[object] = ()  # The layers that the caller has asked Keras to pass over.
    before: Mapping[Weight, TensorDigest] | None = None

    def before_load(self) -> "ExistingModel":
        with tolerated(True, NO_FINGERPRINT):
            if held.is_keras(self.model):
                return replace(self, before=held.digests_of(held.weights_of(self.model)))
        return self

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        if self.before is None or self.skipped:
            return NOT_COMPARED
        is_swapped = not self.by_name and checks.warn_of_positions(self.model, files)
        file, excuse = files.place.name, self._why_a_part_may_be_meant(files)
        if not held.weights_of(self.model) and files.model.computes_with():
            cause = "was loaded into a model that has no weights yet"
            baseline, missing = None, [Problem(file or ".", WEIGHTS_DIFFER, cause, _BUILD_IT)]
        else:
            before = self._not_yet_from(files, self.before)
            baseline, omitted = checks.compare_with_file(self.model, files, before)
            verb = "did not restore"
            missing = checks.omission_problems(self.model, omitted, file, verb, excuse)
        is_whole = not missing and not is_swapped
        if not excuse:
            return Restored(baseline, missing, is_whole)
        for problem in missing:
            log(logging.WARNING, f"{NO_FINGERPRINT} {problem}")
        return Restored(baseline, (), is_whole)

    def _why_a_part_may_be_meant(self, files: CheckedFiles) -> str:
        """These are the ways to load a part of a model on purpose, as for transfer learning."""
        reasons = []
        if self.by_name:
            reasons.append(_BY_NAME)
        if self.skips_mismatch:
            reasons.append(_MISMATCH)
        if kind_of(files.place).by_tensorflow:
            reasons.append(checks.UNMATCHED)
        return " ".join(reasons)

    def _not_yet_from(
        self, files: CheckedFiles, before: Mapping[Weight, TensorDigest]
    ) -> dict[int, TensorDigest]:
        """A second load of one file changes nothing, and that is no sign of a skipped weight."""
        earlier = checks.baseline_of(self.model)
        restored = None
        if earlier and earlier.fingerprint == files.verdict.fingerprint:
            restored = earlier.restored
        return {
            id(weight.variable): digest
            for weight, digest in before.items()
            if not restored or digest not in (restored.get(weight.variable) or ())
        }

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        with tolerated(True, "A model that shares these weights may keep a stale fingerprint."):
            if held.is_keras(self.model):
                checks.end_fingerprints(self._changed_variables(restored))
        checks.attach(self.model, fingerprint, restored.baseline, restored.is_whole)

    def _changed_variables(self, restored: Restored) -> list[Any]:
        """If they were not compared, any may have a new value."""
        digests = restored.baseline.restored if restored.baseline else None
        if self.before is None or digests is None:
            skipped = {id(layer) for layer in self.skipped}
            return [w.variable for w in held.weights_of(self.model) if id(w.layer) not in skipped]
        return [
            weight.variable
            for weight, before in self.before.items()
            if (entry := digests.get(weight.variable)) and before not in entry
        ]

    def after_failure(self, files: CheckedFiles | None) -> None:
        self.attach(None, None, NOT_COMPARED)  # Some of its weights may have been overwritten.
        if files and not self.by_name and held.is_keras(self.model):
            checks.warn_of_positions(self.model, files)
