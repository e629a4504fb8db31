"""Holds the model in memory against the file that it was just saved to or loaded from."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from absl import logging

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.integration import binding, left_out, tracking
from tf_fingerprint_ext.integration import held_weights as held
from tf_fingerprint_ext.integration.accounting import Digests
from tf_fingerprint_ext.integration.held_weights import HeldWeight
from tf_fingerprint_ext.integration.left_out import Omissions, find_omissions, problems_of
from tf_fingerprint_ext.integration.runtime import log, tolerated
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.text import printable, quoted, some
from tf_fingerprint_ext.verification.checking import Examination
from tf_fingerprint_ext.verification.policy import Policy

_NO_FINGERPRINT = "The loaded model gets no fingerprint."
_BY_NAME = "`by_name=True` skips each layer whose name is not in the file. Compare the names."
_MISMATCH = "`skip_mismatch=True` skips each layer that does not fit the file's weights."
_UNMATCHED = "The checkpoint has nothing under their attributes' names. Compare the two objects."


@dataclass(frozen=True)
class Inspection(Examination):
    """An examination for a load. It keeps the digests of tensors where it drops the model."""

    tensors: Mapping[bytes, TensorDigest] | None = None  # None if a record was trusted.

    @functools.cached_property
    def model(self) -> Model:
        return self.findings.model or read_model(self.place, self.snapshot)

    def stored_tensors(self) -> Mapping[bytes, TensorDigest]:
        if self.tensors is not None:
            return self.tensors
        record = kind_of(self.place).read_record(self.place, self.snapshot)
        return record.tensors if record and record.tensors else self.model.tensors


@dataclass(frozen=True)
class Baseline:
    """What a load put into an object, for `verify_loaded`."""

    path: str
    fingerprint: Fingerprint | None
    tensors: Mapping[bytes, TensorDigest] = field(default_factory=dict)
    # If the weights were read after the load, the digest of each restored one, and their names.
    restored: tracking.IdentityMap[tuple[int, TensorDigest]] | None = None
    names: Sequence[str] = ()


_baselines: tracking.IdentityMap[Baseline | None] = tracking.IdentityMap()


def baseline_of(loaded: object) -> Baseline | None:
    return _baselines.get(loaded)


def end_fingerprints(overwritten: Iterable[object]) -> None:
    """Of these objects and of each Keras model that holds one. A part does not know its owners."""
    gone = {id(part) for part in overwritten}
    for root in tracking.with_a_fingerprint():
        layers = held.layers_in(root) if held.is_keras(root) else []
        variables = [variable for layer in layers for variable in held.own_variables(layer)]
        if not gone.isdisjoint(map(id, [root, *layers, *variables])):
            LoadCheck().mark(root, None)


class LoadCheck:
    """For one load of a SavedModel. TensorFlow fails unless it restores every variable."""

    def __init__(self) -> None:
        self.baseline: Baseline | None = None
        self.is_whole = True

    def begin(self) -> None:
        """Runs before the library's loader."""

    def failed(self, seen: Inspection) -> None:
        """Runs if that raised."""

    def confirm(self, result: Any, seen: Inspection, policy: Policy) -> None:
        """Raises FingerprintMismatchError if the result must not be used."""
        with tolerated(True, "`verify_loaded` will need `against=` for this model."):
            found = seen.verdict.fingerprint
            self.baseline = Baseline(seen.place.path, found, seen.stored_tensors())

    def mark(self, root: object, fingerprint: Fingerprint | None, *others: object) -> None:
        """The file is a parent even of a model that holds only a part of it."""
        tracking.mark_loaded(root, fingerprint, *others, is_whole=self.is_whole)
        _baselines.put(root, self.baseline if fingerprint else None)


class ModelCheck(LoadCheck):
    """For one call of Keras's `load_model`."""

    def confirm(self, result: Any, seen: Inspection, policy: Policy) -> None:
        refuses = policy.strict or bool(policy.expected)
        self.is_whole = False
        with tolerated(not refuses, _NO_FINGERPRINT):
            if not held.is_keras(result):  # Keras 2 loads any SavedModel.
                super().confirm(result, seen, policy)
                self.is_whole = True
                return
            _warn_of_positions(result, seen)
            self.baseline, omitted = _account(result, seen)
            problems = _report(result, omitted, seen.place.name, "did not restore")
            if problems and refuses:
                raise FingerprintMismatchError(seen.place.path, problems)
            _warn(problems, _NO_FINGERPRINT)
            self.is_whole = not problems


class WeightsCheck(LoadCheck):
    """For one call of `load_weights`. It never raises, as a partial load may be on purpose."""

    def __init__(
        self, model: Any, by_name: bool, skips_mismatch: bool, skipped: Iterable[object]
    ) -> None:
        super().__init__()
        self._model, self._by_name, self._skips_mismatch = model, by_name, skips_mismatch
        self._skipped = list(skipped)  # The layers that the caller has asked Keras to pass over.
        self._before: dict[HeldWeight, TensorDigest] | None = None

    def begin(self) -> None:
        with tolerated(True, _NO_FINGERPRINT):
            if held.is_keras(self._model):
                self._before = held.digests_of(held.weights_of(self._model))

    def failed(self, seen: Inspection) -> None:
        self.mark(self._model, None)  # Some of its weights may have been overwritten.
        if not self._by_name and held.is_keras(self._model):
            _warn_of_positions(self._model, seen)

    def confirm(self, result: Any, seen: Inspection, policy: Policy) -> None:
        self.is_whole, model = False, self._model
        if self._before is None or self._skipped:
            return
        with tolerated(True, _NO_FINGERPRINT):
            is_swapped = not self._by_name and _warn_of_positions(model, seen)
            if not held.weights_of(model) and seen.model.computes_with():
                path = printable(seen.place.path)
                log(logging.WARNING, f"{_NO_FINGERPRINT} It has no weights yet to take {path}.")
                return
            self.baseline, omitted = _account(model, seen, self._not_yet_from(seen, self._before))
            causes = [_BY_NAME] * self._by_name + [_MISMATCH] * self._skips_mismatch
            causes += [_UNMATCHED] * kind_of(seen.place).by_tensorflow
            problems = _report(model, omitted, seen.place.name, "did not restore", " ".join(causes))
            _warn(problems, _NO_FINGERPRINT)
            self.is_whole = not problems and not is_swapped

    def mark(self, root: object, fingerprint: Fingerprint | None, *others: object) -> None:
        with tolerated(True, "A model that shares these weights may keep a stale fingerprint."):
            end_fingerprints(self._changed() if held.is_keras(root) else ())
        super().mark(root, fingerprint, *others)

    def _changed(self) -> list[Any]:
        """The variables that have new values. If they were not compared, any may have."""
        restored = self.baseline.restored if self.baseline else None
        if self._before is None or restored is None:
            weights = held.weights_of(self._model)
            return [w.variable for w in weights if not any(w.layer is s for s in self._skipped)]
        return [
            weight.variable
            for weight, before in self._before.items()
            if (entry := restored.get(weight.variable)) and before not in entry
        ]

    def _not_yet_from(
        self, seen: Inspection, before: Mapping[HeldWeight, TensorDigest]
    ) -> dict[int, TensorDigest]:
        """A second load of one file changes nothing, and that is no sign of a skipped weight."""
        earlier = baseline_of(self._model)
        restored = earlier and earlier.fingerprint == seen.verdict.fingerprint and earlier.restored
        return {
            id(weight.variable): digest
            for weight, digest in before.items()
            if not restored or digest not in (restored.get(weight.variable) or ())
        }


def _account(
    model: Any, seen: Inspection, before: Mapping[int, TensorDigest] | None = None
) -> tuple[Baseline, Omissions]:
    digests = held.digests_of(held.weights_of(model))
    # Keras's own layers fail unless `load_model` fills them, so a trusted file stays unparsed.
    is_trusted = before is None and seen.tensors is None
    if is_trusted and all(held.is_from_keras(type(layer)) for layer in held.layers_in(model)):
        omitted = Omissions()
    else:
        omitted = find_omissions(model, digests, seen.stored_tensors(), lambda: seen.model, before)
        if not omitted.certain:
            _warn_of_untaken(model, digests, seen)
    for weight in omitted.certain:
        del digests[weight]
    restored: tracking.IdentityMap[tuple[int, TensorDigest]] = tracking.IdentityMap()
    for number, (weight, digest) in enumerate(digests.items()):
        restored.put(weight.variable, (number, digest))
    names = [weight.name for weight in digests]
    return Baseline(seen.place.path, seen.verdict.fingerprint, {}, restored, names), omitted


def _warn_of_untaken(model: Any, digests: Digests, seen: Inspection) -> None:
    """It is not certain, since the model may never have computed with those layers."""
    keys = left_out.untaken(model, digests, seen.stored_tensors()) if digests else []
    if keys := sorted(set(keys).intersection(seen.model.computes_with() if keys else ())):
        names = seen.model.tensor_names()
        shown = some([quoted(names.get(key, key)) for key in keys])
        log(
            logging.WARNING,
            f"{printable(seen.place.path)} also holds {shown}, which the model has no layer for. "
            "Check that it is built as the saved one was, and that `get_config` gives every "
            "argument of a custom layer.",
        )


def _report(model: Any, omitted: Omissions, file: str, verb: str, cause: str = "") -> list[Problem]:
    """Warns of what may be a constant, and returns the problems that are certain."""
    for doubt in problems_of(model, omitted.constants, file or "The file", verb, cause):
        log(logging.WARNING, f"{doubt} This does no harm if the code sets them to constants.")
    return problems_of(model, omitted.certain, file or "The file", verb, cause)


def _warn(problems: Sequence[Problem], consequence: str) -> None:
    for problem in problems:
        log(logging.WARNING, f"{consequence} {problem}")


def _warn_of_positions(model: Any, seen: Inspection) -> bool:
    """Returns whether weights go to each other's places."""
    legacy = binding.legacy_of(seen.findings.model)
    wrong = list(binding.misbindings(model, legacy)) if legacy else []
    if wrong:
        pairs = some([f"{quoted(pair.stored)} goes to {quoted(pair.live)}" for pair in wrong])
        log(
            logging.WARNING,
            f"{printable(seen.place.path)} binds weights by position, and the names differ: "
            f"{pairs}. Build the layers in the order of the save, and set `trainable` as it was "
            "then, since freezing reorders the weights of a nested model.",
        )
    return any(pair.is_swap for pair in wrong)


def check_saved(model: Any, stored: Model, strict: bool) -> None:
    """A SavedModel needs no check: TensorFlow refuses a graph that uses an unsaved variable."""
    kind, path = kind_of(stored.place), stored.place.path
    if kind.by_tensorflow or not held.is_keras(model):
        return
    with tolerated(not strict, "The model is saved, but its weights were not checked."):
        # Keras 2 puts a vocabulary among the weights of the older layout.
        if not kind.holds_record and (held.is_keras3(model) or not binding.legacy_of(stored)):
            _warn_of_vocabularies(model, path)
        digests = held.digests_of(held.weights_of(model))
        omitted = find_omissions(model, digests, stored.tensors, lambda: stored)
        problems = _report(model, omitted, stored.place.name, "lacks")
        if problems and strict:
            raise FingerprintMismatchError(path, problems)
        _warn(problems, "The model is saved, but not all of it.")


def _warn_of_vocabularies(model: Any, path: str) -> None:
    if names := left_out.learned_vocabularies(model):
        log(
            logging.WARNING,
            f"{printable(path)} does not hold the vocabulary of {some(list(map(quoted, names)))}. "
            "Save the whole model as a .keras file, or give the layer `vocabulary=`.",
        )


def check_restored(checkpoint: Any, status: Any, path: str) -> None:
    """TensorFlow notes which objects a restore has matched, so no weight needs to be read."""
    matched = getattr(getattr(status, "_checkpoint", None), "object_by_proto_id", None)
    if matched is None:  # There was no checkpoint, or one of TensorFlow 1.
        return
    parts = list(matched.values())
    end_fingerprints(inner for part in parts for inner in tracking.with_wrapped(part))
    restored = {id(held.backing(part)) for part in parts if hasattr(part, "assign")}
    roots = checkpoint, checkpoint._saver._graph_view.root  # They differ if it was given a root.
    weights = {id(held.backing(w.variable)): w for root in roots for w in held.weights_of(root)}
    missing = [weight for number, weight in weights.items() if number not in restored]
    if missing:
        cause = f"did not restore {left_out.listed(missing)}"
        log(logging.WARNING, str(Problem(path, left_out.WEIGHTS_DIFFER, cause, _UNMATCHED)))
