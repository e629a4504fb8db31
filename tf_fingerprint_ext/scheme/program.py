"""Describes the code that hangs on objects and symbols, with what it captures."""

from collections.abc import Iterator

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import labels
from tf_fingerprint_ext.scheme.encoding import Value, digest_parts, encode_parts
from tf_fingerprint_ext.scheme.functions import Function, Library
from tf_fingerprint_ext.scheme.graph import Node, Symbols, find
from tf_fingerprint_ext.scheme.labels import Symbol
from tf_fingerprint_ext.scheme.main_graph import MainGraph
from tf_fingerprint_ext.scheme.object_tree import Object, ObjectTree, concrete_functions
from tf_fingerprint_ext.scheme.signatures import Structures


class Code:
    """Looks up what objects and symbols stand for in one MetaGraph."""

    def __init__(
        self, meta: view.MetaGraphDef, library: Library, main: MainGraph, tree: ObjectTree
    ) -> None:
        self.meta, self.library, self.main, self.tree = meta, library, main, tree
        self.structures = Structures()
        self._constants: dict[bytes, bytes] = {}
        self._named: dict[bytes, dict[bytes, list[Node]]] = {}

    def nodes(self) -> Iterator[Node]:
        """Those that count, in the top-level graph and in every function that it reaches."""
        yield from self.main.order
        for function in self.library.described.values():
            yield from function.nodes

    def constant(self, obj: Object) -> view.AttrValue:
        return self.library.labeller.entry(self._value_attribute(obj)).value

    def constant_digest(self, obj: Object) -> bytes:
        name = obj.proto.constant.operation
        if name not in self._constants:
            value = self.library.labeller.serialized_value(self._value_attribute(obj))
            self._constants[name] = digest_parts("constant", [b"l", *encode_parts(value), b"e"])
        return self._constants[name]

    def _value_attribute(self, obj: Object) -> bytes:
        node = find(self.main.nodes, obj.proto.constant.operation)
        return {self.library.labeller.key(raw): raw for raw in node.attrs}.get(b"value", b"")

    def asset_name(self, obj: Object) -> bytes:
        index = obj.proto.asset.asset_file_def_index
        if not 0 <= index < len(self.meta.asset_file_def):
            raise MalformedError(f"an object is asset {index}, which the model does not list")
        return self.meta.asset_file_def[index].filename

    def captured_nodes(self, obj: Object) -> tuple[Function, list[Node], bytes]:
        """Where a custom gradient's capture of a forward tensor points."""
        tensor = obj.proto.captured_tensor
        function = self.library.function(tensor.concrete_function)
        if function.name not in self._named:
            named = self._named[function.name] = {}
            for node in function.nodes:
                named.setdefault(node.name, []).append(node)
        name, port = saved_model.split_tensor_name(tensor.name)
        found = self._named[function.name].get(name, [])
        return function, sorted(found, key=lambda node: node.op == ARGUMENT), port

    def trace(self, name: bytes) -> Value:
        """The Python structure of a concrete function's arguments and results."""
        saved = self.tree.functions.get(name)
        if saved is None:
            return []
        structures = (saved.canonicalized_input_signature, saved.output_signature)
        return [*map(self.structures.canonical, structures), wire.unknown(saved)]

    def behind(self, symbol: Symbol) -> list[Function]:
        """The functions that can run because a symbol is used."""
        kind, name = symbol
        if kind == labels.GROUP:
            return self.library.group(name)
        if kind in (labels.GRADIENT, labels.RECURSIVE) and name in self.library:
            return [self.library.function(name)]
        return []


class Describer:
    """Describes code under one numbering of symbols.

    The top-level graph and the object graph never run together, so each has its own numbering.
    """

    def __init__(self, code: Code, symbols: Symbols) -> None:
        self._code, self._symbols = code, symbols
        self._expanded = 0

    def object(self, obj: Object) -> Value:
        """The code that an object holds; empty if it holds none."""
        if obj.kind == "constant" and obj.is_attribute:
            return [self._capture(obj)]
        return [self.concrete(name) for name in concrete_functions(obj)]

    def concrete(self, name: bytes) -> Value:
        captures = self._code.tree.captures(name)
        return [self._use(self._code.library.function(name)), [self._capture(c) for c in captures]]

    def _use(self, function: Function) -> Value:
        reference = self._code.library.reference(function.name)
        self._code.library.spend(len(reference.symbols))
        return [reference.value, self._symbols.number(reference.symbols)]

    def _capture(self, obj: Object) -> Value:
        code = self._code
        if obj.kind == "constant":
            return [b"constant", code.constant_digest(obj)]
        if obj.kind == "asset":
            return [b"asset", code.asset_name(obj)]
        if obj.kind == "captured_tensor":
            function, nodes, port = code.captured_nodes(obj)
            where = [node.number for node in nodes] or obj.proto.captured_tensor.name
            return [b"tensor", self._use(function), where, port]
        return [b"path", obj.path]

    def expansions(self) -> Value:
        """What each symbol numbered since the last call leads to, new symbols included.

        Gradients, groups and recursion can form cycles, so they cannot be inside a digest.
        """
        described: list[Value] = []
        while self._expanded < len(self._symbols.order):
            kind, name = symbol = self._symbols.order[self._expanded]
            functions = self._code.behind(symbol)
            if kind == labels.RECURSIVE:
                self._code.library.spend(len(functions[0].symbols))
                described.append([functions[0].digest, self._symbols.number(functions[0].symbols)])
            elif kind == labels.GRADIENT:
                # Only the trace says which inputs get a gradient and which get None.
                trace = self._code.trace(name)
                described.append([self.concrete(name), trace] if functions else name)
            elif kind == labels.GROUP:
                described.append([self._use(function) for function in functions])
            self._expanded += 1
        return described
