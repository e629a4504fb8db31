"""Pairs the signatures of two models, their inputs, or their outputs."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, names_text
from tf_fingerprint_ext.running.runner import InconclusiveError, RunError
from tf_fingerprint_ext.text import quoted, some

_COUNTER = re.compile(r"([_:]\d+)+$")
_NUMBERED_OUTPUT = re.compile(r"output_\d+")
_DEFAULT_SIGNATURES = (None, "serving_default", "task")

# For each signature of a model, what `Runner.identity` gives.
Signatures = Mapping[str | None, Hashable]


class SignaturePairs(NamedTuple):
    keys: list[tuple[str | None, str | None]]  # The old and the new key. The main pair is first.
    only_old: list[str]
    only_new: list[str]


def main_first(keys: Collection[str | None]) -> list[str | None]:
    return sorted(keys, key=lambda key: key not in _DEFAULT_SIGNATURES)


def pair_signatures(old: Signatures, new: Signatures, wanted: str | None) -> SignaturePairs:
    """By key, but the main ones are paired whatever their keys. No function is run twice.

    Raises:
        InconclusiveError: it is not clear what to run.
        RunError: the new model lacks the `wanted` signature.
    """
    if wanted is not None:
        return SignaturePairs([_wanted_pair(old, new, wanted)], [], [])
    pairs: dict[Hashable, tuple[str | None, str | None]] = {}
    for key in main_first(old):
        if key in new:
            pairs.setdefault((old[key], new[key]), (key, key))
    keys = list(pairs.values()) or [(_main_key(old, "old"), _main_key(new, "new"))]
    only_old = _not_run(old, {old[key] for key, _ in keys})
    only_new = _not_run(new, {new[key] for _, key in keys})
    return SignaturePairs(keys, only_old, only_new)


def _not_run(signatures: Signatures, run: set[Hashable]) -> list[str]:
    return [str(key) for key, identity in signatures.items() if identity not in run]


def _main_key(signatures: Signatures, side: str) -> str | None:
    key = main_first(signatures)[0]
    if key in _DEFAULT_SIGNATURES or len(set(signatures.values())) == 1:
        return key
    listed = _keys_text(signatures)
    raise InconclusiveError(
        f"the {side} model has the signatures {listed}, so choose one with --signature"
    )


def _wanted_pair(old: Signatures, new: Signatures, wanted: str) -> tuple[str | None, str | None]:
    if None in old and None in new:
        raise no_signatures(wanted)
    if wanted not in old and None not in old:
        raise InconclusiveError(f"the old model {lacking_signature(old, wanted)}")
    if wanted not in new and None not in new:
        raise lacking_signature(new, wanted)
    return (wanted if wanted in old else None), (wanted if wanted in new else None)


def no_signatures(wanted: str) -> UsageError:
    return UsageError(f"There is no signature {quoted(wanted)} to run. Name none.")


def lacking_signature(keys: Collection[str | None], wanted: str) -> RunError:
    return RunError(f"has no signature {quoted(wanted)}, only {_keys_text(keys)}")


def _keys_text(keys: Collection[str | None]) -> str:
    return names_text([str(key) for key in keys])


class NamePairs(NamedTuple):
    names: dict[str, str]  # For each old name that has a partner, the new one.
    notes: tuple[str, ...] = ()


def pair_names(old: Sequence[TensorSpec], new: Sequence[TensorSpec], what: str) -> NamePairs:
    """By name, then where the shapes leave no choice, and then in order if names only count."""
    shared = {spec.name for spec in old} & {spec.name for spec in new}
    if len(shared) < len(old) == len(new) and _only_count(old) and _only_count(new):
        shared = set()  # The `dense_2` of one build may be the `dense_1` of the next.
    by_name = {spec.name: spec.name for spec in old if spec.name in shared}
    old_rest = [spec for spec in old if spec.name not in shared]
    new_rest = [spec for spec in new if spec.name not in shared]
    if not old_rest or len(old_rest) != len(new_rest):
        return NamePairs(by_name)
    if by_shape := _pair_by_shape(old_rest, new_rest):
        return NamePairs(by_name | by_shape)
    if not (_only_count(old_rest) or _only_count(new_rest)):
        olds = names_text([spec.name for spec in old_rest])
        news = names_text([spec.name for spec in new_rest])
        raise InconclusiveError(
            f"the {what} {olds} can be paired with {news} in more than one way. Give them the "
            "same names in both models"
        )
    in_order = {a.name: b.name for a, b in zip(old_rest, new_rest, strict=True)}
    pairs = some([f"{quoted(a)} with {quoted(b)}" for a, b in in_order.items()])
    return NamePairs(by_name | in_order, (f"These {what} were paired: {pairs}.",))


def _pair_by_shape(old: Sequence[TensorSpec], new: Sequence[TensorSpec]) -> dict[str, str]:
    """Empty if the shapes leave a choice."""
    if len(new) == 1:
        return {old[0].name: new[0].name}
    pairs = {}
    for spec in old:
        fitting = [other.name for other in new if _fit(spec, other)]
        if len(fitting) == 1:
            pairs[spec.name] = fitting[0]
    return pairs if len(set(pairs.values())) == len(old) else {}


def pair_inputs(
    old: Sequence[TensorSpec], new: Sequence[TensorSpec], *aliases: Mapping[str, str]
) -> NamePairs:
    """`aliases` are each side's. They count where the two sides share no name."""
    old_names, new_names = {spec.name for spec in old}, {spec.name for spec in new}
    if old_names.isdisjoint(new_names):
        for names in aliases:
            inverse = {alias: name for name, alias in names.items()}
            for pairs in (names, inverse):
                if set(pairs) == old_names and set(pairs.values()) == new_names:
                    return NamePairs(dict(pairs))
    return pair_names(old, new, "inputs")


def are_numbered(outputs: Collection[str]) -> bool:
    """Whether these are the names that stand for the positions in a list of outputs."""
    return all(_NUMBERED_OUTPUT.fullmatch(name) for name in outputs)


def changed_order(pairs: Mapping[str, str], old: Sequence[str], new: Sequence[str]) -> str:
    """Describes the first name whose partner has another position. Empty if there is none."""
    for position, name in enumerate(old):
        if name in pairs and new.index(pairs[name]) != position:
            return f"{quoted(name)} moved from position {position} to {new.index(pairs[name])}"
    return ""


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
