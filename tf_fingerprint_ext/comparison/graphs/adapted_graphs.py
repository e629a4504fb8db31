"""Decides whether two exports differ only in what Keras's `adapt` sets.

It blanks those values in copies of both graphs, and then compares the copies' digests. A graph does
not show whether a bucket's boundaries were adapted or chosen, so they are never blanked.
"""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from tf_fingerprint_ext.comparison.graphs.program_changes import callees
from tf_fingerprint_ext.comparison.values import first_elements
from tf_fingerprint_ext.formats import dtypes, saved_model, wire
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.checkpoint_map import describe_binding
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm

SizePairs = set[tuple[int, int]]  # The old and the new size of each vocabulary.
_Place = tuple[bytes | None, bytes]  # A function's name, or None for the top level, and a node's.

_MOST_SPECIAL_TOKENS = 3  # For masks and unknown words.
_MOST_SIZE_ELEMENTS = 8
_MOST_ELEMENTS = 2**25
_LINE_NUMBER = -1  # As the column of a text file.
_COLUMNS = (b"key_index", b"value_index")
# Normalization gives `(x - mean) / maximum(sqrt(variance), epsilon)`, or inverts that.
_STATISTIC_INPUTS = {(b"Sub", 1): "mean", (b"AddV2", 0): "mean", (b"Sqrt", 0): "variance"}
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
    """A table that maps one column of a file to another is no vocabulary."""
    tables = 0
    for node in forms[0].code.nodes():
        if node.op == b"ReadFile":
            return False
        if node.op.startswith(b"InitializeTableFromTextFile"):
            attributes = wire.as_map(map(_entry, node.attrs))
            if all(attributes.get(key, view.AttrValue()).i != _LINE_NUMBER for key in _COLUMNS):
                return False
            tables += 1
    return tables >= assets


def adapted_parts(old_model: Model, new_model: Model) -> tuple[set[str], SizePairs]:
    """Those of `program` and `objects` that differ in nothing else."""
    if len(old_model.forms) != 1 or len(new_model.forms) != 1:
        return set(), set()
    old, new = _Copy(old_model), _Copy(new_model)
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
    parts = set()
    if old_form.program == new_form.program:
        parts.add("program")
    if old_form.objects == new_form.objects and old.checkpoint_keys == new.checkpoint_keys:
        parts.add("objects")
    return parts, sizes


class _Copy:
    """A MetaGraph without its adapted constants."""

    def __init__(self, model: Model) -> None:
        form = model.forms[0]
        self._meta = wire.copy(form.meta)
        self._statistics = _stored_statistics(model)
        self.checkpoint_keys = _checkpoint_keys(form)
        self.vocabulary_sizes: list[int] = []
        self.integer_constants: list[view.NodeDef] = []
        uses = _Uses(form)
        constants = []
        for function, nodes in sorted(walks.bodies(self._meta.graph_def), key=_creation_order):
            constants += [(n, uses.of((function, n.name))) for n in nodes if n.op == b"Const"]
        # The ops that fill a table whose keys or values number its entries.
        self._vocabularies: set[Node] = set()
        for node, found in constants:
            fillers = [reader for reader, _ in found if reader.op in _TABLE_FILLING]
            if fillers and _is_numbering(_tensor(node)):
                self._vocabularies.update(fillers)
        for node, found in constants:
            if found and all(self._is_adapted(node, *use) for use in found):
                if any(reader.op in _TABLE_FILLING and port == 1 for reader, port in found):
                    self.vocabulary_sizes += saved_model.dims(_tensor(node).tensor_shape) or ()
                _drop_attributes(node.attr, [b"value"])
            elif _integers(node) and all(uses.is_size(*use) for use in found):
                self.integer_constants.append(node)

    def _is_adapted(self, constant: view.NodeDef, reader: Node, port: int) -> bool:
        if reader in self._vocabularies:
            return True
        if statistic := _STATISTIC_INPUTS.get((reader.op, port)):
            return (statistic, b"".join(_all_elements(_tensor(constant)))) in self._statistics
        return reader.op == b"Mul" and port == 1 and _source(reader, 0).op in _COUNTING  # TF-IDF.

    def form(self, without_shapes: bool) -> CanonicalForm:
        if without_shapes:
            _drop_shapes(self._meta)
        for obj in self._meta.object_graph_def.nodes:
            if obj.HasField("variable"):  # With no checkpoint, its name would count.
                obj.variable.ClearField("name")
        return CanonicalForm(self._meta, None)


def _checkpoint_keys(form: CanonicalForm) -> list[object]:
    bindings = form.checkpoint.bindings
    keys = {obj.number: describe_binding(stored) for obj, stored in bindings.items()}
    return [keys, form.checkpoint.fallback]


def _stored_statistics(model: Model) -> set[tuple[str, bytes]]:
    """`adapt` keeps them in variables too, which a Normalization that was given them lacks."""
    found = set()
    for key, name in model.tensor_names().items():
        statistic = name.rpartition("/")[2]
        if statistic in ("mean", "variance") and key in model.tensors:
            found.add((statistic, b"".join(model.values(key))))
    return found


def _all_elements(tensor: view.TensorProto) -> list[bytes]:
    """TensorFlow repeats the last listed value to fill the shape, or else zero. Empty if huge."""
    size = math.prod(saved_model.dims(tensor.tensor_shape) or ())
    if not 0 < size <= _MOST_ELEMENTS:
        return []
    listed = first_elements(tensor, size) or [bytes(dtypes.item_size(tensor.dtype) or 0)]
    return listed + listed[-1:] * (size - len(listed))


def _is_numbering(tensor: view.TensorProto) -> bool:
    if dtypes.name(tensor.dtype) not in _INTEGER_CODES:
        return False
    numbers = [int.from_bytes(item, "little", signed=True) for item in _all_elements(tensor)]
    return bool(numbers) and sorted(numbers) == list(
        range(min(numbers), min(numbers) + len(numbers))
    )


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

    def is_size(self, reader: Node, port: int) -> bool:
        if reader.op == b"Pack":
            return all((op.op, at) == (b"Reshape", 1) for op, at in self._readers.get(reader, ()))
        return (reader.op, port) in _SIZE_INPUTS


def _source(node: Node, port: int) -> Node:
    source = node.inputs[port][0]
    while source.op in _PASSING_ON and source.inputs:
        source = source.inputs[0][0]
    return source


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
    """Those of inner tensors, and the first size of each vector and matrix among the variables.

    That is the width of a layer's input. The widths of layers, and the signatures, stay.
    """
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
        if obj.HasField("variable") and len(obj.variable.shape.dim) in (1, 2):
            obj.variable.shape.dim[0].size = 0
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
