"""Decides on arrays whether a converted kernel and its bias can have come from a given tensor.

A converter transposes a kernel, splits it by gate, multiplies each channel by a factor and rounds.
Each stored value thus bounds its channel's factor to an interval, and a source is ruled out if a
channel's intervals do not meet. The factors and the bias must then follow from its vectors:

    factor = scale * gamma / sqrt(variance + epsilon)
    bias = (b - mean) * factor + beta

The scale is any positive number, such as that of a `Rescaling` layer.
"""

import enum
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.provenance.bounds import ARITHMETIC_ERROR, BLOCK, Bounds, common_factor
from tf_fingerprint_ext.provenance.budget import Budget
from tf_fingerprint_ext.provenance.normalization import Normalization
from tf_fingerprint_ext.provenance.vectors import Factor, Terms, find_factors, is_sum, with_default

GATES = (1, 2, 3, 4)
_MOST_AXES = 5
_SAMPLE = 64


class Fit(enum.IntEnum):
    """How much of a layer a source explains."""

    NOTHING = 0
    KERNEL = 1
    ALL = 2  # The kernel, and the bias if there is one.


@dataclass(frozen=True)
class Folder:
    """Folds the vectors of one candidate into its kernels, as a converter would."""

    vectors: Callable[[int], Array]  # Gives those of one length as rows.
    normalizations: Sequence[Normalization]
    budget: Budget
    _positions: dict[tuple[tuple[int, ...], int, range], Array] = field(default_factory=dict)

    def fit(self, kernel: Bounds, bias: Bounds | None, source: Array) -> Fit:
        """How much `source` explains, alone or with a `Normalization` of its inputs."""
        if source.ndim == 1:  # Trying each vector would be slow where a channel has one value.
            return Fit.NOTHING
        best = self._fit(kernel, bias, source, None)
        for layer in self.normalizations:
            if best is Fit.ALL:
                break
            self.budget.spend()
            if layer.mean.shape not in ((1,), (source.shape[-2],)):
                continue
            if layer.mean.size == 1 and best is Fit.NOTHING:  # Any scale was tried already.
                continue
            self.budget.spend(source.size)
            scaled = source / layer.deviation[:, np.newaxis]
            products = (-layer.mean[:, np.newaxis] * scaled).reshape(-1, source.shape[-1])
            error = ARITHMETIC_ERROR * np.abs(products).sum(axis=0)
            offset = Terms(products.sum(axis=0, dtype=np.float64), error)
            best = max(best, self._fit(kernel, bias, scaled, offset))
        return best

    def _fit(self, kernel: Bounds, bias: Bounds | None, source: Array, offset: Terms | None) -> Fit:
        """`offset` is what the mean of a `Normalization` adds to the layer's own bias."""
        best = Fit.NOTHING
        for channels, wanted in self._arrangements(kernel, source):
            for factor in find_factors(wanted, self.vectors(len(channels)), self.budget):
                best = Fit.KERNEL
                if bias is None or self._is_bias(bias, channels, factor, offset):
                    return Fit.ALL
        return best

    def _arrangements(self, kernel: Bounds, source: Array) -> Iterator[tuple[Array, Bounds]]:
        """Each arrangement of the source that fits, a channel to a row, with the factors."""
        first_length, last_length = kernel.low.shape[0], kernel.low.shape[-1]
        # The channels lie along the first axis or the last. A sample of one rules out most layouts.
        of_first = range(kernel.size // first_length)[:_SAMPLE]
        of_last = range(0, kernel.size, last_length)[:_SAMPLE]
        ways: list[tuple[range, Callable[[Array], Array]]] = [
            (of_first, lambda array: array.reshape(first_length, -1)),
            (of_last, lambda array: array.reshape(-1, last_length).T),
        ]
        for sample, by_channel in ways:
            positions = self._sample_positions(source.shape, kernel.size, sample)
            self.budget.spend(positions.size)
            sampled = kernel.each(np.ravel).at(np.s_[sample.start : sample.stop : sample.step])
            may_fit = common_factor(sampled, source.take(positions)).is_possible()
            if not may_fit.any():
                continue
            for layout in itertools.compress(_layouts(source, kernel.size), may_fit):
                self.budget.spend(kernel.size)
                channels = by_channel(layout)
                factors = _channel_factors(kernel.each(by_channel), channels)
                if factors is not None:
                    yield channels, factors

    def _sample_positions(self, shape: tuple[int, ...], size: int, sample: range) -> Array:
        """For each layout of a source of this shape, where in the source its sample lies."""
        if (shape, size, sample) not in self._positions:
            count = math.prod(shape)
            indices = np.arange(count, dtype=np.min_scalar_type(count)).reshape(shape)
            self.budget.spend(count)
            rows = []
            for layout in _layouts(indices, size):
                self.budget.spend()
                rows.append(layout.flat[np.array(sample)])
            self._positions[shape, size, sample] = np.array(rows, np.intp).reshape(-1, len(sample))
        return self._positions[shape, size, sample]

    def _is_bias(self, bias: Bounds, channels: Array, factor: Factor, offset: Terms | None) -> bool:
        """The channels may be the layer's outputs or its inputs."""
        biases = Terms.of(with_default(0, self.vectors(bias.size)))
        own = biases
        if offset is not None:
            if offset.rows.size != bias.size:
                return False
            own = Terms(biases.rows + offset.rows, biases.errors + offset.errors)
        if len(channels) == bias.size and self._is_shifted_after(bias, own, biases, factor):
            return True
        if channels.shape[1] != bias.size:
            return False
        return self._is_shifted_before(bias, own, channels, factor)

    def _is_shifted_after(self, bias: Bounds, own: Terms, others: Terms, factor: Factor) -> bool:
        """Whether the bias is `(b - mean) * factor + beta`."""
        scaled = Terms(own.rows * factor.values, own.errors * np.abs(factor.values))
        if (factor.values == 1).all():
            means = Terms.of(others.rows[:1])
        else:
            means = Terms.of(-others.rows * factor.values)
        targets = [bias]
        if not factor.scale.contains(1.0):  # Only a scaling after the layer applies to the bias.
            targets.append(bias.divided_by(factor.scale))
        return any(is_sum(target, means, scaled, others, self.budget) for target in targets)

    def _is_shifted_before(self, bias: Bounds, own: Terms, kernel: Array, factor: Factor) -> bool:
        """Whether the bias is `b + (beta - mean * factor) @ kernel`."""
        inputs = with_default(0, self.vectors(len(kernel)))
        self.budget.spend(len(inputs) * kernel.size // 64)  # A product is quick for its size.
        # Sums of many terms cancel, so their error goes by the terms and not by the result.
        errors = ARITHMETIC_ERROR * (np.abs(inputs) * (1 + np.abs(factor.values))) @ np.abs(kernel)
        means = Terms(-(inputs * factor.values) @ kernel, errors)
        betas = Terms(inputs @ kernel, errors)
        return is_sum(bias, own, means, betas, self.budget)


def _layouts(source: Array, size: int) -> Iterator[Array]:
    """Each gate of the source that has this size, with its axes in each order."""
    gates = source.size // size
    if source.shape[-1] % gates:
        return
    for gate in np.split(source, gates, axis=-1):
        squeezed = np.squeeze(gate)
        if squeezed.ndim <= _MOST_AXES:
            for axes in itertools.permutations(range(squeezed.ndim)):
                yield squeezed.transpose(axes)


def _channel_factors(kernel: Bounds, channels: Array) -> Bounds | None:
    """The factor of each channel, or None if one has none."""
    lows, highs = [], []
    step = max(1, BLOCK // channels.shape[1])
    for start in range(0, len(channels), step):
        block = slice(start, start + step)
        factors = common_factor(kernel.at(block), channels[block])
        if not factors.is_possible().all():
            return None
        lows.append(factors.low)
        highs.append(factors.high)
    return Bounds(np.concatenate(lows), np.concatenate(highs))
