"""Numbers the nodes of a graph or function, and hashes the complete, relabelled description.

Heuristics choose only the order. A poor order can make equal graphs differ, but the description
always determines the graph, so it can never make different graphs equal.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import dtypes, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.encoding import Value, digest, digest_bytes, encode
from tf_fingerprint_ext.scheme.labels import Attribute, Label, Labeller, Symbol
from tf_fingerprint_ext.text import quoted


@dataclass(slots=True, eq=False)
class Node:
    name: bytes
    op: bytes
    attrs: tuple[bytes, ...]
    sources: list[bytes]  # The inputs as the file names them.
    extra: bytes
    position: int  # In the file; it breaks exact ties.
    label: Label = field(init=False, repr=False)
    inputs: list[tuple["Node", bytes]] = field(default_factory=list, repr=False)
    controls: list["Node"] = field(default_factory=list, repr=False)
    number: int = -1


Edge = tuple[Node, bytes]  # A node, and which of its outputs.


def read_nodes(protos: Iterable[view.NodeDef]) -> dict[bytes, Node]:
    nodes: dict[bytes, Node] = {}
    for position, proto in enumerate(protos):
        name, op, extra = proto.name, proto.op, b""
        if name in nodes:
            raise MalformedError(f"two nodes are named {quoted(name)}")
        if proto.HasField("experimental_type") or wire.has_unknown(proto):
            extra = wire.rest(
                proto, "name", "op", "input", "device", "attr", "experimental_debug_info"
            )
        if op in rules.SELF_NAMING_OPS:
            extra = encode([extra, name])
        nodes[name] = Node(name, op, tuple(proto.attr[:]), proto.input[:], extra, position)
    return nodes


def find(nodes: dict[bytes, Node], name: bytes) -> Node:
    if name not in nodes:
        raise MalformedError(f"the graph refers to {quoted(name)}, which is not in it")
    return nodes[name]


def upstream(node: Node) -> list[Node]:
    return [source for source, _ in node.inputs] + node.controls


def blank_unread_strings(nodes: list[Node], read: Iterable[Node], labeller: Labeller) -> None:
    """Blanks the strings that nothing reads but an Assert's message: they quote tensor names."""
    strings = [
        n for n in nodes if n.op == b"Const" and _is_string(n.label.attributes.get(b"dtype"))
    ]
    if not strings:
        return
    used = set(read)
    for node in nodes:
        inputs = node.inputs[:1] if node.op == b"Assert" else node.inputs
        used.update([source for source, _ in inputs])
    for node in strings:
        if node not in used:
            node.label = without_value(node.label, labeller)


def _is_string(dtype: Attribute | None) -> bool:
    return dtype is not None and dtype.value.type == dtypes.STRING


def without_value(label: Label, labeller: Labeller) -> Label:
    attributes = {key: a for key, a in label.attributes.items() if key != b"value"}
    return labeller.build(label.op, attributes, [b"blank", label.extra])


class Walk:
    """Numbers nodes in the order in which a walk from the roots meets them, without recursion."""

    def __init__(self) -> None:
        self.order: list[Node] = []
        self._data_done = self._controls_done = 0
        self._sort_keys: dict[Node, bytes] = {}

    def visit(self, roots: Iterable[Node]) -> None:
        """Numbers ordered roots, then all that they read, breadth first."""
        order = self.order
        for node in roots:
            if node.number < 0:
                node.number = len(order)
                order.append(node)
        done = self._data_done
        while done < len(order):
            for source, _ in order[done].inputs:
                if source.number < 0:
                    source.number = len(order)
                    order.append(source)
            done += 1
        self._data_done = done

    def visit_set(self, roots: Iterable[Node]) -> None:
        """Follows all pending control inputs, then numbers roots that have no order."""
        self._follow_controls()
        self._visit_unordered(roots)
        self._follow_controls()

    def _follow_controls(self) -> None:
        while self._controls_done < len(self.order):
            controls = self.order[self._controls_done].controls
            self._controls_done += 1
            if controls:
                self._visit_unordered(controls)

    def _visit_unordered(self, nodes: Iterable[Node]) -> None:
        fresh = sorted({node for node in nodes if node.number < 0}, key=lambda node: node.position)
        if len(fresh) > 1:
            fresh.sort(key=self._sort_key)
        self.visit(fresh)

    def _sort_key(self, root: Node) -> bytes:
        """A hash of the expression above a node, which ends at nodes that have their numbers."""
        keys = self._sort_keys

        def seen_as(node: Node) -> bytes | int:
            if node.number >= 0:
                return node.number
            return b"" if node.op in rules.BACK_EDGE_OPS else keys[node]

        stack = [(root, False)]
        while stack:
            node, ready = stack.pop()
            if ready:
                inputs = [(seen_as(source), port) for source, port in node.inputs]
                controls = sorted({seen_as(source) for source in node.controls}, key=encode)
                keys[node] = digest("shape", node.label.digest, inputs, controls)
            elif node not in keys:
                keys[node] = b""  # Ends a cycle that is no TF1 loop.
                stack.append((node, True))
                for source in upstream(node):
                    if source.number < 0 and source.op not in rules.BACK_EDGE_OPS:
                        stack.append((source, False))
        return keys[root]


class Symbols:
    """Numbers symbols by first use."""

    def __init__(self) -> None:
        self._numbers: dict[Symbol, int] = {}
        self.order: list[Symbol] = []

    def number(self, symbols: Iterable[Symbol]) -> list[int]:
        numbers = []
        for symbol in symbols:
            if symbol not in self._numbers:
                self._numbers[symbol] = len(self.order)
                self.order.append(symbol)
            numbers.append(self._numbers[symbol])
        return numbers


def symbols_of(node: Node) -> tuple[Symbol, ...]:
    label = node.label
    return (
        (*label.symbols, (label.node_name_is, node.name)) if label.node_name_is else label.symbols
    )


def numbers(nodes: Iterable[Node]) -> list[int]:
    return sorted({node.number for node in nodes})


def edges(pairs: Iterable[Edge]) -> Value:
    return [(node.number, port) for node, port in pairs]


def nodes_digest(order: list[Node], symbols: Symbols) -> bytes:
    """Hashes `[label, inputs, controls, symbols]` of each node.

    It is `encode`, unrolled. `benchmarks/graphs.py` shows what that saves.
    """
    lines = []
    for node in order:
        label = node.label
        inputs = b"".join([b"li%de%d:%be" % (n.number, len(port), port) for n, port in node.inputs])
        controls = encode(numbers(node.controls)) if node.controls else b"le"
        named = label.symbols or label.node_name_is
        used = encode(symbols.number(symbols_of(node))) if named else b"le"
        lines.append(b"l32:%bl%be%b%be" % (label.digest, inputs, controls, used))
    return digest_bytes("nodes", b"l%be" % b"".join(lines))
