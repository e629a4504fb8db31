"""Makes batches of inputs with a fixed seed: ordinary ones, edge cases, and aimed ones."""

import enum
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.running.input_domains import Domain, Sizes
from tf_fingerprint_ext.running.targets import MOST_KEYS, Targets

_ROWS = 16
_BATCH_ELEMENTS = 2**15
_CALLS = 8  # For a model with no axis for rows, each row is a call.
_OTHER_SIZES = (Sizes(33, 75, 67), Sizes(130, 131, 160))
_LONGEST, _LARGEST_SIDE = 2048, 512
_LONG_TEXT_WORDS = 300
_UNKNOWN_WORDS = (b"zebra7", b"Unseen, word!", b"", "caf\u00e9".encode(), b"42")
_MOST_NAN_INPUTS = 8


class Style(NamedTuple):
    float_scale: float | None  # Of a normal distribution. None is uniform from 0 to 1.
    integer_end: int
    calibrated_scale: float  # As a part of the range. Wider values would overflow inner ranges.
    words: str


_USUAL = Style(1.0, 10, 1 / 8, "each")
_ORDINARY_STYLES = (
    _USUAL,
    Style(10.0, 100, 1 / 10, "random"),  # A ReLU and a ReLU6 differ only at this scale.
    Style(0.1, 2, 1 / 16, "phrases"),
    Style(None, 256, 1 / 12, "unusual"),
)


class Need(enum.Enum):
    """What the old model must do with a row for the row to be kept."""

    NOTHING = enum.auto()
    FINITE = enum.auto()  # Libraries differ in how NaNs spread.
    STABLE = enum.auto()  # Finite, and not moved far by a rounding of the inputs.
    HANDLED_NANS = enum.auto()  # Finite, and still moved by the other values.


class Candidate(NamedTuple):
    inputs: Batch
    need: Need


def generate(domains: Sequence[Domain], targets: Targets, is_float32: bool) -> Iterator[Candidate]:
    """Values that would overflow a lower precision are made only if `is_float32`."""
    if not domains:
        yield Candidate({}, Need.NOTHING)
        return
    generator = _Generator(domains, targets)
    groups = [generator.ordinary(), generator.edge_cases(), generator.other_sizes(is_float32)]
    groups.append(generator.changed_ids())
    if is_float32:
        groups += [generator.at_numbers(), generator.wide(), generator.with_nans()]
    for rows, need in itertools.chain(*groups):
        for inputs in _as_calls(domains, rows):
            yield Candidate(inputs, need)


def _as_calls(domains: Sequence[Domain], rows: Batch) -> Iterator[Batch]:
    """Each array in `rows` has a first axis, whether or not its input has one."""
    if any(domain.has_rows for domain in domains):
        whole = {d.spec.name: rows[d.spec.name][0, ...] for d in domains if not d.has_rows}
        yield rows | whole
        return
    for row in range(min(_CALLS, len(rows[domains[0].spec.name]))):
        yield {name: array[row, ...] for name, array in rows.items()}


class _Generator:
    def __init__(self, domains: Sequence[Domain], targets: Targets) -> None:
        self._domains = domains
        self._targets = targets
        self._floats = [domain for domain in domains if domain.is_free_float]
        # Unlike that of a Generator, this stream is the same in every numpy.
        self._random = np.random.RandomState(0)

    def _rows(self, style: Style, wanted: int = _ROWS, sizes: Sizes | None = None) -> Batch:
        shapes = [domain.row_shape(sizes) for domain in self._domains]
        row_elements = max(1, sum(math.prod(shape) for shape in shapes))
        rows = min(wanted, max(2, _BATCH_ELEMENTS // row_elements))
        batch = {}
        for domain, shape in zip(self._domains, shapes, strict=True):
            values = _values(domain, rows * math.prod(shape), style, self._random)
            batch[domain.spec.name] = values.reshape(rows, *shape)
        return batch

    def ordinary(self) -> Iterator[Candidate]:
        wanted = min(max(_ROWS, len(self._targets.keys)), MOST_KEYS)
        for style in _ORDINARY_STYLES:
            yield Candidate(self._rows(style, wanted), Need.NOTHING)

    def edge_cases(self) -> Iterator[Candidate]:
        batch = self._rows(_USUAL)
        for domain in self._domains:
            if not domain.calibrated:
                batch[domain.spec.name] = _with_zeros(batch[domain.spec.name], domain, self._random)
        yield Candidate(batch, Need.FINITE)
        if any(domain.has_rows for domain in self._domains):
            yield Candidate(self._rows(_USUAL, 1), Need.FINITE)

    def other_sizes(self, is_float32: bool) -> Iterator[Candidate]:
        """Rounding adds up along a sequence, so the longest is only for float32."""
        numbers = [int(n) for n in self._targets.changed_numbers if n.is_integer()]
        lengths = sorted(n for n in numbers if Sizes().length < n <= _LONGEST)[-3:]
        choices = list(_OTHER_SIZES if is_float32 else _OTHER_SIZES[:1])
        choices += [Sizes(n, min(n, _LARGEST_SIDE), min(n, _LARGEST_SIDE)) for n in lengths]
        if any(d.row_shape(choices[0]) != d.row_shape() for d in self._domains):
            for sizes in choices:
                yield Candidate(self._rows(_USUAL, _ROWS // 2, sizes), Need.STABLE)
        texts = [domain for domain in self._domains if domain.dtype == object]
        if texts:
            batch = self._rows(_USUAL, _ROWS // 2)
            for domain in texts:
                cells = batch[domain.spec.name].reshape(-1)[:_ROWS]
                words = max([_LONG_TEXT_WORDS, *lengths])
                cells[:] = [_phrase(domain.keys, words, self._random) for _ in cells]
            yield Candidate(batch, Need.FINITE)

    def changed_ids(self) -> Iterator[Candidate]:
        for domain in self._domains:
            ids = self._targets.changed_rows(domain.table) if domain.table else []
            if ids:
                batch = self._rows(_USUAL, max(_ROWS, len(ids)))
                values = batch[domain.spec.name]
                # The rows take the ids in turn, and so do the places in a row.
                values[...] = np.resize(ids, values.shape[::-1]).T
                yield Candidate(batch, Need.FINITE)

    def at_numbers(self) -> Iterator[Candidate]:
        """Values at and around the models' constants, such as a threshold or a mask's value."""
        for numbers in (self._targets.changed_numbers, self._targets.other_numbers):
            ranked = np.sort(numbers)
            between = (ranked[1:] + ranked[:-1]) / 2
            around = np.concatenate([between, ranked * 0.99, ranked * 1.01])
            whole = ranked[ranked == np.round(ranked)]
            for values, need in ((around, Need.STABLE), (whole, Need.FINITE)):
                if batch := self._with_values(values):
                    yield Candidate(batch, need)

    def _with_values(self, values: Array) -> Batch:
        """Each value fills one row, and then a few places of another, where it saturates less."""
        numeric = [d for d in self._domains if d.dtype.kind in "iuf" and not d.calibrated]
        if not values.size or not numeric:
            return {}
        batch = self._rows(_USUAL, max(_ROWS, 2 * len(values)))
        for domain in numeric:
            usable = _usable(values, domain)
            if not usable.size:
                continue
            array = batch[domain.spec.name]
            for row, value in enumerate(np.resize(np.repeat(usable, 2), len(array))):
                if row % 2 == 0:
                    array[row, ...] = value
                elif array.ndim > 1:  # Whole steps of a sequence, as a mask needs.
                    array[row, self._random.uniform(size=array.shape[1]) < 0.3] = value
        return batch

    def wide(self) -> Iterator[Candidate]:
        """Pixels, and quantities such as ages and prices."""
        if not self._floats and all(d.dtype.kind not in "iu" or d.table for d in self._domains):
            return
        pixels = self._rows(Style(None, 1000, 1 / 8, "random"))
        for domain in self._floats:
            pixels[domain.spec.name] *= 255
        yield Candidate(pixels, Need.STABLE)
        for scale in (1e3, 1e5):
            yield Candidate(self._rows(Style(scale, 10_000, 1 / 8, "random")), Need.STABLE)

    def with_nans(self) -> Iterator[Candidate]:
        """Each row lacks one feature of one input. Only that input varies, if it can."""
        for domain in self._floats[:_MOST_NAN_INPUTS]:
            batch = self._rows(_USUAL)
            array = batch[domain.spec.name]
            if array.ndim == 1 or array.shape[-1] == 1:
                array[:: 1 if len(batch) > 1 else 2] = np.nan
            elif array.size:
                batch = {name: np.repeat(v[:1], len(v), axis=0) for name, v in batch.items()}
                batch[domain.spec.name] = array
                for row in range(len(array)):
                    array[row, ..., row % array.shape[-1]] = np.nan
            yield Candidate(batch, Need.HANDLED_NANS)


def _usable(values: Array, domain: Domain) -> Array:
    if domain.is_free_float:
        return values
    whole = np.unique(np.round(values))
    if domain.table:
        return whole[(whole >= 0) & (whole < domain.table)]
    ends = np.iinfo(domain.dtype)
    return whole[(whole >= ends.min) & (whole <= ends.max)]


def _with_zeros(array: Array, domain: Domain, random: np.random.RandomState) -> Array:
    """Rows take turns: padded at the end, zeros here and there, padded in front, and all zeros."""
    zero = b"" if domain.dtype == object else 0
    result = array.copy()
    if array.ndim == 1 or array.shape[1] == 1:
        result[::2] = zero
        return result
    half = array.shape[1] // 2
    result[0::4, half:] = zero
    result[1::4][random.uniform(size=result[1::4].shape) < 0.5] = zero
    result[2::4, :half] = zero
    if domain.is_free_float:  # Libraries differ on a sequence of ids that is all padding.
        result[3::4] = zero
    return result


def _values(domain: Domain, size: int, style: Style, random: np.random.RandomState) -> Array:
    kind = domain.dtype.kind
    values: Any
    if kind == "O":
        return np.array(_words(domain.keys, size, style.words, random), object)
    if domain.calibrated:
        low, high = domain.calibrated
        # The extremes of standardized data are lopsided by chance, and its middle is still zero.
        middle = 0 if min(-low, high) > (high - low) / 4 else (low + high) / 2
        spread = 2 * min(middle - low, high - middle) * style.calibrated_scale
        values = np.clip(random.normal(middle, spread, size), low, high)
    elif domain.table:
        values = random.randint(0, domain.table, size)
        if style.words == "each":
            values[:1] = domain.table - 1
    elif kind in "iu" and domain.keys and style.words == "each":
        values = np.resize(domain.keys, size)
    elif kind in "iu" and domain.keys and style.words == "phrases":
        values = random.choice(domain.keys, size)
    elif kind in "iu":
        values = random.randint(
            0, min(style.integer_end, int(np.iinfo(domain.dtype).max) + 1), size
        )
    elif kind == "b":
        values = random.randint(0, 2, size)
    elif style.float_scale is None:
        values = random.uniform(0, 1, size)
    else:
        values = random.normal(0, style.float_scale, size)
    if kind == "c":
        values = values + 1j * random.permutation(values)
    return np.asarray(values).astype(domain.dtype)


def _known(keys: list[bytes]) -> list[bytes]:
    return keys or [*_UNKNOWN_WORDS, *(b"%d" % number for number in range(50))]


def _phrase(keys: list[bytes], words: int, random: np.random.RandomState) -> bytes:
    known = _known(keys)
    return b" ".join(known[index] for index in random.randint(len(known), size=words))


def _words(keys: list[bytes], size: int, style: str, random: np.random.RandomState) -> list[bytes]:
    if style == "each":
        return list(itertools.islice(itertools.cycle(_known(keys)), size))
    if style == "phrases":
        return [_phrase(keys, 2 + number % 6, random) for number in range(size)]
    words = [_phrase(keys, 1, random) for _ in range(size)]
    if style == "unusual":
        words[0::4] = [_UNKNOWN_WORDS[i % len(_UNKNOWN_WORDS)] for i in range(len(words[0::4]))]
        words[1::4] = [word.title() for word in words[1::4]]
        words[2::4] = [word + b"!" for word in words[2::4]]
        words[3::4] = [b" " + word.upper() for word in words[3::4]]
    return words
