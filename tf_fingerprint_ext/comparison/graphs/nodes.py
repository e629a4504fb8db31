"""Says how one graph or function body differs from its counterpart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tf_fingerprint_ext.comparison.changes import Role
from tf_fingerprint_ext.comparison.graphs.differences import CAUSE, ECHO, PLUMBING, Difference
from tf_fingerprint_ext.comparison.graphs.matching import (
    DERIVED_ATTRIBUTES,
    Pair,
    best_match,
    is_call,
)
from tf_fingerprint_ext.comparison.values import value_change
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.graph import Edge, Node
from tf_fingerprint_ext.scheme.labels import Label
from tf_fingerprint_ext.text import printable, some

_NAME_LIKE = frozenset({*rules.NUMBERED_ATTRIBUTES, rules.GRADIENT_ATTRIBUTE})
_JAX_CHANGE = (
    "changed: the code that jax2tf compiled, or only the script's path and line numbers in it "
    "(JAX_TRACEBACK_IN_LOCATIONS_LIMIT=0 leaves those out)"
)


@dataclass(frozen=True)
class Body:
    nodes: list[Node]
    title: str
    layer: str  # The Keras 2 layer or model whose function this is, if any.
    rank: Callable[[Node], int]
    callee_rank: Callable[[Node], int]  # Of what differs in a function that the node runs.

    def place(self, name: bytes) -> str:
        text = printable(name)
        return "/".join(filter(None, (self.layer, text))) or self.title

    def scope(self, node: Node) -> str:
        scope = node.name.rpartition(b"/")[0]
        if node.op != b"Const" or not scope:
            return self.place(scope)
        # A constant is named after the op that it feeds, which alone may not say where that is.
        if b"/" not in scope and not self.layer:
            return f"{self.title}/{self.place(node.name)}"
        return self.place(node.name)


def attribute_changes(old: Label, new: Label) -> Iterator[tuple[bytes, str, int]]:
    """The key of each attribute that differs, the change in words, and its rank."""
    for key in sorted(old.attributes.keys() | new.attributes.keys()):
        a, b = old.attributes.get(key), new.attributes.get(key)
        if a and b and (a.encoded == b.encoded or (is_call(a) and is_call(b))):
            continue
        if _is_constant(new, key) and not (a and b):
            continue  # Blanked on one side, because its readers changed.
        change = value_change(a.value if a else None, b.value if b else None)
        if key == b"module" and new.op == b"XlaCallModule":
            change = _JAX_CHANGE
        if key == b"_output_shapes" and new.op == ARGUMENT:
            yield key, f"shape {change}", ECHO
        elif _is_constant(new, key):
            yield key, f"constant {change}", CAUSE
        else:
            yield key, f"{printable(key)} {change}", _rank_of(key)


def _is_constant(label: Label, key: bytes) -> bool:
    return label.op == b"Const" and key == b"value"


def _rank_of(key: bytes) -> int:
    if key in DERIVED_ATTRIBUTES:
        return PLUMBING
    return ECHO if key in _NAME_LIKE else CAUSE


class BodyDiff:
    def __init__(self, old: Body, new: Body, outputs: list[tuple[str, Edge, Edge]]) -> None:
        self._old, self._new, self._outputs = old, new, outputs
        seeds = _argument_pairs(old.nodes, new.nodes)
        seeds += [(a, b) for _, (a, _), (b, _) in outputs if _is_counterpart(a, b)]
        self.match = best_match(old.nodes, new.nodes, seeds)
        self._returned = {b: title for title, _, (b, _) in outputs if b.op == b"Identity"}
        self._origin = {b: a for a, b in self.match.items()}

    def findings(self) -> Iterator[Difference]:
        for finding, times in Counter(self._paired_findings()).items():
            yield replace(finding, what=f"{finding.what} ({times} nodes)") if times > 1 else finding
        for title, old, new in self._outputs:
            if self._is_rewired(old, new):
                what = f"{title} reads {_instead(old, new)}"
                yield Difference("rewired", self._new.place(b""), what, self._new.rank(new[0]))
        yield from _grouped(
            "removed", self._old, [n for n in self._old.nodes if n not in self.match]
        )
        yield from _grouped(
            "added", self._new, [n for n in self._new.nodes if n not in self._origin]
        )

    def leftovers(self) -> tuple[list[Node], list[Node]]:
        """The nodes of each side that have no counterpart with the same op."""
        kept = {a: b for a, b in self.match.items() if a.op == b.op or {a.op, b.op} == ops.CALLS}
        gone = [node for node in self._old.nodes if node not in kept]
        return gone, [node for node in self._new.nodes if self._origin.get(node) not in kept]

    def _paired_findings(self) -> Iterator[Difference]:
        # Numbering begins at the outputs; people begin at the inputs.
        for b in reversed(self._new.nodes):
            if (a := self._origin.get(b)) and not self._is_untouched(a, b):
                for kind, what, rank in self._node_changes(a, b):
                    formerly = self._old.scope(a) if b"/" in a.name else ""
                    rank = max(rank, self._new.rank(b))
                    yield Difference(kind, self._new.scope(b), what, rank, formerly, _role(a, b))

    def _is_untouched(self, a: Node, b: Node) -> bool:
        """A quick answer for the most common pair."""
        if a.label.digest != b.label.digest or a.controls or b.controls or a.op == ARGUMENT:
            return False
        return [(self.match.get(source), port) for source, port in a.inputs] == b.inputs

    def _node_changes(self, a: Node, b: Node) -> Iterator[tuple[str, str, int]]:
        op = _op_text(b)
        if a.op != b.op:
            yield (
                "changed",
                f"{_op_text(a)} -> {op}",
                ECHO if {a.op, b.op} in ops.STATE_TWINS else CAUSE,
            )
        elif a.label.digest != b.label.digest:
            for key, text, rank in attribute_changes(a.label, b.label):
                if self._inherits(a, b, key):
                    rank = max(rank, ECHO)
                yield "changed", text if _is_constant(b.label, key) else f"{op} {text}", rank
            if a.label.extra != b.label.extra:
                yield "changed", f"{op} has another type or asset", ECHO
        if a.op == ARGUMENT and a.number != b.number:
            yield "moved", f"{op} moved from position {a.number} to {b.number}", PLUMBING
        if len(a.inputs) != len(b.inputs):
            if a.op == b.op:
                yield "rewired", f"{op} has {len(b.inputs)} inputs, not {len(a.inputs)}", ECHO
        else:
            rewired = [
                f"{'reads' if len(b.inputs) == 1 else f'input {i} is'} {_instead(x, y)}"
                for i, (x, y) in enumerate(zip(a.inputs, b.inputs, strict=True))
                if self._is_rewired(x, y)
            ]
            if rewired:
                yield "rewired", f"{self._returned.get(b, op)} {some(rewired, 3, '; ')}", CAUSE
        before = {self.match[node] for node in a.controls if node in self.match}
        after = {node for node in b.controls if node in self._origin}
        for verb, nodes in (("now waits", after - before), ("no longer waits", before - after)):
            if nodes:
                names = some(sorted(printable(node.name) for node in nodes), 3)
                yield (
                    "rewired",
                    f"{op} {verb} for {names}",
                    ECHO if b.op in (b"NoOp", b"Identity") else CAUSE,
                )

    def _is_rewired(self, old: Edge, new: Edge) -> bool:
        """An edge from a node that came or went is told with that node."""
        if old[0] not in self.match or new[0] not in self._origin:
            return False
        same_op = old[0].op == new[0].op
        if same_op and new[0].op == ARGUMENT and old[0].number == new[0].number:
            return False  # Only the pairing of the arguments moved.
        if same_op and (b":" in old[1]) != (b":" in new[1]):  # Only a function names its ports.
            return self.match[old[0]] is not new[0]
        moved = old[1] != new[1] if same_op else _index(old[1]) != _index(new[1])
        return self.match[old[0]] is not new[0] or moved

    def _inherits(self, a: Node, b: Node, key: bytes) -> bool:
        """Whether this is a change of dtype that an input has too."""
        attribute = b.label.attributes.get(key)
        if attribute is None or not attribute.value.HasField("type"):
            return False
        inputs = zip(a.inputs, b.inputs, strict=False)
        return any(_dtypes(x) != _dtypes(y) for (x, _), (y, _) in inputs)


def _role(a: Node, b: Node) -> Role:
    if a.op != b.op:
        return Role.OP
    for key, _, rank in attribute_changes(a.label, b.label):
        if rank == CAUSE and not key.startswith(b"_"):  # Those are hints for the runtime.
            return Role.SETTING
    return Role.UNKNOWN


def _dtypes(node: Node) -> list[int]:
    return [a.value.type for a in node.label.attributes.values() if a.value.HasField("type")]


def _is_counterpart(a: Node, b: Node) -> bool:
    return a.op == b.op or (
        len(a.inputs) == len(b.inputs) > 0 and a.inputs[0][0].op == b.inputs[0][0].op
    )


def _argument_pairs(old: list[Node], new: list[Node]) -> list[Pair]:
    """Inputs go by position. Captures shift with any change, so their readers pair them."""
    olds = [node for node in old if node.op == ARGUMENT]
    news = [node for node in new if node.op == ARGUMENT]
    pairs = list(zip(olds, news, strict=False))
    if len(olds) != len(news):
        return pairs[:1]
    return [(a, b) for a, b in pairs if b"_output_shapes" in a.label.attributes]


def _index(port: bytes) -> bytes:
    return port.rpartition(b":")[2]


def _op_text(node: Node) -> str:
    return f"argument {printable(node.name)}" if node.op == ARGUMENT else printable(node.op)


def _instead(old: Edge, new: Edge) -> str:
    return f"{_edge_text(new)}, not {_edge_text(old)}"


def _edge_text(edge: Edge) -> str:
    node, port = edge
    shapes = node.label.attributes.get(b"_output_shapes")
    plain = len(shapes.value.list.shape) == 1 if shapes else _index(port) in (b"", b"0")
    return printable(node.name if plain else node.name + b":" + port)


def _grouped(kind: str, body: Body, nodes: list[Node]) -> Iterator[Difference]:
    """One finding for each scope, where a helper counts to the scope of the op that it serves."""
    members = set(nodes)
    served: dict[Node, Node] = {}
    for node in nodes:  # Canonical order puts a reader before what it reads.
        for source, _ in node.inputs:
            if source in members and source.op in ops.FEEDING:
                served.setdefault(source, served.get(node, node))
    groups: dict[str, list[Node]] = defaultdict(list)
    for node in reversed(nodes):
        head = served.get(node, node)
        groups[body.scope(served.get(head, head))].append(node)
    for where, group in groups.items():
        main = [node for node in group if node.op not in ops.FEEDING]
        # In Keras 2, the model's function calls each layer that its serving function inlines.
        repeats = body.layer and all(node.op in ops.CALLS for node in main)
        rank = max(min(map(body.rank, main or group)), CAUSE if main and not repeats else ECHO)
        yield Difference(
            kind, where, f"{kind} {some([_op_text(n) for n in main or group], 6)}", rank
        )
