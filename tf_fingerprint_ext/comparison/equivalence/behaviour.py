"""Works out what each signature of a MetaGraph computes once one loader has loaded it."""

from collections.abc import Iterable
from dataclasses import dataclass

from tf_fingerprint_ext.comparison.equivalence import loading
from tf_fingerprint_ext.comparison.equivalence.entries import Entries, Entry
from tf_fingerprint_ext.comparison.equivalence.evaluation import Evaluator
from tf_fingerprint_ext.comparison.equivalence.object_graph import ObjectGraph
from tf_fingerprint_ext.comparison.equivalence.operators import Operators
from tf_fingerprint_ext.comparison.equivalence.resources import VARIABLE_OPS, Loader, Resources
from tf_fingerprint_ext.comparison.equivalence.sharing import shared_functions
from tf_fingerprint_ext.comparison.equivalence.source import Source
from tf_fingerprint_ext.comparison.equivalence.terms import Kind, Term, Terms
from tf_fingerprint_ext.comparison.equivalence.top_level import TopLevel


@dataclass(frozen=True)
class Behaviour:
    signatures: dict[bytes, Term]
    loading: Term | None  # All that loading does, unless it only fills resources.
    uses: dict[bytes, set[Term]]  # The state that each signature depends on.
    writes: dict[bytes, set[Term]]
    by_position: dict[bytes, int]


def behaviour(source: Source, loader: Loader, ignore_debug: bool, freezes: bool) -> Behaviour:
    """With `freezes`, a variable that nothing writes equals the constant with its value.

    Raises UnprovableError for a graph that a proof cannot follow.
    """

    def start() -> tuple[Operators, Entries]:
        terms = Terms(source.pool)
        operators = Operators(source, terms, Resources(terms, loader), ignore_debug)
        uses_objects = source.has_objects and loader is Loader.PYTHON
        return operators, ObjectGraph(operators) if uses_objects else TopLevel(operators, loader)

    operators, entries = start()
    whole = None
    if not _sum_up_loading(operators, entries, freezes):
        operators, entries = start()
        stages = [_follow(operators, entry, b"<stage of loading>")[0] for entry in entries.stages()]
        busy = tuple(stage for stage in stages if stage.after)
        whole = operators.terms.pure(operators.terms.operation(b"<loading>"), bodies=busy)
    callable_entries = entries.signatures()
    signatures = _signatures(operators, callable_entries)
    by_position = {key: entry.by_position for key, entry in callable_entries.items()}
    found = {key: _state(term) for key, term in signatures.items()}
    uses, writes = ({key: pair[i] for key, pair in found.items()} for i in (0, 1))
    return Behaviour(signatures, whole, uses, writes, by_position)


def _follow(operators: Operators, entry: Entry, title: bytes) -> tuple[Term, list[Term]]:
    terms = operators.terms
    evaluator = Evaluator(operators, shared_functions(operators.source.steps, entry.plans))
    outcome = entry.follow(evaluator)
    operators.resources.escaped.update(v.term for v in outcome.values if v.term.kind is Kind.FROZEN)
    effects = evaluator.frame.effects
    operation = terms.operation(title, entry.interface)
    return terms.close(operation, outcome.values, outcome.done, effects), effects


def _sum_up_loading(operators: Operators, entries: Entries, freezes: bool) -> bool:
    """Puts into each resource what loading gives it, and assumes that it stays so."""
    terms = operators.terms
    operators.is_summing_up_load = True
    stages = [_follow(operators, entry, b"<stage of loading>") for entry in entries.stages()]
    operators.is_summing_up_load = False
    contents = loading.contents(terms, stages)
    for state, held in (contents or {}).items():
        state.inputs, state.outline = (held,), hash((state.outline, held[0].outline))
        inputs = state.inputs
        if not freezes and state.operation.op in VARIABLE_OPS.values():
            inputs = ((terms.pure(terms.operation(b"<value of a variable>"), inputs), 0),)
        stand_in = terms.unique(Kind.FROZEN, state.operation, inputs, state.where)
        operators.resources.frozen[state] = stand_in
    return contents is not None


def _signatures(operators: Operators, entries: dict[bytes, Entry]) -> dict[bytes, Term]:
    """Starts again whenever a resource that was taken for frozen turns out not to be."""
    frozen = operators.resources.frozen
    while True:
        operators.resources.forget_callers()
        found = {key: _follow(operators, e, b"<signature>")[0] for key, e in entries.items()}
        thawed = [
            state for state, stand_in in frozen.items() if stand_in in operators.resources.escaped
        ]
        if not thawed:
            return found
        for state in thawed:
            del frozen[state]


def _state(root: Term) -> tuple[set[Term], set[Term]]:
    """The state that a term uses, and the part of it that it may write."""
    used, written = set(), set()
    seen, pending = {root}, [root]
    while pending:
        term = pending.pop()
        sources = [source for source, _ in term.inputs]
        states = [source for source in sources if source.kind is Kind.STATE]
        used.update(states)
        if states and not term.only_reads:
            written.update(states)
        for source in _impure([*sources, *term.after, *term.bodies]):
            if source not in seen:
                seen.add(source)
                pending.append(source)
    return used, written


def _impure(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if not term.is_pure]
