"""The ID of a plain GraphDef, as `docs/format-graph.md` defines it. These rules are frozen.

Nothing here may depend on the order of a map's entries, which each protobuf backend chooses.
"""

import dataclasses
import math
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from tf_fingerprint_ext.fingerprint import GRAPH_DEF, Fingerprint
from tf_fingerprint_ext.formats import graph_bytes, saved_model, wire
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import digests, hashing, meta_graph, pin, weights
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.encoding import Value, digest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.support import limits

# The dtypes of weights, each with the field that may list its values and their code in `struct`.
# Integers and strings are shapes, axes and paths, so they stay in the program.
WEIGHT_DTYPES = {
    1: ("float_val", "I"),
    2: ("double_val", "Q"),
    11: ("int_val", "b"),  # qint8
    12: ("int_val", "B"),  # quint8
    14: ("half_val", "H"),  # bfloat16
    19: ("half_val", "H"),
}
MOST_REPEATS = 4096  # A few bytes can stand for any number of elements.


class StoredConstant(NamedTuple):
    tensor: TensorDigest
    data: bytes  # With the repeats filled in.


class BareGraph(NamedTuple):
    fingerprint: Fingerprint
    form: CanonicalForm  # Of the graph without the values of its weights.
    constants: dict[bytes, StoredConstant]  # The weights, by the name of their node.


@wire.memory_errors()
def identify_graph(serialized: bytes) -> BareGraph:
    """Raises MalformedError."""
    model = graph_bytes.parse_graph_def(serialized)
    meta = model.meta_graphs[0]
    taken = ((node.name, _take_weight(node)) for node in meta.graph_def.node)
    constants = {name: constant for name, constant in taken if constant}
    form = CanonicalForm(meta, None)
    parts: dict[str, Any] = dataclasses.asdict(meta_graph.graph_parts([form]))
    beyond = _spelled_out(meta.graph_def) if pin.covers_graph(model, serialized) else []
    parts["program"] = digest("graph_def program", form.program, beyond).hex()
    parts["weights"] = weights.weights_digest({k: c.tensor for k, c in constants.items()}).hex()
    parts["assets"] = digests.assets_digest({}).hex()
    fingerprint = Fingerprint(digests.model_id(parts, GRAPH_DEF), kind=GRAPH_DEF, **parts)
    return BareGraph(fingerprint, form, constants)


def _take_weight(node: view.NodeDef) -> StoredConstant | None:
    """Removes the values from a node that is a weight. All else about it stays in the program."""
    if node.op != b"Const":
        return None
    entries = [saved_model.read_attribute(raw)[0] for raw in node.attr]
    at = {entry.key: i for i, entry in enumerate(entries)}.get(b"value")
    if at is None:
        return None
    tensor = entries[at].value.tensor
    shape = saved_model.dims(tensor.tensor_shape)
    if tensor.dtype not in WEIGHT_DTYPES or shape is None or len(shape) > limits.RANK:
        return None
    data = None if min(shape, default=0) < 0 else _values(tensor, math.prod(shape))
    if data is None:
        return None
    tensor.ClearField("tensor_content")
    del getattr(tensor, WEIGHT_DTYPES[tensor.dtype][0])[:]
    node.attr[at] = entries[at].SerializeToString()
    values = hashing.digest_data(data)
    return StoredConstant(weights.tensor_digest(tensor.dtype, shape, values), data)


def _values(tensor: view.TensorProto, size: int) -> bytes | None:
    """As TensorFlow fills the tensor: a short list repeats its last value, and none means zero."""
    field, code = WEIGHT_DTYPES[tensor.dtype]
    listed, width = getattr(tensor, field), struct.calcsize(f"<{code}")
    if content := tensor.tensor_content:
        return content if len(content) == size * width and not listed else None
    if not 0 <= size - len(listed) <= MOST_REPEATS:
        return None
    try:
        data = struct.pack(f"<{len(listed)}{code}", *listed)
    except struct.error:
        return None
    return data + (data[-width:] or bytes(width)) * (size - len(listed))


def _spelled_out(graph: view.GraphDef) -> Value:
    """What a SavedModel's pin covers by hashing the file, which a message in memory lacks."""
    bodies = {
        (name is not None, name or b""): [
            (node.name, node.op, _names(node.attr)) for node in sorted(nodes, key=lambda n: n.name)
        ]
        for name, nodes in walks.bodies(graph)
    }
    return [
        min(graph.versions.producer, pin.LAST_LENIENT_PRODUCER + 1),
        [(name, nodes) for (_, name), nodes in sorted(bodies.items())],
        [(g.gradient_func, g.registered_op_type) for g in graph.library.registered_gradients],
    ]


def _names(attrs: Iterable[bytes]) -> Value:
    values = wire.as_map(saved_model.read_attribute(raw)[0] for raw in attrs)
    return [
        (
            key,
            value.s or value.placeholder,
            [(f.name, _names(f.attr)) for f in saved_model.functions_in(value)],
        )
        for key, value in values.items()
        if value.s or value.placeholder or saved_model.functions_in(value)
    ]
