"""Runs the old model to make a probe in memory, and holds the new model against that."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tf_fingerprint_ext.comparison.measures import FAILED, PASSED, UNDECIDED
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import generated_inputs, scoring
from tf_fingerprint_ext.running.agreement import OutputComparison
from tf_fingerprint_ext.running.given_inputs import in_batches
from tf_fingerprint_ext.running.pairing import InconclusiveError, NamePairs, pair_inputs, pair_names
from tf_fingerprint_ext.running.probe_file import Probe
from tf_fingerprint_ext.running.runner import (
    STRING,
    TOLERANCE,
    Batch,
    RunError,
    Runner,
    failing_as,
    row_count,
    spec_of,
    spec_text,
)
from tf_fingerprint_ext.running.scoring import Series, Strictness
from tf_fingerprint_ext.support import progress
from tf_fingerprint_ext.text import count, quoted, some

_MOST_REPEATS, _REPEATED_ROWS = 4, 32
_RANGE_SLACK = 0.01  # Of its width. A calibration seldom meets the very ends of its data's range.
_SHOWN_VALUES, _SHOWN_INPUTS = 6, 4
_ON_ROUNDING = (
    "Even a sound conversion can differ on inputs unlike its data. To be sure, give real ones "
    "with --inputs, and judge a classifier by --min-agreement."
)
_GIVE_INPUTS = "Give real inputs with --inputs"


def record(
    runner: Runner, given: Batch | None, other: Runner | None, tolerance: float | None
) -> tuple[Probe, list[str]]:
    """Also returns notes. Raises RunError if the model fails, or gives nothing to compare with."""
    batches = _generated(runner, other) if given is None else in_batches(given, runner.inputs)
    advance = progress.meter(sum(map(_size, batches)))
    inputs, outputs, failures = [], [], []
    for batch in batches:
        try:
            outputs.append(runner.run(batch, given is None))
            inputs.append(batch)
        except RunError as error:
            if given is not None:
                raise _on_rows(error, inputs, batch) from None
            failures.append(error)  # A model may well refuse values at some scale.
        advance(_size(batch))
    if not inputs:
        raise RunError(f"{failures[0]} on generated inputs. {_GIVE_INPUTS}{_on_strings(batches)}")
    if len({tuple((n, a.dtype) for n, a in batch.items()) for batch in outputs}) > 1:
        raise RunError("gives other outputs from one call to the next")
    probe = Probe(
        inputs, outputs, None, runner.libraries, runner.signature, runner.tolerance, given is None
    )
    require_steady(runner, probe, _repeats(probe), tolerance)
    left_out = f"The old model refused {len(failures)} of {len(batches)} generated batches."
    return probe, [*runner.notes, *[left_out] * bool(failures)]


def _on_rows(error: RunError, before: Sequence[Batch], batch: Batch) -> RunError:
    first = sum(row_count(earlier) or 1 for earlier in before)
    return RunError(f"{error} on rows {first} to {first + (row_count(batch) or 1) - 1}")


def _size(batch: Batch) -> int:
    return sum(array.nbytes for array in batch.values())


def _on_strings(batches: Sequence[Batch]) -> str:
    has_strings = any(array.dtype == object for array in batches[0].values())
    return ", such as a TFRecord file if it takes serialized examples or images" * has_strings


def _generated(runner: Runner, other: Runner | None) -> list[Batch]:
    theirs = other.inputs if other else None
    specs = runner.inputs if runner.inputs is not None else theirs or runner.likely_inputs()
    if specs is None:
        raise RunError(f"does not state its inputs. {_GIVE_INPUTS}, or `inputs=` in Python")
    ranges = dict(runner.ranges())
    if other and theirs:
        names = pair_inputs(specs, theirs, runner.aliases, other.aliases).names
        partners = {old: spec for old, new in names.items() for spec in theirs if spec.name == new}
        specs = tuple(generated_inputs.narrowed(s, partners.get(s.name, s)) for s in specs)
        for name, (low, high) in _ranges(other, names).items():
            ours = ranges.get(name, (low, high))
            if max(low, ours[0]) < min(high, ours[1]):
                ranges[name] = max(low, ours[0]), min(high, ours[1])
    with failing_as("cannot be given generated inputs", f". {_GIVE_INPUTS}"):
        return generated_inputs.generate(runner, specs, ranges, other)


def _ranges(runner: Runner, names: Mapping[str, str]) -> dict[str, tuple[float, float]]:
    ranges = runner.ranges()
    return {old: ranges[new] for old, new in names.items() if new in ranges}


def _series(probe: Probe, name: str) -> Series:
    return Series([batch[name] for batch in probe.outputs], probe.rows)


def _repeats(probe: Probe) -> range:
    """The batches to run again after all the others, which shows both chance and state."""
    enough = batch_of(probe, _REPEATED_ROWS - 1) + 1
    return range(min(-(-len(probe.inputs) // 4), _MOST_REPEATS, enough))


def batch_of(probe: Probe, row: int) -> int:
    return int(np.searchsorted(np.cumsum(probe.rows), row, "right"))


def require_steady(
    runner: Runner, probe: Probe, batches: Sequence[int], tolerance: float | None
) -> None:
    strictness, rows = Strictness(max(tolerance or 0, TOLERANCE)), probe.rows
    again = [runner.run(probe.inputs[batch], probe.generated) for batch in batches]
    for name in probe.outputs[0]:
        first = Series([probe.outputs[b][name] for b in batches], [rows[b] for b in batches])
        second = [outputs.get(name, np.empty(0)) for outputs in again]
        if not scoring.score(name, first, second, strictness)[0].passed:
            raise RunError(
                f"disagrees with itself: {quoted(name)} changes when the same inputs are run "
                "again, so the model is random or keeps state. Use a form of it that does neither"
            )


def _moving(probe: Probe, by: float) -> list[str]:
    return [name for name in probe.outputs[0] if scoring.varies(_series(probe, name), by)]


def require_telling(probe: Probe, tolerance: float | None) -> list[str]:
    """Two dead models would agree. Returns a note on the outputs that show nothing."""
    by = TOLERANCE if tolerance is None else min(tolerance, TOLERANCE)
    moving = _moving(probe, by)
    flat = [name for name in probe.outputs[0] if name not in moving]
    if not moving:
        remedy = _GIVE_INPUTS + _on_strings(probe.inputs) if probe.generated else "Vary the inputs"
        raise RunError(f"gives only NaNs or one constant, whatever the input. {remedy}")
    notes = [f"The inputs do not move {some([*map(quoted, flat)])}."] if flat else []
    arrays = (array for batch in probe.outputs for array in batch.values())
    if any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays):
        notes.append("The old model gives some NaNs. A NaN in the same place counts as equal.")
    return notes


def hold(
    probe: Probe, runner: Runner, strictness: Strictness, aliases: Mapping[str, str]
) -> OutputComparison:
    """Raises RunError if the new model fails, and InconclusiveError if nothing can be said.

    `aliases` are the old model's.
    """
    if is_default := strictness == Strictness(None):
        strictness = Strictness(max(probe.tolerance, runner.tolerance))
    fed = _input_names(probe, runner, aliases)
    probe, notes = _within_ranges(probe, _ranges(runner, fed.names))
    inputs = [{new: batch[old] for old, new in fed.names.items()} for batch in probe.inputs]
    advance, outputs = progress.meter(sum(map(_size, inputs))), []
    for number, batch in enumerate(inputs):
        try:
            outputs.append(runner.run(batch, probe.generated))
        except RunError as error:
            if probe.generated:
                raise
            raise _on_rows(error, inputs[:number], batch) from None
        advance(_size(batch))
    paired = pair_names(_specs(probe.outputs[0]), _specs(outputs[0]), "outputs")
    missing = [name for name in probe.outputs[0] if name not in paired.names]
    unpaired = [name for name in outputs[0] if name not in paired.names.values()]
    if missing and len(unpaired) > len(missing):
        raise InconclusiveError(
            f"{quoted(missing[0])} could be any of {some([*map(quoted, unpaired)])}. "
            "Give it the same name in both models"
        )
    reasons = [f"the new model has no output {quoted(name)}" for name in missing]
    differences = []
    for name, partner in paired.names.items():
        old, new = _series(probe, name), [batch.get(partner, np.empty(0)) for batch in outputs]
        difference, reason = scoring.score(name, old, new, strictness, probe.generated)
        differences.append(difference)
        reasons += [reason] * bool(reason)
    doubts = []
    if not reasons:
        own = replace(
            probe,
            inputs=inputs,
            outputs=[{n: b[n] for n in paired.names.values()} for b in outputs],
        )
        require_steady(runner, own, _repeats(probe), strictness.tolerance)
        if strictness.tolerance is None:
            doubts = list(_doubts(probe, "old")) or list(_doubts(own, "new"))
        elif is_default and not _moving(probe, strictness.tolerance):
            doubts = [
                f"the inputs move no output by more than the tolerance of {strictness.tolerance:g}"
                ", so a constant would pass too. Vary the inputs, or give a smaller --tolerance"
            ]
    if unpaired:
        notes.append(f"Only the new model gives {some([*map(quoted, unpaired)])}.")
    if reasons and probe.generated and max(probe.tolerance, runner.tolerance) > TOLERANCE:
        notes.append(_ON_ROUNDING)
    worst = max(differences, key=lambda d: (not d.passed, d.error), default=None)
    row = worst.worst_row if worst else None
    return OutputComparison(
        FAILED if reasons else UNDECIDED if doubts else PASSED,
        tuple(reasons or doubts),
        tuple(differences),
        sum(probe.rows),
        probe.generated,
        strictness.tolerance,
        strictness.min_agreement,
        row,
        _input_at(probe, row) if probe.generated and row is not None else {},
        (*runner.notes, *fed.notes, *paired.notes, *notes),
    )


def _specs(batch: Batch) -> list[TensorSpec]:
    return [spec_of(name, array) for name, array in batch.items()]


def _input_names(probe: Probe, runner: Runner, aliases: Mapping[str, str]) -> NamePairs:
    given = _specs(probe.inputs[0])
    if runner.inputs is None:
        return NamePairs({spec.name: spec.name for spec in given})
    pairs = pair_inputs(given, runner.inputs, aliases, runner.aliases)
    if len(pairs.names) < len(runner.inputs):
        takes, has = (some([*map(spec_text, specs)]) for specs in (runner.inputs, given))
        raise RunError(f"takes {takes}, but the old one takes {has or 'no input'}")
    return pairs


def _within_ranges(
    probe: Probe, ranges: Mapping[str, tuple[float, float]]
) -> tuple[Probe, list[str]]:
    """A quantized model answers only for its range. Real inputs beyond it are a real fault."""

    def is_within(batch: Batch) -> bool:
        for name, (low, high) in ranges.items():
            values, slack = batch[name], (high - low) * _RANGE_SLACK
            if (
                values.dtype.kind in "iuf"
                and ((values < low - slack) | (values > high + slack)).any()
            ):
                return False
        return True

    kept = [i for i, batch in enumerate(probe.inputs) if is_within(batch)]
    if len(kept) == len(probe.inputs):
        return probe, []
    ends = some([f"{low:.3g} to {high:.3g}" for low, high in ranges.values()])
    beyond = f"beyond the range that the new model was calibrated for, {ends}"
    if not probe.generated:
        return probe, [f"Some inputs lie {beyond}."]
    rest = replace(
        probe, inputs=[probe.inputs[i] for i in kept], outputs=[probe.outputs[i] for i in kept]
    )
    with contextlib.suppress(RunError):
        if kept:
            require_telling(rest, None)
            left_out = sum(probe.rows) - sum(rest.rows)
            return rest, [f"{count(left_out, 'generated row')} were left out, in batches {beyond}."]
    raise InconclusiveError(f"the generated inputs lie {beyond}. {_GIVE_INPUTS}")


def _doubts(probe: Probe, side: str) -> Iterator[str]:
    """Why agreement alone does not settle it. Where a class is rare, a dead model agrees well."""
    seen = 0
    for name in probe.outputs[0]:
        series = _series(probe, name)
        classes = scoring.classes(series, series.arrays)
        if classes is None:
            yield f"{quoted(name)} has no classes to agree on. Add --tolerance, which judges it"
            return
        seen += scoring.varies(Series(classes, series.rows), 0)
    if not seen:
        yield f"the {side} model gives one class for every row. Vary the inputs, or add --tolerance"


def _input_at(probe: Probe, row: int) -> dict[str, str]:
    number = batch_of(probe, row)
    batch, at = probe.inputs[number], row - sum(probe.rows[:number])
    shown = list(batch.items())[:_SHOWN_INPUTS]
    return {name: _preview(a[at, ...] if row_count(batch) else a) for name, a in shown}


def _preview(array: Array) -> str:
    values = array.ravel()[:_SHOWN_VALUES].tolist()
    is_text = spec_of("", array).dtype == STRING
    texts = [
        quoted(v, 40) if is_text else f"{v:.3g}" if isinstance(v, float) else str(v) for v in values
    ]
    return f"[{', '.join(texts + ['...'] * (array.size > _SHOWN_VALUES))}]"
