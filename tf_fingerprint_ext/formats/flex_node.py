"""Reads the TensorFlow node that a Flex op of a TFLite file carries in its options."""

from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_STRING, _VECTOR = 5, 10  # FlexBuffers' types.
_ATTRIBUTE, _DEBUG_INFO = 5, 6  # Fields of NodeDef.


class FlexNode(NamedTuple):
    label: bytes  # The op's name as it stands beside the node. The node's own is the one that runs.
    op: bytes
    attributes: dict[bytes, view.AttrValue]
    fields: list[bytes]  # Encoded, less the debug info, and with the attributes last and by key.

    @property
    def calls(self) -> bool:
        """Whether it may run a subgraph, which it finds by name."""
        values = self.attributes.values()
        names_one = any(value.HasField("func") or value.list.func for value in values)
        return names_one or self.op == b"TfLiteSubgraphExecute"


def read_flex_node(options: bytes) -> FlexNode | None:
    """None unless the options are a FlexBuffer of two strings: a name and a NodeDef."""
    try:
        label, node = _two_strings(options)
        fields = list(wire.fields(node))
        entries = [
            (wire.parse(view.AttrEntry, content or b""), encoded)
            for number, encoded, content in fields
            if number == _ATTRIBUTE
        ]
        attributes = wire.as_map(entry for entry, _ in entries)
        op = wire.parse(view.NodeDef, node).op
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
