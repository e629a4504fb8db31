"""Reads of resources that nothing writes, which are pure functions of what the resources hold."""

from tf_fingerprint_ext.comparison.equivalence.resources import (
    REFERENCE,
    TABLE_OPS,
    VARIABLE,
    declared_shape,
)
from tf_fingerprint_ext.comparison.equivalence.source import Source, tensor_of
from tf_fingerprint_ext.comparison.equivalence.steps import Meaning
from tf_fingerprint_ext.comparison.equivalence.terms import (
    READS,
    Operand,
    Operation,
    TermKind,
    Terms,
)
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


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
