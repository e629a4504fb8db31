"""`compare_outputs`, `probe`, and the check of a loaded model against a probe."""

import contextlib
import math
import numbers
from dataclasses import replace
from typing import Any

from tf_fingerprint_ext.comparison.changes import Diff
from tf_fingerprint_ext.errors import Problem, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.running import pairing, probe_file, reference
from tf_fingerprint_ext.running.agreement import OutputComparison
from tf_fingerprint_ext.running.comparing import Request, check_probe, compare_models
from tf_fingerprint_ext.running.data.opening import Data, open_source, with_labels
from tf_fingerprint_ext.running.data.source import OWN_LABELS, MisfitError
from tf_fingerprint_ext.running.launching import is_path, launched, runnable
from tf_fingerprint_ext.running.precision import full_precision
from tf_fingerprint_ext.running.recording import Probe, Recording
from tf_fingerprint_ext.running.runner import (
    TOLERANCE,
    InconclusiveError,
    Runner,
    Runners,
    RunOptions,
)
from tf_fingerprint_ext.running.scoring import DEFAULT_MAX_DROP, Limits
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.text import printable, quoted
from tf_fingerprint_ext.verification.policy import OUTPUTS_DIFFER


def compare_outputs(
    old: Any,
    new: Any,
    *,
    inputs: Any = None,
    labels: Any = None,
    tolerance: float | None = None,
    min_agreement: float | None = None,
    max_drop: float | None = None,
    signature: str | None = None,
    trust: bool = False,
) -> OutputComparison:
    """Runs two models on the same inputs, and compares their outputs.

    Args:
        old: A path, a model in memory, a function of numpy arrays, or the path of a probe.
        new: The same, but no probe.
        inputs: A path, an array, a dict or tuple of arrays, a DataFrame or a `tf.data.Dataset`.
            By default they are generated.
        labels: The name of a column or an array in `inputs`, a path, or an array. For several
            outputs, a tuple of names or paths, or a dict of arrays. `True` takes those of a
            folder of images or of a dataset.
        tolerance: The largest error to accept.
        min_agreement: The least share of rows whose top class must be the same.
        max_drop: How much worse the new model may match the labels. The default is 0.02.
        signature: The only signature to run.
        trust: Whether to run a model that holds Python code or reaches outside itself.

    Returns:
        A result that is true if the models agree within the limits. A model that fails to run does
        not raise: the result is false, and its `verdict` and `reasons` say why.

    Raises:
        FingerprintMismatchError: a side is incomplete or corrupt.
        FingerprintError: a side cannot or must not be run, or the data or an argument is wrong.
    """
    limits = parse_limits(tolerance, min_agreement, max_drop)
    return run_both(old, new, inputs, labels, limits, RunOptions(signature, trust=trust))


def probe(
    model: Any,
    file: PathLike,
    *,
    inputs: Any = None,
    signature: str | None = None,
    trust: bool = False,
) -> None:
    """Runs a model, and stores the inputs and its outputs in the .npz `file`.

    The arguments are as in `compare_outputs`.

    Raises:
        FingerprintError: the model fails to run, is random or stateful, or gives one constant.
    """
    make_probe(model, file, inputs, RunOptions(signature, trust=trust))


def probe_problems(stored: Probe, loaded: Any, fingerprint: Fingerprint | None) -> list[Problem]:
    """Runs a loaded model on a probe, and leaves its state as it was. No problem means a pass."""
    found = check_probe(stored, loaded, Request(), fingerprint.pin if fingerprint else None)
    remedy = " ".join([*found.notes, "If the change is meant, make the probe again."])
    cause = f"does not give the outputs in the probe {stored.path}"
    return [Problem(".", OUTPUTS_DIFFER, f"{cause}: {reason}", remedy) for reason in found.reasons]


def parse_limits(tolerance: object, min_agreement: object, max_drop: object) -> Limits:
    return Limits(
        _number(tolerance, "tolerance", math.inf, "a finite number of 0 or more, such as 1e-4"),
        _number(min_agreement, "least agreement", 1, "a share from 0 to 1, such as 0.95"),
        _number(max_drop, "largest drop", 1, "a share from 0 to 1, such as 0.02"),
    )


def _number(value: object, what: str, most: float, remedy: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and 0 <= number <= most:
            return number
    raise UsageError(f"The {what} is {quoted(str(value))}. Use {remedy}.")


def is_probe(given: Any) -> bool:
    return is_path(given) and probe_file.is_probe_name(given)


def read_sides(old: Any, new: Any, trust: bool) -> tuple[Any, Any]:
    """Reads and checks both, so that neither is loaded if the other must be refused."""
    if is_probe(new):
        raise UsageError(f"{printable(path_text(new))} can only be the old side. Put it first.")
    old_side = probe_file.read_probe(old) if is_probe(old) else runnable(old, trust)
    return old_side, runnable(new, trust)


def run_both(
    old: Any,
    new: Any,
    inputs: Any,
    labels: Any,
    limits: Limits,
    options: RunOptions,
    diff: Diff | None = None,
    is_retrain: bool = False,
) -> OutputComparison:
    """A side may also be a `Model` or a `Probe` that was read already."""
    old_side, new_side = read_sides(old, new, options.trust)
    if isinstance(old_side, Probe) and inputs is not None:
        raise UsageError("A probe holds its own inputs. Give no others, or make a new probe.")
    data = _open_data(inputs, labels, limits, is_retrain)
    if data is not None and data.has_labels and limits.max_drop is None:
        limits = replace(limits, max_drop=DEFAULT_MAX_DROP)
    request = Request(data, limits, options, diff)
    if isinstance(old_side, Probe):
        return check_probe(old_side, new_side, request, _pin(new_side))
    with _in_use(data):
        return compare_models(old_side, new_side, request)


def _in_use(data: Data | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if data is None else data.source.in_use()


def _open_data(inputs: Any, labels: Any, limits: Limits, is_retrain: bool) -> Data | None:
    """The data's own labels are used where the request makes sense only with labels."""
    if inputs is None:
        if labels is not None or limits.max_drop is not None:
            raise UsageError("--labels and --max-drop need rows of your own. Add --inputs.")
        return None
    source = open_source(inputs)
    is_unjudged_retrain = is_retrain and limits.are_default and source.has(OWN_LABELS)
    if labels is None and (limits.max_drop is not None or is_unjudged_retrain):
        return with_labels(source, inputs, True)
    return with_labels(source, inputs, labels)


def make_probe(
    model: Any, file: PathLike, inputs: Any, options: RunOptions
) -> tuple[Probe, list[str]]:
    """Also returns notes."""
    if is_probe(model):
        raise UsageError(f"{printable(path_text(model))} is no model. Put the model first.")
    probe_file.require_writable(file)
    side = runnable(model, options.trust)
    data = None if inputs is None else Data(open_source(inputs))
    name = printable(side.place.path) if isinstance(side, Model) else "the model"
    try:
        with (
            reference.as_reference(name),
            launched(side, replace(options, is_reference=True)) as runners,
            full_precision(),
            _in_use(data),
        ):
            chosen = _runners_to_probe(runners, options.signature)
            recordings = _record_all(chosen, data, name)
            libraries = next(iter(chosen.values())).libraries
    except InconclusiveError as error:
        raise InconclusiveError(f"No probe was written, since {error}.") from error.__cause__
    made = Probe(recordings, _pin(side), libraries)
    probe_file.write_probe(made, file)
    notes = list(data.source.notes) if data else []
    for recording in recordings:
        notes += recording.notes
    return made, list(dict.fromkeys(notes))


def _runners_to_probe(runners: Runners, wanted: str | None) -> Runners:
    if wanted is None:
        identities = {key: runner.identity() for key, runner in runners.items()}
        pairs = pairing.pair_signatures(identities, identities, None)
        return {key: runners[key] for key, _ in pairs.keys}
    if None in runners:
        raise pairing.no_signatures(wanted)
    if wanted not in runners:
        raise pairing.lacking_signature(runners, wanted)
    return {wanted: runners[wanted]}


def _record_all(runners: Runners, data: Data | None, name: str) -> list[Recording]:
    """A signature that the data does not fit gets generated inputs."""
    recordings, misfits = [], []
    for key, runner in runners.items():
        subject = name
        if len(runners) > 1:
            subject = (
                f"the signature {quoted(str(key))} of {name}, which --signature can leave out,"
            )
        try:
            recordings.append(_record(runner, key, data, subject))
        except MisfitError as error:
            misfits.append(error)
            if len(misfits) == len(runners):
                raise misfits[0] from None
            recordings.append(_record(runner, key, None, subject))
    return recordings


def _record(runner: Runner, signature: str | None, data: Data | None, name: str) -> Recording:
    recording = reference.run_reference(runner, signature, data, None, name)
    samples = probe_file.within_limit(recording.samples)
    with reference.as_reference(name):
        example = samples[0].inputs if recording.generated else None
        variations = reference.variations_of(samples)
        notes = reference.require_varying_outputs(variations, TOLERANCE, example)
    return replace(recording, samples=samples, notes=(*recording.notes, *notes))


def _pin(model: Any) -> str | None:
    """An object may have been trained since it was loaded, so its pin is not known."""
    return model.fingerprint.pin if isinstance(model, Model) else None
