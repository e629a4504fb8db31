"""Spares plain `diff` a proof that is bound to fail, as it would cost as much as all the rest."""

import re
from collections.abc import Collection

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.comparison.equivalence import prove
from tf_fingerprint_ext.comparison.equivalence.op_counts import reached_ops
from tf_fingerprint_ext.comparison.sides import Side
from tf_fingerprint_ext.comparison.stored import WeightChange
from tf_fingerprint_ext.scheme.object_tree import concrete_functions

# Freezing a graph or saving it again may replace these ops with others.
_REPLACEABLE = re.compile(rb"Const|Placeholder|Var|Gather|Table|If$|Case$|While$")


def is_equivalent(
    old: Side,
    new: Side,
    changed: tuple[str, ...],
    changes: list[Change],
    weights: list[WeightChange],
) -> bool:
    """Whether the IDs differ, and all signatures are proved equivalent."""
    if not (changed and old.model and new.model and old.forms):
        return False
    if any(change.breaking for change in changes):
        return False
    if "program" in changed:
        olds, news = _working_ops(old), _working_ops(new)
        is_hopeless = bool(olds - news and news - olds)
    else:
        retrained = {weight.key for c, weight, _ in weights if weight and c.kind == "changed"}
        is_hopeless = not retrained.isdisjoint(_served_keys(old))
    return not is_hopeless and bool(prove(old.model, new.model))


def _working_ops(side: Side) -> set[bytes]:
    return {op for form in side.forms for op in reached_ops(form) if not _REPLACEABLE.search(op)}


def _served_keys(side: Side) -> Collection[bytes]:
    """The keys of the tensors that the signatures read."""
    tree, bindings = side.forms[0].code.tree, side.forms[0].checkpoint.bindings
    signatures = tree.order[0].children.get(b"signatures") if tree.order else None
    if signatures is None:
        return side.computes_with
    functions = [name for obj in signatures.children.values() for name in concrete_functions(obj)]
    captured = [obj for name in functions for obj in tree.captures(name) if obj in bindings]
    return [attribute.checkpoint_key for obj in captured for attribute in bindings[obj].attributes]
