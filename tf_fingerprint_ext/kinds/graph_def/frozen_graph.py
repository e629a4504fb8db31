"""Reads a frozen graph."""

from collections.abc import Iterator
from dataclasses import dataclass

from tf_fingerprint_ext.effects.graph_effects import find_effects, find_outside_reads
from tf_fingerprint_ext.errors import ProblemError, problems_raised
from tf_fingerprint_ext.formats import dtypes, graph_bytes, saved_model
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model, Place, Summary, TensorSpec
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.bare_graph import BareGraph, identify_graph
from tf_fingerprint_ext.scheme.graph import Node, upstream
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable

_INPUTS = frozenset({b"Placeholder", b"PlaceholderV2", b"PlaceholderWithDefault"})
_NO_OUTPUTS = _INPUTS | {b"Const", b"NoOp", b"Assert", b"Save", b"SaveV2", b"AssignVariableOp"}
_ADDS = frozenset({b"BiasAdd", b"Add", b"AddV2"})
_TAKE_KERNELS = frozenset({b"MatMul", b"Conv2D", b"Conv3D", b"DepthwiseConv2dNative"})
# Many ops have a `T` that is not the dtype of their result, such as a comparison.
_GIVE_T = _ADDS | _TAKE_KERNELS | {b"Identity", b"Softmax", b"Sigmoid", b"Reshape", b"Squeeze"}
_RESULT_DTYPES = (b"dtype", b"DstT", b"output_type")


def inputs(form: CanonicalForm) -> tuple[TensorSpec, ...]:
    return tuple(_spec(node) for node in form.code.main.nodes.values() if node.op in _INPUTS)


def outputs(form: CanonicalForm) -> tuple[TensorSpec, ...]:
    """The results that no node reads."""
    nodes = form.code.main.nodes.values()
    read = {source for node in nodes for source in upstream(node)}
    return tuple(_spec(node) for node in nodes if node not in read and node.op not in _NO_OUTPUTS)


def _spec(node: Node) -> TensorSpec:
    values = {key: attribute.value for key, attribute in node.label.attributes.items()}
    keys = (b"T",) if node.op in _GIVE_T else _RESULT_DTYPES
    dtype = next((dtypes.name(values[key].type) for key in keys if key in values), "unknown")
    shapes = list(values.get(b"_output_shapes", view.AttrValue()).list.shape)
    if node.op in _INPUTS and b"shape" in values:
        shapes = [values[b"shape"].shape]
    dims = saved_model.dims(shapes[0]) if shapes else None
    shape = None if dims is None else tuple(None if size < 0 else size for size in dims)
    return TensorSpec(printable(node.name), dtype, shape)


def lines(form: CanonicalForm) -> Iterator[str]:
    """The top-level nodes by name. A label's digest shows any change of an attribute."""
    for name, node in sorted(form.code.main.nodes.items()):
        op = b"a function" if node.op in form.code.library else node.op
        line = b"%b = %b(%b)" % (name, op, b", ".join(node.sources))
        yield f"{printable(line)} attributes {node.label.digest[:4].hex()}"


def biases(graph: BareGraph) -> dict[bytes, bytes]:
    found = {}
    for node in graph.form.code.main.order:
        if node.op in _ADDS and len(node.inputs) == 2:
            product, bias = (_behind_relays(source) for source, _ in node.inputs)
            if product.op in _TAKE_KERNELS and len(product.inputs) == 2:
                kernel = _behind_relays(product.inputs[1][0])
                if kernel.name in graph.constants and bias.name in graph.constants:
                    found[kernel.name] = bias.name
    return found


def _behind_relays(node: Node) -> Node:
    seen = set()
    while node.op in ops.RELAYS and node.inputs and node not in seen:
        seen.add(node)
        node = node.inputs[0][0]
    return node


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenGraph(Model):
    is_conversion = True
    graph: BareGraph

    def values(self, key: bytes) -> Iterator[bytes]:
        yield self.graph.constants[key].data

    def summary(self) -> Summary:
        form = self.graph.form
        return Summary(
            super().summary().parameters,
            "tensorflow",
            inputs=inputs(form),
            outputs=outputs(form),
        )

    def details(self) -> Iterator[str]:
        return lines(self.graph.form)

    def biases(self) -> dict[bytes, bytes]:
        return biases(self.graph)

    def effects(self) -> list[Effect]:
        with problems_raised(self.place.path, self.place.name):
            return find_effects([self.graph.form])

    def outside_reads(self, by_keras: bool = True) -> list[Effect]:
        with problems_raised(self.place.path, self.place.name):
            return find_outside_reads([self.graph.form])

    def notes(self) -> list[str]:
        found, notes = {node.op for node in self.graph.form.code.nodes()}, []
        if found & ops.VARIABLES:
            notes.append(
                "The graph has variables, so it is not frozen. The ID does not cover the "
                "checkpoint that holds their values."
            )
        if found & rules.PYTHON_CALL_OPS:
            notes.append("The graph calls a py_function. The ID does not cover its body.")
        return notes


def read(place: Place, snapshot: Snapshot) -> FrozenGraph:
    damage.require(snapshot, place.name)
    data, files, problem = damage.read_whole(snapshot, place.name, limits.GRAPH_BYTES)
    if problem:
        raise ProblemError(problem)
    graph = identify_graph(graph_bytes.as_binary(data))
    return FrozenGraph(
        place=place,
        snapshot=snapshot,
        fingerprint=graph.fingerprint,
        files=files,
        tensors={key: constant.tensor for key, constant in graph.constants.items()},
        forms=[graph.form],
        graph=graph,
    )
