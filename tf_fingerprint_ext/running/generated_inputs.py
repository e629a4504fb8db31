"""Makes inputs from what a model says of itself, with a fixed seed."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.runner import (
    STRING,
    Batch,
    RunError,
    Runner,
    Vocabulary,
    numpy_dtype,
)

# There are four rounds. A ReLU and a ReLU6 differ only at 10, and None stands for [0, 1).
_SCALES = (1.0, 10.0, 0.1, None)
_INTEGER_ENDS = (10, 100, 2, 256)
# In a calibrated range, as parts of its width. Wider values would overflow the inner ranges.
_CALIBRATED_SCALES = (1 / 8, 1 / 10, 1 / 16, 1 / 12)
_ROWS, _MOST_ROWS, _BATCH_ELEMENTS = 16, 256, 2**15
_CALLS = 4  # In each round, if the model has no axis for rows.
_LENGTH, _IMAGE_SIDE, _CHANNELS = 8, 96, 3  # For sizes that are not stated.
_UNKNOWN_WORDS = (b"zebra7", b"Unseen, word!", b"", "caf\u00e9".encode(), b"42")


@dataclass(frozen=True)
class _Domain:
    """The values that suit one input."""

    spec: TensorSpec
    table: int | None  # The size of the table that it indexes.
    calibrated: tuple[float, float] | None
    keys: list[Any]  # Those to try first come first.


def generate(
    runner: Runner,
    specs: Sequence[TensorSpec],
    ranges: Mapping[str, tuple[float, float]],
    other: Runner | None,
) -> list[Batch]:
    """`specs` and `ranges` are what suits both the runner and the `other` one."""
    # Unlike that of a Generator, this stream is the same in every numpy.
    random = np.random.RandomState(0)
    ids = [s for s in specs if s.name not in ranges and _may_be_ids(s)]
    sizes = sorted(runner.table_sizes()) if ids else []
    keys = []
    if any(numpy_dtype(spec.dtype).kind in "Oiu" for spec in specs):
        keys = _keys(runner.vocabulary(), other.vocabulary() if other else set(), random)
    domains = [
        _Domain(
            spec,
            _table_size(runner, specs, spec, sizes) if spec in ids else None,
            ranges.get(spec.name),
            [key for key in keys if isinstance(key, bytes) == (spec.dtype == STRING)],
        )
        for spec in specs
    ]
    elements = sum(math.prod(_shape(spec, 1)) for spec in specs)
    wanted = min(max(_ROWS, len(keys)), _MOST_ROWS)
    rows = max(2, min(wanted, _BATCH_ELEMENTS // max(1, elements)))
    has_rows = any(spec.shape is None or spec.shape[:1] == (None,) for spec in specs)
    return [
        {d.spec.name: _values(d, _shape(d.spec, rows), turn, random) for d in domains}
        for turn in range(len(_SCALES) if specs else 1)
        for _ in range(1 if has_rows or not specs else _CALLS)
    ]


def narrowed(spec: TensorSpec, other: TensorSpec) -> TensorSpec:
    """Takes the sizes that only the other model states."""
    if spec.shape is None or other.shape is None or len(spec.shape) != len(other.shape):
        return replace(spec, shape=other.shape) if spec.shape is None else spec
    sizes = (a or b for a, b in zip(spec.shape[1:], other.shape[1:], strict=True))
    return replace(spec, shape=(*spec.shape[:1], *sizes))


def _shape(spec: TensorSpec, rows: int) -> tuple[int, ...]:
    shape = (None, None) if spec.shape is None else spec.shape
    inner = (
        [_IMAGE_SIDE] * (len(shape) - 2) + [_CHANNELS]
        if len(shape) == 4
        else [_LENGTH] * len(shape)
    )
    return tuple(b if a is None else a for a, b in zip(shape, [rows, *inner], strict=False))


def _may_be_ids(spec: TensorSpec) -> bool:
    """Keras makes an input float unless it is told otherwise, even one for an Embedding."""
    kind, rank = numpy_dtype(spec.dtype).kind, len(_shape(spec, 1))
    return kind in "iu" or (kind == "f" and 0 < rank <= 2)


def _table_size(
    runner: Runner, specs: Sequence[TensorSpec], spec: TensorSpec, sizes: list[int]
) -> int | None:
    """Asks the model itself: the first id that it refuses is the size of the table."""
    dtype = numpy_dtype(spec.dtype)

    def refuses(value: int) -> bool:
        blank = {
            s.name: np.full(_shape(s, 1), b"" if s.dtype == STRING else 0, numpy_dtype(s.dtype))
            for s in specs
        }
        try:
            runner.run(blank | {spec.name: np.full(_shape(spec, 1), value, dtype)}, True)
        except RunError:
            return True
        return False

    sizes = [
        size for size in sizes if size > 0 and (dtype.kind == "f" or size <= np.iinfo(dtype).max)
    ]
    if not sizes or not refuses(sizes[-1]):
        return None
    size = sizes[bisect.bisect_left(sizes, True, hi=len(sizes) - 1, key=refuses)]
    if not refuses(size - 1):
        return size
    if dtype.kind == "f":
        return None
    return bisect.bisect_left(range(size), True, key=refuses) or None  # The model shifts its ids.


def _keys(ours: Vocabulary, theirs: Vocabulary, random: np.random.RandomState) -> list[Any]:
    """The keys on which two vocabularies differ come first, as a sample would miss them."""
    disputed = {key for key, _ in ours ^ theirs} if ours and theirs else set()
    keys = sorted({key for key, _ in ours | theirs}, key=repr)
    shuffled = [keys[i] for i in random.permutation(len(keys))]
    return sorted(shuffled, key=lambda key: key not in disputed)


def _values(
    domain: _Domain, shape: tuple[int, ...], turn: int, random: np.random.RandomState
) -> Array:
    dtype, size = numpy_dtype(domain.spec.dtype), math.prod(shape)
    values: Any
    if dtype.kind == "O":
        values = _words(domain.keys, size, turn, random)
    elif domain.calibrated:
        low, high = domain.calibrated
        # The extremes of standardized data are lopsided by chance, and its middle is still zero.
        middle = 0 if min(-low, high) > (high - low) / 4 else (low + high) / 2
        spread = 2 * min(middle - low, high - middle) * _CALIBRATED_SCALES[turn]
        values = np.clip(random.normal(middle, spread, size), low, high)
    elif domain.table:
        values = random.randint(0, domain.table, size)
        values[: turn == 0], values[size - (turn == 1) :] = domain.table - 1, 0
    elif dtype.kind in "iu" and domain.keys and turn % 2 == 0:
        values = np.resize(domain.keys, size) if turn == 0 else random.choice(domain.keys, size)
    elif dtype.kind in "biu":
        end = 2 if dtype.kind == "b" else min(_INTEGER_ENDS[turn], int(np.iinfo(dtype).max) + 1)
        values = random.randint(0, end, size)
    else:
        scale = _SCALES[turn]
        values = random.normal(0, scale, size) if scale else random.uniform(0, 1, size)
        if dtype.kind == "c":
            values = values + 1j * random.permutation(values)
    return np.asarray(values, object if dtype.kind == "O" else None).astype(dtype).reshape(shape)


def _words(keys: list[bytes], size: int, turn: int, random: np.random.RandomState) -> list[bytes]:
    """Each word in turn, words at random, phrases, and then unknown words among known ones."""
    known = keys or [*_UNKNOWN_WORDS, *(b"%d" % number for number in range(50))]

    def pick(words: Sequence[bytes]) -> bytes:
        return words[random.randint(len(words))]

    if turn == 0:
        return [known[i % len(known)] for i in range(size)]
    if turn == 2:
        return [b" ".join(pick(known) for _ in range(2 + i % 6)) for i in range(size)]
    if turn == 3:
        return [pick(known).title() if i % 2 else pick(_UNKNOWN_WORDS) for i in range(size)]
    return [pick(known) for _ in range(size)]
