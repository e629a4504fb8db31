"""Numbers the objects of a TF2 model by attribute name, and gives each one a path."""

from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.text import printable, quoted

# Keras 3 marks its archive with both names, and orders the first by memory address.
ALL_VARIABLES, _MISC_ASSETS = b"_all_variables", b"_misc_assets"
_LONGEST_SHOWN_PATH = 32


@dataclass(slots=True, eq=False)
class Object:
    index: int  # In the file.
    proto: view.SavedObject
    kind: str
    children: dict[bytes, "Object"] = field(default_factory=dict, repr=False)
    number: int = -1
    parent: "Object | None" = field(default=None, repr=False)
    step: bytes = b""
    path: bytes = b""  # A digest, so that deep trees cost no more than flat ones.
    is_attribute: bool = False  # Whether attributes lead to it from the root.
    is_set: bool = False  # Whether it is Keras 3's `_all_variables`.
    serves_saver: bool = False  # Whether only a SaveableObject leads to it.

    @property
    def is_keras_archive(self) -> bool:
        return ALL_VARIABLES in self.children and _MISC_ASSETS in self.children

    def __str__(self) -> str:
        steps: list[str] = []
        current = self
        while current.parent is not None and len(steps) < _LONGEST_SHOWN_PATH:
            steps.append(printable(current.step))
            current = current.parent
        return "/".join(["..."] * (current.parent is not None) + steps[::-1]) or "(root)"


class ObjectTree:
    def __init__(self, proto: view.SavedObjectGraph) -> None:
        self.in_file = [Object(i, n, n.WhichOneof("kind") or "") for i, n in enumerate(proto.nodes)]
        self.functions = wire.as_map(proto.concrete_functions)
        self.order: list[Object] = []
        self._paths: set[bytes] = set()
        for obj in self.in_file:
            obj.children = self.references(obj.proto.children[:])
        if self.in_file:
            self._walk()

    def at(self, index: int) -> Object:
        if not 0 <= index < len(self.in_file):
            raise MalformedError(f"the object graph refers to object {index}, which is not in it")
        return self.in_file[index]

    def references(self, references: list[view.ObjectReference]) -> dict[bytes, Object]:
        found = {reference.local_name: reference.node_id for reference in references}
        for reference in references if len(found) != len(references) else ():
            if found[reference.local_name] != reference.node_id:
                raise MalformedError(f"an object has two attributes {quoted(reference.local_name)}")
        return {name: self.at(found[name]) for name in sorted(found)}

    def captures(self, function: bytes) -> list[Object]:
        saved = self.functions.get(function)
        return [] if saved is None else [self.at(index) for index in saved.bound_inputs]

    def slots(self, obj: Object) -> list[tuple[Object, bytes, Object]]:
        """The variable, slot name and slot variable of an optimizer's slots."""
        slots = [
            (self.at(s.original_variable_node_id), s.slot_name, self.at(s.slot_variable_node_id))
            for s in obj.proto.slot_variables
        ]
        return sorted(slots, key=lambda slot: (slot[0].number, slot[1]))

    def saveables(self, obj: Object) -> list[tuple[bytes, Object, Object]]:
        saveables = wire.as_map(obj.proto.saveable_objects).items()
        return [
            (name, self.at(s.save_function), self.at(s.restore_function)) for name, s in saveables
        ]

    def _walk(self) -> None:
        root = self.in_file[0]
        archives = self._reach(root, None, b"", b"")
        for archive in archives:  # The list grows if such a set leads to a further archive.
            members = archive.children[ALL_VARIABLES]
            members.is_set = members.number < 0
            archives += self._reach(members, archive, b"child", ALL_VARIABLES)
        for obj in self.order:
            obj.is_attribute = True
        for obj in self.order:  # This list grows too.
            self._reach_hidden(obj)
        known = len(self.order)
        for obj in self.order[:known]:
            for name, save, restore in self.saveables(obj):
                self._reach_all(save, obj, b"save", name)
                self._reach_all(restore, obj, b"restore", name)
        for obj in self.order[known:]:
            obj.serves_saver = True
        # The loader builds every object, and initializes every resource, whether reachable or not.
        for count, obj in enumerate([obj for obj in self.in_file if obj.number < 0]):
            self._reach_all(obj, root, b"detached", b"#%d" % count)

    def _reach_hidden(self, obj: Object) -> None:
        for variable, name, slot in self.slots(obj):
            self._reach_all(
                slot, variable if variable.number >= 0 else obj, b"slot" + obj.path, name
            )
        for name, target in self.references(obj.proto.dependencies[:]).items():
            self._reach_all(target, obj, b"dependency", name)
        for i, function in enumerate(concrete_functions(obj)):
            for j, target in enumerate(self.captures(function)):
                if target.number < 0:
                    self._reach_all(target, obj, b"capture", b"capture %d.%d" % (i, j))

    def _reach_all(self, start: Object, parent: Object, how: bytes, step: bytes) -> None:
        self._reach(start, parent, how, step, defer_sets=False)

    def _reach(
        self, start: Object, parent: Object | None, how: bytes, step: bytes, defer_sets: bool = True
    ) -> list[Object]:
        """Numbers `start` and its attributes, breadth first. Returns the archives that it met."""
        archives = []
        at = len(self.order)
        self._number(start, parent, how, step)
        while at < len(self.order):
            obj = self.order[at]
            at += 1
            deferred = defer_sets and obj.is_keras_archive
            if deferred:
                archives.append(obj)
            for name, child in obj.children.items():
                if not (deferred and name == ALL_VARIABLES):
                    self._number(child, obj, b"child", name)
        return archives

    def _number(self, obj: Object, parent: Object | None, how: bytes, step: bytes) -> None:
        if obj.number < 0:
            obj.number, obj.parent, obj.step = len(self.order), parent, step
            obj.path = digest("path", parent.path if parent else b"", how, step)
            if obj.path in self._paths:  # Two slots of one name. A path must name one object.
                obj.path = digest("path", obj.path, b"again", b"%d" % obj.number)
            self._paths.add(obj.path)
            self.order.append(obj)


def concrete_functions(obj: Object) -> list[bytes]:
    if obj.kind == "bare_concrete_function":
        return [obj.proto.bare_concrete_function.concrete_function_name]
    return list(obj.proto.function.concrete_functions) if obj.kind == "function" else []
