"""Reads the structure of a TFLite file, and checks each index in it. Weights stay in the file."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tf_fingerprint_ext.errors import LimitError, MalformedError, UnsupportedError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.flatbuffer import Extent, FlatReader, FlatTable
from tf_fingerprint_ext.formats.tflite_schema import OPERATORS, SCHEMA, TENSOR_TYPES
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.support import limits

if TYPE_CHECKING:  # It imports protobuf, which a TFLite file does not need.
    from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_STRING, _VECTOR = 5, 10  # FlexBuffers' types.
_ATTRIBUTE, _DEBUG_INFO = 5, 6  # Fields of NodeDef.


class FlexNode(NamedTuple):
    label: bytes  # The op's name as it stands beside the node. The node's own is the one that runs.
    op: bytes
    attributes: "dict[bytes, view.AttrValue]"
    fields: list[bytes]  # Encoded, less the debug info, and with the attributes last and by key.

    @property
    def calls(self) -> bool:
        """Whether it may run a subgraph, which it finds by name."""
        values = self.attributes.values()
        names_one = any(value.HasField("func") or value.list.func for value in values)
        return names_one or self.op == b"TfLiteSubgraphExecute"


def read_flex_node(options: bytes) -> FlexNode | None:
    """None unless the options are a FlexBuffer of two strings: a name and a NodeDef."""
    from tf_fingerprint_ext.protos.saved_model_view_pb2 import AttrEntry, NodeDef

    try:
        label, node = _two_strings(options)
        fields = list(wire.fields(node))
        entries = [
            (wire.parse(AttrEntry, content or b""), encoded)
            for number, encoded, content in fields
            if number == _ATTRIBUTE
        ]
        attributes = wire.as_map(entry for entry, _ in entries)
        op = wire.parse(NodeDef, node).op
    except MalformedError:
        return None
    kept = [encoded for number, encoded, _ in fields if number not in (_ATTRIBUTE, _DEBUG_INFO)]
    kept += [encoded for _, encoded in sorted(entries, key=lambda pair: pair[0].key)]
    return FlexNode(label, op, attributes, kept)


def _two_strings(data: bytes) -> tuple[bytes, bytes]:
    def take(at: int, size: int) -> bytes:
        if at < 0 or at + size > len(data):
            raise MalformedError("an offset leads out of the options")
        return data[at : at + size]

    def number(at: int, width: int) -> int:
        return int.from_bytes(take(at, width), "little")

    def follow(at: int, width: int, type_at: int, expected: int) -> tuple[int, int, int]:
        """Where a string or vector begins, its length, and the width of its numbers."""
        kind, bits = divmod(number(type_at, 1), 4)
        if kind != expected or width not in (1, 2, 4, 8):
            raise MalformedError("the options hold another type")
        start = at - number(at, width)
        return start, number(start - 2**bits, 2**bits), 2**bits

    root = number(len(data) - 1, 1)
    start, length, width = follow(len(data) - 2 - root, root, len(data) - 2, _VECTOR)
    if length != 2:
        raise MalformedError("the options hold no pair")
    label, node = (follow(start + i * width, width, start + 2 * width + i, _STRING) for i in (0, 1))
    return take(*label[:2]), take(*node[:2])


FLEX = b"Flex"  # Begins the name of a custom op that TensorFlow runs.
_VERSION = 3


class ExternalWeightsError(UnsupportedError):
    remedy = "Convert the model again with its weights inside the file."


@dataclass(frozen=True)
class TfliteFile:
    root: FlatTable
    end: int  # Of the flatbuffer. Large buffers, accelerator code and a zip may follow it.
    extents: frozenset[Extent]  # All the bytes that it refers to and that were not read.
    unknown: frozenset[str]  # As in `FlatReader`.
    flex: Mapping[Extent, FlexNode | None]  # By the options that hold them.

    @property
    def subgraphs(self) -> list[FlatTable]:
        return self.root["subgraphs"] or []

    def operators(self) -> Iterator[FlatTable]:
        return (op for graph in self.subgraphs for op in graph["operators"] or ())

    def code(self, op: FlatTable) -> FlatTable:
        code: FlatTable = self.root["operator_codes"][op["opcode_index"]]
        return code

    def builtin(self, op: FlatTable) -> str:
        code = self.code(op)
        number = max(code["builtin_code"], code["deprecated_builtin_code"])
        return OPERATORS[number] if 0 <= number < len(OPERATORS) else f"BUILTIN_{number}"

    def custom_name(self, op: FlatTable) -> bytes | None:
        return (self.code(op)["custom_code"] or b"") if self.builtin(op) == "CUSTOM" else None

    def flex_node(self, op: FlatTable) -> FlexNode | None:
        options = custom_options(op)
        return self.flex.get(options) if options and self.is_flex(op) else None

    def is_flex(self, op: FlatTable) -> bool:
        return (self.custom_name(op) or b"").startswith(FLEX)

    def data(self, tensor: FlatTable) -> Extent | None:
        """Where a constant's values are. Runtimes take buffer 0 for none."""
        return self.contents(tensor["buffer"]) if tensor["buffer"] else None

    def contents(self, index: int) -> Extent | None:
        buffer = self.root["buffers"][index]
        return buffer["data"] or outside(buffer)


def outside(table: FlatTable) -> Extent | None:
    """What a buffer or an op keeps past the flatbuffer. An offset of 1 is a placeholder."""
    prefix = "large_custom_options_" if table.type == "Operator" else ""
    offset, size = table[f"{prefix}offset"], table[f"{prefix}size"]
    return Extent(offset, size) if offset > 1 else None


def custom_options(op: FlatTable) -> Extent | None:
    return op["custom_options"] or outside(op)


def element_type(tensor: FlatTable) -> tuple[int, int]:
    """As in `TENSOR_TYPES`. A type that is newer than us is given a number that no dtype has."""
    kind = tensor["type"]
    return TENSOR_TYPES[kind] if 0 <= kind < len(TENSOR_TYPES) else (1000 + kind, 0)


def dense_bytes(tensor: FlatTable) -> int:
    return -(-math.prod(shape_of(tensor)) * element_type(tensor)[1] // 8)


def shape_of(tensor: FlatTable) -> tuple[int, ...]:
    return tuple(tensor["shape"] or ())


def read_tflite(window: Window) -> TfliteFile:
    """Raises MalformedError."""
    reader = FlatReader(window, SCHEMA)
    root = reader.root("Model")
    file = TfliteFile(root, reader.end, frozenset(), frozenset(reader.unknown), {})
    _check(file)
    for table in (*(root["buffers"] or ()), *file.operators()):
        if extent := outside(table):
            reader.extent(*extent)
    limits.check_expansion(sum(extent.size for extent in reader.extents), window.size)
    options = (custom_options(op) for op in file.operators() if file.is_flex(op))
    flex = {at: read_flex_node(reader.read(*at)) for at in options if at}
    return TfliteFile(root, file.end, frozenset(reader.extents), file.unknown, flex)


def _within(indexes: Iterable[int] | None, items: Sized | None, what: str, least: int = 0) -> None:
    for index in indexes or ():
        if not least <= index < len(items or ()):
            raise MalformedError(f"it refers to {what} {index:,}, but has {len(items or ()):,}")


def _check(file: TfliteFile) -> None:
    root = file.root
    if root["version"] != _VERSION:
        raise MalformedError(f"its schema has version {root['version']}, and runtimes read only 3")
    if not file.subgraphs:
        raise MalformedError("it has no subgraph")
    _within([entry["buffer"] for entry in root["metadata"] or ()], root["buffers"], "buffer")
    _within(root["metadata_buffer"], root["buffers"], "buffer")
    for graph in file.subgraphs:
        tensors = graph["tensors"]
        for ends in (graph["inputs"], graph["outputs"]):
            _within(ends, tensors, "tensor", least=-1)
        for tensor in tensors or ():
            _check_tensor(file, tensor)
        for op in graph["operators"] or ():
            _check_operator(file, op, tensors)
    for signature in root["signature_defs"] or ():
        _within([signature["subgraph_index"]], file.subgraphs, "subgraph")
        ends = [*(signature["inputs"] or ()), *(signature["outputs"] or ())]
        tensors = file.subgraphs[signature["subgraph_index"]]["tensors"]
        _within([end["tensor_index"] for end in ends], tensors, "tensor")


def _check_operator(file: TfliteFile, op: FlatTable, tensors: Sized | None) -> None:
    _within([op["opcode_index"]], file.root["operator_codes"], "operator code")
    for role in ("inputs", "outputs", "intermediates"):
        _within(op[role], tensors, "tensor", least=-1)
    for options in filter(None, (op["builtin_options"], op["builtin_options_2"])):
        called = [value for name, value in options.items() if name.endswith("subgraph_index")]
        _within(called, file.subgraphs, "subgraph", least=-1)


def _check_tensor(file: TfliteFile, tensor: FlatTable) -> None:
    if tensor["external_buffer"]:
        raise ExternalWeightsError("it keeps weights in other files, which its ID could not cover")
    if max(len(tensor["shape"] or ()), len(tensor["shape_signature"] or ())) > limits.RANK:
        raise LimitError("the rank of a tensor", limits.RANK)
    if tensor["buffer"]:
        _within([tensor["buffer"]], file.root["buffers"], "buffer")
    data = file.data(tensor)
    if data and data.size:
        if min(shape_of(tensor), default=0) < 0:
            raise MalformedError("a constant has a negative size")
        if math.prod(shape_of(tensor)) > limits.TENSOR_ELEMENTS:
            raise LimitError("the number of a tensor's elements", limits.TENSOR_ELEMENTS)
        if tensor["sparsity"] is None and data.size < dense_bytes(tensor):
            sizes = f"{data.size:,} bytes, but its shape needs {dense_bytes(tensor):,}"
            raise MalformedError(f"a constant has {sizes}")
