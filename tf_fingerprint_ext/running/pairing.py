"""Pairs the inputs of two models, or their outputs."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.runner import STRING
from tf_fingerprint_ext.text import quoted, some

_COUNTER = re.compile(r"([_:]\d+)+$")


class InconclusiveError(FingerprintError):
    """Running can show neither that two models agree nor that they differ."""


class NamePairs(NamedTuple):
    names: dict[str, str]  # For each old name that has a partner, the new one.
    notes: tuple[str, ...] = ()


def pair_names(old: Sequence[TensorSpec], new: Sequence[TensorSpec], what: str) -> NamePairs:
    """By name, then where the shapes leave no choice, and then by position if names only count."""
    shared = {spec.name for spec in old} & {spec.name for spec in new}
    if len(shared) < len(old) == len(new) and _only_count(old) and _only_count(new):
        shared = set()  # The `dense_2` of one build may be the `dense_1` of the next.
    names = {spec.name: spec.name for spec in old if spec.name in shared}
    old, new = ([spec for spec in side if spec.name not in shared] for side in (old, new))
    if not old or not new or len(old) != len(new):
        return NamePairs(names)
    fitting = {a.name: [b.name for b in new if len(new) == 1 or _fit(a, b)] for a in old}
    only = {name: found[0] for name, found in fitting.items() if len(found) == 1}
    if len(set(only.values())) == len(old):
        return NamePairs(names | only)
    if not (_only_count(old) or _only_count(new)):
        olds, news = (some([quoted(spec.name) for spec in side]) for side in (old, new))
        raise InconclusiveError(
            f"the {what} {olds} can be paired with {news} in more than one way. Give them the "
            "same names in both models"
        )
    placed = {a.name: b.name for a, b in zip(old, new, strict=True)}
    pairs = some([f"{quoted(a)} with {quoted(b)}" for a, b in placed.items()])
    notes = (f"The {what} were paired by position: {pairs}.",)
    return NamePairs(names | placed, notes)


def pair_inputs(
    old: Sequence[TensorSpec], new: Sequence[TensorSpec], *aliases: Mapping[str, str]
) -> NamePairs:
    """`aliases` are each side's. They count where the two sides share no name."""
    olds, news = ({spec.name for spec in side} for side in (old, new))
    for names in aliases if olds.isdisjoint(news) else ():
        for pairs in (dict(names), {alias: name for name, alias in names.items()}):
            if set(pairs) == olds and set(pairs.values()) == news:
                return NamePairs(pairs)
    return pair_names(old, new, "inputs")


def _only_count(specs: Sequence[TensorSpec]) -> bool:
    """Whether the names are generated ones, such as `dense`, `dense_1` and `output_0`."""
    stems = {_COUNTER.sub("", spec.name) for spec in specs if _COUNTER.search(spec.name)}
    return all(_COUNTER.sub("", spec.name) in stems for spec in specs)


def _fit(a: TensorSpec, b: TensorSpec) -> bool:
    if (a.dtype == STRING) != (b.dtype == STRING):
        return False
    if a.shape is None or b.shape is None:
        return True
    sizes = zip(a.shape[1:], b.shape[1:], strict=False)
    return len(a.shape) == len(b.shape) and all(x == y or None in (x, y) for x, y in sizes)
