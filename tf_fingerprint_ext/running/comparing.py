"""Compares two whole models: it loads them, runs every signature, and joins the verdicts."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tf_fingerprint_ext.comparison import diffing, reach
from tf_fingerprint_ext.comparison.changes import Diff
from tf_fingerprint_ext.comparison.gates import Rules
from tf_fingerprint_ext.comparison.measures import FAILED, PASSED, UNDECIDED
from tf_fingerprint_ext.comparison.model_or_record import side_of
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.running import onnx_runner
from tf_fingerprint_ext.running.agreement import LabelScore, OutputComparison
from tf_fingerprint_ext.running.arrays import names_text
from tf_fingerprint_ext.running.data.opening import Data
from tf_fingerprint_ext.running.data.source import MisfitError
from tf_fingerprint_ext.running.launching import launched
from tf_fingerprint_ext.running.pairing import SignaturePairs, pair_signatures
from tf_fingerprint_ext.running.precision import full_precision
from tf_fingerprint_ext.running.recording import Probe
from tf_fingerprint_ext.running.reference import as_reference, run_reference
from tf_fingerprint_ext.running.runner import (
    TOLERANCE,
    InconclusiveError,
    RunError,
    Runner,
    Runners,
    RunOptions,
)
from tf_fingerprint_ext.running.scoring import Limits
from tf_fingerprint_ext.running.targets import MOST_KEYS, find_targets
from tf_fingerprint_ext.running.trials import compare_with_probe
from tf_fingerprint_ext.text import printable, quoted, some

_WORST_FIRST = (FAILED, UNDECIDED, PASSED)
_CHOOSE = "To judge one signature alone, name it with --signature"
_NOT_PREPROCESSED = (
    "the preset's preprocessor changed, and cannot be run. Add --signature task to judge the task "
    "alone"
)

Results = dict[str | None, OutputComparison]  # By the old model's signature.


@dataclass(frozen=True)
class Request:
    data: Data | None = None  # None for generated inputs.
    limits: Limits = field(default_factory=Limits)
    options: RunOptions = field(default_factory=RunOptions)
    diff: Diff | None = None  # The static diff of the two models, if the caller has it.


@contextlib.contextmanager
def _recorded_in(results: Results, key: str | None) -> Iterator[None]:
    """A model that fails is a result, and no error."""
    try:
        yield
    except InconclusiveError as error:
        results[key] = OutputComparison(UNDECIDED, (str(error),))
    except RunError as error:
        results[key] = OutputComparison(FAILED, (f"the new model {error}",))


def compare_models(old: Any, new: Any, request: Request) -> OutputComparison:
    """Each side is what `launching.runnable` gave."""
    results: Results = {}
    with _recorded_in(results, None), contextlib.ExitStack() as stack:
        with as_reference():
            olds = stack.enter_context(launched(old, replace(request.options, is_reference=True)))
        news = stack.enter_context(launched(new, request.options))
        stack.enter_context(full_precision())
        pairs = pair_signatures(_identities(olds), _identities(news), request.options.signature)
        runners = {old_key: (olds[old_key], news[new_key]) for old_key, new_key in pairs.keys}
        found = _joined(_run_signatures(runners, request), pairs)
        if request.data is not None:
            found = replace(found, notes=(*found.notes, *dict.fromkeys(request.data.source.notes)))
        if found and _skipped_changed_preprocessing(old, new, olds, request):
            found = replace(found, verdict=UNDECIDED, reasons=(_NOT_PREPROCESSED,))
        if _may_have_missed_a_change(found, old, new, request):
            diff = request.diff
            if diff is None:
                diff = diffing.compare(side_of(old), side_of(new), Rules())
            if doubt := _unreached_change(found, diff, runners, request.limits):
                found = replace(found, verdict=UNDECIDED, reasons=(doubt,))
        return found
    return results[None]


def _identities(runners: Runners) -> dict[str | None, Any]:
    return {key: runner.identity() for key, runner in runners.items()}


def _run_signatures(
    runners: Mapping[str | None, tuple[Runner, Runner]], request: Request
) -> Results:
    """A signature that the data does not fit gets generated inputs. Labels judge only one."""
    results: Results = {}
    misfits: dict[str | None, MisfitError] = {}
    has_labels = request.data is not None and request.data.has_labels
    for key, (old, new) in runners.items():
        with _recorded_in(results, key):
            if has_labels and results:
                raise InconclusiveError("the labels judge another signature")
            try:
                recording = run_reference(old, key, request.data, new)
                results[key] = compare_with_probe(recording, new, request.limits)
            except MisfitError as error:
                misfits[key] = error
    if not results:
        raise next(iter(misfits.values()))
    for key in misfits:
        with _recorded_in(results, key):
            if has_labels:
                raise InconclusiveError("the labelled data does not fit")
            old, new = runners[key]
            found = compare_with_probe(run_reference(old, key, None, new), new, request.limits)
            note = f"The data does not fit {quoted(str(key))}, which got generated inputs."
            results[key] = replace(found, notes=(note, *found.notes))
    return results


def _joined(results: Results, pairs: SignaturePairs) -> OutputComparison:
    """The worst verdict stands, with its rows. The outputs and reasons are those of all."""
    worst = min(results.values(), key=lambda result: _WORST_FIRST.index(result.verdict))
    if len(results) > 1:
        outputs, reasons = [], []
        notes: list[str] = []
        labels: list[LabelScore] = []
        for key, result in results.items():
            outputs += [replace(output, name=f"{key}/{output.name}") for output in result.outputs]
            reasons += [f"in the signature {quoted(str(key))}, {text}" for text in result.reasons]
            notes += result.notes
            labels += result.labels
        if worst.verdict == UNDECIDED:
            notes.append(f"{_CHOOSE}.")
        worst = replace(
            worst,
            outputs=tuple(outputs),
            reasons=tuple(reasons),
            notes=tuple(notes),
            labels=tuple(labels),
        )
    all_notes = list(worst.notes)
    if pairs.only_new:
        all_notes.append(f"Not run, as only the new model has it: {names_text(pairs.only_new)}.")
    if pairs.only_old and worst.verdict == PASSED:
        reason = f"the new model has no signature {names_text(pairs.only_old)}. {_CHOOSE}"
        worst = replace(worst, verdict=UNDECIDED, reasons=(reason,))
    return replace(worst, notes=tuple(dict.fromkeys(all_notes)))


def _skipped_changed_preprocessing(old: Any, new: Any, olds: Runners, request: Request) -> bool:
    if request.options.signature or not isinstance(old, Model) or not isinstance(new, Model):
        return False
    is_skipped = any(runner.skips_preprocessing for runner in olds.values())
    return is_skipped and bool(new.pinned) and reach.has_other_preprocessing(old, new)


def _may_have_missed_a_change(
    found: OutputComparison, old: Any, new: Any, request: Request
) -> bool:
    """Whether two files of one kind differ, and were asked to agree, and no difference showed."""
    if not found or not isinstance(old, Model) or not isinstance(new, Model):
        return False
    if found.tolerance is None or found.min_agreement is not None or found.labels:
        return False
    if old.fingerprint.kind != new.fingerprint.kind or old.fingerprint == new.fingerprint:
        return False
    return request.options.signature is None and _largest_error(found) <= TOLERANCE


def _largest_error(found: OutputComparison) -> float:
    return max((output.error for output in found.outputs), default=0.0)


def _unreached_change(
    found: OutputComparison,
    diff: Diff,
    runners: Mapping[str | None, tuple[Runner, Runner]],
    limits: Limits,
) -> str:
    """Says why the pass proves nothing. Empty if it stands."""
    if not reach.may_change_outputs(diff):
        return ""
    error = _largest_error(found)
    if not found.generated:
        aimed = _run_signatures(runners, Request(limits=limits)).values()
        if any(result.verdict == FAILED for result in aimed):
            return (
                "the models agree on your rows, but not on generated ones, so your rows do not "
                "reach what changed. Run without --inputs to see it, or add --min-agreement to "
                "judge by your rows alone"
            )
        error = max(error, *(_largest_error(result) for result in aimed))
    if not error and diff.new.kind == OPAQUE and not _have_the_same_constants(runners):
        return (
            "the outputs are equal to the last bit, but the files' constants may differ, so "
            "perhaps no input reached a change. Give inputs that do, or add --min-agreement to "
            "judge by these alone"
        )
    changes = reach.settings_and_weights(diff)
    if error or not changes or _ran_all_changed_keys(runners):
        return ""
    return (
        f"the outputs are equal to the last bit, so no input reached {some(changes, 3, '; ')}. "
        "Give inputs that do, or add --min-agreement to judge by these alone"
    )


def _have_the_same_constants(runners: Mapping[str | None, tuple[Runner, Runner]]) -> bool:
    old, new = next(iter(runners.values()))
    digests = old.constant_digests()
    return digests is not None and digests == new.constant_digests()


def _ran_all_changed_keys(runners: Mapping[str | None, tuple[Runner, Runner]]) -> bool:
    """A vocabulary that is reordered together with its table gives the very same outputs."""
    old, new = next(iter(runners.values()))
    return 0 < len(find_targets(old.contents(), new.contents()).changed_keys) <= MOST_KEYS


def check_probe(probe: Probe, new: Any, request: Request, pin: str | None) -> OutputComparison:
    """`pin` is the new model's, if it is known."""
    has_exported_order = onnx_runner.LIBRARY in probe.libraries  # The file has no field for it.
    recordings = {}
    for stored in probe.recordings:
        traits = replace(stored.traits, has_exported_order=has_exported_order)
        recordings[stored.signature] = replace(stored, traits=traits)
    wanted = request.options.signature
    if wanted is not None and wanted not in recordings and None not in recordings:
        keys = names_text([str(key) for key in recordings])
        raise UsageError(f"The probe is of {keys}. Name no other signature.")
    results: Results = {}
    libraries: Mapping[str, str] = {}
    with _recorded_in(results, None), launched(new, request.options) as news, full_precision():
        libraries = next(iter(news.values())).libraries
        pairs = pair_signatures({key: key for key in recordings}, _identities(news), wanted)
        by_signature: Results = {}
        for old_key, new_key in pairs.keys:
            with _recorded_in(by_signature, old_key):
                recording, runner = recordings[old_key], news[new_key]
                by_signature[old_key] = compare_with_probe(recording, runner, request.limits)
        results[None] = _joined(by_signature, pairs)
    found = results[None]
    if found:
        return found
    return replace(found, notes=(*_changes_since(probe, pin, libraries), *found.notes))


def _changes_since(probe: Probe, pin: str | None, libraries: Mapping[str, str]) -> Iterator[str]:
    if probe.pin and pin and probe.pin != pin:
        yield printable(f"The probe was made from another model, {probe.pin}.")
    elif probe.pin and pin:
        yield "The probe was made from this very model, so suspect a library or custom code."
    if libraries and dict(probe.libraries) != dict(libraries):
        then, now = _versions_text(probe.libraries), _versions_text(libraries)
        yield printable(f"The probe was made with {then}, and this is {now}.")


def _versions_text(libraries: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in libraries.items())
