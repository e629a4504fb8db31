"""Sums up what loading leaves in each resource, where it does no more than fill them."""

from collections.abc import Sequence

from tf_fingerprint_ext.comparison.equivalence.claims import implies
from tf_fingerprint_ext.comparison.equivalence.resources import (
    REFERENCE,
    TABLE_OPS,
    VARIABLE,
    declared_shape,
)
from tf_fingerprint_ext.comparison.equivalence.source import tensor_of
from tf_fingerprint_ext.comparison.equivalence.terms import UNAWAITED, Port, Term, TermKind, Terms

_ASSIGNMENTS = {b"AssignVariableOp": VARIABLE, b"Assign": REFERENCE}
_TABLE_WRITES = frozenset(
    b"""InitializeTable InitializeTableFromTextFile InitializeTableFromTextFileV2 InitializeTableV2
    LookupTableImport LookupTableImportV2 LookupTableInsert LookupTableInsertV2""".split()
)


class _NotPlainError(Exception):
    pass


def contents(
    terms: Terms, stages: Sequence[tuple[Term, Sequence[Term]]]
) -> dict[Term, Port] | None:
    """What each resource holds after these stages, each given with its effects.

    None if loading does anything else, or if its outcome depends on a race.
    """
    held: dict[Term, Port] = {}
    try:
        for stage, effects in stages:
            if any(term.operation.op == UNAWAITED for term in stage.after):
                return None
            _run(terms, effects, held)
    except _NotPlainError:
        return None
    return held


def _run(terms: Terms, effects: Sequence[Term], held: dict[Term, Port]) -> None:
    writers: dict[Term, Term] = {}
    reads: dict[Port, Port] = {}
    was_read: set[Term] = set()
    for term in effects:
        _require(bool(term.inputs) and not term.doubt and term.inputs[0][0].kind is TermKind.STATE)
        state, op = term.inputs[0][0], term.operation.op
        if op == b"ReadVariableOp":
            _require(state in held and (state not in writers or writers[state] in term.after))
            reads[term, 0] = held[state]
            was_read.add(state)
            continue
        values = tuple(reads.get(edge, edge) for edge in term.inputs[1:])
        _require(state not in was_read and all(source.is_pure for source, _ in values))
        if op in _TABLE_WRITES and state.operation.op in TABLE_OPS:
            value = _written_table(terms, term, values, held.get(state))
        else:
            _require(_ASSIGNMENTS.get(op) == state.operation.op and len(values) == 1)
            value = values[0]
            _require(_fits(state, value[0]))
        _require(state not in writers or held[state] == value)
        writers[state], held[state] = term, value


def _written_table(
    terms: Terms, write: Term, values: tuple[Port, ...], before: Port | None
) -> Port:
    if before is None:
        before = terms.pure(write.inputs[0][0].operation), 0
    elif before[0].operation is write.operation and before[0].inputs[1:] == values:
        return before
    return terms.pure(write.operation, (before, *values), write.where), 0


def _fits(variable: Term, value: Term) -> bool:
    tensor = tensor_of(value)
    return tensor is None or (
        (b"dtype", tensor.dtype) in variable.operation.traits
        and implies(tensor.shape, declared_shape(variable))
    )


def _require(condition: bool) -> None:
    if not condition:
        raise _NotPlainError
