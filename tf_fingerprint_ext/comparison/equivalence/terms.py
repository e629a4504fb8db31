"""The graph that a signature stands for once its calls are inlined and its plumbing is gone.

Equal pure terms are one object. A term with an effect, or one that names state, is an object of its
own however much it looks like another, so that two random draws never pass for one.
"""

import enum
import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from tf_fingerprint_ext.effects.op_table import OPS, Nature
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, quoted

Shape: TypeAlias = tuple[int, ...] | None
Traits: TypeAlias = tuple[tuple[bytes, Hashable], ...]
Port: TypeAlias = tuple["Term", int]
# The terms that must have run. Pairs nest, so that joining two sets costs nothing.
After: TypeAlias = "Term | tuple[After, After] | None"

# These only look at state, so it makes no difference whether one runs when nothing uses its result.
READS = frozenset(
    b"""LookupTableExport LookupTableExportV2 LookupTableFind LookupTableFindV2 LookupTableSize
    LookupTableSizeV2 ReadFile ReadVariableOp ResourceGather ResourceGatherNd VarIsInitializedOp
    VariableShape""".split()
)
UNAWAITED = b"<ops that nothing waits for>"
RESULT = b"<unused result of>"
_MERGES = (b"Merge", b"RefMerge")


class UnprovableError(Exception):
    """A proof cannot follow the graph. The message says why, as a clause about the model."""


class TermKind(enum.Enum):
    PURE = enum.auto()
    EFFECT = enum.auto()
    STATE = enum.auto()  # A resource. Its input, if any, is what loading puts into it.
    FROZEN = enum.auto()  # A resource that nothing writes. Its input is what it holds.


class Where(NamedTuple):
    function: bytes | None = None
    node: bytes = b""

    def __str__(self) -> str:
        inside = "" if self.function is None else f" in function {quoted(self.function)}"
        return quoted(self.node) + inside


NOWHERE = Where()


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """What a term does, apart from its edges. Equal ones are one object, across both models."""

    op: bytes
    traits: Traits
    number: int


class Pool:
    """The operations and the pure terms of both models."""

    def __init__(self) -> None:
        self._operations: dict[tuple[bytes, Traits], Operation] = {}
        self.pure: dict[Hashable, Term] = {}
        self.numbers = itertools.count()

    def operation(self, op: bytes, traits: Traits = ()) -> Operation:
        found = self._operations.get((op, traits))
        if found is None:
            found = self._operations[op, traits] = Operation(op, traits, len(self._operations))
        return found


@dataclass(slots=True, eq=False, repr=False)
class Term:
    operation: Operation
    kind: TermKind
    inputs: tuple[Port, ...]
    after: tuple["Term", ...]  # A set.
    bodies: tuple["Term", ...]  # The functions that it runs.
    where: Where
    outline: int  # A hash that ignores identity. It only chooses which members of sets to pair.
    number: int
    is_pure: bool  # Whether it and all that it depends on are pure.
    doubt: str = ""  # Why it equals nothing, not even its like.

    @property
    def only_reads(self) -> bool:
        return self.operation.op in READS and not self.doubt

    def __str__(self) -> str:
        op = printable(self.operation.op[:200]).strip("<>")
        return f"{op} {self.where}" if self.where.node else op


class Operand(NamedTuple):
    term: Term
    port: int = 0
    after: After = None
    shape: Shape = None  # As the graph declares it.


def join(a: After, b: After) -> After:
    if a is None or a is b:
        return b
    return a if b is None else (a, b)


def edges(values: Iterable[Operand]) -> tuple[Port, ...]:
    return tuple([(value.term, value.port) for value in values])


def _may_change_state(term: Term) -> bool:
    if any(source.kind is TermKind.STATE for source, _ in term.inputs):
        return True
    if term.bodies:
        return not all(body.is_pure for body in term.bodies)
    row = OPS.get(term.operation.op)
    return row is not None and row.nature is not Nature.PURE and b"Random" not in term.operation.op


class Terms:
    """Makes the terms of one model as one loader sees it."""

    def __init__(self, pool: Pool) -> None:
        self.operation, self._pure, self._numbers = pool.operation, pool.pure, pool.numbers
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.PROOF_STEPS:
            raise UnprovableError(f"takes more than {limits.PROOF_STEPS:,} steps to follow")

    def pure(
        self,
        operation: Operation,
        inputs: tuple[Port, ...] = (),
        where: Where = NOWHERE,
        bodies: tuple[Term, ...] = (),
        after: tuple[Term, ...] = (),
    ) -> Term:
        key = operation, inputs, bodies, after
        term = self._pure.get(key)
        if term is None:
            term = self._pure[key] = self.unique(
                TermKind.PURE, operation, inputs, where, bodies, after
            )
        return term

    def unique(
        self,
        kind: TermKind,
        operation: Operation,
        inputs: tuple[Port, ...] = (),
        where: Where = NOWHERE,
        bodies: tuple[Term, ...] = (),
        after: tuple[Term, ...] = (),
    ) -> Term:
        is_pure = kind is TermKind.PURE
        outline = operation.number
        for source, port in inputs:
            is_pure = is_pure and source.is_pure
            outline = hash((outline, source.outline, port))
        if bodies or after:
            others = [*bodies, *after]
            is_pure = is_pure and all(term.is_pure for term in others)
            outline = hash((outline, sum(term.outline for term in others)))
        number = next(self._numbers)
        return Term(operation, kind, inputs, after, bodies, where, outline, number, is_pure)

    def flatten(self, after: After, implied: Iterable[Port] = ()) -> tuple[Term, ...]:
        """The members of a set, without those whose results are read anyway."""
        if after is None:
            return ()
        found: set[Term] = set()
        seen: set[int] = set()
        pending: list[After] = [after]
        while pending:
            item = pending.pop()
            if isinstance(item, Term):
                found.add(item)
            elif item is not None and id(item) not in seen:
                seen.add(id(item))
                pending += item
        self.spend(len(seen) // 8)
        found.difference_update([term for term, _ in implied])
        return tuple(sorted(found, key=lambda term: term.number))

    def close(
        self, operation: Operation, results: Sequence[Operand], done: After, effects: Sequence[Term]
    ) -> Term:
        """One term for a whole function: its results, all else that runs, and all that may run."""
        for value in results:
            done = join(done, value.after)
        inputs = edges(results)
        awaited = self.flatten(done, inputs)
        if awaited or effects:
            tops = [*(term for term, _ in inputs), *awaited]
            implied = self.ancestors(tops)
            awaited = tuple(term for term in awaited if term not in implied)
            if any(term.operation.op == RESULT for term in awaited):
                users = (t for t in (*implied, *tops) if t.operation.op != RESULT)
                used = {*inputs, *(edge for term in users for edge in term.inputs)}
                awaited = tuple(
                    t for t in awaited if t.operation.op != RESULT or t.inputs[0] not in used
                )
            implied.update(tops)
            loose = [term for term in effects if term not in implied and not term.only_reads]
            if loose:
                unawaited = self.operation(UNAWAITED)
                awaited += (self.unique(TermKind.EFFECT, unawaited, after=tuple(loose)),)
                reached = {*tops, *self.ancestors(tops, through_merges=True)}
                for term in loose:
                    if term not in reached and _may_change_state(term):
                        term.doubt = term.doubt or "may or may not run, as nothing waits for it"
        return self.pure(operation, inputs, after=awaited)

    def ancestors(self, terms: Iterable[Term], through_merges: bool = False) -> set[Term]:
        """All that has surely run before one of these terms."""
        found: set[Term] = set()
        pending = list(terms)
        while pending:
            term = pending.pop()
            if term.operation.op in _MERGES and not through_merges:  # It waits for any one input.
                continue
            for source in (*(source for source, _ in term.inputs), *term.after):
                if source not in found:
                    found.add(source)
                    pending.append(source)
        self.spend(len(found) // 8)
        return found
