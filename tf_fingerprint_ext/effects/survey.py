"""Looks a MetaGraph over once for the few nodes that effects depend on, and reads no constant."""

from functools import cached_property
from typing import NamedTuple

from tf_fingerprint_ext.effects.op_table import OPS, TAKES_FUNCTIONS, Nature
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import labels
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm

FunctionName = bytes | None  # The name of a function, or None for the top-level graph.

_PLAIN_OPS = frozenset(op for op, row in OPS.items() if row.nature is not Nature.OUTSIDE)
_PLAIN_OPS -= TAKES_FUNCTIONS


class Site(NamedTuple):
    scope: FunctionName
    node: view.NodeDef

    @property
    def inputs(self) -> list[bytes]:
        return [source for source in self.node.input if source[:1] != b"^"]


class Survey:
    def __init__(self, form: CanonicalForm) -> None:
        self.meta, self.main, self.labeller = form.meta, form.code.main, form.code.library.labeller
        self.functions = {f.signature.name: f for f in form.meta.graph_def.library.function}
        self.suspects: list[Site] = []
        self.callers: dict[bytes, list[Site]] = {}
        self.missing_calls: list[tuple[Site, bytes]] = []  # The name may be an op's.
        self._handed_on: set[bytes] = set()
        self._nodes: dict[bytes, dict[bytes, view.NodeDef]] = {}
        self._arguments: dict[bytes, dict[bytes, int]] = {}
        plain = _PLAIN_OPS - self.functions.keys()
        top = form.meta.graph_def.node
        for node in self.main.nodes.values():
            if node.op not in plain:
                self._note(Site(None, top[node.position]))
        for name, function in self.functions.items():
            for proto in function.node_def:
                if proto.op not in plain:
                    self._note(Site(name, proto))

    def _note(self, site: Site) -> None:
        op = site.node.op
        callees = {op} & self.functions.keys()
        for raw in site.node.attr:
            named = self.labeller.functions(raw)
            if not named:
                continue
            direct = saved_model.functions_in(self.labeller.entry(raw).value)
            # A function that is handed to another function can be called with anything.
            if op in self.functions or len(named) > len(direct):
                self._handed_on.update(named)
            callees.update(named)
        for name in sorted(callees):
            if name in self.functions:
                self.callers.setdefault(name, []).append(site)
            elif name:
                self.missing_calls.append((site, name))
        if OPS[op].kinds if op in OPS else op not in self.functions:
            self.suspects.append(site)

    def attributes(self, node: view.NodeDef) -> dict[bytes, view.AttrValue]:
        return wire.as_map(map(self.labeller.entry, node.attr))

    def site(self, scope: FunctionName, name: bytes) -> Site | None:
        if scope is None:
            node = self.main.nodes.get(name)
            return None if node is None else Site(None, self.meta.graph_def.node[node.position])
        if scope not in self._nodes:
            self._nodes[scope] = {node.name: node for node in self.functions[scope].node_def}
        proto = self._nodes[scope].get(name)
        return None if proto is None else Site(scope, proto)

    def arguments(self, function: bytes) -> dict[bytes, int]:
        if function not in self._arguments:
            declared = self.functions[function].signature.input_arg
            self._arguments[function] = {arg.name: i for i, arg in enumerate(declared)}
        return self._arguments[function]

    def result(self, function: bytes, index: int) -> bytes | None:
        proto = self.functions[function]
        if index >= len(proto.signature.output_arg):
            return None
        return wire.as_map(proto.ret).get(proto.signature.output_arg[index].name)

    def runs(self, name: bytes) -> str | None:
        """What runs a top-level node, unless only a caller who fetches it by name does."""
        node, main = self.main.nodes[name], self.main
        if node in main.served:
            return "a signature"
        if node in main.started:
            return "the init op"
        return "the restore op" if node in main.restored else None

    @cached_property
    def exposed(self) -> set[bytes]:
        """The top-level nodes that a signature feeds."""
        nodes = set()
        for entry in self.meta.signature_def:
            for info in entry.value.inputs:
                for name in saved_model.tensor_names(info.value):
                    nodes.add(saved_model.split_tensor_name(name)[0])
        return nodes

    @cached_property
    def assets(self) -> set[tuple[bytes, bytes]]:
        files = saved_model.asset_files(self.meta)
        return {saved_model.split_tensor_name(file.tensor_info.name) for file in files}

    @cached_property
    def traces(self) -> dict[bytes, view.SavedConcreteFunction]:
        """The functions that Python can call."""
        return wire.as_map(self.meta.object_graph_def.concrete_functions)

    @cached_property
    def called_unseen(self) -> set[bytes]:
        """The functions that can be called with arguments that no node or trace shows."""
        library, objects = self.meta.graph_def.library, self.meta.object_graph_def.nodes
        names = {g.gradient_func for g in library.gradient}
        names.update(g.gradient_func for g in library.registered_gradients)
        for name, function in self.functions.items():
            if any(self.labeller.entry(raw).key == labels.GROUP for raw in function.attr):
                names.add(name)
        held = {entry.key for entry in self.meta.meta_info_def.function_aliases}
        for saved in objects:
            held.update(saved.function.concrete_functions)
            held.add(saved.bare_concrete_function.concrete_function_name)
        return names | self._handed_on | (held - self.traces.keys())
