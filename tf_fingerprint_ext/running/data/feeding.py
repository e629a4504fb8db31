"""Fits chunks of the user's data to a model's inputs, and puts their labels beside them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import arrays
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.running.data.opening import Data
from tf_fingerprint_ext.running.data.source import OWN_LABELS, UNNAMED, MisfitError, Specs
from tf_fingerprint_ext.text import count, quoted


class Rows(NamedTuple):
    inputs: Batch
    labels: Batch  # Each has an axis for the rows, even if the inputs have none.
    is_divisible: bool  # Whether the model takes any of these rows apart from the others.

    def part(self, start: int, stop: int) -> "Rows":
        rows = slice(start, stop)
        return Rows(arrays.take_rows(self.inputs, rows), arrays.take_rows(self.labels, rows), True)


def feed(data: Data, specs: Specs) -> Iterator[Rows]:
    """Raises MisfitError if the data is not what `specs` describe."""
    done = 0
    for chunk in data.source.chunks(specs, data.label_names):
        unused = (*data.label_names, OWN_LABELS)
        given = {name: array for name, array in chunk.items() if name not in unused}
        if not any(array.size for array in given.values()):
            continue
        calls, is_divisible = _calls(given, specs, data.source.where)
        total = sum(arrays.rows_in(inputs) for inputs in calls)
        labels = {name: chunk[name] for name in data.label_names}
        labels |= arrays.take_rows(data.label_arrays, slice(done, done + total))
        for name, array in labels.items():
            if array.shape[:1] != (total,):
                raise _wrong_count(name)
        start = 0
        for inputs in calls:
            stop = start + arrays.rows_in(inputs)
            yield Rows(inputs, arrays.take_rows(labels, slice(start, stop)), is_divisible)
            start = stop
        done += total
    if not done:
        raise UsageError(f"There are no inputs in {data.source.where}. Give at least one row.")
    for name, array in data.label_arrays.items():
        if len(array) != done:
            raise _wrong_count(name)


def _wrong_count(name: str) -> UsageError:
    return UsageError(
        f"The labels {quoted(name)} are not as many as the rows. Give one for each. In a file of "
        "labels, a heading that is a number counts as a label, so give the column a name."
    )


def _calls(given: Batch, specs: Specs, where: str) -> tuple[list[Batch], bool]:
    """The inputs as one call or as several, and whether a call can be divided into rows."""
    if specs is None:
        return [given], arrays.row_count(given) is not None
    inputs = _matched(given, specs)
    if inputs is not None:
        rows = arrays.row_count(inputs)
        has_rows = all(not spec.shape or spec.shape[0] is None for spec in specs)
        is_divisible = rows is not None and (has_rows or bool(arrays.fixed_batch_size(specs)))
        has_uneven_rows = rows is None and has_rows and all(len(s.shape or ()) > 1 for s in specs)
        skipped = 1 if is_divisible else 0  # `run` suits any number of rows to a fixed batch size.
        if not has_uneven_rows and all(_fits(inputs[s.name].shape, s, skipped) for s in specs):
            return [inputs], is_divisible
        if rows and all(_fits(inputs[spec.name].shape[1:], spec, 0) for spec in specs):
            return [arrays.take_rows(inputs, row) for row in range(rows)], False
    raise MisfitError(
        f"{where} holds {_held_text(given)}, but the model takes {arrays.specs_text(specs)}. Give "
        "arrays of those names, dtypes and shapes, with the same number of rows."
    )


def _held_text(given: Batch) -> str:
    text = arrays.specs_text(arrays.specs_of(given))
    rows = arrays.row_count(given)
    return f"{text} in its next {count(rows, 'row')}" if rows else text


def _matched(given: Batch, specs: Sequence[TensorSpec]) -> Batch | None:
    """By name, by position if the arrays have no names, or else the one array that fits."""
    unnamed = [
        [pattern.format(number) for number in range(len(specs))] for pattern in (UNNAMED, "arr_{}")
    ]
    if all(spec.name in given for spec in specs):
        chosen = [given[spec.name] for spec in specs]
    elif list(given) in unnamed or len(given) == len(specs) == 1:
        chosen = list(given.values())
    elif len(specs) == 1:
        chosen = [array for array in given.values() if _can_be(array, specs[0])]
    else:
        return None
    if len(chosen) != len(specs):
        return None
    inputs = {}
    for spec, array in zip(specs, chosen, strict=True):
        converted = arrays.converted(_with_last_axis(array, spec), spec)
        if converted is None:
            return None
        inputs[spec.name] = converted
    return inputs


def _can_be(array: Array, spec: TensorSpec) -> bool:
    return _fits(array.shape, spec, 1) and arrays.converted(array, spec) is not None


def _with_last_axis(array: Array, spec: TensorSpec) -> Array:
    """People leave out a last axis of size 1, or add one."""
    if spec.shape and spec.shape[-1] == 1 and 0 < array.ndim == len(spec.shape) - 1:
        return array[..., None]
    if spec.shape == (None,) and array.shape[1:] == (1,):
        return array[:, 0]
    return array


def _fits(shape: tuple[int, ...], spec: TensorSpec, skipped_axes: int) -> bool:
    if spec.shape is None:
        return True
    sizes = list(zip(shape, spec.shape, strict=False))[skipped_axes:]
    return len(shape) == len(spec.shape) and all(wanted in (None, size) for size, wanted in sizes)
