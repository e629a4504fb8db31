"""Turns one step into a term, or looks through it. Calls and branches are left to `evaluation`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_fingerprint_ext.comparison.equivalence import resources
from tf_fingerprint_ext.comparison.equivalence.resources import (
    TABLE_OPS,
    VARIABLE_OPS,
    Resources,
    declared_shape,
    is_anonymous,
)
from tf_fingerprint_ext.comparison.equivalence.source import CONSTANT, Source, tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import Step
from tf_fingerprint_ext.comparison.equivalence.terms import (
    After,
    Operand,
    Operation,
    Shape,
    Term,
    TermKind,
    Terms,
    UnprovableError,
    Where,
    edges,
    join,
)
from tf_fingerprint_ext.effects.op_table import OPS, UNLISTED, Nature
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.graph.ops import FILE_READ, FILE_WRITE
from tf_fingerprint_ext.text import quoted

CHECKPOINT = b"<the path of the checkpoint>"
_PASSING = frozenset({b"Identity", b"PlaceholderWithDefault"})
_DEBUG_PASSING = frozenset({b"CheckNumerics", b"CheckNumericsV2", b"Print"})
_DEBUG_ENDS = frozenset({b"Assert", b"PrintV2"})
_FORGING = frozenset({b"DatasetFromGraph", b"DeserializeIterator"})


class Evaluated(NamedTuple):
    """What a step gives to those that follow: the outputs of one term, or values from elsewhere."""

    done: After  # What a control edge from the step waits for.
    values: Sequence[Operand] = ()
    term: Term | None = None
    after: After = None
    shapes: tuple[Shape, ...] = ()

    def output(self, port: int) -> Operand:
        if self.term is not None:
            shape = self.shapes[port] if port < len(self.shapes) else None
            return Operand(self.term, port, self.after, shape)
        if port >= len(self.values):
            raise UnprovableError("reads an output that a node does not have")
        return self.values[port]


@dataclass
class Frame:
    """A signature, a step of loading, or a function that is not inlined."""

    entry: Hashable  # The same for all frames under one signature or stage.
    effects: list[Term] = field(default_factory=list)


class Operators:
    def __init__(
        self, source: Source, terms: Terms, resources: Resources, ignore_debug: bool
    ) -> None:
        self.source, self.terms, self.resources = source, terms, resources
        self.is_summing_up_load = False
        self.ignore_debug = ignore_debug

    def done(self, value: Operand) -> After:
        """Even a pure op counts, as it may fail; but then it is a check for debugging."""
        term = value.term
        if term.kind is TermKind.PURE:
            matters = (term.inputs or term.bodies) and not (self.ignore_debug and term.is_pure)
        else:
            matters = term.kind is TermKind.EFFECT
        return join(value.after, term) if matters else value.after

    def all_done(self, values: Sequence[Operand], after: After) -> After:
        for value in values:
            after = join(after, self.done(value))
        return after

    def passed(self, value: Operand, after: After) -> Evaluated:
        if after is not None:
            value = Operand(value.term, value.port, join(value.after, after), value.shape)
        return Evaluated(self.done(value), (value,))

    def apply(self, step: Step, operands: list[Operand], after: After, frame: Frame) -> Evaluated:
        op = step.meaning.op
        if op == CONSTANT:
            return self.passed(self.source.constant(self.terms, step.node, step.where), after)
        if operands and (op in _PASSING or (self.ignore_debug and op in _DEBUG_PASSING)):
            return self.passed(
                resources.dereferenced(operands[0]), self.all_done(operands[1:], after)
            )
        if op == b"NoOp" or (self.ignore_debug and self._is_debug_end(step)):
            return Evaluated(self.all_done(operands, after))
        if op == b"IdentityN":
            after = self.all_done(operands, after)
            return Evaluated(
                after, [resources.dereferenced(v)._replace(after=after) for v in operands]
            )
        if (op in VARIABLE_OPS or op in TABLE_OPS) and not is_anonymous(step):
            return self.passed(Operand(self.resources.handle(step, edges(operands))), after)
        if op == b"Assert":  # The rest of its operands only word the error.
            operands, after = operands[:1], self.all_done(operands[1:], after)
        if op == b"RestoreV2" and (restored := self._restored(step, operands)):
            after = self.all_done(operands, after)
            return Evaluated(after, [value._replace(after=after) for value in restored])
        if operands and operands[0].term.kind is TermKind.FROZEN:
            read = resources.read(self.source, self.terms, step.meaning, operands)
            if isinstance(read, Operand):
                return self.passed(read, after)
            if read is not None:
                return self.make(*read, after, frame, step.where, step.meaning.shapes)
        if step.meaning.nature is Nature.PURE:
            operands = [resources.dereferenced(value) for value in operands]
        return self.plain(step, step.meaning.operation, operands, after, frame)

    def apply_verbatim(
        self, step: Step, operands: list[Operand], after: After, frame: Frame
    ) -> Evaluated:
        """Keeps a node and all its edges, for graphs in which control edges decide values."""
        op = step.meaning.op
        is_source = op in (CONSTANT, b"RestoreV2") or op in VARIABLE_OPS or op in TABLE_OPS
        if not (is_source or (op == b"ReadVariableOp" and not step.node.controls)):
            return self.plain(step, step.meaning.operation, operands, after, frame, is_effect=True)
        if not step.node.controls:
            return self.apply(step, operands, after, frame)
        if op != CONSTANT:
            raise UnprovableError(f"opens the resource {step.where} inside TF1 control flow")
        constant = self.source.constant(self.terms, step.node, step.where)
        gated = self.terms.operation(b"<gated constant>")
        return self.make(gated, [constant], after, frame, step.where, is_effect=True)

    def plain(
        self,
        step: Step,
        operation: Operation,
        operands: list[Operand],
        after: After,
        frame: Frame,
        bodies: tuple[Term, ...] = (),
        is_effect: bool = False,
    ) -> Evaluated:
        """Makes the term of a step that cannot be looked through."""
        meaning, doubt = step.meaning, self._doubt(step)
        if meaning.nature is not Nature.PURE or doubt:
            is_effect = True
            hidden = self.resources.hidden(step)
            if self.resources.has_other_caller(step, frame.entry):
                doubt = doubt or "may or may not share a random stream with another signature"
            if self._uses_files(step):
                hidden.append(self.resources.files())
            operands = [*operands, *map(Operand, hidden)]
        shapes = meaning.shapes
        if meaning.op == b"ReadVariableOp" and operands and not shapes:
            shapes = (declared_shape(operands[0].term),)
        outcome = self.make(
            operation, operands, after, frame, step.where, shapes, bodies, is_effect
        )
        if doubt and outcome.term is not None:
            outcome.term.doubt = doubt
        return outcome

    def make(
        self,
        operation: Operation,
        operands: Sequence[Operand],
        after: After,
        frame: Frame,
        where: Where,
        shapes: tuple[Shape, ...] = (),
        bodies: tuple[Term, ...] = (),
        is_effect: bool = False,
    ) -> Evaluated:
        for term, _, earlier, _ in operands:
            if earlier is not None:
                after = join(after, earlier)
            if term.kind is TermKind.FROZEN:
                self.resources.escape(term)
            is_effect = is_effect or term.kind is TermKind.STATE
        inputs = edges(operands)
        if is_effect or (bodies and not all(body.is_pure for body in bodies)):
            awaited = self.terms.flatten(after, inputs)
            term = self.terms.unique(TermKind.EFFECT, operation, inputs, where, bodies, awaited)
            frame.effects.append(term)
            return Evaluated(term, (), term, None, shapes)
        term = self.terms.pure(operation, inputs, where, bodies)
        return Evaluated(self.done(Operand(term, 0, after)), (), term, after, shapes)

    def _is_debug_end(self, step: Step) -> bool:
        return step.meaning.op in _DEBUG_ENDS and not self._doubt(step)

    def _doubt(self, step: Step) -> str:
        op, attributes = step.meaning.op, step.meaning.attributes
        if op in (b"Placeholder", b"PlaceholderV2"):
            return "is a placeholder that nothing feeds"
        parsed = attributes.get(b"out_type") if op == b"ParseTensor" else None
        if parsed is not None and parsed.type in (dtypes.RESOURCE, dtypes.VARIANT):
            raise UnprovableError(f"parses a tensor that may name any resource, {step.where}")
        if step.meaning.nature is not Nature.OUTSIDE:
            return ""
        if op in _FORGING:
            raise UnprovableError(f"runs a graph that it holds as a string, at {step.where}")
        if op not in OPS:
            return "is an op that is unknown here"
        if op.startswith((b"Restore", b"Save")) or step.where in self.source.reaching:
            return "reaches outside the model"
        return ""

    def _uses_files(self, step: Step) -> bool:
        """Whether the step may read an asset, or write over one."""
        if step.meaning.nature is not Nature.OUTSIDE or self.is_summing_up_load:
            return False
        kinds = OPS.get(step.meaning.op, UNLISTED).kinds
        return FILE_READ in kinds or (FILE_WRITE in kinds and step.where in self.source.reaching)

    def _restored(self, step: Step, operands: list[Operand]) -> list[Operand]:
        """The tensors that a RestoreV2 reads from the model's checkpoint; none if it is unusual."""
        if len(operands) != 3 or operands[0].term.operation.op != CHECKPOINT:
            return []
        keys, slices = (self.source.strings(value.term) for value in operands[1:])
        types = step.meaning.attributes.get(b"dtypes")
        if not (keys and slices and types and len(keys) == len(slices) == len(types.list.type)):
            return []
        values = []
        for key, part, dtype in zip(keys, slices, types.list.type, strict=True):
            value = self.source.stored(self.terms, key)
            stored = tensor_of(value.term)
            if stored is None or stored.dtype != dtype:
                raise UnprovableError(f"restores {quoted(key)} as another type than it has")
            if part:
                operation = self.terms.operation(b"<slice of a tensor>", ((b"slice", part),))
                value = Operand(self.terms.pure(operation, edges([value]), Where(None, key)))
            values.append(value)
        return values
