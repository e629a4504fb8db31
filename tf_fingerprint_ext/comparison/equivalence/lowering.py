"""A branch or loop that TensorFlow does not lower computes even the results that nothing uses."""

from collections.abc import Sequence

from tf_fingerprint_ext.comparison.equivalence.source import CONSTANT
from tf_fingerprint_ext.comparison.equivalence.terms import (
    RESULT,
    After,
    Term,
    Terms,
    Value,
    edges,
    join,
)
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.functions import ARGUMENT

_INT32, _INT64 = 3, 9
_INTEGER_TYPES = [((b"T", view.AttrValue(type=t).SerializeToString()),) for t in (_INT32, _INT64)]


def forced_results(terms: Terms, results: Sequence[Value], bodies: Sequence[Term]) -> After:
    """The results that could fail. One that is used anyway drops out when its graph is closed."""
    forced: After = None
    risky: set[int] = set()
    for body in bodies:  # A result that another one needs runs whenever that one does.
        needed = terms.ancestors(term for term, _ in body.inputs)
        risky |= {i for i, (t, _) in enumerate(body.inputs) if not (t in needed or _is_safe(t))}
    for i, result in enumerate(results):
        if i in risky:
            forced = join(
                forced, terms.pure(terms.operation(RESULT), edges([result]), result.term.where)
            )
    return forced


def _is_safe(term: Term) -> bool:
    """Whether it only hands something on, or counts."""
    is_counter = term.operation.op == b"AddV2" and term.operation.traits in _INTEGER_TYPES
    sources = [source for source, _ in term.inputs] if is_counter else [term]
    return all(source.operation.op in (ARGUMENT, CONSTANT) for source in sources)
