"""What a loader runs: the stages of loading, and the signatures."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol

from tf_fingerprint_ext.comparison.equivalence.evaluation import Evaluator
from tf_fingerprint_ext.comparison.equivalence.operators import Evaluated
from tf_fingerprint_ext.comparison.equivalence.steps import Plan
from tf_fingerprint_ext.comparison.equivalence.terms import Operand, Shape, Terms, Traits, Where
from tf_fingerprint_ext.text import quoted


class EntryPoint(NamedTuple):
    """One thing that a loader or a caller runs."""

    plans: Sequence[Plan]  # The graphs that it starts in.
    follow: Callable[[Evaluator], Evaluated]
    interface: Traits = ()
    by_position: int = 0  # How many of its inputs Python takes without their names.


class Entries(Protocol):
    def stages(self) -> list[EntryPoint]: ...

    def signatures(self) -> dict[bytes, EntryPoint]: ...


def given(terms: Terms, name: bytes, dtype: int, shapes: Sequence[Shape]) -> Operand:
    """An input of a signature. A model may state its shape in several places."""
    known = sorted({shape for shape in shapes if shape is not None})
    traits = (b"name", name), (b"dtype", dtype), (b"shape", tuple(known))
    term = terms.pure(terms.operation(b"<input>", traits), where=Where(None, name))
    return Operand(term, shape=known[-1] if known else None)


def trait(side: str, name: bytes, description: Hashable) -> tuple[bytes, Hashable]:
    """One line of what a caller must know."""
    return f"the {side} {quoted(name)}".encode(), (name, description)
