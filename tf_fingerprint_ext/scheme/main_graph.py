"""The canonical form of a MetaGraph's top-level graph, which is what TensorFlow Serving runs."""

from collections.abc import Iterable

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.formats.saved_model import INIT_SIGNATURE, TRAIN_SIGNATURE
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import graph, rules
from tf_fingerprint_ext.scheme.encoding import Value, digest
from tf_fingerprint_ext.scheme.functions import Library
from tf_fingerprint_ext.scheme.graph import Edge, Node, Symbols, Walk

# A root's role is hashed. Its title, which holds keys, serves only `diff`.
Root = tuple[Value, tuple[bytes, ...], list[Edge]]


class MainGraph:
    def __init__(self, meta: view.MetaGraphDef, library: Library) -> None:
        self._meta = meta
        self.nodes = graph.read_nodes(meta.graph_def.node)
        self._connected: set[Node] = set()
        signatures = wire.as_map(meta.signature_def)
        init = signatures.pop(INIT_SIGNATURE, None)
        self.by_name = not meta.HasField("object_graph_def") and signatures.keys() <= {
            TRAIN_SIGNATURE
        }

        serving = self._signature_roots(signatures)
        starting = self._init_roots(init)
        restoring = self._restore_roots()
        self.roots = serving + starting + restoring
        self.initializers = [] if starting else self._default_initializers()
        self.served = self._closure(_heads(serving))
        self.started = self._closure(_heads(starting) + self.initializers)
        self.restored = self._closure(_heads(restoring))
        reached = self.served | self.started | self.restored
        if self.by_name:
            reached = self._closure(self.nodes.values())
        ordered = sorted(reached, key=lambda node: node.position)
        library.label(ordered)
        self._stand_in_for_assets(ordered, library)

        walk = Walk()
        if self.by_name:
            walk.visit(self.nodes[name] for name in sorted(self.nodes))
        else:
            graph.blank_unread_strings(
                ordered, _heads(self.roots) + self.initializers, library.labeller
            )
            walk.visit(_heads(self.roots))
            walk.visit_set(self.initializers)
        self.order = walk.order
        self.symbols = Symbols()
        self.digest = digest(
            "graph",
            graph.nodes_digest(self.order, self.symbols),
            [(role, graph.edges(edges)) for role, _, edges in self.roots],
            graph.numbers(self.initializers),
            self._names() if self.by_name else [],
        )

    def edge(self, tensor: bytes) -> Edge:
        name, port = saved_model.split_tensor_name(tensor)
        return graph.find(self.nodes, name), port

    def _signature_roots(self, signatures: dict[bytes, view.SignatureDef]) -> list[Root]:
        roots: list[Root] = []
        for rank, (key, signature) in enumerate(signatures.items()):
            for side, entries in ((b"input", signature.inputs), (b"output", signature.outputs)):
                for name, info in wire.as_map(entries).items():
                    # Here "y" is not "y:0": it runs the op and returns nothing.
                    tensors = saved_model.tensor_names(info)
                    edges = [(self.edge(t)[0], t.partition(b":")[2]) for t in tensors]
                    roots.append(([side, rank], (key, side, name), edges))
        train = saved_model.collection(self._meta, rules.TRAIN_COLLECTION).node_list.value
        if train:
            roots.append((rules.TRAIN_COLLECTION, (b"train op",), [self.edge(n) for n in train]))
        return roots

    def _init_roots(self, signature: view.SignatureDef | None) -> list[Root]:
        """Loaders differ in which of these they prefer, so each one that is present is a root."""
        found: dict[bytes, list[bytes]] = {}
        if signature is not None:
            for key, info in wire.as_map(signature.outputs).items():
                found[b"init " + key] = saved_model.tensor_names(info)
        for key in rules.INIT_COLLECTIONS:
            found[key] = list(saved_model.collection(self._meta, key).node_list.value)
        return [
            (role, (b"init op", role), [self.edge(name) for name in names])
            for role, names in found.items()
            if names
        ]

    def _default_initializers(self) -> list[Node]:
        names = [v.initializer_name for v in saved_model.variables(self._meta, b"local_variables")]
        for key in rules.INITIALIZER_COLLECTIONS:
            names += saved_model.collection(self._meta, key).node_list.value
        return [self.edge(name)[0] for name in names if name]

    def _restore_roots(self) -> list[Root]:
        """A frozen graph may keep a SaverDef whose nodes are gone; Serving still loads it."""
        meta, saver = self._meta, self._meta.saver_def
        if meta.HasField("saver_def"):
            names = {b"restore": [saver.restore_op_name], b"filename": [saver.filename_tensor_name]}
        else:  # Python then builds a Saver of its own for the variables.
            names = {
                b"variables": [v.variable_name for v in saved_model.variables(meta, b"variables")]
            }
        return [
            (role, (b"restore op", role), [self.edge(name) for name in tensors if self._has(name)])
            for role, tensors in names.items()
        ]

    def _has(self, tensor: bytes) -> bool:
        return saved_model.split_tensor_name(tensor)[0] in self.nodes

    def _closure(self, roots: Iterable[Node]) -> set[Node]:
        return walks.closure(roots, self._upstream)

    def _upstream(self, node: Node) -> list[Node]:
        if node not in self._connected:
            self._connected.add(node)
            for source in node.sources:
                if source[:1] == b"^":
                    node.controls.append(graph.find(self.nodes, source[1:]))
                else:
                    node.inputs.append(self.edge(source))
        return graph.upstream(node)

    def _stand_in_for_assets(self, reached: list[Node], library: Library) -> None:
        """Loaders feed an asset's tensor to the init op, so there its stored path is never read."""
        fed: dict[bytes, list[Value]] = {}
        for asset in saved_model.asset_files(self._meta):
            name, port = saved_model.split_tensor_name(asset.tensor_info.name)
            fed.setdefault(name, []).append([port, asset.filename])
        if not fed:
            return
        unfed = self.served | self.restored
        if self.by_name:
            others = (node for node in reached if node not in self.started)
            unfed.update(source for node in others for source, _ in node.inputs)
        for node in reached:
            if node.name in fed:
                label = node.label
                if node.op == b"Const" and node not in unfed:
                    label = graph.without_value(label, library.labeller)
                extra = [b"asset", fed[node.name], label.extra]
                node.label = library.labeller.build(label.op, label.attributes, extra)

    def _names(self) -> Value:
        collections = wire.as_map(self._meta.collection_def)
        return [
            [node.name for node in self.order],
            [
                (k, v.SerializeToString())
                for k, v in collections.items()
                if k not in rules.PATH_COLLECTIONS
            ],
        ]


def _heads(roots: list[Root]) -> list[Node]:
    return [node for _, _, edges in roots for node, _ in edges]
