"""The destinations that hold weights: a new object, a new Keras model, and an existing one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import CHECKPOINT, SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.memory import baselines, checks, messages
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.baselines import Baseline
from tf_fingerprint_ext.memory.destinations import (
    NO_FINGERPRINT,
    NOT_COMPARED,
    Destination,
    Restored,
)
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.support.logs import errors_logged, log
from tf_fingerprint_ext.verification.checking import CheckedFiles

_BY_NAME = "`by_name=True` skips each layer whose name is not in the file. Compare the names."
_BUILD_IT = "Call the model on a batch first."
_MISMATCH = "`skip_mismatch=True` skips each layer that does not fit the file's weights."
# TensorFlow matches these by attribute, and also restores a variable that is made after the load.
_RESTORED_LATER = (CHECKPOINT, SAVED_MODEL)


@dataclass(frozen=True)
class NewObject(Destination):
    """What TensorFlow makes of a SavedModel. It fails unless it restores every variable."""

    skips_weights: bool = False
    is_new = True

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        with errors_logged("`verify_loaded` will need `against=` for this model."):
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
        baselines.attach(root, fingerprint, restored.baseline, restored.is_whole, others)


class NewNodes(NewObject):
    """The dict of objects that `load_partial` returns. Only "root" is the whole model."""

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        others = [node for name, node in result.items() if name != "root"]
        self._attach(result.get("root"), fingerprint, restored, *others)


@dataclass(frozen=True)
class NewKerasModel(NewObject):
    """What Keras's `load_model` returns."""

    may_be_a_part: bool = False  # Whether the caller has asked for other settings than the file's.

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        if self.skips_weights or not held.is_keras(result):  # Keras 2 loads any SavedModel.
            return super().compare(result, files)
        baseline, omitted, unused = checks.compare_with_file(result, files)
        faults = checks.position_problems(result, files, is_named_by_file=True)
        if not self.may_be_a_part:
            faults += unused
        problems = [
            *checks.omission_problems(result, omitted, files.place.name, "did not restore"),
            *faults,
            *checks.stale_state_problems(result, files.name),
        ]
        is_whole = not problems and not unused
        return Restored(replace(baseline, faults=faults), problems, is_whole)


@dataclass(frozen=True)
class ExistingModel(Destination):
    """The model that `load_weights` fills."""

    model: Any
    by_name: bool = False
    skips_mismatch: bool = False
    skipped: Sequence[object] = ()  # The layers that the caller has asked Keras to pass over.
    before: Mapping[Weight, TensorDigest] | None = None

    def before_load(self) -> "ExistingModel":
        with errors_logged(NO_FINGERPRINT):
            if held.is_keras(self.model):
                return replace(self, before=held.digests_of(held.weights_of(self.model)))
        return self

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        if self.before is None or self.skipped:
            return NOT_COMPARED
        excuse = self._why_a_part_may_be_meant(files)
        weights = held.weights_of(self.model)
        if not weights and files.model.computes_with():
            return self._without_weights(files)

        before = self._not_yet_from(files, self.before)
        baseline, omitted, unused = checks.compare_with_file(
            self.model, files, before, may_skip_layers=bool(excuse)
        )
        file, verb = files.place.name, "did not restore"
        left_out = checks.omission_problems(self.model, omitted, file, verb, excuse)
        only_in_file = [*unused, *checks.adapted_state_problems(self.model, files)]
        faults = []
        if not self.by_name:
            faults += checks.position_problems(self.model, files)
        problems = checks.stale_state_problems(self.model, files.name)
        if excuse and _fills_a_layer(weights, omitted.certain):
            _warn_of_part([*left_out, *only_in_file])
        else:
            problems += left_out
            faults += only_in_file
        problems += faults
        is_whole = not problems and not left_out and not only_in_file
        return Restored(replace(baseline, faults=faults), problems, is_whole)

    def _without_weights(self, files: CheckedFiles) -> Restored:
        cause = "was loaded into a model that has no weights yet"
        problem = Problem(files.name, messages.WEIGHTS_DIFFER, cause, _BUILD_IT)
        if files.place.kind in _RESTORED_LATER:
            _warn_of_part([problem])
            return NOT_COMPARED
        return Restored(missing=[problem], is_whole=False)

    def _why_a_part_may_be_meant(self, files: CheckedFiles) -> str:
        """These are the ways to load a part of a model on purpose, as for transfer learning."""
        reasons = []
        if self.by_name:
            reasons.append(_BY_NAME)
        if self.skips_mismatch:
            reasons.append(_MISMATCH)
        if files.place.kind in _RESTORED_LATER:
            reasons.append(messages.UNMATCHED)
        return " ".join(reasons)

    def _not_yet_from(
        self, files: CheckedFiles, before: Mapping[Weight, TensorDigest]
    ) -> dict[int, TensorDigest]:
        """A second load of one file changes nothing, and that is no sign of a skipped weight."""
        earlier = baselines.baseline_of(self.model)
        digests = {}
        for weight, digest in before.items():
            is_from_this_file = (
                earlier is not None
                and earlier.fingerprint == files.verdict.fingerprint
                and earlier.digest_of(weight.variable) == digest
            )
            if not is_from_this_file:
                digests[id(weight.variable)] = digest
        return digests

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        with errors_logged("A model that shares these weights may keep a stale fingerprint."):
            if held.is_keras(self.model):
                baselines.end_fingerprints(self._changed_variables(restored))
        baselines.attach(self.model, fingerprint, restored.baseline, restored.is_whole)

    def _changed_variables(self, restored: Restored) -> list[Any]:
        """If they were not compared, any may have a new value."""
        if self.before is None or restored.baseline is None:
            skipped = {id(layer) for layer in self.skipped}
            return [w.variable for w in held.weights_of(self.model) if id(w.layer) not in skipped]
        changed = []
        for weight, before in self.before.items():
            after = restored.baseline.digest_of(weight.variable)
            if after is not None and after != before:
                changed.append(weight.variable)
        return changed

    def after_failure(self, files: CheckedFiles | None) -> None:
        self.attach(None, None, NOT_COMPARED)  # Some of its weights may have been overwritten.
        if files and not self.by_name and held.is_keras(self.model):
            for problem in checks.position_problems(self.model, files):
                log(logging.WARNING, str(problem))


def _fills_a_layer(weights: Sequence[Weight], left_out: Sequence[Weight]) -> bool:
    """A load that fills no layer at all is a mistake, and not transfer learning."""
    unfilled = {id(weight.layer) for weight in left_out}
    return not left_out or any(id(weight.layer) not in unfilled for weight in weights)


def _warn_of_part(problems: Sequence[Problem]) -> None:
    for problem in problems:
        log(logging.WARNING, f"{NO_FINGERPRINT} {problem}")
