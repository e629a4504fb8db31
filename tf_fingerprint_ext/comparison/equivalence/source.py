"""One MetaGraph of one model, with the tensors and assets that a loader gives it."""

import posixpath
from collections.abc import Hashable, Sequence
from functools import cached_property

from tf_fingerprint_ext.comparison.equivalence.constants import Constants
from tf_fingerprint_ext.comparison.equivalence.steps import Steps
from tf_fingerprint_ext.comparison.equivalence.terms import (
    After,
    Pool,
    Term,
    Terms,
    UnprovableError,
    Value,
    Where,
)
from tf_fingerprint_ext.formats import dtypes, layout, wire
from tf_fingerprint_ext.models import reach
from tf_fingerprint_ext.models.saved_model import SavedModel
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.digests import Role, TensorDigest
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.support.text import quoted

CONSTANT = b"Const"


class Source:
    def __init__(self, model: SavedModel, form: CanonicalForm, pool: Pool) -> None:
        self.form, self.pool = form, pool
        self.steps = Steps(form, pool)
        # Otherwise Python loads the top-level graph, as Serving always does.
        self.has_objects = len(model.forms) == 1 and form.meta.HasField("object_graph_def")
        self._tensors, self._files = model.tensors, model.files
        self._constants = Constants()
        # Both loaders and all signatures tend to make the same calls.
        self.pure_calls: dict[Hashable, tuple[After, Sequence[Value]]] = {}
        self._digests: dict[tuple[bytes, ...], TensorDigest] = {}
        self._strings: dict[bytes, view.TensorProto] = {}

    @cached_property
    def reaching(self) -> set[Where]:
        """The nodes that reach outside the model."""
        return {Where(*place) for place in reach.reaching_nodes(self.form)}

    def constant(self, terms: Terms, node: Node, where: Where) -> Value:
        if node.attrs not in self._digests:
            attributes = wire.as_map(map(self.form.code.library.labeller.entry, node.attrs))
            tensor = attributes.get(b"value", view.AttrValue()).tensor
            if tensor.dtype in (dtypes.RESOURCE, dtypes.VARIANT):
                raise UnprovableError(f"has a constant that may name any resource, {where}")
            found = self._digests[node.attrs] = self._constants.digest(tensor)
            if tensor.dtype == dtypes.STRING:
                self._strings[found.digest] = tensor
        return _value(terms, self._digests[node.attrs], where)

    def literal(self, terms: Terms, tensor: view.TensorProto) -> Value:
        return _value(terms, self._constants.digest(tensor), Where())

    def strings(self, term: Term) -> list[bytes] | None:
        """The strings in a scalar or vector constant of the graph."""
        found = tensor_of(term)
        if found is None or found.digest not in self._strings or len(found.shape) > 1:
            return None
        return self._constants.strings(self._strings[found.digest], sum(found.shape or (1,)))

    def stored(self, terms: Terms, key: bytes) -> Value:
        if key not in self._tensors:
            raise UnprovableError(f"restores {quoted(key)}, which its checkpoint does not hold")
        return _value(terms, self._tensors[key], Where(None, key))

    def asset(self, terms: Terms, filename: bytes) -> Value:
        """The path that a loader gives an asset. It stands for all that can be read through it."""
        name = posixpath.normpath(layout.ASSETS + layout.from_bytes(filename))
        if name in self._files:
            held = [(name, self._files[name])]
        else:  # A folder, or a file in another letter case.
            held = sorted(f for f in self._files.items() if f[0].startswith(layout.ASSETS))
        operation = terms.operation(b"<asset>", ((b"name", name), (b"content", tuple(held))))
        return Value(terms.pure(operation, where=Where(None, filename)), shape=())


def _value(terms: Terms, tensor: TensorDigest, where: Where) -> Value:
    traits = (b"dtype", tensor.dtype), (b"shape", tensor.shape), (b"values", tensor.digest)
    return Value(terms.pure(terms.operation(CONSTANT, traits), where=where), shape=tensor.shape)


def tensor_of(term: Term) -> TensorDigest | None:
    """What a term holds if it is a constant."""
    if term.operation.op != CONSTANT or not term.operation.traits:
        return None
    (_, dtype), (_, shape), (_, values) = term.operation.traits
    return TensorDigest._make((dtype, shape, values, Role.WEIGHT))
