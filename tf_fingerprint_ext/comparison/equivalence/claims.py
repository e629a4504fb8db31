"""The shapes that a function takes its arguments to have.

Grappler folds what follows from them and nothing checks them, so they count wherever they say more
than the caller knows.
"""

from collections.abc import Container, Hashable, Sequence

from tf_fingerprint_ext.comparison.equivalence.source import tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import Routine
from tf_fingerprint_ext.comparison.equivalence.terms import (
    Operand,
    Shape,
    TermKind,
    Terms,
    Where,
    edges,
)


def implies(known: Shape, claim: Shape) -> bool:
    if claim is None or known == claim:
        return True
    if known is None or len(known) != len(claim):
        return False
    return all(size < 0 or size == actual for actual, size in zip(known, claim, strict=True))


def narrowed(terms: Terms, value: Operand, claims: Sequence[Shape], function: bytes) -> Operand:
    """The argument as an inlined function sees it."""
    for claim in claims:
        if value.term.kind in (TermKind.PURE, TermKind.EFFECT) and not implies(value.shape, claim):
            operation = terms.operation(b"<assumed shape>", ((b"shape", claim),))
            term = terms.pure(operation, edges([value]), Where(None, function))
            value = Operand(term, 0, value.after, claim)
    return value


def beyond(
    routines: Sequence[Routine], operands: Sequence[Operand], steady: Container[int]
) -> Hashable:
    """The claims of functions that are not inlined, less those that are known to be true."""

    def is_true(i: int, claim: Shape) -> bool:
        term = operands[i].term
        tensor = tensor_of(term)
        is_known = term.kind is TermKind.FROZEN or implies(operands[i].shape, claim)
        return i in steady and (implies(tensor.shape, claim) if tensor else is_known)

    return tuple(
        tuple((i, c) for i, own in enumerate(r.claims) for c in own if not is_true(i, c))
        for r in routines
    )
