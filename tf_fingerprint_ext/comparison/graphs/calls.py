"""Notices ops that only moved into or out of a call, and decides which calls to look through."""

from collections import Counter
from collections.abc import Iterable

from tf_fingerprint_ext.comparison.graphs.inlining import call_counts, callee
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.scheme.functions import Function, Library
from tf_fingerprint_ext.scheme.graph import Node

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
            olds, news = ({f: n for f, n in side.items() if n == 1} for side in (olds, news))
        self._budget -= _size(olds) + _size(news)
        return set(olds), set(news)

    def _may_share_work(self, old: list[Node], new: list[Node], is_function: bool) -> bool:
        """If not, the calls pair up, and their functions can be compared by themselves."""
        sides = list(zip(self._libraries, (old, new), strict=True))
        work = [_own_ops(lib, (n for n in nodes if n.op not in ops.IDLE)) for lib, nodes in sides]
        calls = [sorted(node.op for node in nodes if callee(lib, node)) for lib, nodes in sides]
        # The calls of a top-level graph serve separate signatures, so no op moves among them.
        return work[0] != work[1] or calls[0] != calls[1] or (is_function and len(calls[0]) > 1)


def _without_shared(ours: dict[Function, int], theirs: dict[Function, int]) -> dict[Function, int]:
    """A function that both sides run equally often can stay a call."""
    balance: Counter[bytes] = Counter()
    for sign, runs in ((1, ours), (-1, theirs)):
        for function, times in runs.items():
            balance[function.digest] += sign * times
    return {function: times for function, times in ours.items() if balance[function.digest]}


def _size(runs: dict[Function, int]) -> int:
    return sum(len(function.nodes) * times for function, times in runs.items())
