"""Works out which checkpoint keys Python's loader restores into which objects.

The loader walks the model's object graph and the checkpoint's own side by side, by attribute name.
"""

from dataclasses import dataclass

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.encoding import Value
from tf_fingerprint_ext.scheme.object_tree import Object, ObjectTree


@dataclass(frozen=True)
class CheckpointMap:
    bindings: dict[Object, view.TrackableObject]
    # Empty when the graphs agree. Otherwise the outcome depends on names or on the order of the
    # walk, and this holds all that could decide it.
    fallback: Value


def map_checkpoint(tree: ObjectTree, stored: view.TrackableObjectGraph | None) -> CheckpointMap:
    if not tree.order:
        return CheckpointMap({}, [])
    if stored is None:
        return CheckpointMap({}, [b"by name", [obj.proto.variable.name for obj in tree.order]])
    matches = _match(tree, stored)
    if matches is not None:
        return CheckpointMap({obj: stored.nodes[index] for obj, index in matches.items()}, [])
    nodes = [
        [describe_binding(n), [r.SerializeToString() for r in (*n.children, *n.slot_variables)]]
        for n in stored.nodes
    ]
    children = [
        [
            (reference.local_name, tree.at(reference.node_id).number)
            for reference in obj.proto.children
        ]
        for obj in tree.order
    ]
    return CheckpointMap({}, [b"in full", nodes, children])


def describe_binding(node: view.TrackableObject) -> Value:
    keys = [wire.rest(attribute, "full_name") for attribute in node.attributes]
    return [keys, wire.rest(node, "children", "attributes", "slot_variables")]


def _match(tree: ObjectTree, stored: view.TrackableObjectGraph) -> dict[Object, int] | None:
    """Pairs each stored node with one object. None unless every route gives the same pairs."""
    nodes = stored.nodes[:]
    matches: dict[Object, int] = {}
    owners: dict[int, Object] = {}
    pending: list[Object] = []

    def bind(obj: Object | None, index: int) -> bool:
        if obj is None or not 0 <= index < len(nodes):
            return False
        if obj not in matches and index not in owners:
            matches[obj], owners[index] = index, obj
            pending.append(obj)
        return matches.get(obj) == index

    def bind_children() -> bool:
        while pending:
            obj = pending.pop()
            children = nodes[matches[obj]].children
            if not all(bind(obj.children.get(c.local_name), c.node_id) for c in children):
                return False
        return True

    if not (bind(tree.order[0], 0) and bind_children()):
        return None
    for obj, index in list(matches.items()):
        slots = {(variable, name): slot for variable, name, slot in tree.slots(obj)}
        for stored_slot in nodes[index].slot_variables:
            variable = owners.get(stored_slot.original_variable_node_id)
            slot = slots.get((variable, stored_slot.slot_name)) if variable else None
            if not bind(slot, stored_slot.slot_variable_node_id):
                return None
    return matches if bind_children() and len(matches) == len(nodes) else None
