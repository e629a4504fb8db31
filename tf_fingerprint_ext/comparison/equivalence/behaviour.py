"""Works out what each signature of a MetaGraph computes once one loader has loaded it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tf_fingerprint_ext.comparison.equivalence.evaluation import Entries, EntryPoint, Evaluator
from tf_fingerprint_ext.comparison.equivalence.object_graph import ObjectGraph
from tf_fingerprint_ext.comparison.equivalence.operators import Operators
from tf_fingerprint_ext.comparison.equivalence.resources import (
    REFERENCE,
    TABLE_OPS,
    VARIABLE,
    VARIABLE_OPS,
    Resources,
    Runtime,
    declared_shape,
)
from tf_fingerprint_ext.comparison.equivalence.source import Source, implies, tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import Plan, Steps
from tf_fingerprint_ext.comparison.equivalence.terms import UNAWAITED, Port, Term, TermKind, Terms
from tf_fingerprint_ext.comparison.equivalence.top_level import TopLevel
from tf_fingerprint_ext.graph import ops

_ASSIGNMENTS = {b"AssignVariableOp": VARIABLE, b"Assign": REFERENCE}
_TABLE_WRITES = frozenset(
    b"""InitializeTable InitializeTableFromTextFile InitializeTableFromTextFileV2 InitializeTableV2
    LookupTableImport LookupTableImportV2 LookupTableInsert LookupTableInsertV2""".split()
)


class _NotPlainError(Exception):
    pass


def _contents_after(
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


_ALWAYS_INLINED_STEPS = 5000
_MOST_GROWTH = 4


@dataclass(frozen=True)
class Behaviour:
    signatures: dict[bytes, Term]
    loading: Term | None  # All that loading does, unless it only fills resources.
    uses: dict[bytes, set[Term]]  # The state that each signature depends on.
    writes: dict[bytes, set[Term]]
    by_position: dict[bytes, int]


def behaviour(source: Source, loader: Runtime, ignore_debug: bool, freezes: bool) -> Behaviour:
    """With `freezes`, a variable that nothing writes equals the constant with its value.

    Raises UnprovableError for a graph that a proof cannot follow.
    """

    def start() -> tuple[Operators, Entries]:
        terms = Terms(source.pool)
        operators = Operators(source, terms, Resources(terms, loader), ignore_debug)
        uses_objects = source.has_objects and loader is Runtime.PYTHON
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


def _follow(operators: Operators, entry: EntryPoint, title: bytes) -> tuple[Term, list[Term]]:
    terms = operators.terms
    evaluator = Evaluator(operators, shared_functions(operators.source.steps, entry.plans))
    outcome = entry.follow(evaluator)
    operators.resources.escaped.update(
        v.term for v in outcome.values if v.term.kind is TermKind.FROZEN
    )
    effects = evaluator.frame.effects
    operation = terms.operation(title, entry.interface)
    return terms.close(operation, outcome.values, outcome.done, effects), effects


def _sum_up_loading(operators: Operators, entries: Entries, freezes: bool) -> bool:
    """Puts into each resource what loading gives it, and assumes that it stays so."""
    terms = operators.terms
    operators.is_summing_up_load = True
    stages = [_follow(operators, entry, b"<stage of loading>") for entry in entries.stages()]
    operators.is_summing_up_load = False
    contents = _contents_after(terms, stages)
    for state, held in (contents or {}).items():
        state.inputs, state.outline = (held,), hash((state.outline, held[0].outline))
        inputs = state.inputs
        if not freezes and state.operation.op in VARIABLE_OPS.values():
            inputs = ((terms.pure(terms.operation(b"<value of a variable>"), inputs), 0),)
        stand_in = terms.unique(TermKind.FROZEN, state.operation, inputs, state.where)
        operators.resources.frozen[state] = stand_in
    return contents is not None


def _signatures(operators: Operators, entries: dict[bytes, EntryPoint]) -> dict[bytes, Term]:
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
        states = [source for source in sources if source.kind is TermKind.STATE]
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


def shared_functions(steps: Steps, plans: Iterable[Plan]) -> frozenset[bytes]:
    """None for a graph that stays small when inlined; else those called from several places.

    Wrapping a function adds little to either size, so it rarely changes the choice.
    """
    callees: dict[bytes | None, list[bytes]] = {}
    sizes: Counter[bytes | None] = Counter()
    order: list[bytes | None] = []  # Callees come before their callers.
    roots: list[bytes | None] = [None]
    pending: list[tuple[bytes | None, bool]] = []
    while pending or roots:
        name, is_read = pending.pop() if pending else (roots.pop(), False)
        if is_read:
            order.append(name)
        elif name not in callees:
            bodies = plans if name is None else [steps.routine(name).plan]
            meanings = [step.meaning for plan in bodies for step in plan.steps]
            sizes[name] = sum(meaning.op not in ops.RELAYS for meaning in meanings)
            callees[name] = [callee for meaning in meanings for callee in meaning.functions]
            pending += [(name, True), *((callee, False) for callee in callees[name])]
            roots += [] if name is None else steps.routine(name).siblings
    most = _ALWAYS_INLINED_STEPS + _MOST_GROWTH * sum(sizes.values())
    for name in order:
        sizes[name] += sum(sizes[callee] for callee in callees[name])
        if sizes[name] > most:
            sites = Counter(callee for names in callees.values() for callee in names)
            return frozenset(callee for callee, times in sites.items() if times > 1)
    return frozenset()
