"""Finds what differs between two models' contents, so that generated inputs can be aimed at it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_fingerprint_ext.running.runner import Contents, Table

MOST_KEYS = 256
_MOST_NUMBERS = 32
_LARGEST_NUMBER = 1e8  # Larger ones are masks and limits of a dtype.


@dataclass(frozen=True)
class Targets:
    changed_numbers: list[float]  # The settings and constants that only one model has.
    other_numbers: list[float]
    changed_keys: list[Any]  # Those on which the vocabularies differ.
    keys: list[Any]  # All keys. The changed ones come first, and then those of changed rows.
    table_pairs: list[tuple[Table, Table]]

    def changed_rows(self, table_size: int) -> list[int]:
        return _changed_rows([pair for pair in self.table_pairs if pair[0].shape[0] == table_size])


def find_targets(old: Contents, new: Contents | None) -> Targets:
    """With no `new` model, as for a probe, nothing has changed yet."""
    other = old if new is None else new
    old_numbers, new_numbers = _counted(old.numbers), _counted(other.numbers)
    changed = (old_numbers - new_numbers) + (new_numbers - old_numbers)
    table_pairs = [] if new is None else _paired(old.tables, new.tables)
    changed_keys = set()
    if old.vocabulary and other.vocabulary:
        changed_keys = {key for key, _ in old.vocabulary ^ other.vocabulary}
    entries = sorted(old.vocabulary | other.vocabulary, key=repr)
    moved = set(_changed_rows(table_pairs)) if entries else set()
    shuffled = [entries[i] for i in np.random.RandomState(0).permutation(len(entries))]
    shuffled.sort(key=lambda entry: (entry[0] not in changed_keys, entry[1] not in moved))
    return Targets(
        _roundest(changed),
        _roundest(old_numbers.keys() - changed.keys()),
        sorted(changed_keys, key=repr),
        list(dict.fromkeys(key for key, _ in shuffled)),
        table_pairs,
    )


def _counted(numbers: Iterable[float]) -> Counter[float]:
    """A config has 0.1 where a graph has the nearest float32."""
    usable = (number for number in numbers if abs(number) < _LARGEST_NUMBER)
    return Counter(float(np.float32(number)) for number in usable)


def _roundest(numbers: Iterable[float]) -> list[float]:
    """What a person wrote has few digits, unlike what was learned."""
    return sorted(numbers, key=lambda n: (len(f"{n:.6g}".strip("-0.")), -abs(n), n))[:_MOST_NUMBERS]


def _paired(old: Sequence[Table], new: Sequence[Table]) -> list[tuple[Table, Table]]:
    """Tables of one shape are paired in their order."""
    waiting: dict[tuple[int, ...], list[Table]] = {}
    for table in reversed(new):
        waiting.setdefault(table.shape, []).append(table)
    pairs = []
    for table in old:
        if math.prod(table.shape) and waiting.get(table.shape):
            pairs.append((table, waiting[table.shape].pop()))
    return pairs


def _changed_rows(pairs: Sequence[tuple[Table, Table]]) -> list[int]:
    """Those that moved most."""
    moves: dict[int, float] = {}
    for old, new in pairs:
        with np.errstate(all="ignore"):
            gaps = np.abs(np.asarray(old.read(), "float32") - np.asarray(new.read(), "float32"))
        by_row = np.nan_to_num(gaps.reshape(len(gaps), -1).max(axis=1), nan=math.inf)
        for row in np.argsort(-by_row, kind="stable")[:MOST_KEYS].tolist():
            if by_row[row] > moves.get(row, 0):
                moves[row] = by_row[row]
    return sorted(moves, key=lambda row: -moves[row])[:MOST_KEYS]
