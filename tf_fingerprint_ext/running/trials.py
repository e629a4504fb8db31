"""Runs one signature of the new model on what the old one was given, and reaches a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tf_fingerprint_ext.comparison.measures import FAILED, PASSED, UNDECIDED
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running import arrays, pairing, reference
from tf_fingerprint_ext.running.agreement import OutputComparison
from tf_fingerprint_ext.running.arrays import Batch, names_text, specs_of
from tf_fingerprint_ext.running.input_domains import GIVE_INPUTS
from tf_fingerprint_ext.running.labels import LabelMeter, outputs_to_judge
from tf_fingerprint_ext.running.pairing import NamePairs
from tf_fingerprint_ext.running.recording import Recording, Sample
from tf_fingerprint_ext.running.reference import Variation
from tf_fingerprint_ext.running.runner import TOLERANCE, InconclusiveError, RunError, Runner
from tf_fingerprint_ext.running.scoring import Judgement, Limits, OutputScore, Precision
from tf_fingerprint_ext.text import count, quoted

_RANGE_SLACK = 0.01  # Of its width. A calibration seldom meets the very ends of its data's range.
_LARGEST_AT_LOW_PRECISION = 64
_LEAST_STEPS = 8  # A quantized output must tell this many of the old model's values apart.
_SHOWN_VALUES, _SHOWN_INPUTS = 6, 4
_QUANTIZED = "generated inputs say too little about a quantized model"


def compare_with_probe(recording: Recording, runner: Runner, limits: Limits) -> OutputComparison:
    """Raises RunError if the new model fails, and InconclusiveError if nothing can be said."""
    samples = iter(recording.samples)
    first = next(samples)
    trial = _Trial(recording, runner, limits, first)
    trial.add(first)
    for sample in samples:
        trial.add(sample)
    return trial.result()


class _Trial:
    def __init__(self, recording: Recording, runner: Runner, limits: Limits, first: Sample) -> None:
        self._recording = recording
        self._runner = runner
        self._limits = limits
        self._tolerance = max(recording.traits.tolerance, runner.traits.tolerance)
        self._inputs = _pair_inputs(first.inputs, recording.aliases, runner)
        self._outputs = NamePairs({})
        self._interface_faults: list[str] = []
        self._scores: dict[str, OutputScore] = {}
        self._steps: dict[str, float] = {}
        self._variations = {name: Variation() for name in first.outputs}
        self._judged_by = outputs_to_judge(first.labels, first.outputs)
        self._meters = {
            name: LabelMeter(output, recording.class_names)
            for name, output in self._judged_by.items()
        }
        self._new_samples: list[Sample] = []  # The first ones.
        self._generated: list[Sample] = []
        self._rows = self._skipped_rows = 0
        self._is_beyond_range = False
        self._notes = [*recording.notes, *runner.notes, *self._inputs.notes]

    def add(self, sample: Sample) -> None:
        inputs = {new: sample.inputs[old] for old, new in self._inputs.names.items()}
        is_generated = self._recording.generated
        is_beyond_range = _is_beyond(inputs, self._runner.ranges)
        if is_generated and (is_beyond_range or self._is_too_wide(inputs)):
            self._skipped_rows += sample.rows
            return
        self._is_beyond_range |= is_beyond_range
        outputs = reference.run_on_rows(self._runner, inputs, self._rows, is_generated)
        if not self._new_samples:
            self._pair_outputs(sample, outputs)
        paired = {old: outputs.get(new, np.empty(0)) for old, new in self._outputs.names.items()}
        if len(self._new_samples) < reference.REPEATED_SAMPLES:
            own = {self._outputs.names[name]: array for name, array in paired.items()}
            self._new_samples.append(Sample(inputs, own))
        self._score(sample, paired)
        if is_generated:
            self._generated.append(sample)
        self._rows += sample.rows

    def _is_too_wide(self, inputs: Batch) -> bool:
        """A probe of a float32 model has values that a lower precision cannot follow."""
        if self._runner.traits.tolerance <= self._recording.traits.tolerance:
            return False
        for name, array in inputs.items():
            if array.dtype.kind == "f" and name not in self._runner.ranges:
                may_be_ids = (array == np.round(array)).all() and array.ndim <= 2
                if not may_be_ids and not (np.abs(array) <= _LARGEST_AT_LOW_PRECISION).all():
                    return True
        return False

    def _pair_outputs(self, sample: Sample, outputs: Batch) -> None:
        self._outputs = pairing.pair_names(specs_of(sample.outputs), specs_of(outputs), "outputs")
        names = self._outputs.names
        missing = [name for name in sample.outputs if name not in names]
        unpaired = [name for name in outputs if name not in names.values()]
        if missing and len(unpaired) > len(missing):
            raise InconclusiveError(
                f"{quoted(missing[0])} could be any of {names_text(unpaired)}. "
                "Give it the same name in both models"
            )
        self._notes += self._outputs.notes
        if unpaired:
            self._notes.append(f"Only the new model gives {names_text(unpaired)}.")
        self._interface_faults = [f"the new model has no output {quoted(n)}" for n in missing]
        self._interface_faults += self._changes_of_order(sample, outputs)
        for old, new in names.items():
            old_step = self._recording.traits.steps.get(old, 0.0)
            self._steps[old] = max(old_step, self._runner.traits.steps.get(new, 0.0))
            precision = Precision(self._tolerance, self._steps[old], old_step)
            self._scores[old] = OutputScore(old, self._limits, precision, self._recording.generated)

    def _changes_of_order(self, sample: Sample, outputs: Batch) -> Iterator[str]:
        old, new = self._recording.traits, self._runner.traits
        changes = {}
        if old.ordered_inputs and new.ordered_inputs:
            new_names = [spec.name for spec in self._runner.inputs or ()]
            changes["input"] = pairing.changed_order(
                self._inputs.names, list(sample.inputs), new_names
            )
        is_old_ordered = old.ordered_outputs or pairing.are_numbered(sample.outputs)
        is_new_ordered = new.ordered_outputs or pairing.are_numbered(outputs)
        are_exports = old.has_exported_order and new.has_exported_order
        if are_exports or (is_old_ordered and is_new_ordered):
            changes["output"] = pairing.changed_order(
                self._outputs.names, list(sample.outputs), list(outputs)
            )
        for what, change in changes.items():
            if change:
                yield f"the {what} {change}, which breaks callers who go by position"

    def _score(self, sample: Sample, paired: Batch) -> None:
        for name, array in sample.outputs.items():
            self._variations[name].add(array, sample.rows)
        compared = set()
        for name, array in paired.items():
            if self._scores[name].add(sample.outputs[name], array, self._rows, sample.rows):
                compared.add(name)
        for name, output in list(self._judged_by.items()):
            if output in compared:
                labels = sample.labels[name]
                self._meters[name].add(sample.outputs[output], paired[output], labels, self._rows)
            else:  # It fails for its shape.
                del self._judged_by[name], self._meters[name]

    def result(self) -> OutputComparison:
        limits, is_generated = self._limits, self._recording.generated
        if not self._rows:
            raise InconclusiveError(
                f"the generated inputs lie beyond what the new model is made for. {GIVE_INPUTS}"
            )
        with reference.as_reference():
            by = TOLERANCE if limits.tolerance is None else min(limits.tolerance, TOLERANCE)
            example = self._generated[0].inputs if is_generated else None
            self._notes += reference.require_varying_outputs(self._variations, by, example)
        judgements = [score.judge() for score in self._scores.values()]
        by_labels = [meter.judge(limits.max_drop or 0) for meter in self._meters.values()]
        reasons = [*self._interface_faults, *(j.reason for j in judgements if j.reason)]
        doubts = []
        for judgement in by_labels:
            reasons += judgement.reasons
            doubts += judgement.doubts
            self._notes += judgement.notes
        if self._needs_real_inputs(judgements):
            verdict, reasons = UNDECIDED, [*reasons, f"{_QUANTIZED}. {GIVE_INPUTS}"]
        elif reasons:
            verdict = FAILED
        else:
            reference.require_deterministic(self._runner, self._new_samples, is_generated)
            reasons = [*doubts, *self._doubts(judgements)]
            verdict = UNDECIDED if reasons else PASSED
        failed_outputs = {j.score.output for j in by_labels if not j.score.passed}
        differences = []
        for difference, _, _ in judgements:
            passed = difference.passed and difference.name not in failed_outputs
            differences.append(replace(difference, passed=passed))
        worst = max(differences, key=lambda d: (not d.passed, d.error), default=None)
        worst_row = worst.worst_row if worst else None
        return OutputComparison(
            verdict,
            tuple(reasons),
            tuple(differences),
            self._rows,
            is_generated,
            self._tolerance if limits.are_default else limits.tolerance,
            limits.min_agreement,
            worst_row,
            _input_at(self._generated, worst_row),
            (*self._notes, *self._range_notes()),
            limits.max_drop,
            tuple(judgement.score for judgement in by_labels),
        )

    def _needs_real_inputs(self, judgements: Sequence[Judgement]) -> bool:
        """Whether quantization leaves the verdict open. It does not if nothing has changed."""
        old, new = self._recording.traits, self._runner.traits
        if not self._recording.generated or not (old.is_quantized or new.is_quantized):
            return False
        if self._interface_faults or any(j.reason and not j.may_be_rounding for j in judgements):
            return False
        if old.tolerance != new.tolerance:
            return True
        has_errors = any(judgement.difference.error > TOLERANCE for judgement in judgements)
        return has_errors or any(score.errors.has_skipped_steps for score in self._scores.values())

    def _doubts(self, judgements: Sequence[Judgement]) -> Iterator[str]:
        """Why staying within the limits does not settle it."""
        if self._limits.are_default:
            moves = any(v.exceeds(self._tolerance) for v in self._variations.values())
            if self._inputs.names and not moves:
                yield (
                    f"the inputs move no output by more than the tolerance of {self._tolerance:g}, "
                    "so a constant would pass too. Vary the inputs, or give a smaller --tolerance"
                )
        elif self._limits.tolerance is None:
            yield from self._doubts_on_classes(judgements)
            return
        for name, step in self._steps.items():
            is_coarse = self._variations[name].widest_move() < _LEAST_STEPS * step
            if is_coarse and self._scores[name].errors.has_skipped_steps:
                yield (
                    f"{quoted(name)} is quantized in steps of {step:.3g}, which hide most of how "
                    "these inputs move it. Check its calibration, or judge it with --labels"
                )

    def _doubts_on_classes(self, judgements: Sequence[Judgement]) -> Iterator[str]:
        """Where a class is rare, a dead model agrees well."""
        rest = [
            j.difference for j in judgements if j.difference.name not in self._judged_by.values()
        ]
        for output in rest:
            if self._limits.min_agreement is None:
                yield (
                    f"no labels judge {quoted(output.name)}. Give labels of that name, or add "
                    "--min-agreement or --tolerance"
                )
            elif output.agreement is None:
                yield (
                    f"{quoted(output.name)} has no classes to agree on. Add --tolerance, which "
                    "judges it"
                )
        if self._judged_by or any(output.agreement is None for output in rest):
            return
        for side in ("old", "new"):
            if not any(side in score.classes.varying_sides for score in self._scores.values()):
                yield (
                    f"the {side} model gives one class for every row. Vary the inputs, or add "
                    "--tolerance"
                )
                return

    def _range_notes(self) -> Iterator[str]:
        if self._is_beyond_range:
            yield "Some inputs lie beyond the range that the new model was calibrated for."
        if self._skipped_rows:
            yield (
                f"Left out: {count(self._skipped_rows, 'generated row')}, in batches beyond the "
                "range or the precision of the new model."
            )


def _pair_inputs(inputs: Batch, aliases: Mapping[str, str], runner: Runner) -> NamePairs:
    if runner.inputs is None:
        return NamePairs({name: name for name in inputs})
    given = specs_of(inputs)
    pairs = pairing.pair_inputs(given, runner.inputs, aliases, runner.aliases)
    further = [spec for spec in runner.inputs if spec.name not in pairs.names.values()]
    if further and len(pairs.names) == len(given):
        raise RunError(f"requires inputs that the old one does not: {arrays.specs_text(further)}")
    if further:
        takes, has = arrays.specs_text(runner.inputs), arrays.specs_text(given)
        raise RunError(f"takes {takes}, but the old one takes {has}")
    return pairs


def _is_beyond(inputs: Batch, ranges: Mapping[str, tuple[float, float]]) -> bool:
    for name, (low, high) in ranges.items():
        values, slack = inputs[name], (high - low) * _RANGE_SLACK
        is_numeric = values.dtype.kind in "iuf"
        if is_numeric and not ((values >= low - slack) & (values <= high + slack)).all():
            return True
    return False


def _input_at(generated: Sequence[Sample], row: int | None) -> dict[str, str]:
    """The first values of a generated row."""
    if row is None:
        return {}
    first_row = 0
    for sample in generated:
        if row < first_row + sample.rows:
            inputs = sample.inputs
            if arrays.row_count(inputs):
                inputs = arrays.take_rows(inputs, row - first_row)
            return {name: _preview(inputs[name]) for name in list(inputs)[:_SHOWN_INPUTS]}
        first_row += sample.rows
    return {}


def _preview(array: Array) -> str:
    texts = [_value_text(value) for value in array.ravel()[:_SHOWN_VALUES].tolist()]
    if array.size > _SHOWN_VALUES:
        texts.append("...")
    return f"[{', '.join(texts)}]"


def _value_text(value: object) -> str:
    if isinstance(value, bytes):
        return quoted(value, 40)
    return f"{value:.3g}" if isinstance(value, float) else str(value)
