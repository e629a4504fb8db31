"""`verify_loaded`: whether an object in memory holds the weights of a model that may run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem, UsageError
from tf_fingerprint_ext.fingerprint import OPAQUE, Fingerprint
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.memory import layouts, messages, tracking, unused_weights
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.baselines import Baseline, baseline_of
from tf_fingerprint_ext.memory.checks import other_adapted_state, stale_state_problems
from tf_fingerprint_ext.memory.matching import TensorMatcher
from tf_fingerprint_ext.memory.messages import WEIGHTS_DIFFER, listed
from tf_fingerprint_ext.memory.weights import Digests, Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.models.records import Findings
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.text import printable, quoted
from tf_fingerprint_ext.verification.checking import Report
from tf_fingerprint_ext.verification.requirements import expected_by_the_gate

_RELOAD = "Load the model again."
_LOAD_THE_FILE = "Load the model from that file."
_CHANGED = "has changed since the load"
_NOT_LOADED = "did not come from the load"
_NOTHING_COMPARED = Problem(
    ".",
    "not-compared",
    "was not compared, since the object has no weights",
    "Build the model first. If it has no variables, check its outputs with a probe.",
)


@dataclass(frozen=True)
class _Differences:
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # On what could not be judged.


@dataclass(frozen=True)
class _Matching:
    """What is left once each weight has been looked for among a file's tensors."""

    differing: list[Weight]  # The file has another value in their place.
    absent: list[Weight]
    constants: list[Weight]  # They are absent too, but the code may set them.
    spare: list[bytes]  # The keys of the tensors that no weight matched.


def verify_loaded(model: Any, *, against: PathLike | EllipsisType = ...) -> Report:
    """Checks every byte of the weights of an object in memory, and that it is still approved.

    The approved lists in force are read again, so a health check can find a revoked model.

    Args:
        model: A Keras model, a loaded SavedModel or any trackable. For a session, a TFLite
            interpreter or a model from Orbax, only the approval is checked.
        against: The path of a model that is not opaque, which must hold each weight. Without it,
            each weight must still be what a checked load put there.

    Returns:
        A report. Problems with weights have the kind "weights-differ". It is `partial` if some
        weight could not be judged, and false, with the kind "not-compared", if the object has no
        weights. A model that the lists no longer admit has a problem of the kind "unexpected-id".

    Raises:
        FingerprintError: `against` is not a model, no checked load gave `model` and there is no
            `against`, or `model` has no weights that can be read. Also if a list or a signers file
            in force cannot be used.
    """
    candidates = tracking.with_wrapped(model)
    if against is ...:
        for root in candidates:
            if baseline := baseline_of(root):
                report = _verify_since_load(root, baseline)
                return _with_approval(report, [baseline.fingerprint])
        if loaded := tracking.last_checked_load(model):
            return _verify_approval_only(model, loaded)
        raise UsageError(
            "No checked load gave this object its weights. Load it with tfe.load or "
            "tfe.load_model while the flag is on, or pass `against=` with the path of a model."
        )
    for root in candidates:
        if held.is_keras(root) or hasattr(type(root), "_trackable_children"):
            return _verify_against(root, against)
    raise UsageError(
        f"`model` is of the type {quoted(type(model).__name__)}. Give a Keras model, a loaded "
        "SavedModel or another trackable object. To check files, use tfe.verify."
    )


def _verify_since_load(root: Any, baseline: Baseline) -> Report:
    weights = held.weights_of(root)
    digests = _read(weights)
    if baseline.restored is None:
        differences = _compare_with_tensors(root, digests, baseline.tensors)
    else:
        differences = _compare_with_restored(weights, digests, baseline)
    return _report(baseline.path, baseline.fingerprint, root, weights, digests, differences)


def _verify_approval_only(model: Any, loaded: Fingerprint) -> Report:
    """For a session, an interpreter or an Orbax load, whose weights we cannot compare."""
    path = f"<{type(model).__name__}>"
    if not expected_by_the_gate():
        cause = "was not compared, since its weights cannot be, and no approved list is in force"
        problem = Problem(".", "not-compared", cause, "Check its files with tfe.verify.")
        return Report(path, (problem,), fingerprint=loaded)
    note = "Only its approval was checked, since its weights cannot be compared with its files."
    return _with_approval(Report(path, (), (note,), loaded, partial=True), [loaded])


def _verify_against(root: Any, path: PathLike) -> Report:
    try:
        place = locate(path)
        if place.kind == OPAQUE:
            raise UsageError(
                f"The weights of {printable(place.path)} are not read, as its kind is opaque, so "
                "nothing can be compared with them. Leave out `against=`, or give a Keras file."
            )
        stored = read_model(place)
        weights = held.weights_of(root)
        may_be_weightless = baseline_of(root) or (held.is_keras(root) and root.built)
        if not weights and stored.computes_with() and not may_be_weightless:
            raise _unreadable()
        digests = _read(weights)
        differences = _compare_with_file(root, digests, stored)
    except FingerprintMismatchError as error:
        return Report(error.path, error.problems)
    report = _report(stored.place.path, stored.fingerprint, root, weights, digests, differences)
    # What runs is the model that was loaded, whichever file its weights are compared with.
    if loaded := tracking.last_checked_load(root):
        return _with_approval(report, [loaded])
    return _with_approval(report, Findings.of(stored).fingerprints())


def _with_approval(report: Report, fingerprints: Iterable[Fingerprint | None]) -> Report:
    """Adds a problem unless each list in force admits one of the model's fingerprints."""
    known = [found for found in fingerprints if found]
    for expected in expected_by_the_gate():
        if not expected.match(known):
            cause = expected.why_not(known[0]) if known else "has no fingerprint to approve"
            remedy = "Take it out of service, and load an approved model."
            problem = Problem(".", "unexpected-id", cause, remedy)
            return replace(report, problems=(problem, *report.problems))
    return report


def _read(weights: list[Weight]) -> Digests:
    digests = held.digests_of(weights)
    if weights and not digests:
        raise _unreadable()
    return digests


def _unreadable() -> UsageError:
    return UsageError(
        "The object has no weights that can be read. Build the model first, and call this "
        "in eager mode, outside any tf.function."
    )


def _report(
    path: str,
    fingerprint: Fingerprint | None,
    root: Any,
    weights: list[Weight],
    digests: Digests,
    differences: _Differences,
) -> Report:
    problems, notes = list(differences.problems), list(differences.notes)
    if held.is_keras(root):
        problems += stale_state_problems(root, ".")
    if not digests and not problems:
        problems.append(_NOTHING_COMPARED)
    if unread := [weight for weight in weights if weight not in digests]:
        notes.append(f"This process cannot read {listed(unread)}.")
    return Report(path, tuple(problems), tuple(notes), fingerprint, partial=bool(notes))


def _problem(name: str, cause: str, remedy: str) -> Problem:
    return Problem(".", WEIGHTS_DIFFER, f"has the weight {quoted(name)}, which {cause}", remedy)


def _compare_with_restored(
    weights: list[Weight], digests: Digests, baseline: Baseline
) -> _Differences:
    """With the weights as they were read right after the load."""
    problems = list(baseline.faults)
    for weight, digest in digests.items():
        loaded = baseline.digest_of(weight.variable)
        if loaded is None:
            problems.append(_problem(weight.name, _NOT_LOADED, _RELOAD))
        elif loaded != digest:
            problems.append(_problem(weight.name, _CHANGED, _RELOAD))
    for name in baseline.names_missing_from(weights):
        problems.append(_problem(name, "is no longer in the model", _RELOAD))
    return _Differences(problems)


def _compare_with_tensors(
    root: Any, digests: Digests, tensors: Mapping[bytes, TensorDigest]
) -> _Differences:
    """With the digests that the loaded file had."""
    matching = _match(root, digests, tensors, None)
    problems = [_problem(weight.name, _CHANGED, _RELOAD) for weight in matching.differing]
    problems += [_problem(weight.name, _NOT_LOADED, _RELOAD) for weight in matching.absent]
    return _Differences(problems, _notes_on_constants(matching))


def _compare_with_file(root: Any, digests: Digests, stored: Model) -> _Differences:
    matching = _match(root, digests, stored.tensors, stored)
    problems = []
    for weight in matching.differing:
        problems.append(_problem(weight.name, "the file holds otherwise", _LOAD_THE_FILE))
    for weight in matching.absent:
        problems.append(_problem(weight.name, "the file lacks", _LOAD_THE_FILE))
    if held.is_keras(root) and not problems:
        problems += _only_in_file(root, digests, stored)
    notes = _notes_on_constants(matching)
    if matching.spare and not problems:
        names = messages.tensor_names(stored, matching.spare)
        notes.append(f"The file also holds {names}, which the model has no variable for.")
    return _Differences(problems, notes)


def _only_in_file(model: Any, digests: Digests, stored: Model) -> list[Problem]:
    problems = []
    layer_weights = {
        **unused_weights.weights_by_path(model, stored.tensors),
        **unused_weights.weights_by_position(stored.tensors),
    }
    if keys := unused_weights.find_unused(model, digests, layer_weights):
        problems.append(messages.unused(".", stored, keys))
    problems += other_adapted_state(model, stored, ".")
    return problems


def _notes_on_constants(matching: _Matching) -> list[str]:
    if not matching.constants:
        return []
    return [f"The file lacks {listed(matching.constants)}. They cannot be trained."]


def _match(
    root: Any, digests: Digests, tensors: Mapping[bytes, TensorDigest], stored: Model | None
) -> _Matching:
    """By place where the layout tells it, as values cannot show that two weights were swapped."""
    matcher = TensorMatcher(tensors)
    keys = layouts.keys_of(root, digests, tensors, layouts.legacy_of(stored))
    differing = []
    for weight, key in keys.items():
        matcher.match_key(key)
        is_equal = tensors[key].digest == digests[weight].digest
        if not is_equal and not (stored and matcher.casts_to(stored, key, digests[weight])):
            differing.append(weight)

    without_a_key = [weight for weight in digests if weight not in keys]
    unmatched = _match_by_value(without_a_key, digests, matcher, stored)
    if stored:
        spare = matcher.unmatched(stored.computes_with())
    else:
        spare = matcher.unmatched(key for key, tensor in tensors.items() if tensor.shape)
    spare_shapes = {tensors[key].shape for key in spare}
    absent, constants = [], []
    for weight in unmatched:
        if digests[weight].shape in spare_shapes:
            differing.append(weight)
        elif matcher.holds(digests[weight]):
            continue  # An export of Keras 3 holds a weight twice, where another file holds it once.
        elif weight.trainable or (weight.is_frozen and not weight.is_plain_tf_variable):
            absent.append(weight)
        else:
            constants.append(weight)
    return _Matching(differing, absent, constants, spare)


def _match_by_value(
    weights: list[Weight], digests: Digests, matcher: TensorMatcher, stored: Model | None
) -> list[Weight]:
    """Returns the weights that match no tensor."""
    not_equal = [weight for weight in weights if not matcher.match(digests[weight])]
    merged = set(matcher.match_lora(not_equal))
    not_merged = [weight for weight in not_equal if weight not in merged]
    if stored is None:
        return not_merged
    return [weight for weight in not_merged if not matcher.match_cast(stored, digests[weight])]
