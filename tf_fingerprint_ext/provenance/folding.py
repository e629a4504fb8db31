"""Decides on arrays whether converted weights can have come from given ones.

A converter transposes a kernel, splits it by gate, multiplies each channel by a factor and rounds.
Each stored value thus bounds its channel's factor to an interval, and a source is ruled out if a
channel's intervals do not meet. The factors and the bias must then follow from its vectors:

    factor = k * gamma / sqrt(variance + epsilon)
    bias = (b - mean) * factor + beta

Any of these may be missing. Names are not used, since each kind of file has others.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

Floats = np.ndarray[Any, Any]
# Gives a source's vectors of one length as rows.
VectorsOf = Callable[[int], Floats]

GATES = (1, 2, 3, 4)
ARITHMETIC_ERROR = 1e-6  # Relative. A converter folds in float32, in a few steps.
_EPSILONS = (1e-3, 1e-5, 1.001e-5, 1e-4, 2e-5, 1e-6, 1e-2, 1e-7, 1e-8, 1e-1)
_MOST_AXES = 5
_MOST_FACTORS = 32  # Vectors that are nearly constant all fit.
_SAMPLE = 64
_BLOCK = 2**18


class Bounds(NamedTuple):
    """Between which numbers each value lay before it was rounded."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, values: Floats, error: Floats | float) -> "Bounds":
        error = error + ARITHMETIC_ERROR * np.abs(values) + np.finfo(np.float32).tiny
        return cls(values - error, values + error)

    def at(self, index: Any) -> "Bounds":
        return Bounds(self.low[index], self.high[index])

    def each(self, change: Callable[[Floats], Floats]) -> "Bounds":
        return Bounds(change(self.low), change(self.high))

    def has(self, values: Floats | float, slack: Floats | float = 0.0) -> Any:
        return (self.low - slack <= values) & (values <= self.high + slack)

    def meet(self) -> Any:
        return self.low <= self.high


class Fit(NamedTuple):
    kernel: bool
    bias: bool


def fit(kernel: Bounds, bias: Bounds | None, source: Floats, vectors: VectorsOf) -> Fit:
    """Whether `source` explains the kernel, and whether it also explains the bias, if any."""
    is_held = False
    for rows, factors in _channel_factors(kernel, source):
        explanations = _explanations(factors, vectors(len(rows)))
        for factor, k in itertools.islice(explanations, _MOST_FACTORS):
            is_held = True
            if bias is None or _is_folded_bias(bias, rows, factor, k, vectors):
                return Fit(True, True)
    return Fit(is_held, False)


def found_vectors(wanted: list[Bounds], vectors: VectorsOf) -> list[bool]:
    """Which are vectors of the source, or the factor or shift of a normalization left unfolded."""
    found = [bool(w.has(vectors(w.low.size)).all(axis=-1).any()) for w in wanted]
    factors: dict[int, list[Floats]] = {}
    for i, vector in enumerate(wanted):
        if not found[i]:
            fitting = _explanations(vector, vectors(vector.low.size))
            factor = next((f for f, k in fitting if k.has(1.0)), None)
            if factor is not None:
                found[i] = True
                factors.setdefault(factor.size, []).append(factor)
    for i, vector in enumerate(wanted):
        rows = _with_row(0, vectors(vector.low.size))
        shifts = (_is_sum(vector, rows[:1], -rows * f, rows) for f in factors.get(len(rows[0]), ()))
        found[i] = found[i] or any(shifts)
    return found


def _ratio(bounds: Bounds, source: Floats) -> Bounds:
    """The numbers that bring all of `source` within bounds, along the last axis."""
    with np.errstate(all="ignore"):
        a, b = bounds.low / source, bounds.high / source
    # No factor moves a zero, so it allows all of them or none.
    widest = np.where(bounds.has(0.0), np.inf, -np.inf)
    is_zero = source == 0
    return Bounds(
        np.where(is_zero, -widest, np.minimum(a, b)).max(axis=-1),
        np.where(is_zero, widest, np.maximum(a, b)).min(axis=-1),
    )


def _layouts(source: Floats, size: int) -> Iterator[Floats]:
    """A vector is no kernel. Trying each would be slow where a channel has only one value."""
    gates = source.size // size
    if source.ndim > 1 and source.shape[-1] % gates == 0:
        for part in map(np.squeeze, np.split(source, gates, axis=-1)):
            if part.ndim <= _MOST_AXES:
                yield from map(part.transpose, itertools.permutations(range(part.ndim)))


def _channel_factors(kernel: Bounds, source: Floats) -> Iterator[tuple[Floats, Bounds]]:
    """Each arrangement of the source, a channel to a row, under which all channels fit."""
    size, shape = kernel.low.size, kernel.low.shape
    flat = kernel.each(np.ravel)
    first = np.arange(size // shape[0])[:_SAMPLE]
    last = np.arange(0, min(size, _SAMPLE * shape[-1]), shape[-1])
    ways: list[tuple[Floats, Callable[[Floats], Floats]]] = [
        (first, lambda array: array.reshape(shape[0], -1)),
        (last, lambda array: array.reshape(-1, shape[-1]).T),
    ]
    for layout, (sample, by_channel) in itertools.product(_layouts(source, size), ways):
        if not _ratio(flat.at(sample), layout.flat[sample]).meet():
            continue
        rows, bounds = by_channel(layout), kernel.each(by_channel)
        step = max(1, _BLOCK // rows.shape[1])
        blocks = (slice(at, at + step) for at in range(0, len(rows), step))
        ratios = (_ratio(bounds.at(block), rows[block]) for block in blocks)
        fitting = list(itertools.takewhile(lambda ratio: ratio.meet().all(), ratios))
        if sum(len(ratio.low) for ratio in fitting) == len(rows):
            yield rows, Bounds(*map(np.concatenate, zip(*fitting, strict=True)))


def _explanations(factors: Bounds, rows: Floats) -> Iterator[tuple[Floats, Bounds]]:
    """Each `gamma / sqrt(variance + epsilon)` that gives the factors, with the bounds of its k."""
    gammas, variances = _with_row(1, rows), rows[(rows >= 0).all(axis=-1)]
    with np.errstate(all="ignore"):
        telling = np.argsort((factors.high - factors.low) / np.abs(factors.high + factors.low))
    rescaled: list[tuple[Floats, Bounds]] = []
    for divisors in itertools.chain([gammas[:1]], (np.sqrt(variances + e) for e in _EPSILONS)):

        def fits(i: Floats, j: Floats, at: Floats, divisors: Floats = divisors) -> Any:
            return _ratio(factors.at(at), gammas[:, at][i] / divisors[:, at][j]).meet()

        for i, j in _pairs(len(gammas), len(divisors), telling, fits):
            factor = gammas[i] / divisors[j]
            k = _ratio(factors, factor)
            if k.has(1.0):
                yield factor, k
            elif not k.has(0.0) and len(rescaled) < _MOST_FACTORS:
                rescaled.append((factor, k))
    yield from rescaled


def _is_folded_bias(
    bias: Bounds, kernel: Floats, factor: Floats, k: Bounds, vectors: VectorsOf
) -> bool:
    """`kernel` has a row for each factor, and those belong to its outputs or to its inputs."""
    own = _with_row(0, vectors(bias.low.size))
    targets = [bias]
    if not k.has(1.0):  # A scaling after the layer applies to the bias too, and one before doesn't.
        ends = [end / scale for end in bias for scale in k]
        targets.append(Bounds(np.min(ends, axis=0), np.max(ends, axis=0)))
    if factor.size == bias.low.size:
        means = own[:1] if (factor == 1).all() else own
        if any(_is_sum(target, own * factor, -means * factor, own) for target in targets):
            return True
    if kernel.shape[1] != bias.low.size:
        return False
    before = _with_row(0, vectors(factor.size))
    # Sums of many terms cancel, so their error goes by the terms and not by the result.
    slack = ARITHMETIC_ERROR * (np.abs(before) * (1 + np.abs(factor))) @ np.abs(kernel)
    return _is_sum(bias, own, -(before * factor) @ kernel, before @ kernel, slack)


def _is_sum(target: Bounds, a: Floats, b: Floats, c: Floats, slack: Floats | None = None) -> bool:
    """Whether one row of each adds up to the target. `slack` is the error of b and of c."""
    b_error, c_error = (ARITHMETIC_ERROR * np.abs(x) if slack is None else slack for x in (b, c))
    telling = np.argsort(target.high - target.low)
    for row in a:
        rest = Bounds(
            target.low - row - ARITHMETIC_ERROR * np.abs(row),
            target.high - row + ARITHMETIC_ERROR * np.abs(row),
        )

        def fits(i: Floats, j: Floats, at: Floats, rest: Bounds = rest) -> Any:
            error = b_error[:, at][i] + c_error[:, at][j]
            return rest.at(at).has(b[:, at][i] + c[:, at][j], error).all(axis=-1)

        if next(_pairs(len(b), len(c), telling, fits), None):
            return True
    return False


def _pairs(
    firsts: int, seconds: int, channels: Floats, fits: Callable[[Floats, Floats, Floats], Any]
) -> Iterator[tuple[int, int]]:
    """The pairs of rows that fit in all channels. A few channels rule out nearly all of them."""
    i, j = np.nonzero(fits(np.arange(firsts)[:, None], np.arange(seconds)[None], channels[:2]))
    if len(i):
        kept = fits(i, j, channels[:16])
        i, j = i[kept], j[kept]
    step = max(1, _BLOCK // len(channels))
    for at in range(0, len(i), step):
        some_i, some_j = i[at : at + step], j[at : at + step]
        kept = fits(some_i, some_j, channels)
        yield from zip(some_i[kept], some_j[kept], strict=True)


def _with_row(value: float, rows: Floats) -> Floats:
    """The first row stands for a vector that the layer lacks."""
    return np.concatenate([np.full((1, rows.shape[1]), float(value)), rows])
