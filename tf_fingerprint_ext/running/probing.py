"""`compare_outputs`, `probe`, and the check of a loaded model against a probe."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tf_fingerprint_ext.comparison.measures import FAILED, UNDECIDED
from tf_fingerprint_ext.errors import Problem, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.running import trials
from tf_fingerprint_ext.running.agreement import OutputComparison
from tf_fingerprint_ext.running.given_inputs import read_inputs
from tf_fingerprint_ext.running.launching import is_path, launched, runnable
from tf_fingerprint_ext.running.pairing import InconclusiveError
from tf_fingerprint_ext.running.probe_file import (
    Probe,
    is_probe_name,
    read_probe,
    require_writable,
    write_probe,
)
from tf_fingerprint_ext.running.runner import Batch, RunError, Runner, RunOptions
from tf_fingerprint_ext.running.scoring import Strictness
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.text import printable, quoted
from tf_fingerprint_ext.verification.policy import OUTPUTS_DIFFER


def compare_outputs(
    old: Any,
    new: Any,
    *,
    inputs: Any = None,
    tolerance: float | None = None,
    min_agreement: float | None = None,
    signature: str | None = None,
    trust: bool = False,
) -> OutputComparison:
    """Runs two models on the same inputs. The result is true if their outputs agree.

    A side is a path or a model in memory, and `old` may be the path of a probe. `inputs` is a
    path, an array, or a dict of arrays by name; by default they are generated. A model that fails
    to run does not raise: the result is false, and its `verdict` and `reasons` say why.

    Raises:
        FingerprintMismatchError: a side is incomplete or corrupt.
        FingerprintError: a side cannot or must not be run, or an argument means nothing.
    """
    strictness = parse_strictness(tolerance, min_agreement)
    return run_both(old, new, inputs, strictness, RunOptions(signature), trust)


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
    make_probe(model, file, inputs, RunOptions(signature), trust)


def probe_problems(stored: Probe, loaded: Any, fingerprint: Fingerprint | None) -> list[Problem]:
    """Runs a loaded model on a probe, and leaves its state as it was. No problem means a pass."""
    pin = fingerprint.pin if fingerprint else None
    found = _compare(stored, loaded, None, Strictness(None), RunOptions(), pin)
    if found:
        return []
    remedy = " ".join([*found.notes, "If the change is meant, make the probe again."])
    cause = f"does not give the outputs in the probe {stored.path}"
    return [Problem(".", OUTPUTS_DIFFER, f"{cause}: {reason}", remedy) for reason in found.reasons]


def parse_strictness(tolerance: object, min_agreement: object) -> Strictness:
    def number(value: object, what: str, most: float, remedy: str) -> float | None:
        if value is None:
            return None
        if (
            isinstance(value, numbers.Real)
            and not isinstance(value, bool)
            and 0 <= float(value) <= most
        ):
            return float(value)
        raise UsageError(f"The {what} is {quoted(str(value))}. Use {remedy}.")

    return Strictness(
        number(tolerance, "tolerance", 1e300, "a finite number of 0 or more, such as 1e-4"),
        number(min_agreement, "least agreement", 1, "a share from 0 to 1, such as 0.95"),
    )


def is_probe(given: Any) -> bool:
    return is_path(given) and is_probe_name(given)


def read_sides(old: Any, new: Any, trust: bool) -> tuple[Any, Any]:
    """Reads and vets both, so that neither is loaded if the other must be refused."""
    if is_probe(new):
        raise UsageError(f"{printable(path_text(new))} can only be the old side. Put it first.")
    return read_probe(old) if is_probe(old) else runnable(old, trust), runnable(new, trust)


def run_both(
    old: Any, new: Any, inputs: Any, strictness: Strictness, options: RunOptions, trust: bool
) -> OutputComparison:
    """A side may also be a `Model` or a `Probe` that was read already."""
    old, new = read_sides(old, new, trust)
    if isinstance(old, Probe) and inputs is not None:
        raise UsageError("A probe holds its own inputs. Give no others, or make a new probe.")
    given = None if inputs is None else read_inputs(inputs)
    return _compare(old, new, given, strictness, replace(options, trust=trust), _pin(new))


def make_probe(
    model: Any, file: PathLike, inputs: Any, options: RunOptions, trust: bool
) -> tuple[Probe, list[str]]:
    """Also returns notes."""
    if is_probe(model):
        raise UsageError(f"{printable(path_text(model))} is no model. Put the model first.")
    require_writable(file)
    model = runnable(model, trust)
    given = None if inputs is None else read_inputs(inputs)
    options = replace(options, trust=trust, is_reference=True)
    name = printable(model.place.path) if isinstance(model, Model) else "the model"
    try:
        with _as_reference(name), launched(model, options) as runner:
            _require_signature_used(options, runner.signature)
            found, notes = trials.record(runner, given, None, None)
            notes += trials.require_telling(found, None)
    except InconclusiveError as error:
        raise InconclusiveError(f"No probe was written, since {error}.") from error.__cause__
    found = replace(found, pin=_pin(model))
    write_probe(found, file)
    return found, notes


def _pin(model: Any) -> str | None:
    """An object may have been trained since it was loaded, so its pin is not known."""
    return model.fingerprint.pin if isinstance(model, Model) else None


def _require_signature_used(options: RunOptions, *used: str | None) -> None:
    if options.signature is not None and options.signature not in used:
        raise UsageError(f"There is no signature {quoted(options.signature)} to run. Name none.")


@contextlib.contextmanager
def _as_reference(name: str = "the old model") -> Iterator[None]:
    try:
        yield
    except RunError as error:
        raise InconclusiveError(f"{name} {error}") from error


def _compare(
    old: Any,
    new: Any,
    given: Batch | None,
    asked: Strictness,
    options: RunOptions,
    new_pin: str | None,
) -> OutputComparison:
    notes: list[str] = []
    runner: Runner | None = None
    try:
        with contextlib.ExitStack() as stack:
            reference = old
            if not isinstance(old, Probe):
                with _as_reference():
                    reference = stack.enter_context(
                        launched(old, replace(options, is_reference=True))
                    )
            # If both models fail, nothing is concluded, so the new one's failure has to wait.
            failure = None
            try:
                runner = stack.enter_context(
                    launched(new, replace(options, preferred=reference.signature))
                )
                _require_signature_used(options, reference.signature, runner.signature)
            except RunError as error:
                failure = error
            with _as_reference():
                stored = old
                if not isinstance(old, Probe):
                    stored, notes = trials.record(reference, given, runner, asked.tolerance)
                elif options.signature not in (None, old.signature or options.signature):
                    raise UsageError(
                        f"The probe is of {quoted(old.signature or '')}. Name that signature."
                    )
                notes += trials.require_telling(stored, asked.tolerance)
            if runner is None:
                raise failure or RunError("fails to load")
            aliases = {} if isinstance(old, Probe) else reference.aliases
            found = trials.hold(stored, runner, asked, aliases)
            if not found and found.worst_row is not None and not isinstance(old, Probe):
                with _as_reference():  # Chance may show on only some inputs.
                    worst = trials.batch_of(stored, found.worst_row)
                    trials.require_steady(reference, stored, [worst], asked.tolerance)
    except InconclusiveError as error:
        found = OutputComparison(UNDECIDED, (str(error),))
    except RunError as error:
        found = OutputComparison(FAILED, (f"the new model {error}",))
    if isinstance(old, Probe) and not found:
        notes += _since(old, new_pin, runner.libraries if runner else {})
    return replace(found, notes=tuple(dict.fromkeys([*notes, *found.notes])))


def _since(stored: Probe, pin: str | None, libraries: Mapping[str, str]) -> Iterator[str]:
    """What has changed since the probe was made."""
    if stored.pin and pin and stored.pin != pin:
        yield printable(f"The probe was made from another model, {stored.pin}.")
    elif stored.pin and pin:
        yield "The probe was made from this very model, so suspect a library or custom code."
    if libraries and dict(stored.libraries) != dict(libraries):
        then, now = (
            ", ".join(map(" ".join, side.items())) for side in (stored.libraries, libraries)
        )
        yield printable(f"The probe was made with {then}, and this is {now}.")
