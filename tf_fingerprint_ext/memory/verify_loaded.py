"""`verify_loaded`: whether an object in memory holds the weights of a stored model."""

from collections.abc import Iterator, Mapping
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem, UsageError
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.memory import layouts, tracking
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.checks import Baseline, baseline_of
from tf_fingerprint_ext.memory.matching import Digests, TensorMatcher
from tf_fingerprint_ext.memory.omissions import WEIGHTS_DIFFER, listed
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.text import quoted, some
from tf_fingerprint_ext.verification.checking import Report

_RELOAD = "Load the model again."
_CHANGED, _NOT_LOADED = "has changed since the load", "did not come from the load"


def verify_loaded(model: Any, *, against: PathLike | EllipsisType = ...) -> Report:
    """Checks every byte of the weights of a Keras model, a loaded SavedModel or any trackable.

    Without `against`, each weight must still be what a checked load put there, and no file is
    read. With the path of a model of any kind, each must be in that model. Problems with weights
    have the kind "weights-differ". The report is `partial` if some weight could not be judged.

    Raises:
        FingerprintError: `against` is not a model, no checked load gave `model` and there is no
            `against`, or `model` has no weights that can be read.
    """
    candidates = tracking.with_wrapped(model)
    if against is ...:
        for root in candidates:
            if baseline := baseline_of(root):
                return _since_load(root, baseline)
        raise UsageError(
            "No checked load gave this object its weights. Load it with tfe.load or "
            "tfe.load_model while the flag is on, or pass `against=` with the path of a model."
        )
    root = next((c for c in candidates if held.is_keras(c) or _is_trackable(c)), None)
    if root is None:
        raise UsageError(
            f"`model` is of the type {quoted(type(model).__name__)}. Give a Keras model, a loaded "
            "SavedModel or another trackable object. To check files, use tfe.verify."
        )
    try:
        stored = read_model(locate(against))
        problems, notes = _compare(root, stored.tensors, stored)
    except FingerprintMismatchError as error:
        return Report(error.path, error.problems)
    return Report(stored.place.path, problems, notes, stored.fingerprint, bool(notes))


def _is_trackable(obj: object) -> bool:
    return hasattr(type(obj), "_trackable_children")


def _since_load(root: Any, baseline: Baseline) -> Report:
    if baseline.restored is None:
        problems, notes = _compare(root, baseline.tensors, None)
    else:
        weights = held.weights_of(root)
        digests, notes = _read(weights, bool(baseline.names))
        loaded = {weight: baseline.restored.get(weight.variable) for weight in weights}
        causes = [
            (weight.name, _CHANGED if loaded[weight] else _NOT_LOADED)
            for weight, digest in digests.items()
            if digest not in (loaded[weight] or ())
        ]
        present = {then[0] for then in loaded.values() if then}
        gone = (name for number, name in enumerate(baseline.names) if number not in present)
        causes += [(name, "is no longer in the model") for name in gone]
        problems = tuple(_problem(name, cause, _RELOAD) for name, cause in causes)
    return Report(baseline.path, problems, notes, baseline.fingerprint, bool(notes))


def _problem(name: str, cause: str, remedy: str) -> Problem:
    return Problem(".", WEIGHTS_DIFFER, f"has the weight {quoted(name)}, which {cause}", remedy)


def _read(weights: list[Weight], needs_some: bool) -> tuple[Digests, tuple[str, ...]]:
    digests = held.digests_of(weights)
    if needs_some and not digests:
        raise UsageError(
            "The object has no weights that can be read. Build the model first, and call this "
            "in eager mode, outside any tf.function."
        )
    unread = [weight for weight in weights if weight not in digests]
    return digests, (f"This process cannot read {listed(unread)}.",) if unread else ()


def _compare(
    root: Any, tensors: Mapping[bytes, TensorDigest], stored: Model | None
) -> tuple[tuple[Problem, ...], tuple[str, ...]]:
    """The problems, and a note on each thing that could not be judged."""
    wanted = stored.computes_with() if stored else [key for key in tensors if tensors[key].shape]
    weights = held.weights_of(root)
    if wanted and not weights and not held.is_keras(root) and baseline_of(root):
        # Its state is in tables, in seeds or in the reference variables of TensorFlow 1.
        return (), ("The loaded object shows no variables, so nothing was compared.",)
    is_weightless = not weights and held.is_keras(root) and root.built  # As a lone lookup is.
    digests, notes = _read(weights, bool(wanted) and not is_weightless)
    matcher = TensorMatcher(tensors)
    keys = dict(_keys(root, digests, tensors, stored))
    for key in keys.values():
        matcher.match_key(key)

    def is_at(key: bytes, digest: TensorDigest) -> bool:
        is_equal = tensors[key].digest == digest.digest
        return is_equal or (stored is not None and matcher.casts_to(stored, key, digest))

    differing = [weight for weight, key in keys.items() if not is_at(key, digests[weight])]
    missing = matcher.match_all((weight for weight in digests if weight not in keys), digests)
    missing = matcher.without_adapted(missing)
    if stored:
        missing = [weight for weight in missing if not matcher.match_cast(stored, digests[weight])]
    spare = matcher.unmatched(wanted)
    shapes = {tensors[key].shape for key in spare}
    differing += [weight for weight in missing if digests[weight].shape in shapes]
    # An export of Keras 3 holds a weight twice, where another file holds it once.
    absent = [
        w for w in missing if digests[w].shape not in shapes and not matcher.holds(digests[w])
    ]
    if constants := [weight for weight in absent if _may_be_constant(weight)]:
        notes += (f"The file lacks {listed(constants)}. They cannot be trained.",)
    if stored and spare and not differing:
        names = stored.tensor_names()
        shown = some([quoted(names.get(key, key)) for key in spare])
        notes += (f"The file also holds {shown}, which the model has no variable for.",)
    remedy = "Load the model from that file." if stored else _RELOAD
    other, lacking = ("the file holds otherwise", "the file lacks")
    if stored is None:
        other, lacking = _CHANGED, _NOT_LOADED
    problems = [_problem(weight.name, other, remedy) for weight in differing]
    problems += [_problem(w.name, lacking, remedy) for w in absent if not _may_be_constant(w)]
    return tuple(problems), notes


def _may_be_constant(weight: Weight) -> bool:
    return not weight.trainable and getattr(weight.layer, "trainable", True)


def _keys(
    root: Any, digests: Digests, tensors: Mapping[bytes, TensorDigest], stored: Model | None
) -> Iterator[tuple[Weight, bytes]]:
    """Values alone cannot show that two weights have changed places."""
    by_layout = layouts.keys_of(root, layouts.legacy_of(stored))
    for weight in digests:
        keys = [layout.get(id(held.backing(weight.variable))) for layout in by_layout]
        keys.append(held.variable_name(weight.variable).encode())  # As TensorFlow 1 has it.
        if key := next((key for key in keys if key and key in tensors), None):
            yield weight, key
