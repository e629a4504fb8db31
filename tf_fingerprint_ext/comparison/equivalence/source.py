"""One MetaGraph of one model, with the tensors and assets that a loader gives it."""

import math
import posixpath
import struct
from array import array
from collections.abc import Container, Hashable, Iterator, Sequence
from functools import cached_property

from tf_fingerprint_ext.comparison.equivalence.steps import Routine, Steps
from tf_fingerprint_ext.comparison.equivalence.terms import (
    After,
    Operand,
    Pool,
    Shape,
    Term,
    TermKind,
    Terms,
    UnprovableError,
    Where,
    edges,
)
from tf_fingerprint_ext.effects import graph_effects
from tf_fingerprint_ext.formats import dtypes, layout, pieces, saved_model, wire
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.kinds.saved_model.folder_model import SavedModel
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import Role, TensorDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

# For each dtype: the field that lists its values, and how many numbers make one element.
_FIELDS = {
    "float32": ("float_val", 1),
    "float64": ("double_val", 1),
    "float16": ("half_val", 1),
    "bfloat16": ("half_val", 1),
    "complex64": ("scomplex_val", 2),
    "complex128": ("dcomplex_val", 2),
    "int64": ("int64_val", 1),
    "uint32": ("uint32_val", 1),
    "uint64": ("uint64_val", 1),
    "bool": ("bool_val", 1),
    **dict.fromkeys(("int32", "int16", "int8", "uint16", "uint8"), ("int_val", 1)),
}
_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}
_BLOCK_ELEMENTS = 2**16
_STRING_COST = 1024  # Repeating a string takes about as long as hashing so many bytes.
CONSTANT = b"Const"


class Constants:
    """Digests the constants of one model. A constant may repeat its last value to any size."""

    def __init__(self) -> None:
        self._repeats_left = limits.PROOF_REPEATED_BYTES

    def digest(self, tensor: view.TensorProto) -> TensorDigest:
        shape = saved_model.dims(tensor.tensor_shape)
        values = None
        is_plain = not (wire.has_unknown(tensor) or tensor.version_number)
        if (
            is_plain
            and shape is not None
            and len(shape) <= limits.RANK
            and min(shape, default=0) >= 0
        ):
            values = self._values(tensor, math.prod(shape))
        if shape is None or values is None:  # It then equals only what is spelled the same.
            return TensorDigest(
                tensor.dtype, shape or (), digest("constant", tensor.SerializeToString())
            )
        return TensorDigest(tensor.dtype, shape, digest("tensor", tensor.dtype, shape, 0, values))

    def strings(self, tensor: view.TensorProto, count: int) -> list[bytes] | None:
        listed = tensor.string_val[:]
        last, missing = listed[-1] if listed else b"", count - len(listed)
        if tensor.tensor_content or not self._may_repeat(missing * (len(last) + _STRING_COST)):
            return None
        return listed + [last] * missing

    def _may_repeat(self, size: int) -> bool:
        if not 0 <= size <= self._repeats_left:
            return False
        self._repeats_left -= size
        return True

    def _values(self, tensor: view.TensorProto, count: int) -> bytes | None:
        raw, size = tensor.tensor_content, dtypes.item_size(tensor.dtype)
        if raw:
            return hashing.digest_data(raw) if size and len(raw) == count * size else None
        if tensor.dtype == dtypes.STRING:
            strings = self.strings(tensor, count)
            return None if strings is None else hashing.digest_stream(_stored(strings))
        if size is None or dtypes.name(tensor.dtype) not in _FIELDS:
            return None
        field, parts = _FIELDS[dtypes.name(tensor.dtype)]
        numbers, mask = getattr(tensor, field), 2 ** (8 * size // parts) - 1
        listed = struct.pack(
            f"<{len(numbers)}{_FORMATS[size // parts]}", *[n & mask for n in numbers]
        )
        missing = count * size - len(listed)
        if missing % size or not self._may_repeat(missing):
            return None
        return hashing.digest_stream(_padded(listed, size, missing // size))


def _padded(listed: bytes, size: int, repeats: int) -> Iterator[bytes]:
    yield listed
    last = listed[-size:] or bytes(size)
    for done in range(0, repeats, _BLOCK_ELEMENTS):
        yield last * min(_BLOCK_ELEMENTS, repeats - done)


def _stored(strings: Sequence[bytes]) -> Iterator[bytes]:
    yield b"".join([wire.varint(len(string)) for string in strings])
    yield pieces.stored_crc(pieces.lengths_crc(array("Q", map(len, strings)), "<"), "<")
    yield b"".join(strings)


class Source:
    def __init__(self, model: SavedModel, form: CanonicalForm, pool: Pool) -> None:
        self.form, self.pool = form, pool
        self.steps = Steps(form, pool)
        # Otherwise Python loads the top-level graph, as Serving always does.
        self.has_objects = walks.has_objects([form.meta for form in model.forms])
        self._tensors, self._files = model.tensors, model.files
        self._constants = Constants()
        # Both loaders and all signatures tend to make the same calls.
        self.pure_calls: dict[Hashable, tuple[After, Sequence[Operand]]] = {}
        self._digests: dict[tuple[bytes, ...], TensorDigest] = {}
        self._strings: dict[bytes, view.TensorProto] = {}

    @cached_property
    def reaching(self) -> set[Where]:
        """The nodes that reach outside the model."""
        return {Where(*place) for place in graph_effects.reaching_nodes(self.form)}

    def constant(self, terms: Terms, node: Node, where: Where) -> Operand:
        if node.attrs not in self._digests:
            attributes = wire.as_map(map(self.form.code.library.labeller.entry, node.attrs))
            tensor = attributes.get(b"value", view.AttrValue()).tensor
            if tensor.dtype in (dtypes.RESOURCE, dtypes.VARIANT):
                raise UnprovableError(f"has a constant that may name any resource, {where}")
            found = self._digests[node.attrs] = self._constants.digest(tensor)
            if tensor.dtype == dtypes.STRING:
                self._strings[found.digest] = tensor
        return _value(terms, self._digests[node.attrs], where)

    def literal(self, terms: Terms, tensor: view.TensorProto) -> Operand:
        return _value(terms, self._constants.digest(tensor), Where())

    def strings(self, term: Term) -> list[bytes] | None:
        """The strings in a scalar or vector constant of the graph."""
        found = tensor_of(term)
        if found is None or found.digest not in self._strings or len(found.shape) > 1:
            return None
        return self._constants.strings(self._strings[found.digest], sum(found.shape or (1,)))

    def stored(self, terms: Terms, key: bytes) -> Operand:
        if key not in self._tensors:
            raise UnprovableError(f"restores {quoted(key)}, which its checkpoint does not hold")
        return _value(terms, self._tensors[key], Where(None, key))

    def asset(self, terms: Terms, filename: bytes) -> Operand:
        """The path that a loader gives an asset. It stands for all that can be read through it."""
        name = posixpath.normpath(layout.ASSETS + layout.from_bytes(filename))
        if name in self._files:
            held = [(name, self._files[name])]
        else:  # A folder, or a file in another letter case.
            held = sorted(f for f in self._files.items() if f[0].startswith(layout.ASSETS))
        operation = terms.operation(b"<asset>", ((b"name", name), (b"content", tuple(held))))
        return Operand(terms.pure(operation, where=Where(None, filename)), shape=())


def _value(terms: Terms, tensor: TensorDigest, where: Where) -> Operand:
    traits = (b"dtype", tensor.dtype), (b"shape", tensor.shape), (b"values", tensor.digest)
    return Operand(terms.pure(terms.operation(CONSTANT, traits), where=where), shape=tensor.shape)


def tensor_of(term: Term) -> TensorDigest | None:
    """What a term holds if it is a constant."""
    if term.operation.op != CONSTANT or not term.operation.traits:
        return None
    (_, dtype), (_, shape), (_, values) = term.operation.traits
    return TensorDigest._make((dtype, shape, values, Role.WEIGHT))


def implies(known: Shape, claim: Shape) -> bool:
    if claim is None or known == claim:
        return True
    if known is None or len(known) != len(claim):
        return False
    return all(size < 0 or size == actual for actual, size in zip(known, claim, strict=True))


def narrowed(terms: Terms, value: Operand, claims: Sequence[Shape], function: bytes) -> Operand:
    """The argument as an inlined function sees it."""
    for claim in claims:
        if value.term.kind in (TermKind.PURE, TermKind.EFFECT) and not implies(value.shape, claim):
            operation = terms.operation(b"<assumed shape>", ((b"shape", claim),))
            term = terms.pure(operation, edges([value]), Where(None, function))
            value = Operand(term, 0, value.after, claim)
    return value


def beyond(
    routines: Sequence[Routine], operands: Sequence[Operand], steady: Container[int]
) -> Hashable:
    """The claims of functions that are not inlined, less those that are known to be true."""

    def is_true(i: int, claim: Shape) -> bool:
        term = operands[i].term
        tensor = tensor_of(term)
        is_known = term.kind is TermKind.FROZEN or implies(operands[i].shape, claim)
        return i in steady and (implies(tensor.shape, claim) if tensor else is_known)

    return tuple(
        tuple((i, c) for i, own in enumerate(r.claims) for c in own if not is_true(i, c))
        for r in routines
    )
