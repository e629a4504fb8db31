"""What a loader runs: the stages of loading, and the signatures."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol

from tf_fingerprint_ext.comparison.equivalence.evaluation import Evaluator
from tf_fingerprint_ext.comparison.equivalence.operators import Outcome
from tf_fingerprint_ext.comparison.equivalence.steps import Plan
from tf_fingerprint_ext.comparison.equivalence.terms import Shape, Terms, Traits, Value, Where
from tf_fingerprint_ext.support.text import quoted


class Entry(NamedTuple):
    """One thing that a loader or a caller runs."""

    plans: Sequence[Plan]  # The graphs that it starts in.
    follow: Callable[[Evaluator], Outcome]
    interface: Traits = ()
    by_position: int = 0  # How many of its inputs Python takes without their names.


class Entries(Protocol):
    def stages(self) -> list[Entry]: ...

    def signatures(self) -> dict[bytes, Entry]: ...


def given(terms: Terms, name: bytes, dtype: int, shapes: Sequence[Shape]) -> Value:
    """An input of a signature. A model may state its shape in several places."""
    known = sorted({shape for shape in shapes if shape is not None})
    traits = (b"name", name), (b"dtype", dtype), (b"shape", tuple(known))
    term = terms.pure(terms.operation(b"<input>", traits), where=Where(None, name))
    return Value(term, shape=known[-1] if known else None)


def trait(side: str, name: bytes, description: Hashable) -> tuple[bytes, Hashable]:
    """One line of what a caller must know."""
    return f"the {side} {quoted(name)}".encode(), (name, description)
