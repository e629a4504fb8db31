"""Orders `_all_variables`, which Keras 3 makes from a set, in both object graphs.

A variable that has no other place in the model is stored under its position in that list. Its
position is then part of the ID, and stays. The others are sorted into the positions that are left.
"""

from typing import NamedTuple

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.publishing.rewriting.constants import set_string, string_of
from tf_fingerprint_ext.scheme.checkpoint_map import map_checkpoint
from tf_fingerprint_ext.scheme.object_tree import Object, ObjectTree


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
    final, interim = (wire.parse(view.TrackableObjectGraph, stored) for _ in range(2))
    in_final, in_interim = (map_checkpoint(tree, graph).bindings for graph in (final, interim))
    if final.SerializeToString() != stored:
        return None  # TensorFlow did not write this, and another form might not fit its place.
    for obj in moves:
        if obj not in in_final or _names(in_final[obj]) != _names(obj.proto):
            return None  # The two graphs disagree, so the ID holds both as they are.
    for obj, move in moves.items():
        _apply(obj.proto, move)
        _apply(in_final[obj], move)
        kept = [wire.copy(r) for r in in_interim[obj].children if r.local_name not in move]
        del in_interim[obj].children[:]
        in_interim[obj].children.extend(kept)
    graphs = StoredGraphs(final.SerializeToString(), interim.SerializeToString())
    _replace_embedded(meta, stored, graphs.final)
    return graphs


def _moves(members: Object) -> dict[bytes, bytes]:
    """For each position that gets another member, the position that this member had."""
    free = [
        reference
        for reference in members.proto.children
        if members.children[reference.local_name].number < members.number
    ]
    pairs = zip(free, sorted(free, key=lambda reference: reference.node_id), strict=True)
    return {to.local_name: was.local_name for to, was in pairs if to.node_id != was.node_id}


def _names(node: view.SavedObject | view.TrackableObject) -> list[bytes]:
    return [reference.local_name for reference in node.children]


def _apply(node: view.SavedObject | view.TrackableObject, move: dict[bytes, bytes]) -> None:
    before = {reference.local_name: reference.node_id for reference in node.children}
    for reference in node.children:
        if reference.local_name in move:
            reference.node_id = before[move[reference.local_name]]


def _replace_embedded(meta: view.MetaGraphDef, old: bytes, new: bytes) -> None:
    """The save op gets a copy of the checkpoint's object graph from a constant."""
    for node in meta.graph_def.node:
        if any(raw.endswith(old) for raw in node.attr) and string_of(node) == old:
            set_string(node, new)
