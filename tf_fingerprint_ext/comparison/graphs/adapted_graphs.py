"""Decides whether two exports differ only in what Keras's `adapt` sets.

It blanks those values in copies of both graphs, and then compares the copies' digests. A graph does
not show whether a bucket's boundaries were adapted or chosen, so they are never blanked.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from tf_fingerprint_ext.comparison.graphs.program_changes import callees
from tf_fingerprint_ext.formats import dtypes, saved_model, wire
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm

SizePairs = set[tuple[int, int]]  # The old and the new size of each vocabulary.
_Place = tuple[bytes | None, bytes]  # A function's name, or None for the top level, and a node's.

_MOST_SPECIAL_TOKENS = 3  # For masks and unknown words.
_MOST_SIZE_ELEMENTS = 8
_TABLE_FILLING = (b"LookupTableImportV2", b"InitializeTableV2")
_PASSING_ON = (b"Identity", b"Cast")
_COUNTING = (b"Bincount", b"DenseBincount", b"RaggedBincount", b"SparseBincount")
# The ops that take the size of a vocabulary, each with the number of that input.
_SIZE_INPUTS = {
    (b"OneHot", 1),
    (b"Reshape", 1),
    (b"Maximum", 0),  # These two are the `minlength` and the `maxlength` of a `bincount`.
    (b"Minimum", 0),
    (b"StridedSlice", 0),  # An Embedding adds its table's size to negative ids.
    *((op, 1) for op in _COUNTING),
}
_SHAPE_ATTRIBUTES = (b"_output_shapes", b"_input_shapes")
_INTEGER_CODES = {"int32": "i", "int64": "q"}


def follows_from(sizes: SizePairs, old: object, new: object) -> bool:
    """Whether a number changed just as the size of a vocabulary did."""
    if type(old) is not int or type(new) is not int or old == new:
        return False
    return any((old - extra, new - extra) in sizes for extra in range(_MOST_SPECIAL_TOKENS + 1))


def reads_only_vocabularies(forms: Sequence[CanonicalForm], assets: int) -> bool:
    names = [node.op for node in forms[0].code.nodes()]
    tables = sum(1 for name in names if name.startswith(b"InitializeTableFromTextFile"))
    return tables >= assets and b"ReadFile" not in names


def adapted_parts(
    olds: Sequence[CanonicalForm], news: Sequence[CanonicalForm]
) -> tuple[set[str], SizePairs]:
    """Those of `program` and `objects` that differ in nothing else."""
    if len(olds) != 1 or len(news) != 1:
        return set(), set()
    old, new = _Copy(olds[0]), _Copy(news[0])
    sizes = set(zip(old.vocabulary_sizes, new.vocabulary_sizes, strict=False))
    # A wrong pairing here can only make the digests differ.
    for old_node, new_node in zip(old.integer_constants, new.integer_constants, strict=False):
        before, after = _integers(old_node), _integers(new_node)
        changed = [pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]]
        has_one_shape = _tensor(old_node).tensor_shape == _tensor(new_node).tensor_shape
        if changed and has_one_shape and all(follows_from(sizes, *pair) for pair in changed):
            _drop_attributes(new_node.attr, [b"value"])
            new_node.attr.extend(raw for raw in old_node.attr if _entry(raw).key == b"value")
    has_new_sizes = any(before != after for before, after in sizes)
    old_form, new_form = old.form(has_new_sizes), new.form(has_new_sizes)
    parts = ("program", "objects")
    return {part for part in parts if getattr(old_form, part) == getattr(new_form, part)}, sizes


class _Copy:
    """A MetaGraph without its adapted constants."""

    def __init__(self, form: CanonicalForm) -> None:
        self._meta = wire.copy(form.meta)
        self.vocabulary_sizes: list[int] = []
        self.integer_constants: list[view.NodeDef] = []
        uses = _Uses(form)
        for function, nodes in sorted(walks.bodies(self._meta.graph_def), key=_creation_order):
            for node in nodes:
                if node.op != b"Const":
                    continue
                found = uses.of((function, node.name))
                if found and all(uses.is_adapted(reader, port) for reader, port in found):
                    if any(reader.op in _TABLE_FILLING and port == 1 for reader, port in found):
                        self.vocabulary_sizes += saved_model.dims(_tensor(node).tensor_shape) or ()
                    _drop_attributes(node.attr, [b"value"])
                elif _integers(node) and all(uses.is_size(*use) for use in found):
                    self.integer_constants.append(node)

    def form(self, without_shapes: bool) -> CanonicalForm:
        if without_shapes:
            _drop_shapes(self._meta)
        return CanonicalForm(self._meta, None)


def _creation_order(body: tuple[bytes | None, object]) -> int:
    counter = re.search(rb"_([0-9]{1,18})$", body[0] or b"")
    return int(counter[1]) if counter else -1


class _Uses:
    """Finds the ops that compute with a constant, through any calls."""

    def __init__(self, form: CanonicalForm) -> None:
        self._code = form.code
        self._nodes: dict[_Place, Node] = {(None, node.name): node for node in form.code.main.order}
        for function in form.code.library.described.values():
            self._nodes |= {(function.name, node.name): node for node in function.nodes}
        self._readers: dict[Node, list[tuple[Node, int]]] = {}
        for node in self._nodes.values():
            for port, (source, _) in enumerate(node.inputs):
                self._readers.setdefault(source, []).append((node, port))

    def of(self, place: _Place) -> list[tuple[Node, int]]:
        if place not in self._nodes:
            return []
        found = []
        for carrier in walks.closure([self._nodes[place]], self._carriers):
            for reader, port in self._readers.get(carrier, ()):
                if reader.op not in ops.CALLS and not self._passes_on(reader):
                    found.append((reader, port))
        return found

    def _passes_on(self, node: Node) -> bool:
        return node.op in _PASSING_ON and node in self._readers  # Or else it is returned.

    def _carriers(self, node: Node) -> Iterator[Node]:
        for reader, port in self._readers.get(node, ()):
            if self._passes_on(reader):
                yield reader
            elif reader.op in ops.CALLS:
                for function in callees(self._code, reader):
                    yield from function.nodes[port : port + 1]  # The arguments come first.

    def is_adapted(self, reader: Node, port: int) -> bool:
        """A Normalization layer computes `(x - mean) / maximum(sqrt(variance), epsilon)`."""
        if reader.op in _TABLE_FILLING:
            return True
        if reader.op == b"Sub" and port == 1:
            return self._feeds_normalization(reader, 0)
        if reader.op == b"Sqrt":
            limits = self._readers.get(reader, ())
            return bool(limits) and all(self._feeds_normalization(node, 1) for node, _ in limits)
        return reader.op == b"Mul" and port == 1 and _source(reader, 0).op in _COUNTING  # TF-IDF.

    def is_size(self, reader: Node, port: int) -> bool:
        if reader.op == b"Pack":
            return all((op.op, at) == (b"Reshape", 1) for op, at in self._readers.get(reader, ()))
        return (reader.op, port) in _SIZE_INPUTS

    def _feeds_normalization(self, node: Node, port: int) -> bool:
        readers = self._readers.get(node, ())
        return bool(readers) and all(at == port and _normalizes(op) for op, at in readers)


def _source(node: Node, port: int) -> Node:
    source = node.inputs[port][0]
    while source.op in _PASSING_ON and source.inputs:
        source = source.inputs[0][0]
    return source


def _normalizes(node: Node) -> bool:
    if node.op != b"RealDiv" or len(node.inputs) != 2:
        return False
    divisor = _source(node, 1)
    return divisor.op == b"Maximum" and _source(divisor, 0).op == b"Sqrt"


def _entry(raw: bytes) -> view.AttrEntry:
    return wire.parse(view.AttrEntry, raw)


def _tensor(node: view.NodeDef) -> view.TensorProto:
    return wire.as_map(map(_entry, node.attr)).get(b"value", view.AttrValue()).tensor


def _integers(node: view.NodeDef) -> list[int]:
    """The values of a constant that could be a size or a shape."""
    tensor = _tensor(node)
    code = _INTEGER_CODES.get(dtypes.name(tensor.dtype))
    if code is None:
        return []
    values = [*tensor.int_val, *tensor.int64_val]
    if tensor.tensor_content and len(tensor.tensor_content) % struct.calcsize(code) == 0:
        values = [value for (value,) in struct.iter_unpack(f"<{code}", tensor.tensor_content)]
    return values if len(values) <= _MOST_SIZE_ELEMENTS else []


def _drop_attributes(attributes: Any, keys: Sequence[bytes]) -> None:
    attributes[:] = [raw for raw in attributes if _entry(raw).key not in keys]


def _drop_shapes(meta: view.MetaGraphDef) -> None:
    """Those of variables and of inner tensors. The signatures keep theirs."""
    for node in walks.all_nodes(meta.graph_def):
        _drop_attributes(node.attr, _SHAPE_ATTRIBUTES)
        if node.op == b"VarHandleOp":
            _drop_attributes(node.attr, [b"shape"])
    for function in meta.graph_def.library.function:
        _drop_attributes(function.attr, _SHAPE_ATTRIBUTES)
        for entry in function.arg_attr:
            _drop_attributes(entry.value.attr, _SHAPE_ATTRIBUTES)
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.ClearField("handle_data")
    for obj in meta.object_graph_def.nodes:
        if obj.HasField("variable"):
            obj.variable.ClearField("shape")
    for saved in meta.object_graph_def.concrete_functions:
        _drop_spec_shapes(saved.value)


def _drop_spec_shapes(message: Any) -> None:
    for field, value in message.ListFields():
        if field.name == "tensor_spec_value":
            value.ClearField("shape")
        elif hasattr(value, "ListFields"):
            _drop_spec_shapes(value)
        elif field.message_type is not None:
            for item in value:
                _drop_spec_shapes(item)
