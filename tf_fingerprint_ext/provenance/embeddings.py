"""Matches what a converter keeps of a learned position embedding with the whole table.

The positions are known at conversion, so only their rows are kept. These may be repeated for each
item of a batch, and the bias of the layer before may have been added to them.
"""

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.provenance.bounds import ARITHMETIC_ERROR, Bounds
from tf_fingerprint_ext.provenance.budget import Budget
from tf_fingerprint_ext.provenance.vectors import with_default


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
