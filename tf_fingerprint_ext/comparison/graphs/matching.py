"""Pairs the nodes of two graphs. It is all heuristic: it shapes the report, never the verdict."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator

from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.labels import Attribute

Pair = tuple[Node, Node]
Key = Callable[[Node], Hashable]

# Attributes that TensorFlow derives from a node's inputs or callee.
DERIVED_ATTRIBUTES = frozenset(
    {b"_output_shapes", b"_input_shapes", b"_read_only_resource_inputs", b"Tin", b"Tout"}
)


def is_call(attribute: Attribute) -> bool:
    return bool(saved_model.functions_in(attribute.value))


def best_match(old: list[Node], new: list[Node], seeds: list[Pair]) -> dict[Node, Node]:
    """Names settle which of several look-alike layers is new, but mislead when they shift."""
    if in_step := _match_in_step(old, new, seeds):
        return in_step
    by_name = _Matcher(old, new, seeds).run(use_names=True)
    cost = _cost(old, new, by_name)
    if cost <= 1 or not any(b"/" in node.name for node in old):
        return by_name
    by_structure = _Matcher(old, new, seeds).run(use_names=False)
    return by_name if cost <= _cost(old, new, by_structure) else by_structure


def _match_in_step(old: list[Node], new: list[Node], seeds: list[Pair]) -> dict[Node, Node] | None:
    """Canonical order pairs the nodes by itself if the wiring is equal and one label differs."""
    if len(old) != len(new):
        return None
    match, changed = dict(zip(old, new, strict=True)), 0
    for a, b in match.items():
        if a.label.digest != b.label.digest:
            changed += 1
        if changed > 1 or [(match.get(source), port) for source, port in a.inputs] != b.inputs:
            return None
        if (a.controls or b.controls) and {match[c] for c in a.controls} != set(b.controls):
            return None
    return match if all(match.get(a) is b for a, b in seeds) else None


def _cost(old: list[Node], new: list[Node], match: dict[Node, Node]) -> int:
    cost = len(old) + len(new) - 2 * len(match)
    for a, b in match.items():
        if a.label.digest != b.label.digest:
            cost += 1
        inputs = zip(a.inputs, b.inputs, strict=False)
        if any(match.get(x) is not y for (x, _), (y, _) in inputs):
            cost += 1
    return cost


def _exact(node: Node) -> Hashable:
    return node.label.digest


def _own_attributes(node: Node) -> Hashable:
    kept = node.label.attributes.values()
    return node.op, *(a.encoded for a in kept if a.key not in DERIVED_ATTRIBUTES and not is_call(a))


def _op(node: Node) -> Hashable:
    return node.op


def _arity(node: Node) -> Hashable:
    return node.op == ARGUMENT, len(node.inputs)


def _layer_name(node: Node) -> Hashable:
    """The name without the model's own, which a second build changes."""
    scopes = node.name.split(b"/")
    if len(scopes) == 1:
        return node  # A name without a scope says too little.
    if len(scopes) > 2:
        del scopes[0]
    return (node.label.digest, *scopes)


_LIKENESSES: tuple[Key, ...] = (_exact, _own_attributes, _op, _arity)


class _Matcher:
    def __init__(self, old: list[Node], new: list[Node], seeds: list[Pair]) -> None:
        self._old, self._new = old, new
        self._match: dict[Node, Node] = {}
        self._taken: set[Node] = set()
        # For each likeness, the pairs whose neighbours it has yet to try.
        self._waiting: list[deque[Pair]] = [deque() for _ in _LIKENESSES]
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        for node in (*old, *new):
            for source, _ in node.inputs:
                self._readers[source].append(node)
        for a, b in seeds:
            self._pair(a, b)

    def run(self, use_names: bool) -> dict[Node, Node]:
        arguments = {
            n: i for i, pair in enumerate(self._match.items()) for n in pair if n.op == ARGUMENT
        }
        if use_names:
            self._pair_alike(self._old, self._new, _layer_name)
        expressions = _expressions([*self._old, *self._new], arguments)
        self._pair_alike(self._old, self._new, expressions.__getitem__)
        self._spread()
        for key in (_exact, _op):  # Islands, such as nodes that are there for their side effects.
            self._pair_alike(self._old, self._new, key, in_order=key is _exact)
            self._spread()
        return self._match

    def _pair(self, a: Node, b: Node) -> None:
        if a not in self._match and b not in self._taken:
            self._match[a] = b
            self._taken.add(b)
            self._waiting[0].append((a, b))

    def _pair_alike(
        self, old: Iterable[Node], new: Iterable[Node], key: Key, in_order: bool = False
    ) -> None:
        """Pairs free nodes that alone have their key or, `in_order`, are as many on both sides."""
        groups: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for node in old:
            if node not in self._match:
                groups[key(node)][0].append(node)
        if not groups:
            return
        for node in new:
            if node not in self._taken:
                groups[key(node)][1].append(node)
        for olds, news in groups.values():
            if len(olds) == len(news) and (in_order or len(olds) == 1):
                for a, b in zip(olds, news, strict=True):
                    self._pair(a, b)

    def _spread(self) -> None:
        """Pairs the neighbours of pairs, by a looser likeness only once the stricter are spent."""
        level = 0
        while level < len(_LIKENESSES):
            if not self._waiting[level]:
                level += 1
                continue
            a, b = self._waiting[level].popleft()
            if self._has_free_neighbour(a):
                self._pair_neighbours(a, b, _LIKENESSES[level])
                if level + 1 < len(_LIKENESSES):
                    self._waiting[level + 1].append((a, b))
                level = 0

    def _has_free_neighbour(self, node: Node) -> bool:
        neighbours = [source for source, _ in node.inputs] + node.controls + self._readers[node]
        return not all(map(self._match.__contains__, neighbours))

    def _pair_neighbours(self, a: Node, b: Node, key: Key) -> None:
        if len(a.inputs) == len(b.inputs):
            for x, y in zip(_sources(a), _sources(b), strict=True):
                if x not in self._match and y not in self._taken and key(x) == key(y):
                    self._pair(x, y)
        if key is not _arity:
            if len(a.inputs) > 1 or len(b.inputs) > 1:
                self._pair_alike(_sources(a), _sources(b), key)
            if a.controls:
                self._pair_alike(a.controls, b.controls, key)
            self._pair_alike(self._readers.get(a, ()), self._readers.get(b, ()), key)


def _sources(node: Node) -> Iterator[Node]:
    return (source for source, _ in node.inputs)


def _expressions(nodes: list[Node], arguments: dict[Node, int]) -> dict[Node, int]:
    """Gives equal numbers to nodes that compute the same expression."""
    found: dict[Node, int] = {}
    numbers: dict[Hashable, int] = {}
    stack = [(node, False) for node in nodes]  # Sources tend to come last, so they are met first.
    while stack:
        node, ready = stack.pop()
        if ready:
            inputs = tuple((found[source], port) for source, port in node.inputs)
            key = arguments.get(node, (node.label.digest, inputs))
            found[node] = numbers.setdefault(key, len(numbers))
        elif node not in found:
            found[node] = -1
            stack.append((node, True))
            stack += [(source, False) for source in _sources(node)]
    return found
