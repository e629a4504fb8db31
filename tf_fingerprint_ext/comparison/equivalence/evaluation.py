"""Follows a graph through its calls, branches and loops."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from tf_fingerprint_ext.comparison.equivalence import resources, source
from tf_fingerprint_ext.comparison.equivalence.operators import Evaluated, Frame, Operators
from tf_fingerprint_ext.comparison.equivalence.resources import REFERENCE, VARIABLE_OPS
from tf_fingerprint_ext.comparison.equivalence.source import CONSTANT
from tf_fingerprint_ext.comparison.equivalence.steps import CALL, CONTROL_FLOW, Plan, Routine, Step
from tf_fingerprint_ext.comparison.equivalence.terms import (
    RESULT,
    After,
    Operand,
    Operation,
    Shape,
    Term,
    TermKind,
    Terms,
    Traits,
    UnprovableError,
    Where,
    edges,
    join,
)
from tf_fingerprint_ext.comparison.equivalence.trampoline import Work
from tf_fingerprint_ext.effects.op_table import OPS, Nature
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.text import quoted

Feeds: TypeAlias = Mapping[tuple[Node, int], Operand]
FrozenKinds: TypeAlias = tuple[Operation | None, ...]  # What each frozen argument is.

_FED_OPS = (b"Const", b"Placeholder", b"PlaceholderV2")  # Nothing of these runs once they are fed.
_STATELESS = (b"PartitionedCall", b"StatelessIf", b"StatelessCase", b"StatelessWhile")
_INT32, _INT64 = 3, 9
_INTEGER_TYPES = [((b"T", view.AttrValue(type=t).SerializeToString()),) for t in (_INT32, _INT64)]


def _has_effect(term: Term) -> bool:
    """Pure ops that are kept verbatim have none, although their terms are kept apart."""
    row = OPS.get(term.operation.op)
    is_stateful = row is not None and row.nature is not Nature.PURE
    return not term.only_reads and (is_stateful or not all(body.is_pure for body in term.bodies))


def _call_key(routine: Routine, shared: frozenset[bytes], operands: Sequence[Operand]) -> Hashable:
    """All that the outcome of a call depends on, if it is pure. None if it waits or has state."""
    key: list[Hashable] = [routine.name, shared]
    for value in operands:
        term = value.term
        if value.after is not None or not (term.is_pure or term.kind is TermKind.FROZEN):
            return None
        key.append(value if term.is_pure else (term.operation, term.inputs))
    return tuple(key)


class Callee(NamedTuple):
    """A function that is not inlined, as a term over its arguments."""

    term: Term
    escaped: frozenset[int]  # The frozen arguments that it does more than read.
    unchanged: frozenset[int]  # The arguments that it returns in their own places.
    remembers: bool  # Whether one of its kernels keeps something from one run to the next.


class Evaluator:
    """Follows one signature or one step of loading. The functions in `shared` are not inlined."""

    def __init__(self, operators: Operators, shared: frozenset[bytes]) -> None:
        self._operators, self._terms, self._shared = operators, operators.terms, shared
        self._routine = operators.source.steps.routine
        self._bodies: dict[Hashable, Callee] = {}
        self._active: set[bytes] = set()
        self.frame = Frame(entry=object())

    def graph(
        self, plan: Plan, known: dict[Node, Evaluated], feeds: Feeds, entry: After, frame: Frame
    ) -> Work[None]:
        """Adds the outcome of each step to `known`. All of them run after `entry`."""
        operators = self._operators
        self._terms.spend(len(plan.steps) + len(known))
        verbatim = plan.has_v1_flow or self._changes_references(plan)
        apply = operators.apply_verbatim if verbatim else operators.apply
        back_edges: dict[Node, Term] = {}
        for step in plan.steps:
            operands = []
            for edge in step.inputs:
                if feeds and edge in feeds:
                    operands.append(feeds[edge])
                elif edge[0] in known:
                    operands.append(known[edge[0]].output(edge[1]))
                else:
                    operands.append(Operand(self._back_edge(back_edges, edge[0])))
            after = None if operands else entry
            for control in step.node.controls:
                after = join(after, known[control].done)
            if feeds and step.node.op in _FED_OPS and (step.node, 0) in feeds:
                known[step.node] = Evaluated(None)
            elif step.meaning.functions:
                known[step.node] = yield self._calling(step, operands, after, frame, verbatim)
            else:
                known[step.node] = apply(step, operands, after, frame)
        for node, term in back_edges.items():
            term.inputs = (known[node].output(0)[:2],)

    def _back_edge(self, back_edges: dict[Node, Term], node: Node) -> Term:
        if node not in back_edges:
            operation = self._terms.operation(b"<next iteration>")
            back_edges[node] = self._terms.unique(TermKind.EFFECT, operation)
        return back_edges[node]

    def _changes_references(self, plan: Plan) -> bool:
        """What a TF1 reference variable gives depends on just when each node after it runs."""
        return not self._operators.is_summing_up_load and any(
            self._operators.resources.handle(step, ()).kind is TermKind.STATE
            for step in plan.steps
            if VARIABLE_OPS.get(step.node.op) == REFERENCE
        )

    def call(self, name: bytes, operands: Sequence[Operand], frame: Frame) -> Work[Evaluated]:
        """Calls a function as Python does, with no node."""
        routine = self._routine(name)
        if not routine.traits:
            outcome: Evaluated = yield self._inline(routine, operands, None, frame)
            return outcome
        operation = self._terms.operation(CALL)
        outcome = yield self._functional(
            operation, [routine], operands, None, frame, Where(None, name)
        )
        return Evaluated(outcome.done, [outcome.output(i) for i in range(len(routine.outputs))])

    def _calling(
        self, step: Step, operands: list[Operand], after: After, frame: Frame, verbatim: bool
    ) -> Work[Evaluated]:
        meaning, operators = step.meaning, self._operators
        routines = [self._routine(name) for name in meaning.functions]
        operands = [resources.dereferenced(value) for value in operands]
        if meaning.op not in CONTROL_FLOW.values():  # Such as an op of tf.data.
            bodies = []
            for routine in self._with_siblings(routines):
                bodies.append((yield self._body(routine, ())).term)
            traits = ((b"declared shapes", tuple(tuple(r.claims) for r in routines)),)
            operation = self._with(meaning.operation, traits)
            return operators.plain(step, operation, operands, after, frame, tuple(bodies), verbatim)
        first, callee = len(frame.effects), routines[0]
        is_direct = step.node.op == callee.name
        is_kept = (
            verbatim or meaning.operation.traits or callee.traits or callee.name in self._shared
        )
        if meaning.op != CALL or is_kept:
            operation, flag = (
                meaning.operation,
                meaning.attributes.get(b"_lower_using_switch_merge"),
            )
            if meaning.op == CALL and (operation.traits or callee.traits):
                operation = self._with(operation, operators.source.steps.config(step.node))
            runs_whole = meaning.op != CALL and not (flag is not None and flag.b)
            outcome: Evaluated = yield self._functional(
                operation, routines, operands, after, frame, step.where, verbatim, runs_whole
            )
            if outcome.term is not None:
                outcome = outcome._replace(shapes=meaning.shapes)
        else:
            outcome = yield self._inline(callee, operands, after, frame)
            if is_direct:  # A control edge from such a call waits for its results.
                outcome = outcome._replace(done=operators.all_done(outcome.values, outcome.done))
        if step.node.op in _STATELESS or (is_direct and not callee.is_stateful):
            # TensorFlow may fold or merge such a node, with the effects that it does not declare.
            hidden = [term for term in frame.effects[first:] if _has_effect(term)]
            if hidden:
                operation = self._terms.operation(b"<call that is declared stateless>")
                operators.make(
                    operation, [*map(Operand, hidden)], None, frame, step.where, is_effect=True
                )
        return outcome

    def _inline(
        self, routine: Routine, operands: Sequence[Operand], entry: After, frame: Frame
    ) -> Work[Evaluated]:
        if routine.name in self._active:
            raise UnprovableError(f"has the recursive function {quoted(routine.name)}")
        if len(operands) != len(routine.arguments):
            raise UnprovableError(f"calls {quoted(routine.name)} with the wrong number of operands")
        operators, pure_calls = self._operators, self._operators.source.pure_calls
        key = None if entry is not None else _call_key(routine, self._shared, operands)
        if key in pure_calls:
            self._terms.spend(len(operands))
            return Evaluated(*pure_calls[key])
        before = len(frame.effects), operators.resources.uses
        known = {
            node: operators.passed(source.narrowed(self._terms, value, shapes, routine.name), entry)
            for node, value, shapes in zip(routine.arguments, operands, routine.claims, strict=True)
        }
        self._active.add(routine.name)
        yield self.graph(routine.plan, known, {}, entry, frame)
        self._active.remove(routine.name)
        for node in routine.awaited:
            entry = join(entry, known[node].done)
        results = [
            resources.dereferenced(known[node].output(port)) for node, port in routine.outputs
        ]
        is_pure = before == (len(frame.effects), operators.resources.uses)
        if key is not None and is_pure and all(value.term.is_pure for value in results):
            pure_calls[key] = entry, results
        return Evaluated(entry, results)

    def _functional(
        self,
        operation: Operation,
        routines: list[Routine],
        operands: Sequence[Operand],
        after: After,
        frame: Frame,
        where: Where,
        is_effect: bool = False,
        runs_whole: bool = False,
    ) -> Work[Evaluated]:
        """A branch, a loop or a call that is kept. A frozen operand passes what it holds."""
        operators, is_loop = self._operators, operation.op == b"While"
        passed = operands[1:] if operation.op in (b"If", b"Case") else operands
        kinds = tuple(v.term.operation if v.term.kind is TermKind.FROZEN else None for v in passed)
        routines = self._with_siblings(routines)
        bodies: list[Callee] = []
        for routine in routines:
            if len(routine.arguments) != len(passed):
                raise UnprovableError(
                    f"calls {quoted(routine.name)} with the wrong number of operands"
                )
            bodies.append((yield self._body(routine, kinds, is_loop and routine is routines[0])))
        steady = bodies[0].unchanged if is_loop else range(len(passed))
        for i, value in enumerate(passed):
            if kinds[i] and (i not in steady or any(i in body.escaped for body in bodies)):
                operators.resources.escape(value.term)
        traits: Traits = ((b"declared shapes", source.beyond(routines, passed, steady)),)
        if runs_whole and any(body.remembers for body in bodies):  # Lowering copies the kernels.
            traits += ((b"_lower_using_switch_merge", False),)
        outcome = operators.make(
            self._with(operation, traits),
            [resources.held(value) for value in operands],
            after,
            frame,
            where,
            bodies=tuple(body.term for body in bodies),
            is_effect=is_effect,
        )
        if operation.op == CALL and routines[0].traits and bodies[0].remembers and outcome.term:
            # Grappler copies a function for some of its callers, and a copy has its own kernels.
            if routines[0].name in operators.resources.called_with_kernels:
                outcome.term.doubt = "may or may not share a random stream with another call"
            operators.resources.called_with_kernels.add(routines[0].name)
        if runs_whole and not operators.ignore_debug:
            results = [outcome.output(i) for i in range(len(routines[0].outputs))]
            sources = [body.term for body in (bodies[:1] if is_loop else bodies)]
            forced = forced_results(self._terms, results, sources)
            outcome = outcome._replace(
                done=join(outcome.done, forced), after=join(outcome.after, forced)
            )
        if not is_loop:
            return outcome
        # What a loop hands on unchanged is the value that it was given, once the loop is over.
        values = [
            value._replace(after=outcome.done) if kinds[i] else outcome.output(i)
            for i, value in enumerate(passed)
        ]
        return Evaluated(outcome.done, values)

    def _body(self, routine: Routine, kinds: FrozenKinds, loops: bool = False) -> Work[Callee]:
        key = routine.name, kinds if any(kinds) else (), loops
        if key in self._bodies:
            self._operators.resources.kernels += self._bodies[key].remembers
            return self._bodies[key]
        terms, operators, arguments = self._terms, self._operators, []
        kernels = operators.resources.kernels
        for i, shapes in enumerate(routine.claims):
            term = terms.pure(terms.operation(ARGUMENT, ((b"position", i),)))
            if kind := (kinds[i] if kinds else None):
                term = terms.unique(TermKind.FROZEN, kind, ((term, 0),))
            arguments.append(Operand(term, shape=shapes[0] if shapes else None))
        frame = Frame(self.frame.entry)
        outcome: Evaluated = yield self._inline(routine, arguments, None, frame)
        pairs = zip(arguments, outcome.values, strict=False) if loops else ()
        unchanged = frozenset(i for i, (a, result) in enumerate(pairs) if result.term is a.term)
        for i, result in enumerate(outcome.values):
            if result.term.kind is TermKind.FROZEN and i not in unchanged:
                operators.resources.escape(result.term)
        escaped = frozenset(
            i for i, value in enumerate(arguments) if value.term in operators.resources.escaped
        )
        operation = terms.operation(b"<function>", routine.traits)
        results = [resources.held(value) for value in outcome.values]
        closed = terms.close(operation, results, outcome.done, frame.effects)
        self._bodies[key] = Callee(
            closed, escaped, unchanged, operators.resources.kernels > kernels
        )
        return self._bodies[key]

    def _with_siblings(self, routines: list[Routine]) -> list[Routine]:
        return routines + [self._routine(name) for routine in routines for name in routine.siblings]

    def _with(self, operation: Operation, traits: Traits) -> Operation:
        return self._terms.operation(operation.op, operation.traits + traits)


def forced_results(terms: Terms, results: Sequence[Operand], bodies: Sequence[Term]) -> After:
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
