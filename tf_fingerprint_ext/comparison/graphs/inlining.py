"""Replaces calls by the bodies that they run, so that an op is found wherever it was moved.

Like matching, this shapes the report and never the verdict.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.scheme.functions import Function, Library
from tf_fingerprint_ext.scheme.graph import Edge, Node

_LONGEST_SCOPE = 200


@dataclass(frozen=True)
class Inlined:
    """A copy of a body without its calls, relays and control edges."""

    nodes: list[Node]
    outputs: list[Edge]
    origins: dict[Node, Node]  # The node of the original body that each one is, or was called by.


def callee(library: Library, node: Node) -> Function | None:
    """The function that a plain call runs."""
    target = node.label.attributes.get(b"f") if node.op in ops.CALLS else None
    return library.described.get(node.op if target is None else target.value.func.name)


def call_counts(library: Library, nodes: Iterable[Node]) -> dict[Function, int] | None:
    """How often the nodes run each function through plain calls. None if one calls itself."""

    def calls(body: Iterable[Node]) -> Counter[Function]:
        return Counter(filter(None, (callee(library, node) for node in body)))

    return walks.call_counts(calls(nodes), lambda function: calls(function.nodes))


def inline(
    library: Library, nodes: list[Node], outputs: list[Edge], opened: Collection[Function]
) -> Inlined:
    """Opens each call of a function in `opened`, none of which may call itself."""
    top = _copies(nodes, b"")
    origins = {copy: node for node, copy in top.items()}
    forwards: dict[Node, list[Edge]] = {}  # For a node that goes, where each output comes from.
    kept: list[Node] = []
    pending = list(reversed(top.values()))
    while pending:
        node = pending.pop()
        function = callee(library, node)
        if function is not None and function in opened:
            inner = _copies(
                function.nodes, node.name[: node.name.rfind(b"/") + 1][-_LONGEST_SCOPE:]
            )
            arguments = [copy for copy in inner.values() if copy.op == ARGUMENT]
            forwards.update((a, [edge]) for a, edge in zip(arguments, node.inputs, strict=False))
            forwards[node] = [(inner[source], port) for source, port in function.outputs]
            origins.update(dict.fromkeys(inner.values(), origins[node]))
            pending += reversed([copy for copy in inner.values() if copy not in forwards])
        elif node.op in ops.RELAYS:
            forwards[node] = node.inputs[:1]
        else:
            kept.append(node)
    for node in kept:
        node.inputs = [_resolved(edge, forwards) for edge in node.inputs]
    results = [_resolved((top[source], port), forwards) for source, port in outputs]
    return Inlined(kept, results, origins)


def _copies(nodes: list[Node], scope: bytes) -> dict[Node, Node]:
    copies = {node: Node(scope + node.name, node.op, (), [], b"", node.position) for node in nodes}
    for node, copy in copies.items():
        copy.label, copy.number = node.label, node.number
        copy.inputs = [(copies[source], port) for source, port in node.inputs]
    return copies


def _resolved(edge: Edge, forwards: dict[Node, list[Edge]]) -> Edge:
    """Follows an edge through the nodes that go. It shortens the way for the next edge."""
    passed: set[tuple[Node, int]] = set()
    while edge[0] in forwards:
        node, index = edge[0], _output_index(edge[1])
        if index >= len(forwards[node]) or (node, index) in passed:
            break
        passed.add((node, index))
        edge = forwards[node][index]
    for node, index in passed:
        forwards[node][index] = edge
    return edge


def _output_index(port: bytes) -> int:
    """A port is `2` in a graph and `output:2` in a function. `2:0` names a direct call's output."""
    first, _, last = port.partition(b":")
    digits = first if first.isdigit() else last
    return int(digits) if digits.isdigit() and len(digits) < 10 else 0
