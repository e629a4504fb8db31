"""The `objects` part: the Python object that loading builds, without the code that it holds."""

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.checkpoint_map import CheckpointMap, describe_binding
from tf_fingerprint_ext.scheme.encoding import Value
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.object_tree import Object, concrete_functions
from tf_fingerprint_ext.scheme.program import Code

_LINKS = ("children", "slot_variables", "saveable_objects", "dependencies")


class ObjectDescriber:
    def __init__(self, code: Code, checkpoint: CheckpointMap) -> None:
        self._code, self._tree, self._checkpoint = code, code.tree, checkpoint

    def describe(self, obj: Object) -> Value:
        return [list(self.traits(obj).values()), self._links(obj)]

    def traits(self, obj: Object) -> dict[str, Value]:
        """What an object is by itself. The names serve `diff`; only the values are hashed."""
        is_dict = obj.proto.user_object.identifier == b"trackable_dict_wrapper"
        binding = self._checkpoint.bindings.get(obj)
        return {
            "kind": obj.kind.encode(),
            "definition": self._definition(obj),
            "traced signatures": [self._code.trace(name) for name in concrete_functions(obj)],
            "registration": wire.rest(obj.proto, *filter(None, [obj.kind]), *_LINKS),
            "order of keys": [r.local_name for r in obj.proto.children] if is_dict else [],
            "checkpoint keys": [] if binding is None else describe_binding(binding),
        }

    def _links(self, obj: Object) -> Value:
        tree = self._tree
        children = [(name, child.number) for name, child in obj.children.items()]
        if obj.is_set:  # Members that were numbered before it lose their index.
            children = sorted((name if n > obj.number else b"", n) for name, n in children)
        return [
            children,
            [(variable.number, name, slot.number) for variable, name, slot in tree.slots(obj)],
            [(name, to.number) for name, to in tree.references(obj.proto.dependencies[:]).items()],
            [(name, save.number, restore.number) for name, save, restore in tree.saveables(obj)],
        ]

    def _definition(self, obj: Object) -> Value:
        proto = obj.proto
        match obj.kind:
            case "user_object":
                return wire.rest(proto.user_object, "metadata")
            case "asset":
                return [self._code.asset_name(obj), wire.unknown(proto.asset)]
            case "variable":
                return _variable(proto.variable)
            case "resource":
                return wire.unknown(proto.resource)
            case "constant":
                return wire.unknown(proto.constant)
            case "captured_tensor":
                return wire.unknown(proto.captured_tensor)
            case "function":
                return [self._spec(proto.function), wire.unknown(proto.function)]
            case "bare_concrete_function":
                bare = proto.bare_concrete_function
                return [
                    self._spec(bare),
                    wire.rest(bare, "concrete_function_name", "function_spec"),
                ]
        return []

    def _spec(self, function: view.SavedFunction | view.SavedBareConcreteFunction) -> Value:
        if not function.HasField("function_spec"):
            return []
        spec, canonical = function.function_spec, self._code.structures.canonical
        others = wire.rest(spec, "fullargspec", "input_signature")
        return [canonical(spec.fullargspec), canonical(spec.input_signature), others]


def _variable(variable: view.SavedVariable) -> Value:
    components = "experimental_distributed_variable_components"
    own = wire.rest(variable, "name", "device", components)
    return [own, [_variable(part) for part in getattr(variable, components)]]


def collected_variables(code: Code) -> dict[bytes, list[tuple[view.VariableDef, Node | None]]]:
    """TF1's variable collections, each variable with its node."""
    found = {key: saved_model.variables(code.meta, key) for key in rules.VARIABLE_COLLECTIONS}
    nodes = code.main.nodes
    return {
        key: [(v, nodes.get(saved_model.split_tensor_name(v.variable_name)[0])) for v in variables]
        for key, variables in found.items()
        if variables
    }


def describe_collected(code: Code, variable: view.VariableDef, node: Node | None) -> Value:
    names = ("variable_name", "initializer_name", "snapshot_name", "initial_value_name")
    attributes = wire.as_map(map(code.library.labeller.entry, node.attrs if node else ()))
    # With no SaverDef, Python restores each variable from the key that is its name.
    by_name = not code.meta.HasField("saver_def")
    return [
        [attributes[key].SerializeToString() for key in (b"dtype", b"shape") if key in attributes],
        wire.rest(variable, *names, "save_slice_info_def"),
        wire.rest(variable.save_slice_info_def, "full_name"),
        [variable.variable_name, variable.save_slice_info_def.full_name] if by_name else [],
    ]
