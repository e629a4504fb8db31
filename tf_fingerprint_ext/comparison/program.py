"""Explains a change of `program`: it follows pairs of functions down to those that differ."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable

from tf_fingerprint_ext.comparison.captures import capture_changes
from tf_fingerprint_ext.comparison.findings import CAUSE, ECHO, PLUMBING, Finding
from tf_fingerprint_ext.comparison.graphs import Body, BodyDiff, attribute_changes
from tf_fingerprint_ext.scheme import labels
from tf_fingerprint_ext.scheme.functions import Function
from tf_fingerprint_ext.scheme.graph import Edge, Node, symbols_of
from tf_fingerprint_ext.scheme.labels import Symbol
from tf_fingerprint_ext.scheme.main_graph import MainGraph
from tf_fingerprint_ext.scheme.object_tree import Object, concrete_functions
from tf_fingerprint_ext.scheme.program import Code
from tf_fingerprint_ext.support.text import printable

_FUNCTION_NAME = re.compile(rb"(?:__inference_|__forward_)?(.+?)(?:_[0-9]+)*", re.DOTALL)
_KERAS2_LAYER = re.compile(r"(.+)_layer_call_(?:fn|and_return_\w+)")
# In a TF2 model's top-level graph, these only repeat what the object graph says.
_GENERATED_OPS = frozenset(
    b"""AssignVariableOp Const HashTableV2 Identity MutableHashTableV2 NoOp PartitionedCall
    Placeholder ReadVariableOp StatefulPartitionedCall VarHandleOp""".split()
)
_SHARED_THINGS = {
    b"shared_name": "resource",
    labels.INSTANCE: "random stream or state",
    labels.GRADIENT: "gradient",
}


def _title(function: Function) -> str:
    match = _FUNCTION_NAME.fullmatch(function.name)
    return printable(match[1] if match else function.name)


def _function_body(function: Function, holder: Object | None, rank: int) -> Body:
    title = _title(function)
    layer = _KERAS2_LAYER.fullmatch(title)
    title = str(holder) if holder and not layer else title
    return Body(function.nodes, title, layer[1] if layer else "", lambda _: rank)


def _only_restores(main: MainGraph, node: Node) -> bool:
    return node in main.restored and node not in main.served and node not in main.started


def _main_body(code: Code) -> Body:
    main = code.main

    def rank(node: Node) -> int:
        if code.tree.order and node.op == b"VarHandleOp":
            return ECHO
        generated = code.tree.order and node.op in _GENERATED_OPS
        return PLUMBING if generated or _only_restores(main, node) else CAUSE

    return Body(main.order, "graph", "", rank)


class ProgramDiff:
    def __init__(self, old: Code, new: Code) -> None:
        self._old, self._new = old, new
        self.findings: list[Finding] = []
        self._pending: deque[tuple[Function, Function, int]] = deque()
        self._seen: set[tuple[Function, Function]] = set()
        self._symbols: tuple[dict[Symbol, Symbol], dict[Symbol, Symbol]] = {}, {}
        self._told_captures: set[str] = set()
        self._first_users: tuple[dict[Symbol, str], dict[Symbol, str]] = {}, {}
        self._held = _held_functions(old), _held_functions(new)
        self._holders = [{name: obj for obj, name in held.values()} for held in self._held]
        self._compare_main()
        self._compare_objects()

    def _compare_main(self) -> None:
        old, new = self._old.main, self._new.main
        olds, news = ({title: edges for _, title, edges in main.roots} for main in (old, new))
        pairs = [(title, title) for title in news if title in olds]
        gone, fresh = [t for t in olds if t not in news], [t for t in news if t not in olds]
        if len(gone) == len(fresh):  # Keys were renamed.
            pairs += zip(gone, fresh, strict=True)
        else:
            for kind, titles in (("removed", gone), ("added", fresh)):
                self.findings += [
                    Finding(kind, printable(b" ".join(t)), kind, ECHO) for t in titles
                ]
        outputs = [
            (printable(b" ".join(after)), a, b)
            for before, after in pairs
            for a, b in zip(olds[before], news[after], strict=False)
        ]
        match = self._compare_bodies(
            _main_body(self._old),
            _main_body(self._new),
            outputs,
            lambda node: PLUMBING if _only_restores(new, node) else CAUSE,
        )
        if new.by_name:  # Then names are part of the program.
            self.findings += [
                Finding("renamed", printable(a.name), f"renamed to {printable(b.name)}")
                for a, b in match.items()
                if a.name != b.name
            ]
        self._drain()

    def _compare_objects(self) -> None:
        olds, news = self._held
        for table in (*self._symbols, *self._first_users):  # Objects number their symbols afresh.
            table.clear()
        self._seen = {(a, b) for a, b in self._seen if a.digest != b.digest}
        # Keras 2 also saves each layer's function, under a path that shifts when layers do.
        keras2 = bool(self._new.tree.order) and b"keras_api" in self._new.tree.order[0].children

        def rank_of(obj: Object) -> int:
            return ECHO if keras2 and obj.parent and obj.parent.parent else CAUSE

        for key, (obj, name) in news.items():
            rank = rank_of(obj)
            if key not in olds:
                self.findings.append(Finding("added", str(obj), "added function", rank))
                continue
            a, b = self._old.library.function(olds[key][1]), self._new.library.function(name)
            self._follow(a, b, str(obj), rank)
            self._compare_captures(a, b, str(obj), rank)
            self._drain()
        for key, (obj, _) in olds.items():
            if key not in news:
                self.findings.append(Finding("removed", str(obj), "removed function", rank_of(obj)))

    def _follow(self, a: Function, b: Function, where: str, rank: int) -> None:
        if (a, b) in self._seen:
            return
        self._seen.add((a, b))
        if a.digest == b.digest:
            self._pair_symbols(a.symbols, b.symbols, where, rank)
        else:
            self._pending.append((a, b, rank))

    def _drain(self) -> None:
        while self._pending:
            a, b, rank = self._pending.popleft()
            self._compare_functions(a, b, rank)

    def _compare_functions(self, a: Function, b: Function, rank: int) -> None:
        old = _function_body(a, self._holders[0].get(a.name), rank)
        new = _function_body(b, self._holders[1].get(b.name), rank)
        where = new.place(b"")
        for change, own_rank in attribute_changes(a.header, b.header):
            self.findings.append(Finding("changed", where, change, max(rank, own_rank)))
        if len(a.outputs) != len(b.outputs):
            what = f"returns {len(b.outputs)} values, not {len(a.outputs)}"
            self.findings.append(Finding("changed", where, what, max(rank, ECHO)))
        self._pair_symbols(a.header.symbols, b.header.symbols, where, rank)
        pairs = zip(a.outputs, b.outputs, strict=False)
        outputs = [(f"output {i}", x, y) for i, (x, y) in enumerate(pairs)]
        self._compare_bodies(old, new, outputs, new.rank)

    def _compare_bodies(
        self,
        old: Body,
        new: Body,
        outputs: list[tuple[str, Edge, Edge]],
        callee_rank: Callable[[Node], int],
    ) -> dict[Node, Node]:
        diff = BodyDiff(old, new, outputs)
        self.findings += diff.findings()
        for a, b in diff.match.items():
            if a.label.digest == b.label.digest:
                if symbols := symbols_of(b):
                    self._pair_symbols(symbols_of(a), symbols, new.scope(b), callee_rank(b))
                continue
            for key in a.label.attributes.keys() & b.label.attributes.keys():
                x, y = a.label.attributes[key], b.label.attributes[key]
                if x.encoded == y.encoded:
                    self._pair_symbols(x.symbols, y.symbols, new.scope(b), callee_rank(b))
            for f, g in zip(_callees(self._old, a), _callees(self._new, b), strict=False):
                self._follow(f, g, new.scope(b), callee_rank(b))
        return diff.match

    def _pair_symbols(
        self, olds: Iterable[Symbol], news: Iterable[Symbol], where: str, rank: int
    ) -> None:
        """Equal code differs all the same if its symbols are shared otherwise or lead elsewhere."""
        forward, backward = self._symbols
        pending = deque(zip(olds, news, strict=False))
        while pending:
            a, b = pending.popleft()
            known = forward.get(a) == b
            users = (
                self._first_users[0].setdefault(a, where),
                self._first_users[1].setdefault(b, where),
            )
            if forward.setdefault(a, b) != b or backward.setdefault(b, a) != a:
                thing = _SHARED_THINGS.get(b[0], printable(b[0]))
                verb = "no longer" if forward[a] != b else "now"
                other = users[0] if forward[a] != b else users[1]
                what = (
                    f"{verb} shares its {thing} with {'another node' if other == where else other}"
                )
                self.findings.append(Finding("rewired", where, what, max(rank, ECHO)))
            elif not known:
                for f, g in _counterparts(self._old.behind(a), self._new.behind(b)):
                    if f is None or g is None:
                        what = "has another number of implementations"
                        self.findings.append(Finding("changed", where, what, rank))
                    elif f.digest == g.digest:
                        if b[0] == labels.GRADIENT and self._old.trace(f.name) != self._new.trace(
                            g.name
                        ):
                            what = "its custom gradient goes to other inputs"
                            self.findings.append(Finding("changed", where, what, rank))
                        pending += zip(f.symbols, g.symbols, strict=True)
                        self._compare_captures(f, g, _title(g), rank)
                    else:
                        self._follow(f, g, where, rank)

    def _compare_captures(self, a: Function, b: Function, where: str, rank: int) -> None:
        counts = len(self._old.tree.captures(a.name)), len(self._new.tree.captures(b.name))
        rank = rank if counts[0] == counts[1] else max(rank, ECHO)
        changes = list(capture_changes(self._old, a.name, self._new, b.name))
        # Each wrapper around a function captures the same again.
        fresh = [change for change in changes if change not in self._told_captures]
        self._told_captures.update(changes)
        self.findings += [Finding("changed", where, f"captures {c}", rank) for c in fresh]


def _held_functions(code: Code) -> dict[tuple[bytes, int], tuple[Object, bytes]]:
    """Each concrete function, under the first object that holds it."""
    held: dict[bytes, tuple[Object, int]] = {}
    for obj in code.tree.order:
        for i, name in enumerate(() if obj.serves_saver else concrete_functions(obj)):
            held.setdefault(name, (obj, i))
    return {(obj.path, i): (obj, name) for name, (obj, i) in held.items()}


def _callees(code: Code, node: Node) -> list[Function]:
    named = (code.library.labeller.functions(a.raw) for a in node.label.attributes.values())
    names = [node.op, *itertools.chain(*named)]
    return [code.library.function(name) for name in names if name in code.library]


def _counterparts(
    olds: list[Function], news: list[Function]
) -> Iterable[tuple[Function | None, Function | None]]:
    """Pairs the members of a group: equal ones first, then by their attributes and titles."""
    shared = {f.digest for f in olds} & {f.digest for f in news}

    def order(function: Function) -> tuple[object, ...]:
        if function.digest in shared:
            return 0, function.digest
        device = function.header.attributes.get(b"api_preferred_device")
        return 1, device.encoded if device else b"", _title(function)

    return itertools.zip_longest(sorted(olds, key=order), sorted(news, key=order))
