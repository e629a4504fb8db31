"""Searches a candidate's vectors for those that a converter combined into a factor or a shift.

    factor = gamma / sqrt(variance + epsilon)
    shift = beta - mean * factor

Any of these may be missing. Names are not used, since each kind of file has others. The vectors of
one length are the rows of one array.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.provenance.bounds import (
    ARITHMETIC_ERROR,
    Bounds,
    common_factor,
    pairs_within,
)
from tf_fingerprint_ext.provenance.budget import Budget

_EPSILONS = np.array([1e-3, 1e-5, 1.001e-5, 1e-4, 2e-5, 1e-6, 1e-2, 1e-7, 1e-8, 1e-1])
_MOST_FACTORS = 32  # Vectors that are nearly constant all fit.
_FEW_VECTORS = 32


class Factor(NamedTuple):
    values: Array  # For each channel.
    scale: Bounds  # Of one more factor for all channels, which is a constant of the code.


class Terms(NamedTuple):
    """The rows that may be one term of a sum, and the error of each value."""

    rows: Array
    errors: Array

    @classmethod
    def of(cls, rows: Array) -> "Terms":
        return cls(rows, ARITHMETIC_ERROR * np.abs(rows))


def with_default(value: float, rows: Array) -> Array:
    """Adds a first row, which stands for a vector that the layer lacks."""
    return np.concatenate([np.full((1, rows.shape[1]), float(value)), rows])


def find_vectors(wanted: list[Bounds], rows: Array, budget: Budget) -> set[int]:
    """The indices of those that are rows, or the factor or shift of an unfolded normalization."""
    if not len(rows):
        return set()
    found = _find_rows(wanted, rows, budget)
    missing = [index for index in range(len(wanted)) if index not in found]
    if max(len(wanted), len(rows)) > _FEW_VECTORS:
        # Among so many, some combination would give a single number by chance.
        missing = [index for index in missing if not wanted[index].is_uniform()]

    factors = []
    for index in missing:
        for factor in find_factors(wanted[index], rows, budget):
            is_default = (factor.values == 1).all()  # Any candidate would explain it.
            if factor.scale.contains(1.0) and not is_default:
                found.add(index)
                factors.append(factor.values.copy())
                break

    optional = with_default(0, rows)
    nothing, betas = Terms.of(optional[:1]), Terms.of(optional)
    for factor_values in factors:
        means = Terms.of(-optional * factor_values)
        for index in missing:
            if index not in found and is_sum(wanted[index], nothing, means, betas, budget):
                found.add(index)
    return found


def _find_rows(wanted: list[Bounds], rows: Array, budget: Budget) -> set[int]:
    stacked = Bounds(np.stack([w.low for w in wanted]), np.stack([w.high for w in wanted]))
    column = np.argmax(rows.std(axis=0))
    found: set[int] = set()
    for i, j in pairs_within(stacked.at(np.s_[:, column]), rows[:, column], rows.shape[1], budget):
        found.update(i[stacked.at(i).contains(rows[j]).all(axis=-1)].tolist())
    return found


def find_factors(wanted: Bounds, rows: Array, budget: Budget) -> Iterator[Factor]:
    """Yields factors that give `wanted` at some positive scale. Those that need none come first."""
    unscaled_count = 0
    scaled: list[Factor] = []
    for values in _proportional_factors(wanted, rows, budget):
        scales = common_factor(wanted, values)
        is_unscaled = scales.contains(1.0)
        for index in np.flatnonzero(is_unscaled):
            yield Factor(values[index], scales.at(index))
            unscaled_count += 1
            if unscaled_count == _MOST_FACTORS:
                return
        is_scaled = ~is_unscaled & scales.is_possible() & (scales.low > 0)
        is_scaled &= _may_be_scaled(wanted, values)
        for index in np.flatnonzero(is_scaled)[: _MOST_FACTORS - len(scaled)]:
            scaled.append(Factor(values[index].copy(), scales.at(index)))
    yield from scaled


def _may_be_scaled(wanted: Bounds, factors: Array) -> Array:
    """A scale stretches any one number to any other of its sign, and that would show nothing.

    So a factor for one channel, or one that only changes the sign of all, must fit as it is.
    """
    is_negation = wanted.is_uniform() and wanted.high.min() < 0
    if wanted.size == 1 or is_negation:
        return np.asarray((factors == 1).all(axis=-1))
    return np.full(len(factors), True)


def _proportional_factors(wanted: Bounds, rows: Array, budget: Budget) -> Iterator[Array]:
    """Yields blocks of the factors that have the wanted ratio between two of their channels."""
    length = wanted.size
    yield np.ones((1, length))  # Most layers have no normalization.

    budget.spend(rows.size)
    gammas = with_default(1, rows)
    variances = with_default(1, rows[(rows >= 0).all(axis=-1)])
    # Each divisor is a row of `variances` and an epsilon. The first divides by one.
    real_rows = np.arange(1, len(variances))
    variance_rows = np.append(0, np.tile(real_rows, len(_EPSILONS)))
    epsilons = np.append(0.0, np.repeat(_EPSILONS, len(real_rows)))

    by_precision = np.argsort((wanted.high - wanted.low) / np.abs(wanted.high + wanted.low))
    below, above = by_precision[0], by_precision[min(1, length - 1)]
    ratio = _channel_ratio(wanted, above, below)
    divisor_ratios = np.sqrt(
        (variances[variance_rows, above] + epsilons) / (variances[variance_rows, below] + epsilons)
    )
    needed = Bounds(ratio.low * divisor_ratios, ratio.high * divisor_ratios)
    gamma_ratios = np.nan_to_num(gammas[:, above] / gammas[:, below])
    for divisor, gamma in pairs_within(needed, gamma_ratios, length, budget):
        divisors = np.sqrt(variances[variance_rows[divisor]] + epsilons[divisor, np.newaxis])
        yield gammas[gamma] / divisors


def _channel_ratio(wanted: Bounds, above: int, below: int) -> Bounds:
    if wanted.at(below).contains(0.0):
        return Bounds(np.array(-np.inf), np.array(np.inf))
    return wanted.at(above).divided_by(wanted.at(below))


def is_sum(target: Bounds, first: Terms, second: Terms, third: Terms, budget: Budget) -> bool:
    """Whether one row of each adds up to the target."""
    budget.spend(first.rows.size + second.rows.size + third.rows.size)
    column = np.argmin(target.high - target.low)
    slack = second.errors[:, column] + third.errors[:, column].max()
    for row, error in zip(first.rows, first.errors, strict=True):
        rest = Bounds(target.low - row, target.high - row).widened(error)
        needed = Bounds(
            rest.low[column] - second.rows[:, column], rest.high[column] - second.rows[:, column]
        )
        for i, j in pairs_within(needed.widened(slack), third.rows[:, column], target.size, budget):
            allowed = rest.widened(second.errors[i] + third.errors[j])
            if allowed.contains(second.rows[i] + third.rows[j]).all(axis=-1).any():
                return True
    return False


def is_from_table(constant: Bounds, table: Array, biases: Array, budget: Budget) -> bool:
    """Whether the constant is consecutive rows of the table, plus one row of `biases` or none."""
    width = table.shape[-1]
    lengths = [length for length in constant.low.shape[:-1] if length > 1]
    rows = table.reshape(-1, width)
    budget.spend(len(rows))
    if not lengths or lengths[-1] > len(rows):
        return False
    positions = lengths[-1]
    batch = constant.each(lambda array: array.reshape(-1, positions, width))
    for start in _likely_starts(batch.at(np.s_[0, :, 0]), rows[:, 0]):
        budget.spend(constant.size + biases.size)
        kept = rows[start : start + positions]
        added = Bounds(batch.low - kept, batch.high - kept).widened(ARITHMETIC_ERROR * np.abs(kept))
        bias = Bounds(added.low.max(axis=(0, 1)), added.high.min(axis=(0, 1)))
        if bias.contains(with_default(0, biases)).all(axis=-1).any():
            return True
    return False


def _likely_starts(kept: Bounds, column: Array) -> Array:
    """Where one column of the table takes the same first step, which no bias changes."""
    count = len(column) - kept.size + 1
    first, second = column[:count], column[1 : count + 1]
    step = Bounds(kept.low[1] - kept.high[0], kept.high[1] - kept.low[0])
    error = ARITHMETIC_ERROR * (np.abs(first) + np.abs(second))
    return np.flatnonzero(step.widened(error).contains(second - first))
