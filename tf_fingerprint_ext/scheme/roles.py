"""Finds the checkpoint tensors that are no weights, because no computation can read them.

One is the checkpoint's object graph. The others are the seeds that Keras 3 draws afresh at each
load of a `.keras` file.
"""

from collections import Counter

from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.formats.bundle import OBJECT_GRAPH_KEY
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.scheme import graph
from tf_fingerprint_ext.scheme.checkpoint_map import CheckpointMap
from tf_fingerprint_ext.scheme.digests import Role
from tf_fingerprint_ext.scheme.functions import Function
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.object_tree import Object
from tf_fingerprint_ext.scheme.program import Code

_SEED_NAME = b"seed_generator_state"


def tensor_roles(code: Code, checkpoint: CheckpointMap) -> dict[bytes, Role]:
    """For a TF2 model whose checkpoint has an object graph. Unlisted tensors are weights."""
    roles = dict.fromkeys(_unused_seed_keys(code, checkpoint), Role.UNUSED_SEED)
    if not _reads_object_graph(code, checkpoint):
        roles[OBJECT_GRAPH_KEY] = Role.OBJECT_GRAPH
    return roles


def _reads_object_graph(code: Code, checkpoint: CheckpointMap) -> bool:
    """The restore op fetches that tensor, but in what TensorFlow exports nothing takes it."""
    if any(
        a.checkpoint_key == OBJECT_GRAPH_KEY
        for n in checkpoint.bindings.values()
        for a in n.attributes
    ):
        return True
    bodies = [(f.nodes, f.outputs) for f in code.library.described.values()]
    for nodes, outputs in [(code.main.order, []), *bodies]:
        fetched = {
            (node, port % i)
            for node in nodes
            if node.op == b"RestoreV2"
            for i, key in enumerate(restored_keys(node) or ())
            if key == OBJECT_GRAPH_KEY
            for port in (b"%d", b"tensors:%d")
        }
        if fetched and not fetched.isdisjoint(
            [*outputs, *(e for node in nodes for e in node.inputs)]
        ):
            return True
    return False


def restored_keys(restore: Node) -> list[bytes] | None:
    names = restore.inputs[1][0].label.attributes.get(b"value") if len(restore.inputs) > 1 else None
    return None if names is None else names.value.tensor.string_val[:]


def is_seed(obj: Object) -> bool:
    return obj.proto.variable.name.rpartition(b"/")[2] == _SEED_NAME


def _unused_seed_keys(code: Code, checkpoint: CheckpointMap) -> set[bytes]:
    """The checkpoint keys of seeds that neither Python's functions nor Serving's graph can read."""
    tree = code.tree
    seeds = list(filter(is_seed, checkpoint.bindings))
    if not seeds or not any(obj.is_keras_archive for obj in tree.order):
        return set()
    captured = {obj for name in tree.functions for obj in tree.captures(name)}
    uses = Counter(a.checkpoint_key for n in checkpoint.bindings.values() for a in n.attributes)
    keys = {
        attribute.checkpoint_key
        for obj in seeds
        if obj not in captured
        for attribute in checkpoint.bindings[obj].attributes
    }
    return {key for key in keys & _restored_to_idle_variables(code) if uses[key] == 1}


def _restored_to_idle_variables(code: Code) -> set[bytes]:
    """The keys that the restore op assigns only to variables which nothing else touches."""
    main = code.main
    name = saved_model.split_tensor_name(code.meta.saver_def.restore_op_name)[0]
    call = main.nodes.get(name)
    if call is None or call.op not in ops.CALLS or b"f" not in call.label.attributes:
        return set()
    restore = code.library.described.get(call.label.attributes[b"f"].value.func.name)
    if restore is None:
        return set()
    readers = Counter(source for node in main.order for source, _ in node.inputs)
    sharers = Counter(symbol for node in main.order for symbol in graph.symbols_of(node))
    sharers.update(s for f in code.library.described.values() for s in f.symbols)
    idle = {
        i
        for i, (handle, _) in enumerate(call.inputs)
        if handle.op == b"VarHandleOp"
        and readers[handle] == 1
        and handle not in main.served
        and all(sharers[symbol] == 1 for symbol in graph.symbols_of(handle))
    }
    return {key for key, argument in _assignments(code, restore).items() if argument in idle}


def _assignments(code: Code, restore: Function) -> dict[bytes, int | None]:
    """For each key, the argument that it is assigned to, if that is the only use of both."""
    readers: dict[tuple[Node, bytes], list[Node]] = {}
    for node in restore.nodes:
        for edge in node.inputs:
            readers.setdefault(edge, []).append(node)

    def only_reader(edge: tuple[Node, bytes], op: bytes) -> Node | None:
        found = readers.get(edge, [])
        return found[0] if len(found) == 1 and found[0].op == op else None

    targets: dict[bytes, int | None] = {}
    for node in restore.nodes:
        if node.op != b"RestoreV2":
            continue
        keys = restored_keys(node)
        if keys is None:
            return {}
        for i, key in enumerate(keys):
            copy = only_reader((node, b"tensors:%d" % i), b"Identity")
            assign = only_reader((copy, b"output:0"), b"AssignVariableOp") if copy else None
            handle = assign.inputs[0] if assign else None
            alone = handle and handle[0].op == ARGUMENT and len(readers[handle]) == 1
            targets[key] = handle[0].number if handle and alone and key not in targets else None
    return targets
