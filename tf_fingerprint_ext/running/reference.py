"""Runs the old model, and checks that its outputs are something to compare with."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running import arrays
from tf_fingerprint_ext.running.arrays import Batch, by_row, is_exact
from tf_fingerprint_ext.running.data.feeding import Rows, feed
from tf_fingerprint_ext.running.data.opening import Data
from tf_fingerprint_ext.running.error_meter import ErrorMeter
from tf_fingerprint_ext.running.generated_inputs import Candidate, Need, generate
from tf_fingerprint_ext.running.input_domains import GIVE_INPUTS, find_domains
from tf_fingerprint_ext.running.recording import Recording, Sample
from tf_fingerprint_ext.running.runner import (
    TOLERANCE,
    InconclusiveError,
    RunError,
    Runner,
    failing_as,
    run,
)
from tf_fingerprint_ext.running.targets import find_targets
from tf_fingerprint_ext.support import progress
from tf_fingerprint_ext.text import quoted

OLD_MODEL = "the old model"
REPEATED_SAMPLES = 2  # The first ones, which each model runs again at the end.
_LEAST_ROWS, _MOST_ROWS = 32, 1024  # Of a batch of the user's data.
_BATCH_COST = 2**15
_COST_OF_AN_ID = 16  # Beside a float's cost of 1. An id or a string stands for a whole vector.
_NUDGE = 2**-21  # A few roundings of a float32.
_STABLE_ERROR = TOLERANCE / 10


class Variation:
    """How far one output has moved so far, at each place in a row. Two dead models would agree."""

    def __init__(self) -> None:
        # By the length of a row, since that may change from one batch to the next.
        self._lows: dict[int, Array] = {}
        self._highs: dict[int, Array] = {}
        self._first_lines: dict[int, Array] = {}
        self._lines = 0
        self._has_unequal_lines = False
        self.has_nans = False

    def add(self, array: Array, rows: int) -> None:
        if not array.size:
            return
        lines = by_row(array, rows)
        self._lines += len(lines)
        if is_exact(lines):
            first = self._first_lines.setdefault(lines.shape[1], lines[0])
            self._has_unequal_lines |= bool((lines != first).any())
            return
        if lines.dtype.kind == "c":
            lines = np.concatenate([lines.real, lines.imag], axis=1)
        is_finite = np.isfinite(lines)
        self.has_nans |= not is_finite.all() and bool(np.isnan(lines).any())
        low = lines.min(axis=0, where=is_finite, initial=math.inf).astype(float)
        high = lines.max(axis=0, where=is_finite, initial=-math.inf).astype(float)
        width = lines.shape[1]
        self._lows[width] = np.minimum(low, self._lows.get(width, low))
        self._highs[width] = np.maximum(high, self._highs.get(width, high))

    def exceeds(self, share: float) -> bool:
        """Whether some value moved by more than this share of its size."""
        if self._first_lines:
            return self._exact_values_vary()
        lows, highs = self._ends()
        sizes = np.maximum(np.abs(lows), np.abs(highs))
        unit = min(sizes.max(initial=0), 1.0)
        return bool((highs - lows > share * np.maximum(sizes, unit)).any())

    def widest_move(self) -> float:
        lows, highs = self._ends()
        return float((highs - lows).max(initial=0))

    def _exact_values_vary(self) -> bool:
        if self._has_unequal_lines:
            return True
        if self._lines > 1 and len(self._first_lines) == 1:
            return False
        values = np.concatenate(list(self._first_lines.values()))
        return bool((values != values[0]).any())

    def _ends(self) -> tuple[Array, Array]:
        """The least and the greatest value at each place that has had a finite one."""
        lows = np.concatenate([np.zeros(0), *self._lows.values()])
        highs = np.concatenate([np.zeros(0), *self._highs.values()])
        is_seen = lows <= highs
        lows, highs = lows[is_seen], highs[is_seen]
        # One row of each length can show only that its values are not all alike.
        if self._lines == len(self._lows) and lows.size:
            return lows.min(keepdims=True), highs.max(keepdims=True)
        return lows, highs


@contextlib.contextmanager
def as_reference(name: str = OLD_MODEL) -> Iterator[None]:
    """If the old model fails, nothing can be said of the new one."""
    try:
        yield
    except RunError as error:
        raise InconclusiveError(f"{name} {error}") from error


def run_reference(
    old: Runner, signature: str | None, data: Data | None, new: Runner | None, name: str = OLD_MODEL
) -> Recording:
    """Runs `old` on the data, or else on inputs that suit both models and aim at what differs.

    Raises:
        InconclusiveError: it fails or is random. On data, that is raised as the samples are read.
    """
    if data is not None:
        specs = new.inputs if new and old.inputs is None else old.inputs
        samples = _run_on_data(old, feed(data, specs), name)
        class_names = data.source.class_names
        return Recording(samples, signature, old.traits, False, old.aliases, class_names, old.notes)
    with as_reference(name):
        generated, notes = _run_on_generated(old, new)
        require_deterministic(old, generated[:REPEATED_SAMPLES], is_generated=True)
    return Recording(generated, signature, old.traits, True, old.aliases, (), (*old.notes, *notes))


def run_on_rows(runner: Runner, inputs: Batch, first_row: int, is_generated: bool) -> Batch:
    """As `run`, but an error says which rows it was."""
    try:
        return run(runner, inputs, is_generated)
    except RunError as error:
        last_row = first_row + arrays.rows_in(inputs) - 1
        if is_generated:
            where = f"the generated {arrays.specs_text(arrays.specs_of(inputs))}"
        elif last_row == first_row:
            where = f"row {first_row} alone"
        else:
            where = f"rows {first_row} to {last_row}"
        raise RunError(f"{error} on {where}") from error.__cause__


def _run_on_data(runner: Runner, chunks: Iterable[Rows], name: str) -> Iterator[Sample]:
    first_samples: list[Sample] = []
    first_row = 0
    with as_reference(name):
        for batch in _in_batches(runner, chunks):
            outputs = run_on_rows(runner, batch.inputs, first_row, is_generated=False)
            sample = Sample(batch.inputs, outputs, batch.labels)
            if len(first_samples) < REPEATED_SAMPLES:
                first_samples.append(sample)
            _require_same_outputs(first_samples[0], sample)
            yield sample
            first_row += sample.rows
        require_deterministic(runner, first_samples, is_generated=False)


def _in_batches(runner: Runner, chunks: Iterable[Rows]) -> Iterator[Rows]:
    """The first row goes alone, as a server's requests often do, if the old model can take it."""
    size = 0
    for chunk in chunks:
        if not chunk.is_divisible:
            yield chunk
            continue
        rows = arrays.rows_in(chunk.inputs)
        first_outputs = {}
        if not size:
            first_row = chunk.part(0, 1).inputs
            fixed_size = arrays.fixed_batch_size(runner.inputs or ())
            if not fixed_size:
                with contextlib.suppress(RunError):
                    first_outputs = run(runner, first_row, is_generated=False)
            size = _batch_rows([*first_row.values(), *first_outputs.values()], fixed_size)
        starts = list(range(0, rows, size))
        if first_outputs and rows > 1:
            starts.insert(1, 1)
        for start, stop in zip(starts, [*starts[1:], rows], strict=True):
            yield chunk.part(start, stop)


def _batch_rows(one_row: Sequence[Array], fixed_size: int | None) -> int:
    if fixed_size:
        return fixed_size * max(1, _LEAST_ROWS // fixed_size)
    cost = sum(a.size * _COST_OF_AN_ID if arrays.is_exact(a) else a.size for a in one_row)
    rows = _LEAST_ROWS
    while rows < _MOST_ROWS and 2 * rows * cost <= _BATCH_COST:
        rows *= 2
    return rows


def _run_on_generated(old: Runner, new: Runner | None) -> tuple[list[Sample], list[str]]:
    is_float32 = all(runner.traits.tolerance == TOLERANCE for runner in (old, new or old))
    with failing_as("cannot be given generated inputs", f". {GIVE_INPUTS}"):
        contents = old.contents()
        targets = find_targets(contents, new.contents() if new else None)
        candidates = list(generate(find_domains(old, new, contents, targets), targets, is_float32))
    advance = progress.meter(sum(_size(candidate.inputs) for candidate in candidates))
    samples: list[Sample] = []
    failures = []
    ordinary = [candidate for candidate in candidates if candidate.need is Need.NOTHING]
    for candidate in candidates:
        try:
            samples += _kept_sample(old, candidate)
        except RunError as error:  # A model may well refuse values at some scale, or some size.
            if candidate.need is Need.NOTHING:
                failures.append(error)
        if len(failures) == len(ordinary):
            raise RunError(
                f"{failures[0]} on generated inputs. {_ask_for_inputs(candidate.inputs)}"
            )
        advance(_size(candidate.inputs))
    for sample in samples:
        _require_same_outputs(samples[0], sample)
    if failures:
        return samples, [f"The old model refused {len(failures)} of {len(ordinary)} usual batches."]
    return samples, []


def _size(batch: Batch) -> int:
    return sum(array.nbytes for array in batch.values())


def _ask_for_inputs(inputs: Batch) -> str:
    if any(array.dtype == object for array in inputs.values()):
        return f"{GIVE_INPUTS}, such as a TFRecord file if it takes serialized examples or images"
    return GIVE_INPUTS


def _kept_sample(runner: Runner, candidate: Candidate) -> list[Sample]:
    """Drops the rows on which two sound models could differ. That may be all of them."""
    sample = Sample(candidate.inputs, run(runner, candidate.inputs, is_generated=True))
    if candidate.need is Need.NOTHING:
        return [sample]
    is_kept = _finite_rows(sample)
    if candidate.need is Need.STABLE and is_kept.any():
        is_kept &= _stable_rows(runner, sample)
    if not is_kept.any():
        return []
    if not is_kept.all():
        inputs = arrays.take_rows(sample.inputs, is_kept)
        sample = Sample(inputs, run(runner, inputs, is_generated=True))
    if candidate.need is Need.HANDLED_NANS and not _handles_nans(sample):
        return []
    return [sample]


def _finite_rows(sample: Sample) -> Array:
    is_finite = np.ones(sample.rows, bool)
    for array in sample.outputs.values():
        if not arrays.is_exact(array):
            is_finite &= np.isfinite(arrays.by_row(array, sample.rows)).all(axis=1)
    return is_finite


def _stable_rows(runner: Runner, sample: Sample) -> Array:
    is_stable = np.ones(sample.rows, bool)
    random = np.random.RandomState(0)
    nudged = {}
    for name, array in sample.inputs.items():
        # Floats that are all whole numbers may be ids.
        if array.dtype.kind == "f" and (array != np.round(array)).any():
            factors = 1 + _NUDGE * random.choice([-1, 1], array.shape)
            nudged[name] = np.asarray(array * factors, array.dtype)
    if not nudged or runner.traits.tolerance > TOLERANCE:
        return is_stable
    outputs = run(runner, sample.inputs | nudged, is_generated=True)
    for name, array in sample.outputs.items():
        is_stable &= _row_errors(array, outputs.get(name), sample.rows) <= _STABLE_ERROR
    return is_stable


def _row_errors(first: Array, second: Array | None, rows: int) -> Array:
    """One for each row, or one for all."""
    if second is None or first.shape != second.shape:
        return np.array([np.inf])
    meter = ErrorMeter(is_generated=True)
    meter.add(first, second, 0, rows)
    return meter.row_errors()[1] if first.size else np.zeros(1)


def _handles_nans(sample: Sample) -> bool:
    """Some kernels turn every NaN into 0 by accident, and the output is then a constant."""
    has_nans = any(a.dtype.kind == "f" and np.isnan(a).any() for a in sample.inputs.values())
    if not has_nans or sample.rows == 1:
        return False
    return all(variation.exceeds(TOLERANCE) for variation in variations_of([sample]).values())


def _require_same_outputs(first: Sample, later: Sample) -> None:
    first_dtypes = {name: array.dtype for name, array in first.outputs.items()}
    if not first_dtypes:
        raise RunError("gives no output")
    if first_dtypes != {name: array.dtype for name, array in later.outputs.items()}:
        raise RunError("gives other outputs from one call to the next")


def require_deterministic(runner: Runner, samples: Sequence[Sample], is_generated: bool) -> None:
    """Runs the first samples again after all the others, which shows both chance and state."""
    for sample in samples:
        again = run(runner, sample.inputs, is_generated)
        for name, array in sample.outputs.items():
            errors = _row_errors(array, again.get(name), sample.rows)
            if errors.max() > (0 if arrays.is_exact(array) else runner.traits.tolerance):
                raise RunError(
                    f"disagrees with itself: {quoted(name)} changes when the same inputs are run "
                    "again, so the model is random or keeps state. Use a form of it that does "
                    "neither"
                )


def variations_of(samples: Iterable[Sample]) -> dict[str, Variation]:
    variations: dict[str, Variation] = {}
    for sample in samples:
        for name, array in sample.outputs.items():
            variations.setdefault(name, Variation()).add(array, sample.rows)
    return variations


def require_varying_outputs(
    variations: Mapping[str, Variation], by: float, generated_inputs: Batch | None
) -> list[str]:
    """Returns notes on the outputs that show nothing. Raises RunError if none shows anything."""
    constant = [name for name, variation in variations.items() if not variation.exceeds(by)]
    takes_no_input = generated_inputs == {}  # Its constants are then all that there is to it.
    if len(constant) == len(variations) and not takes_no_input:
        remedy = "Vary the inputs"
        if generated_inputs is not None:
            remedy = _ask_for_inputs(generated_inputs)
        raise RunError(f"gives only NaNs or one constant, whatever the input. {remedy}")
    notes = []
    if constant:
        notes.append(f"The inputs do not move {arrays.names_text(constant)}.")
    if any(variation.has_nans for variation in variations.values()):
        notes.append("The old model gives some NaNs. A NaN in the same place counts as equal.")
    return notes
