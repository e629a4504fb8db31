"""Follows the names by which nodes share variables, tables and other state."""

import enum
from collections.abc import Hashable, Sequence

from tf_fingerprint_ext.comparison.equivalence.source import Source, tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import Meaning, Step
from tf_fingerprint_ext.comparison.equivalence.terms import (
    READS,
    Operand,
    Operation,
    Port,
    Shape,
    Term,
    TermKind,
    Terms,
    UnprovableError,
    Where,
)
from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules

VARIABLE, REFERENCE = b"<variable>", b"<reference variable>"
VARIABLE_OPS = {b"VarHandleOp": VARIABLE, b"Variable": REFERENCE, b"VariableV2": REFERENCE}
TABLE_OPS = frozenset(
    b"""HashTable HashTableV2 MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable
    MutableHashTableOfTensors MutableHashTableOfTensorsV2 MutableHashTableV2""".split()
)
# Seeds aside, the kernels of these ops remember something from one run to the next.
_REMEMBERING = (b"Sampler", b"Shuffle", b"CacheDataset", b"RandomDataset", b"SamplingDataset")
_ABSENT = view.AttrValue()


class Runtime(enum.Enum):
    SERVING = "TensorFlow Serving"
    PYTHON = "tf.saved_model.load"


class Resources:
    """The state of one model, as one loader sets it up."""

    def __init__(self, terms: Terms, loader: Runtime) -> None:
        self._terms, self._loader = terms, loader
        self._states: dict[Hashable, Term] = {}
        self.frozen: dict[Term, Term] = {}  # What stands for each state that nothing writes.
        self.escaped: set[Term] = set()  # The frozen ones that turn out to be more than read.
        self.uses = 0  # How often one was named or escaped.
        self.kernels = 0  # How often a kernel with state of its own was met.
        self.called_with_kernels: set[bytes] = set()
        self._callers: dict[Hashable, Hashable] = {}

    def escape(self, stand_in: Term) -> None:
        self.uses += 1
        self.escaped.add(stand_in)

    def state(
        self, key: Hashable, operation: Operation, where: Where, inputs: tuple[Port, ...] = ()
    ) -> Term:
        self.uses += 1
        if inputs:
            operation = self._terms.operation(operation.op, (*operation.traits, _keys(inputs)))
        if key not in self._states:
            self._states[key] = self._terms.unique(TermKind.STATE, operation, where=where)
        state = self._states[key]
        if state.operation is not operation:
            raise UnprovableError(f"gives two unlike resources one name, at {where}")
        return self.frozen.get(state, state)

    def variable(self, key: Hashable, op: bytes, dtype: int, shape: Shape, where: Where) -> Term:
        operation = self._terms.operation(op, ((b"dtype", dtype), (b"shape", shape)))
        return self.state(key, operation, where)

    def files(self) -> Term:
        return self.state(b"files", self._terms.operation(b"<the file system>"), Where())

    def handle(self, step: Step, inputs: tuple[Port, ...]) -> Term:
        """The variable or table that a node names."""
        op, attributes = step.node.op, step.meaning.attributes
        key = attributes.get(b"container", _ABSENT).s, self._name(step)
        if op in TABLE_OPS:
            return self.state((b"table", key), step.meaning.operation, step.where, inputs)
        shape = saved_model.dims(attributes.get(b"shape", _ABSENT).shape)
        dtype = attributes.get(b"dtype", _ABSENT).type
        found = self.variable((VARIABLE_OPS[op], key), VARIABLE_OPS[op], dtype, shape, step.where)
        # Python puts a variable of its own in the place of each node of a TF1 graph.
        is_replaced = self._loader is Runtime.PYTHON and op == b"VarHandleOp"
        if is_replaced and step.where.function is None and found.where != step.where:
            raise UnprovableError(f"has a second node for one variable, {step.where}")
        return found

    def _name(self, step: Step) -> Hashable:
        node, attributes = step.node, step.meaning.attributes
        name = attributes.get(b"shared_name", _ABSENT).s
        by_node_name = attributes.get(b"use_node_name_sharing", _ABSENT).b
        if self._loader is Runtime.PYTHON:
            return node if node.op == b"HashTableV2" and not by_node_name else name or node.name
        if name:
            return name
        if step.where.function is not None or node.op == b"VarHandleOp":
            raise UnprovableError(f"leaves the name of the resource {step.where} to TensorFlow")
        return node.name if by_node_name or node.op in VARIABLE_OPS else node

    def has_other_caller(self, step: Step, entry: Hashable) -> bool:
        """Whether two signatures share a function's kernels depends on how they call it."""
        if step.where.function is None or not _remembers(step):
            return False
        return self._callers.setdefault(step.node, entry) is not entry

    def forget_callers(self) -> None:
        self._callers.clear()
        self.called_with_kernels.clear()

    def hidden(self, step: Step) -> list[Term]:
        """The state that a node uses although no input leads to it."""
        node, meaning, found = step.node, step.meaning, []
        has_own = _remembers(step)
        if node.op in rules.NODE_NAME_DEFAULTS and not is_anonymous(step):
            name = meaning.attributes.get(b"shared_name", _ABSENT).s
            key = b"named", meaning.attributes.get(b"container", _ABSENT).s, name or node.name
            found.append(self.state(key, self._terms.operation(b"<resource>"), step.where))
            has_own = has_own or not name
        if has_own:
            self.kernels += 1
            operation = self._terms.operation(b"<state of the kernel>")
            found.append(self.state((b"kernel", node), operation, step.where))
        return found


def _remembers(step: Step) -> bool:
    return step.meaning.is_seeded or any(part in step.node.op for part in _REMEMBERING)


def declared_shape(variable: Term) -> Shape:
    shape = dict(variable.operation.traits).get(b"shape")
    return shape if isinstance(shape, tuple) else None


def is_anonymous(step: Step) -> bool:
    return step.meaning.attributes.get(b"shared_name", _ABSENT).s == rules.ANONYMOUS_RESOURCE


def _keys(inputs: Sequence[Port]) -> tuple[bytes, Hashable]:
    """The keys that a dense table reserves."""
    if any(term.inputs or not term.is_pure or term.operation.op != b"Const" for term, _ in inputs):
        raise UnprovableError("computes the keys that a table reserves")
    return b"reserved keys", tuple(term.operation for term, _ in inputs)


def held(handle: Operand) -> Operand:
    """What a frozen resource holds. Any other value stands for itself."""
    if handle.term.kind is not TermKind.FROZEN:
        return handle
    term, port = handle.term.inputs[0]
    tensor = tensor_of(term)
    return Operand(
        term, port, handle.after, declared_shape(handle.term) if tensor is None else tensor.shape
    )


def dereferenced(value: Operand) -> Operand:
    """An op that takes a tensor reads a TF1 reference variable without being told to."""
    return held(value) if value.term.operation.op == REFERENCE else value


def read(
    source: Source, terms: Terms, meaning: Meaning, operands: list[Operand]
) -> Operand | tuple[Operation, list[Operand]] | None:
    """The value that an op reads from its first operand, or the pure op that it amounts to.

    None if it does more than read. A gather becomes the op that freezing a graph makes of it.
    """
    op, resource = meaning.op, operands[0].term.operation
    if op not in READS:
        return None
    operands = [held(operands[0]), *operands[1:]]
    if op.startswith(b"LookupTable"):
        return (meaning.operation, operands) if resource.op in TABLE_OPS else None
    dtype = meaning.attributes.get(b"dtype")
    if resource.op != VARIABLE or (dtype and (b"dtype", dtype.type) not in resource.traits):
        return None
    traits = dict(meaning.operation.traits)
    if op == b"ReadVariableOp" and traits.keys() == {b"dtype"}:
        value = operands[0]
        return (
            value._replace(shape=meaning.shapes[0])
            if value.shape is None and meaning.shapes
            else value
        )
    if op in (b"ResourceGather", b"ResourceGatherNd") and traits.keys() == {b"Tindices", b"dtype"}:
        types = (b"Tindices", traits[b"Tindices"]), (b"Tparams", traits[b"dtype"])
        if op == b"ResourceGatherNd":
            return terms.operation(b"GatherNd", types), operands
        axis_type = b"Taxis", traits[b"Tindices"]
        axis = source.literal(terms, view.TensorProto(dtype=meaning.attributes[b"Tindices"].type))
        return terms.operation(b"GatherV2", (axis_type, *types)), [*operands, axis]
    return meaning.operation, operands
