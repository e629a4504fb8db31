"""Reads `saved_model.pb` within limits, and answers what a loader would look up in a MetaGraph."""

import functools
import importlib
import re
from collections import Counter
from typing import TypeAlias

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.optional import tensorflow

# ConfigProto's device_count, two thread counts, gpu_options and pluggable_device_options. They
# describe the exporting machine, and only the creation of a session reads them.
_HOST_OPTIONS = frozenset({1, 2, 5, 6, 18})
INIT_SIGNATURE = b"__saved_model_init_op"
TRAIN_SIGNATURE = b"__saved_model_train_op"
_NODES, _OTHERS = "nodes", "functions, objects and other entries"

# By field number: the MetaGraphs, their graphs, libraries and functions, and their object graphs.
_Nesting: TypeAlias = dict[int, "_Nesting | str"]
_SAVED_MODEL: _Nesting = {2: {2: {1: _NODES, 2: {1: {3: _NODES}}}, 7: {}}}

_TINY, _RUN = 16, 32


def read_saved_model(data: bytes) -> view.SavedModel:
    check_counts(data)
    model = wire.parse(view.SavedModel, data)
    if not model.meta_graphs:
        raise MalformedError("it holds no MetaGraph")
    if not all(meta.HasField("graph_def") for meta in model.meta_graphs):
        raise MalformedError("a MetaGraph holds no graph")
    return model


def tags(meta: view.MetaGraphDef) -> tuple[bytes, ...]:
    return tuple(sorted(set(meta.meta_info_def.tags)))


def collection(meta: view.MetaGraphDef, key: bytes) -> view.CollectionDef:
    return wire.as_map(meta.collection_def).get(key, view.CollectionDef())


def variables(meta: view.MetaGraphDef, key: bytes) -> list[view.VariableDef]:
    return [wire.parse(view.VariableDef, raw) for raw in collection(meta, key).bytes_list.value]


def asset_files(meta: view.MetaGraphDef) -> list[view.AssetFileDef]:
    """Loaders consult the older collection only if the field is empty."""
    if meta.asset_file_def:
        return list(meta.asset_file_def)
    packed = collection(meta, b"saved_model_assets").any_list.value
    return [wire.parse(view.AssetFileDef, item.value) for item in packed]


def tensor_names(info: view.TensorInfo) -> list[bytes]:
    """The graph tensors behind a dense, sparse or composite input or output."""
    if info.HasField("coo_sparse"):
        coo = info.coo_sparse
        return [coo.values_tensor_name, coo.indices_tensor_name, coo.dense_shape_tensor_name]
    if info.HasField("composite_tensor"):
        return [name for part in info.composite_tensor.components for name in tensor_names(part)]
    return [info.name]


def split_tensor_name(name: bytes) -> tuple[bytes, bytes]:
    """The node and the output number of `node:1` or `node`, outside a function."""
    node, colon, port = name.partition(b":")
    return node, port if colon else b"0"


def dims(shape: view.TensorShapeProto) -> tuple[int, ...] | None:
    return None if shape.unknown_rank else tuple(dim.size for dim in shape.dim)


def needs_checkpoint(meta: view.MetaGraphDef) -> bool:
    if meta.HasField("object_graph_def") or variables(meta, b"variables"):
        return True
    restore = split_tensor_name(meta.saver_def.restore_op_name)[0]
    return bool(restore) and any(node.name == restore for node in meta.graph_def.node)


def embedded_checkpoint_graph(meta: view.MetaGraphDef) -> bytes | None:
    """The copy of the checkpoint's object graph that a TF2 MetaGraph hands to its save op."""
    nodes = {node.name: node for node in meta.graph_def.node}
    save = nodes.get(split_tensor_name(meta.saver_def.save_tensor_name)[0])
    if save is None:
        return None
    for name in reversed(save.input):
        source = nodes.get(split_tensor_name(name)[0])
        if source is not None and source.op == b"Const":
            strings = attributes(source).get(b"value", view.AttrValue()).tensor.string_val
            if len(strings) == 1:
                return strings[0]
    return None


def read_attribute(raw: bytes, depth: int = 0) -> tuple[view.AttrEntry, list[bytes]]:
    """An attribute, and the functions that it names at any depth."""
    if depth > limits.ATTRIBUTE_DEPTH:  # Protobuf cannot see this, as we keep attributes as bytes.
        raise LimitError("the nesting of an attribute", limits.ATTRIBUTE_DEPTH)
    entry = wire.parse(view.AttrEntry, raw)
    wire.check_entry(entry)
    names = []
    for function in functions_in(entry.value):
        names.append(function.name)
        for inner in function.attr:
            names += read_attribute(inner, depth + 1)[1]
    return entry, names


def short_string(raw: bytes) -> tuple[bytes, bytes] | None:
    """The key and the string of a short attribute that is just those, written as C++ writes it.

    Most distinct attributes are names, and parsing one costs several times as much as this.
    """
    if not 6 <= len(raw) < 0x80 or raw[0] != 0x0A:
        return None
    at = 2 + raw[1]
    size = len(raw) - at - 4
    if size < 0 or raw[at : at + 4] != b"\x12%c\x12%c" % (size + 2, size):
        return None
    return raw[2:at], raw[at + 4 :]


def functions_in(value: view.AttrValue) -> list[view.NameAttrList]:
    kind = value.WhichOneof("value")
    if kind == "func":
        return [value.func]
    return value.list.func[:] if kind == "list" else []


def attributes(node: view.NodeDef) -> dict[bytes, view.AttrValue]:
    return wire.as_map(read_attribute(raw)[0] for raw in node.attr)


def check_counts(data: bytes) -> None:
    """Counts before anything is parsed, since an empty node grows from 2 bytes to 100."""
    if len(data) > 2 * limits.GRAPH_NODES:
        _count(data, 0, len(data), _SAVED_MODEL, Counter())


def _count(data: bytes, at: int, end: int, layout: _Nesting, counts: Counter[str]) -> None:
    while field := wire.next_delimited(data, at, end):
        number, _, body, at = field
        inner = layout.get(number, _OTHERS)
        if isinstance(inner, dict):
            _add(counts, _OTHERS, 1)
            _count(data, body, at, inner, counts)
            continue
        _add(counts, inner, 1)
        if at - body < _TINY and number < 16:  # Millions of these fit in a small file.
            while run := _tiny_run(number).match(data, at, end):
                _add(counts, inner, _RUN)
                at = run.end()


def _add(counts: Counter[str], what: str, count: int) -> None:
    counts[what] += count
    if counts[what] > limits.GRAPH_NODES:
        raise LimitError(f"its number of {what}", limits.GRAPH_NODES)


@functools.cache
def _tiny_run(number: int) -> re.Pattern[bytes]:
    """Matches a run of tiny fields with this number, many times faster than a loop does."""
    field = rb"\x%02x%b" % (number << 3 | 2, wire.body_pattern(_TINY))
    return re.compile(b"(?:%b){%d}" % (field, _RUN), re.DOTALL)


def to_binary(text: bytes) -> bytes:
    """Converts `saved_model.pbtxt`. The names of its fields need TensorFlow's own schema."""
    from google.protobuf import text_format

    from tf_fingerprint_ext.formats.graph_text import parse_text

    tensorflow("Reading saved_model.pbtxt")
    model = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2").SavedModel()
    try:
        parse_text(text, model)
    except (text_format.Error, ValueError, RecursionError) as error:
        raise MalformedError(f"it is not a SavedModel in text form ({str(error)[:200]})") from error
    return bytes(model.SerializeToString(deterministic=True))


def without_host_options(config: bytes) -> bytes:
    try:
        return b"".join(whole for n, whole, _ in wire.fields(config) if n not in _HOST_OPTIONS)
    except MalformedError:  # Not ours to judge: the op that holds it may never run.
        return config
