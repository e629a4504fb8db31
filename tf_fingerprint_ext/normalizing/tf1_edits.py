"""Edits for what TensorFlow 1 leaves in a graph: asset paths, the saver's UUID, and contexts.

The ID ignores these in most models, but not in all, so each edit is tried before it is kept.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import Message

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.normalizing import fields
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules

_SAVER_FOLDER = re.compile(rb"_temp_[0-9a-f]{32}/part")


class Edit(NamedTuple):
    """A part of a MetaGraph, with its content before and after."""

    part: Message
    old: Message
    new: Message


def edits(meta: view.MetaGraphDef) -> list[Edit]:
    found = [*_asset_paths(meta), *_saver_folders(meta), *_contexts(meta)]
    return [Edit(part, wire.copy(part), new) for part, new in found if new != part]


def _asset_paths(meta: view.MetaGraphDef) -> Iterator[tuple[Message, Message]]:
    """Loaders feed the true path to the init op. Any other node reads the path that is stored."""
    assets = saved_model.asset_files(meta)
    names = {_node_of(asset.tensor_info.name): asset.filename for asset in assets}
    if names and (started := _run_by_init_op(meta)):
        others = (node for node in meta.graph_def.node if node.name not in started)
        unfed = {_node_of(source) for node in others for source in node.input}
        for node in meta.graph_def.node:
            if node.name in names and node.name not in unfed and string_of(node) is not None:
                yield node, _with_string(node, names[node.name])


def _run_by_init_op(meta: view.MetaGraphDef) -> set[bytes]:
    signature = wire.as_map(meta.signature_def).get(saved_model.INIT_SIGNATURE, view.SignatureDef())
    roots = [entry.value.name for entry in signature.outputs]
    for key in rules.INIT_COLLECTIONS:
        roots += saved_model.collection(meta, key).node_list.value
    inputs = {node.name: node.input for node in meta.graph_def.node}
    return walks.closure(map(_node_of, roots), lambda name: map(_node_of, inputs.get(name, ())))


def _node_of(source: bytes) -> bytes:
    return saved_model.split_tensor_name(source.removeprefix(b"^"))[0]


def _saver_folders(meta: view.MetaGraphDef) -> Iterator[tuple[Message, Message]]:
    """Releases up to 2.2 drew this name at random. We give it the name that later ones use."""
    savers = [f for f in meta.graph_def.library.function if b"_traced_save" in f.signature.name]
    for body in [meta.graph_def.node, *(function.node_def for function in savers)]:
        for node in body:
            may_be_it = node.op == b"Const" and any(raw.endswith(b"/part") for raw in node.attr)
            if may_be_it and _SAVER_FOLDER.fullmatch(string_of(node) or b""):
                yield node, _with_string(node, b"_temp/part")


def _contexts(meta: view.MetaGraphDef) -> Iterator[tuple[Message, Message]]:
    for entry in meta.collection_def:
        if entry.key in fields.CONTEXT_COLLECTIONS and entry.value.HasField("bytes_list"):
            old = entry.value.bytes_list
            yield (
                old,
                view.BytesList(value=[fields.sorted_context(entry.key, c) for c in old.value]),
            )


def string_of(node: view.NodeDef) -> bytes | None:
    """The value of a constant that holds one string."""
    strings = saved_model.attributes(node).get(b"value", view.AttrValue()).tensor.string_val
    return strings[0] if node.op == b"Const" and len(strings) == 1 else None


def _with_string(node: view.NodeDef, text: bytes) -> view.NodeDef:
    result = wire.copy(node)
    set_string(result, text)
    return result


def set_string(constant: view.NodeDef, text: bytes) -> None:
    for i, raw in enumerate(constant.attr[:]):
        entry = wire.parse(view.AttrEntry, raw)
        if entry.key == b"value":
            entry.value.tensor.string_val[:] = [text]
            constant.attr[i] = entry.SerializeToString()
