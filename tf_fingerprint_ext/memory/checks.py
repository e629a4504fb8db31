"""Compares the in-memory weights with the file that they were just saved to or loaded from."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from absl import logging

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.memory import layouts, omissions, tracking
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.matching import Digests
from tf_fingerprint_ext.memory.omissions import Omissions, find_omissions, problems_of
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.text import printable, quoted, some
from tf_fingerprint_ext.verification.checking import Examination

NO_FINGERPRINT = "The loaded model gets no fingerprint."
UNMATCHED = "The checkpoint has nothing under their attributes' names. Compare the two objects."


@dataclass(frozen=True)
class CheckedFiles(Examination):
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


def attach(
    root: object,
    fingerprint: Fingerprint | None,
    baseline: Baseline | None = None,
    is_whole: bool = True,
    others: Iterable[object] = (),
) -> None:
    """Notes what a load gave. The file is a parent even of a model that holds only a part of it."""
    tracking.mark_loaded(root, fingerprint, *others, is_whole=is_whole)
    _baselines.put(root, baseline if fingerprint else None)


def end_fingerprints(overwritten: Iterable[object]) -> None:
    """Of these objects and of each Keras model that holds one. A part does not know its owners."""
    gone = {id(part) for part in overwritten}
    for root in tracking.with_a_fingerprint():
        layers = held.layers_in(root) if held.is_keras(root) else []
        variables = [variable for layer in layers for variable in held.own_variables(layer)]
        if not gone.isdisjoint(map(id, [root, *layers, *variables])):
            attach(root, None)


def compare_with_file(
    model: Any, files: CheckedFiles, before: Mapping[int, TensorDigest] | None = None
) -> tuple[Baseline, Omissions]:
    digests = held.digests_of(held.weights_of(model))
    # Keras's own layers fail unless `load_model` fills them, so a trusted file stays unparsed.
    is_trusted = before is None and files.tensors is None
    if is_trusted and all(held.is_from_keras(type(layer)) for layer in held.layers_in(model)):
        omitted = Omissions()
    else:
        omitted = find_omissions(
            model, digests, files.stored_tensors(), lambda: files.model, before
        )
        if not omitted.certain:
            _warn_of_untaken(model, digests, files)
    for weight in omitted.certain:
        del digests[weight]
    restored: tracking.IdentityMap[tuple[int, TensorDigest]] = tracking.IdentityMap()
    for number, (weight, digest) in enumerate(digests.items()):
        restored.put(weight.variable, (number, digest))
    names = [weight.name for weight in digests]
    return Baseline(files.place.path, files.verdict.fingerprint, {}, restored, names), omitted


def _warn_of_untaken(model: Any, digests: Digests, files: CheckedFiles) -> None:
    """It is not certain, since the model may never have computed with those layers."""
    keys = omissions.untaken(model, digests, files.stored_tensors()) if digests else []
    if keys := sorted(set(keys).intersection(files.model.computes_with() if keys else ())):
        names = files.model.tensor_names()
        shown = some([quoted(names.get(key, key)) for key in keys])
        log(
            logging.WARNING,
            f"{printable(files.place.path)} also holds {shown}, which the model has no layer for. "
            "Check that it is built as the saved one was, and that `get_config` gives every "
            "argument of a custom layer.",
        )


def omission_problems(
    model: Any, omitted: Omissions, file: str, verb: str, cause: str = ""
) -> list[Problem]:
    """Warns of what may be a constant, and returns the problems that are certain."""
    for doubt in problems_of(model, omitted.constants, file or "The file", verb, cause):
        log(logging.WARNING, f"{doubt} This does no harm if the code sets them to constants.")
    return problems_of(model, omitted.certain, file or "The file", verb, cause)


def warn_of_positions(model: Any, files: CheckedFiles) -> bool:
    """Returns whether weights go to each other's places."""
    legacy = layouts.legacy_of(files.findings.model)
    wrong = list(layouts.misbindings(model, legacy)) if legacy else []
    if wrong:
        pairs = some([f"{quoted(pair.stored)} goes to {quoted(pair.live)}" for pair in wrong])
        log(
            logging.WARNING,
            f"{printable(files.place.path)} binds weights by position, and the names differ: "
            f"{pairs}. Build the layers in the order of the save, and set `trainable` as it was "
            "then, since freezing reorders the weights of a nested model.",
        )
    return any(pair.is_swap for pair in wrong)


def unsaved_weights(model: Any, stored: Model) -> list[Problem]:
    """What the file lacks. TensorFlow itself refuses a graph that uses an unsaved variable."""
    kind, file = kind_of(stored.place), stored.place.name
    if kind.by_tensorflow or not held.is_keras(model):
        return []
    digests = held.digests_of(held.weights_of(model))
    omitted = find_omissions(model, digests, stored.tensors, lambda: stored)
    problems = omission_problems(model, omitted, file, "lacks")
    # Keras 2 puts a vocabulary among the weights of the older layout.
    if kind.holds_record or (not held.is_keras3(model) and layouts.legacy_of(stored)):
        return problems
    if names := omissions.learned_vocabularies(model):
        cause = f"does not hold the vocabulary of {some([quoted(name) for name in names])}"
        remedy = "Save the whole model as a .keras file, or give the layer `vocabulary=`."
        problem = Problem(file, omissions.WEIGHTS_DIFFER, cause, remedy)
        if stored.settings() is not None:
            return [*problems, problem]
        # Weights alone go into a model that the user's code builds, and may adapt again.
        log(logging.WARNING, str(problem))
    return problems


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
        cause = f"did not restore {omissions.listed(missing)}"
        log(logging.WARNING, str(Problem(path, omissions.WEIGHTS_DIFFER, cause, UNMATCHED)))
