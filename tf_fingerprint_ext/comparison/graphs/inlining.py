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


# Inlining may copy each node of the libraries this often, and this many nodes besides.
_MOST_COPIES, _SPARE_NODES = 8, 50_000


class Leftovers:
    """The ops of one model that matching left without a counterpart."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._calls: list[Node] = []
        self.ops: set[bytes] = set()

    def add(self, nodes: list[Node], others: list[Node]) -> None:
        """`others` are the leftovers of the body that this one was compared with."""
        self._calls += [node for node in nodes if callee(self._library, node)]
        surplus = _own_ops(self._library, nodes) - Counter(node.op for node in others)
        self.ops.update(surplus)

    def called_ops(self) -> set[bytes]:
        functions = call_counts(self._library, self._calls) or ()
        return {op for function in functions for op in _own_ops(self._library, function.nodes)}


def _own_ops(library: Library, nodes: Iterable[Node]) -> Counter[bytes]:
    return Counter(n.op for n in nodes if n.op not in ops.CALLING and n.op not in library)


def have_moved(gone: Leftovers, came: Leftovers) -> bool:
    """Whether an op that went from one body came to another."""
    gone_called, came_called = gone.called_ops(), came.called_ops()
    anywhere = (gone.ops | gone_called) & (came.ops | came_called)
    return bool(anywhere - ops.IDLE or gone.ops & came_called or gone_called & came.ops)


class Opener:
    """Chooses the calls to inline in each pair of bodies, within one budget for all pairs."""

    def __init__(self, old: Library, new: Library) -> None:
        self._libraries = old, new
        size = sum(len(f.nodes) for library in (old, new) for f in library.described.values())
        self._budget = _MOST_COPIES * size + _SPARE_NODES

    def choose(
        self, old: list[Node], new: list[Node], is_function: bool
    ) -> tuple[set[Function], set[Function]]:
        """The functions to inline on each side."""
        if self._budget <= 0 or not self._may_share_work(old, new, is_function):
            return set(), set()
        olds, news = call_counts(self._libraries[0], old), call_counts(self._libraries[1], new)
        if olds is None or news is None:
            return set(), set()
        olds, news = _without_shared(olds, news), _without_shared(news, olds)
        if _size(olds) + _size(news) > self._budget:  # Calls within calls multiply.
            self._budget -= sum(len(function.nodes) for function in (*olds, *news))
            olds = {function: 1 for function, calls in olds.items() if calls == 1}
            news = {function: 1 for function, calls in news.items() if calls == 1}
        self._budget -= _size(olds) + _size(news)
        return set(olds), set(news)

    def _may_share_work(self, old: list[Node], new: list[Node], is_function: bool) -> bool:
        """If not, the calls pair up, and their functions can be compared by themselves."""
        old_work, old_calls = _work_and_calls(self._libraries[0], old)
        new_work, new_calls = _work_and_calls(self._libraries[1], new)
        if old_work != new_work or old_calls != new_calls:
            return True
        # The calls of a top-level graph serve separate signatures, so no op moves among them.
        return is_function and len(old_calls) > 1


def _work_and_calls(library: Library, nodes: list[Node]) -> tuple[Counter[bytes], list[bytes]]:
    work = _own_ops(library, [node for node in nodes if node.op not in ops.IDLE])
    return work, sorted(node.op for node in nodes if callee(library, node))


def _without_shared(ours: dict[Function, int], theirs: dict[Function, int]) -> dict[Function, int]:
    """A function that both sides run equally often can stay a call."""
    balance: Counter[bytes] = Counter()
    for sign, runs in ((1, ours), (-1, theirs)):
        for function, times in runs.items():
            balance[function.digest] += sign * times
    return {function: times for function, times in ours.items() if balance[function.digest]}


def _size(runs: dict[Function, int]) -> int:
    return sum(len(function.nodes) * times for function, times in runs.items())
