"""Explains a change of `program`: it follows pairs of functions down to those that differ."""

import dataclasses
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from tf_fingerprint_ext.comparison.changes import Role
from tf_fingerprint_ext.comparison.graphs.differences import CAUSE, ECHO, PLUMBING, Difference
from tf_fingerprint_ext.comparison.graphs.inlining import (
    Inlined,
    Leftovers,
    Opener,
    have_moved,
    inline,
)
from tf_fingerprint_ext.comparison.graphs.nodes import Body, BodyDiff, attribute_changes
from tf_fingerprint_ext.comparison.values import tensor_text, value_change
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.scheme import labels
from tf_fingerprint_ext.scheme.functions import Function
from tf_fingerprint_ext.scheme.graph import Edge, Node, symbols_of, upstream
from tf_fingerprint_ext.scheme.labels import Symbol
from tf_fingerprint_ext.scheme.main_graph import MainGraph
from tf_fingerprint_ext.scheme.object_tree import Object, concrete_functions
from tf_fingerprint_ext.scheme.program import Code
from tf_fingerprint_ext.text import printable, quoted

_FUNCTION_NAME = re.compile(rb"(?:__inference_|__forward_)?(.+?)(?:_[0-9]+)*", re.DOTALL)
_KERAS2_LAYER = re.compile(r"(.+)_layer_call_(?:fn|and_return_\w+)")


def function_title(function: Function) -> str:
    match = _FUNCTION_NAME.fullmatch(function.name)
    return printable(match[1] if match else function.name)


def function_body(function: Function, holder: Object | None, rank: int) -> Body:
    title = function_title(function)
    layer = _KERAS2_LAYER.fullmatch(title)
    title = str(holder) if holder and not layer else title
    return Body(function.nodes, title, layer[1] if layer else "", lambda _: rank, lambda _: rank)


def _only_restores(main: MainGraph, node: Node) -> bool:
    return node in main.restored and node not in main.served and node not in main.started


def main_body(code: Code) -> Body:
    main = code.main

    def rank(node: Node) -> int:
        if code.tree.order and node.op == b"VarHandleOp":
            return ECHO
        generated = code.tree.order and node.op in ops.GENERATED
        return PLUMBING if generated or _only_restores(main, node) else CAUSE

    def callee_rank(node: Node) -> int:
        return PLUMBING if _only_restores(main, node) else CAUSE

    return Body(main.order, "graph", "", rank, callee_rank)


def inlined_body(body: Body, inlined: Inlined) -> Body:
    def rank(node: Node) -> int:
        origin = inlined.origins[node]
        is_own = origin.label is node.label
        return body.rank(origin) if is_own else body.callee_rank(origin)

    def callee_rank(node: Node) -> int:
        return body.callee_rank(inlined.origins[node])

    return Body(inlined.nodes, body.title, body.layer, rank, callee_rank)


def without_lone_signatures(body: Body, main: MainGraph, paired: list[Edge]) -> Body:
    """Leaves out what serves only a signature that came or went. Inlined, it repeats the others."""
    roots = [node for node, _ in paired] + [n for n in body.nodes if n not in main.served]
    kept = walks.closure(roots, upstream)
    return dataclasses.replace(body, nodes=[node for node in body.nodes if node in kept])


Outputs = list[tuple[str, Edge, Edge]]

_SHARED_THINGS = {
    b"shared_name": "resource",
    labels.INSTANCE: "random stream or state",
    labels.GRADIENT: "gradient",
}


def held_functions(code: Code) -> dict[tuple[bytes, int], tuple[Object, bytes]]:
    """Each concrete function, under the first object that holds it."""
    held: dict[bytes, tuple[Object, int]] = {}
    for obj in code.tree.order:
        for i, name in enumerate(() if obj.serves_saver else concrete_functions(obj)):
            held.setdefault(name, (obj, i))
    return {(obj.path, i): (obj, name) for name, (obj, i) in held.items()}


def callees(code: Code, node: Node) -> list[Function]:
    named = (code.library.labeller.functions(a.raw) for a in node.label.attributes.values())
    names = [node.op, *itertools.chain(*named)]
    return [code.library.function(name) for name in names if name in code.library]


def counterparts(
    olds: list[Function], news: list[Function]
) -> Iterable[tuple[Function | None, Function | None]]:
    """Pairs the members of a group: equal ones first, then by their attributes and titles."""
    shared = {f.digest for f in olds} & {f.digest for f in news}

    def order(function: Function) -> tuple[object, ...]:
        if function.digest in shared:
            return 0, function.digest
        device = function.header.attributes.get(b"api_preferred_device")
        return 1, device.encoded if device else b"", function_title(function)

    return itertools.zip_longest(sorted(olds, key=order), sorted(news, key=order))


def program_findings(old: Code, new: Code) -> list[Difference]:
    """Compares function by function, and again through the calls if ops moved between them."""
    first = _ProgramDiff(old, new, None)
    if not have_moved(*first.leftovers):
        return first.findings
    return _ProgramDiff(old, new, Opener(old.library, new.library)).findings


class _ProgramDiff:
    def __init__(self, old: Code, new: Code, opener: Opener | None) -> None:
        self._old, self._new, self._opener = old, new, opener
        self.leftovers = Leftovers(old.library), Leftovers(new.library)
        self._told: set[str] = set()
        self.findings: list[Difference] = []
        self._pending: deque[tuple[Function, Function, int]] = deque()
        self._seen: set[tuple[Function, Function]] = set()
        self._symbols: tuple[dict[Symbol, Symbol], dict[Symbol, Symbol]] = {}, {}
        self._told_captures: set[str] = set()
        self._first_users: tuple[dict[Symbol, str], dict[Symbol, str]] = {}, {}
        self._held = held_functions(old), held_functions(new)
        self._holders = []
        for held in self._held:
            self._holders.append({name: obj for obj, name in held.values()})
        self._compare_main()
        self._compare_objects()

    def _compare_main(self) -> None:
        old, new = self._old.main, self._new.main
        olds = {title: edges for _, title, edges in old.roots}
        news = {title: edges for _, title, edges in new.roots}
        pairs = [(title, title) for title in news if title in olds]
        gone, fresh = [t for t in olds if t not in news], [t for t in news if t not in olds]
        if len(gone) == len(fresh):  # Keys were renamed.
            pairs += zip(gone, fresh, strict=True)
        else:
            for kind, titles in (("removed", gone), ("added", fresh)):
                self.findings += [
                    Difference(kind, printable(b" ".join(t)), kind, ECHO) for t in titles
                ]
        outputs = [
            (printable(b" ".join(after)), a, b)
            for before, after in pairs
            for a, b in zip(olds[before], news[after], strict=False)
        ]
        bodies = main_body(self._old), main_body(self._new)
        match = None
        if self._opener:
            kept_old = without_lone_signatures(bodies[0], old, [a for _, a, _ in outputs])
            kept_new = without_lone_signatures(bodies[1], new, [b for _, _, b in outputs])
            match = self._compare_inlined(kept_old, kept_new, outputs, is_function=False)
        if match is None:
            match = self._compare_bodies(*bodies, outputs)
        if new.by_name:  # Then names are part of the program.
            self.findings += [
                Difference("renamed", printable(a.name), f"renamed to {printable(b.name)}")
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
                self.findings.append(Difference("added", str(obj), "added function", rank))
                continue
            a, b = self._old.library.function(olds[key][1]), self._new.library.function(name)
            self._follow(a, b, str(obj), rank)
            self._compare_captures(a, b, str(obj), rank)
            self._drain()
        for key, (obj, _) in olds.items():
            if key not in news:
                self.findings.append(
                    Difference("removed", str(obj), "removed function", rank_of(obj))
                )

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
        old = function_body(a, self._holders[0].get(a.name), rank)
        new = function_body(b, self._holders[1].get(b.name), rank)
        where = new.place(b"")
        pairs = zip(a.outputs, b.outputs, strict=False)
        outputs = [(f"output {i}", x, y) for i, (x, y) in enumerate(pairs)]
        if self._compare_inlined(old, new, outputs, is_function=True) is not None:
            rank = max(rank, ECHO)  # One of the two may be a mere wrapper.
        else:
            self._compare_bodies(old, new, outputs)
        for _, change, own_rank in attribute_changes(a.header, b.header):
            self.findings.append(Difference("changed", where, change, max(rank, own_rank)))
        if len(a.outputs) != len(b.outputs):
            what = f"returns {len(b.outputs)} values, not {len(a.outputs)}"
            self.findings.append(Difference("changed", where, what, max(rank, ECHO)))
        self._pair_symbols(a.header.symbols, b.header.symbols, where, rank)

    def _compare_inlined(
        self, old: Body, new: Body, outputs: Outputs, is_function: bool
    ) -> dict[Node, Node] | None:
        """None if these bodies have no call to look through."""
        opened = self._opener.choose(old.nodes, new.nodes, is_function) if self._opener else None
        if opened is None or not any(opened):
            return None
        a = inline(self._old.library, old.nodes, [edge for _, edge, _ in outputs], opened[0])
        b = inline(self._new.library, new.nodes, [edge for _, _, edge in outputs], opened[1])
        if is_function and len(old.nodes) > len(new.nodes):  # A wrapper's name says little.
            new = dataclasses.replace(new, title=old.title, layer=old.layer)
        titles = [title for title, _, _ in outputs]
        ends = list(zip(titles, a.outputs, b.outputs, strict=True))
        match = self._compare_bodies(inlined_body(old, a), inlined_body(new, b), ends)
        self.findings.append(
            Difference("moved", new.title, "ops moved into or out of a call", ECHO)
        )
        return match

    def _compare_bodies(self, old: Body, new: Body, outputs: Outputs) -> dict[Node, Node]:
        diff = BodyDiff(old, new, outputs)
        found = list(diff.findings())
        # Once it is inlined, a function is compared in each body that calls it.
        self.findings += [f for f in found if f.where != new.title or f.what not in self._told]
        self._told.update(f.what for f in found if self._opener and f.rank == CAUSE)
        gone, came = diff.leftovers()
        self.leftovers[0].add(gone, came)
        self.leftovers[1].add(came, gone)
        for a, b in diff.match.items():
            if a.label.digest == b.label.digest:
                if symbols := symbols_of(b):
                    self._pair_symbols(symbols_of(a), symbols, new.scope(b), new.callee_rank(b))
                continue
            for key in sorted(a.label.attributes.keys() & b.label.attributes.keys()):
                x, y = a.label.attributes[key], b.label.attributes[key]
                if x.encoded == y.encoded:
                    self._pair_symbols(x.symbols, y.symbols, new.scope(b), new.callee_rank(b))
            for f, g in zip(callees(self._old, a), callees(self._new, b), strict=False):
                self._follow(f, g, new.scope(b), new.callee_rank(b))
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
                self.findings.append(Difference("rewired", where, what, max(rank, ECHO)))
            elif not known:
                for f, g in counterparts(self._old.behind(a), self._new.behind(b)):
                    if f is None or g is None:
                        what = "has another number of implementations"
                        self.findings.append(Difference("changed", where, what, rank))
                    elif f.digest == g.digest:
                        if b[0] == labels.GRADIENT and self._old.trace(f.name) != self._new.trace(
                            g.name
                        ):
                            what = "its custom gradient goes to other inputs"
                            self.findings.append(Difference("changed", where, what, rank))
                        pending += zip(f.symbols, g.symbols, strict=True)
                        self._compare_captures(f, g, function_title(g), rank)
                    else:
                        self._follow(f, g, where, rank)

    def _compare_captures(self, a: Function, b: Function, where: str, rank: int) -> None:
        counts = len(self._old.tree.captures(a.name)), len(self._new.tree.captures(b.name))
        rank = rank if counts[0] == counts[1] else max(rank, ECHO)
        changes = list(capture_changes(self._old, a.name, self._new, b.name))
        # Each wrapper around a function captures the same again.
        fresh = [change for change in changes if change not in self._told_captures]
        self._told_captures.update(changes)
        self.findings += [
            Difference("changed", where, f"captures {c}", rank, role=Role.SETTING) for c in fresh
        ]


def capture_changes(
    old: Code, old_function: bytes, new: Code, new_function: bytes
) -> Iterator[str]:
    olds = [(_capture_key(old, obj), obj) for obj in old.tree.captures(old_function)]
    news = [(_capture_key(new, obj), obj) for obj in new.tree.captures(new_function)]
    if len(olds) != len(news):  # Positions shift, so only what came or went is told.
        shared = dict(olds).keys() & dict(news).keys()
        olds = [(key, obj) for key, obj in olds if key not in shared]
        news = [(key, obj) for key, obj in news if key not in shared]
    for a, b in itertools.zip_longest(olds, news):
        if a and b and a[0] == b[0]:
            continue
        if a and b and a[1].kind == b[1].kind == "constant":
            yield f"constant {value_change(old.constant(a[1]), new.constant(b[1]))}"
        else:
            yield f"{_capture_text(old, a)} -> {_capture_text(new, b)}"


def _capture_key(code: Code, obj: Object) -> object:
    if obj.kind == "constant":
        return code.constant_digest(obj)
    if obj.kind == "captured_tensor":
        return tuple(node.number for node in code.captured_nodes(obj)[1])
    return code.asset_name(obj) if obj.kind == "asset" else obj.path


def _capture_text(code: Code, capture: tuple[object, Object] | None) -> str:
    if capture is None:
        return "nothing"
    obj = capture[1]
    if obj.kind == "constant":
        return f"constant {tensor_text(code.constant(obj).tensor)}"
    if obj.kind == "captured_tensor":
        return printable(obj.proto.captured_tensor.name)
    return f"asset {quoted(code.asset_name(obj))}" if obj.kind == "asset" else str(obj)
