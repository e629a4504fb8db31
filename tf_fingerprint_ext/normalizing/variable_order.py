"""Orders `_all_variables`, which Keras 3 makes from a set, in both object graphs.

A variable that has no other place in the model is stored under its position in that list. Its
position is then part of the ID, and stays. The others are sorted into the positions that are left.
"""

from collections.abc import Callable
from typing import NamedTuple

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.normalizing.tf1_edits import set_string, string_of
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.checkpoint_map import map_checkpoint
from tf_fingerprint_ext.scheme.object_tree import Object, ObjectTree

# For each position that gets another member, the position that this member had.
_Move = dict[bytes, bytes]


class StoredGraphs(NamedTuple):
    """Two forms of the checkpoint's object graph."""

    final: bytes  # It fits the new saved_model.pb, and is as long as the old form.
    interim: bytes  # It lacks the members that move, so it fits both the old and the new.


def order_variables(meta: view.MetaGraphDef, stored: bytes) -> StoredGraphs | None:
    """Rewrites `meta`. Returns None, with `meta` unchanged, if nothing needs to move."""
    tree = ObjectTree(meta.object_graph_def)
    moves = {obj: _moves(obj) for obj in tree.order if obj.is_set}
    moves = {obj: move for obj, move in moves.items() if move}
    if not moves:
        return None
    final = _edited(tree, moves, stored, _apply)
    interim = _edited(tree, moves, stored, _drop)
    if final is None or interim is None:
        return None
    # The save op gets a copy from a constant. Variables of one name have other names there.
    embedded = saved_model.embedded_checkpoint_graph(meta)
    if embedded and (moved := _edited(tree, moves, embedded, _apply)):
        for node in meta.graph_def.node:
            if any(raw.endswith(embedded) for raw in node.attr) and string_of(node) == embedded:
                set_string(node, moved)
    for obj, move in moves.items():
        _apply(obj.proto, move)
    return StoredGraphs(final, interim)


def _edited(
    tree: ObjectTree,
    moves: dict[Object, _Move],
    serialized: bytes,
    edit: Callable[[view.TrackableObject, _Move], None],
) -> bytes | None:
    graph = wire.parse(view.TrackableObjectGraph, serialized)
    if graph.SerializeToString() != serialized:
        return None  # TensorFlow did not write this, and another form might not fit its place.
    nodes = map_checkpoint(tree, graph).bindings
    for obj, move in moves.items():
        if obj not in nodes or _names(nodes[obj]) != _names(obj.proto):
            return None  # The two graphs disagree, so the ID holds both as they are.
        edit(nodes[obj], move)
    return graph.SerializeToString()


def _moves(members: Object) -> _Move:
    free = [
        reference
        for reference in members.proto.children
        if members.children[reference.local_name].number < members.number
    ]
    pairs = zip(free, sorted(free, key=lambda reference: reference.node_id), strict=True)
    return {to.local_name: was.local_name for to, was in pairs if to.node_id != was.node_id}


def _names(node: view.SavedObject | view.TrackableObject) -> list[bytes]:
    return [reference.local_name for reference in node.children]


def _apply(node: view.SavedObject | view.TrackableObject, move: _Move) -> None:
    before = {reference.local_name: reference.node_id for reference in node.children}
    for reference in node.children:
        if reference.local_name in move:
            reference.node_id = before[move[reference.local_name]]


def _drop(node: view.TrackableObject, move: _Move) -> None:
    kept = [wire.copy(child) for child in node.children if child.local_name not in move]
    del node.children[:]
    node.children.extend(kept)
