"""The canonical form of each function in a library.

A function's digest does not depend on where it is used. Its symbols are numbered within it, and
each caller maps them to its own numbers, as it does with arguments.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import graph, labels
from tf_fingerprint_ext.scheme.encoding import Value, digest, encode
from tf_fingerprint_ext.scheme.graph import Edge, Node, Symbols, Walk
from tf_fingerprint_ext.scheme.labels import Label, Labeller, Reference, Symbol
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

_HEADER = b"<function>"
_encode_cached = functools.lru_cache(maxsize=256)(encode)  # Most arguments are declared alike.


@dataclass(frozen=True, eq=False)
class Function:
    name: bytes
    digest: bytes
    header: Label  # The function's own attributes.
    nodes: list[Node]  # In canonical order, the arguments first.
    outputs: list[Edge]
    symbols: tuple[Symbol, ...]
    has_state: bool


class _Known:
    """What is known of the functions so far.

    The library and its labeller share this. If they held each other, the nodes of a large graph
    would wait for the cycle collector, and slow down the load that follows.
    """

    def __init__(self, library: view.FunctionDefLibrary) -> None:
        self.defs: dict[bytes, view.FunctionDef] = {}
        self.described: dict[bytes, Function] = {}
        self.recursive: set[bytes] = set()
        self._gradients = {g.function_name: g.gradient_func for g in library.gradient}

    def reference(self, name: bytes) -> Reference:
        if name in self.recursive:
            result = Reference([b"recursive"], ((labels.RECURSIVE, name),), True)
        elif name in self.defs:
            function = self.described[name]
            result = Reference([b"function", function.digest], function.symbols, function.has_state)
        else:
            result = Reference(name)
        if name in self._gradients:
            symbols = (*result.symbols, (labels.GRADIENT, self._gradients[name]))
            return Reference([b"with gradient", result.value], symbols, result.has_state)
        return result


class Library:
    """Describes functions on demand, so that those which nothing reaches cost nothing."""

    def __init__(self, meta: view.MetaGraphDef) -> None:
        library = meta.graph_def.library
        known = self._known = _Known(library)
        self.described, self.reference = known.described, known.reference
        self.labeller = Labeller(meta, known.reference)
        self._groups: dict[bytes, list[bytes]] = {}
        for function in library.function:
            self._add(function)
        self._captured: dict[bytes, list[bytes]] = {}
        for saved in meta.object_graph_def.nodes:
            if saved.HasField("captured_tensor"):
                tensor = saved.captured_tensor
                self._captured.setdefault(tensor.concrete_function, []).append(tensor.name)
        self._symbol_uses = 0

    def _add(self, function: view.FunctionDef) -> None:
        name = function.signature.name
        if name in self._known.defs:
            if function.SerializeToString() != self._known.defs[name].SerializeToString():
                raise MalformedError(f"two functions are named {quoted(name)}")
            return
        if name in (b"Const", b"Assert", ARGUMENT, _HEADER):  # Rules rely on what these mean.
            raise MalformedError(f"a function has the reserved name {quoted(name)}")
        self._known.defs[name] = function
        group = wire.as_map(map(self.labeller.entry, function.attr)).get(labels.GROUP)
        if group is not None:
            self._groups.setdefault(group.s, []).append(name)

    def __contains__(self, name: bytes) -> bool:
        return name in self._known.defs

    def function(self, name: bytes) -> Function:
        if name not in self._known.defs:
            raise MalformedError(f"the function {quoted(name)} is not in the library")
        self._describe_with_callees(name)
        return self.described[name]

    def group(self, name: bytes) -> list[Function]:
        return sorted(map(self.function, self._groups.get(name, ())), key=lambda f: f.digest)

    def label(self, nodes: Iterable[Node]) -> None:
        """Labels nodes outside any function."""
        nodes = list(nodes)
        for callee in self._callees_of(nodes, ()):
            self._describe_with_callees(callee)
        self._label(nodes)

    def spend(self, symbol_uses: int) -> None:
        self._symbol_uses += symbol_uses
        if self._symbol_uses > limits.SYMBOL_USES:
            raise LimitError("the number of uses of shared resources", limits.SYMBOL_USES)

    def _label(self, nodes: Iterable[Node]) -> None:
        label = self.labeller.label
        for node in nodes:
            node.label = label(node.op, node.attrs, node.extra)
            if node.label.symbols:
                self.spend(len(node.label.symbols))

    def _callees_of(self, nodes: Iterable[Node], attrs: Iterable[bytes]) -> Iterator[bytes]:
        names, raws = set(), set(attrs)
        for node in nodes:
            names.add(node.op)
            raws.update(node.attrs)
        for raw in raws:
            names.update(self.labeller.functions(raw))
        return iter(sorted(names & self._known.defs.keys()))

    def _describe_with_callees(self, root: bytes) -> None:
        """Callees first. A function from which a cycle of calls can be reached is `recursive`."""
        active: dict[bytes, tuple[dict[bytes, Node], Iterator[bytes]]] = {}

        def enter(name: bytes) -> None:
            proto = self._known.defs[name]
            nodes = graph.read_nodes(proto.node_def)
            attrs = [*proto.attr, *(raw for entry in proto.arg_attr for raw in entry.value.attr[:])]
            active[name] = nodes, self._callees_of(nodes.values(), attrs)

        if root not in self.described:
            enter(root)
        while active:
            name = next(reversed(active))
            nodes, callees = active[name]
            callee = next(callees, None)
            if callee is None:
                self.described[name] = self._describe(self._known.defs[name], nodes)
                del active[name]
                if active and name in self._known.recursive:
                    self._known.recursive.add(next(reversed(active)))
            elif callee in active or callee in self._known.recursive:
                self._known.recursive.update((name, callee))
            elif callee not in self.described:
                enter(callee)

    def _describe(self, proto: view.FunctionDef, nodes: dict[bytes, Node]) -> Function:
        name, signature = proto.signature.name, proto.signature
        arguments = _arguments(proto)
        everything = [*arguments.values(), *nodes.values()]
        self._label(everything)
        scope = _References(arguments, nodes, self._known.defs)
        for node in nodes.values():
            scope.connect(node)
        returns, control_returns = wire.as_map(proto.ret), wire.as_map(proto.control_ret)
        if any(arg.name not in returns for arg in signature.output_arg):
            raise MalformedError(f"the function {quoted(name)} does not return all its outputs")
        outputs = [scope.edge(returns[arg.name]) for arg in signature.output_arg]
        effects = {key: scope.node(target) for key, target in control_returns.items()}
        declared_effects = [effects[key] for key in signature.control_output if key in effects]

        captured = (saved_model.split_tensor_name(n)[0] for n in self._captured.get(name, ()))
        read = [node for node, _ in outputs] + [nodes[n] for n in captured if n in nodes]
        graph.blank_unread_strings(everything, read, self.labeller)
        walk = Walk()
        walk.visit([*arguments.values(), *(node for node, _ in outputs)])
        walk.visit_set(effects.values())
        # What is left is dead code. Starting from its ends leaves fewer ties to break.
        dead = [node for node in everything if node.number < 0]
        used = {source for node in dead for source in graph.upstream(node)}
        walk.visit_set(node for node in dead if node not in used)
        walk.visit_set(dead)

        header = self.labeller.label(_HEADER, tuple(proto.attr), _declaration(proto))
        symbols = Symbols()
        header_symbols = symbols.number(header.symbols)
        result = digest(
            "function",
            header.digest,
            header_symbols,
            graph.nodes_digest(walk.order, symbols),
            graph.edges(outputs),
            graph.numbers(effects.values()),
            graph.numbers(declared_effects),
        )
        # Each function has its own kernels, so f() - f() need not equal f() - g() for a twin g.
        has_state = header.has_state or any(node.label.has_state for node in everything)
        own = [(labels.INSTANCE, name)] if has_state else []
        return Function(
            name, result, header, walk.order, outputs, (*symbols.order, *own), has_state
        )


def _arguments(proto: view.FunctionDef) -> dict[bytes, Node]:
    attrs, aliases = wire.as_map(proto.arg_attr), wire.as_map(proto.resource_arg_unique_id)
    arguments, no_attrs = {}, view.ArgAttrs()
    # One copy serves all the arguments; a model's variables make hundreds of them.
    for i, arg in enumerate(wire.copy(proto.signature).input_arg):
        name, own = arg.name, attrs.get(i, no_attrs)
        arg.name = arg.description = b""
        alias = (aliases[i],) if i in aliases else ()
        extra = _encode_cached((arg.SerializeToString(), alias, wire.unknown(own)))
        arguments[name] = Node(name, ARGUMENT, tuple(own.attr[:]), [], extra, i)
    if len(arguments) != len(proto.signature.input_arg):
        raise MalformedError(f"two arguments of {quoted(proto.signature.name)} have one name")
    return arguments


def _declaration(proto: view.FunctionDef) -> bytes:
    signature = proto.signature
    outputs: Value = [wire.rest(arg, "name", "description") for arg in signature.output_arg]
    named = ("name", "input_arg", "output_arg", "control_output", "summary", "description")
    return encode([outputs, wire.rest(signature, *named), wire.unknown(proto)])


@dataclass(frozen=True)
class _References:
    """Resolves the references in a function: `arg`, `arg:0`, `node:output:0` and `^node`."""

    arguments: dict[bytes, Node]
    nodes: dict[bytes, Node]
    library: Mapping[bytes, view.FunctionDef]

    def node(self, name: bytes) -> Node:
        return self.nodes.get(name) or graph.find(self.arguments, name)

    def edge(self, source: bytes) -> Edge:
        name, _, port = source.partition(b":")
        if name in self.arguments and (not port or port.isdigit()):
            return self.arguments[name], port
        node = self.node(name)
        if node.op in self.library:  # The names of a function's outputs are internal too.
            output, colon, index = port.partition(b":")
            names = [arg.name for arg in self.library[node.op].signature.output_arg]
            if output not in names:
                raise MalformedError(f"the graph refers to {quoted(source)}, which is not in it")
            port = b"%d%b%b" % (names.index(output), colon, index)
        return node, port

    def connect(self, node: Node) -> None:
        for source in node.sources:
            if source[:1] == b"^":
                node.controls.append(self.node(source[1:]))
            else:
                node.inputs.append(self.edge(source))
