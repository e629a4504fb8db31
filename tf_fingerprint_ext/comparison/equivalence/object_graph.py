"""A TF2 model as `tf.saved_model.load` runs it: through its objects, not its top-level graph."""

from collections.abc import Hashable, Sequence
from functools import partial

from tf_fingerprint_ext.comparison.equivalence.evaluation import EntryPoint, Evaluator, given, trait
from tf_fingerprint_ext.comparison.equivalence.operators import Evaluated, Frame, Operators
from tf_fingerprint_ext.comparison.equivalence.resources import VARIABLE
from tf_fingerprint_ext.comparison.equivalence.steps import Plan
from tf_fingerprint_ext.comparison.equivalence.terms import (
    After,
    Operand,
    Term,
    TermKind,
    Traits,
    UnprovableError,
    Where,
    join,
)
from tf_fingerprint_ext.comparison.equivalence.trampoline import run
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.graph import find
from tf_fingerprint_ext.scheme.object_tree import Object, concrete_functions
from tf_fingerprint_ext.text import quoted

_BUILT_IN_CLASSES = (b"", b"tf.StaticHashTable", b"tf.TrackableConstant")
_ALL_TENSORS = b".TENSORS"  # The name of the saveable that stands for `_serialize_to_tensors`.


class ObjectGraph:
    def __init__(self, operators: Operators) -> None:
        self._operators, self._source, self._terms = operators, operators.source, operators.terms
        self._code, self._checkpoint = self._source.form.code, self._source.form.checkpoint
        self._tree = self._code.tree
        self._handles: dict[Object, Operand] = {}

    def stages(self) -> list[EntryPoint]:
        """The loader creates the resources, restores the checkpoint, and then initializes them."""
        if self._checkpoint.fallback:
            raise UnprovableError("has a checkpoint whose objects are not the model's own")
        for obj, binding in self._checkpoint.bindings.items():
            if binding.registered_saver.name or obj.proto.registered_saver:
                raise UnprovableError(f"leaves it to Python code to restore '{obj}'")
        resources = [obj for obj in self._tree.in_file if obj.kind == "resource"]
        stages = []
        for obj in resources:
            name = self._method(obj, b"_create_resource")
            stages.append(EntryPoint([self._plan(name)], partial(self._create, obj, name)))
        restorers = [
            self._plan(self._only_trace(restore))
            for obj in self._checkpoint.bindings
            for _, _, restore in self._tree.saveables(obj)
        ]
        stages.append(EntryPoint(restorers, self._restore))
        for obj in resources:
            name = self._method(obj, b"_initialize")
            stages.append(EntryPoint([self._plan(name)], partial(self._initialize, name)))
        return stages

    def _create(self, obj: Object, name: bytes, evaluator: Evaluator) -> Evaluated:
        outcome = self._call(name, [], evaluator)
        if outcome.values:
            self._handles[obj] = Operand(*outcome.values[0][:2])
        return Evaluated(self._operators.all_done(outcome.values, outcome.done))

    def _initialize(self, name: bytes, evaluator: Evaluator) -> Evaluated:
        outcome = self._call(name, [], evaluator)
        return Evaluated(self._operators.all_done(outcome.values, outcome.done))

    def _restore(self, evaluator: Evaluator) -> Evaluated:
        done: After = None
        assign = self._terms.operation(b"AssignVariableOp")
        for obj, binding in self._checkpoint.bindings.items():
            keys = {attribute.name: attribute.checkpoint_key for attribute in binding.attributes}
            saveables = self._tree.saveables(obj)
            if len(keys) < len(binding.attributes) or len(saveables) > (obj.kind != "variable"):
                raise UnprovableError(f"restores '{obj}' in a way that a proof cannot follow")
            if obj.kind == "variable" and b"VARIABLE_VALUE" in keys:
                stored = self._source.stored(self._terms, keys[b"VARIABLE_VALUE"])
                operands, where = [self._capture(obj), stored], stored.term.where
                outcome = self._operators.make(assign, operands, None, evaluator.frame, where)
                done = join(done, outcome.done)
            for name, save, restore in saveables if keys else ():
                needed = self._keys(obj, name, keys, save, restore, evaluator)
                operands = [self._source.stored(self._terms, key) for key in needed]
                outcome = self._call(self._only_trace(restore), operands, evaluator)
                done = self._operators.all_done(outcome.values, join(done, outcome.done))
        return Evaluated(done)

    def _keys(
        self,
        obj: Object,
        name: bytes,
        keys: dict[bytes, bytes],
        save: Object,
        restore: Object,
        evaluator: Evaluator,
    ) -> list[bytes]:
        """The tensors that a restore function takes."""
        refusal = UnprovableError(f"restores '{obj}' in a way that a proof cannot follow")
        if name == _ALL_TENSORS:
            positional = _parts(
                self._trace(self._only_trace(restore)).canonicalized_input_signature
            )[0]
            names = [*_fields(positional[0])] if len(positional) == 1 else []
            if sorted(keys) != names:
                raise refusal
            return [keys[name] for name in names]
        # An older kind of save function returns a name, a slice and a tensor for each of them.
        prefix = given(self._terms, b"checkpoint key", 0, [()])
        saved = self._call(
            self._only_trace(save), [prefix], evaluator, Frame(entry=object())
        ).values
        needed = []
        for key, part in zip(saved[::3], saved[1::3], strict=False):
            suffix = [b""] if key.term is prefix.term else self._suffix(key.term, prefix.term)
            if name not in keys or not suffix or self._source.strings(part.term) != [b""]:
                raise refusal
            needed.append(keys[name] + suffix[0])
        return needed

    def _suffix(self, key: Term, prefix: Term) -> list[bytes] | None:
        is_sum = key.operation.op in (b"Add", b"AddV2") and len(key.inputs) == 2
        return (
            self._source.strings(key.inputs[1][0])
            if is_sum and key.inputs[0][0] is prefix
            else None
        )

    def signatures(self) -> dict[bytes, EntryPoint]:
        objects = self._tree.in_file
        held = objects[0].children.get(b"signatures") if objects else None
        return {key: self._signature(obj) for key, obj in (held.children if held else {}).items()}

    def _signature(self, obj: Object) -> EntryPoint:
        name, bare = self._only_trace(obj), obj.proto.bare_concrete_function
        trace = self._trace(name)
        positional, specs = _parts(trace.canonicalized_input_signature)
        if positional or len(specs) != len(bare.argument_keywords) or not _are_tensors(specs):
            raise UnprovableError(f"takes other arguments than named tensors in '{obj}'")
        operands, interface = [], list(self._defaults(bare.function_spec))
        for key, (alias, value) in zip(bare.argument_keywords, specs.items(), strict=True):
            spec = value.tensor_spec_value
            operands.append(given(self._terms, key, spec.dtype, [saved_model.dims(spec.shape)]))
            interface.append(trait("input", key, (None, operands[-1].term.operation)))
            if alias != key:  # A key that is no Python name has a second one, which is.
                interface.append(trait("other name of the input", key, alias))
        results = _fields(trace.output_signature)
        if results and _are_tensors(results):
            for key, value in results.items():
                interface.append(trait("output", key, (None, value.tensor_spec_value.dtype, False)))
        else:
            interface.append(
                (b"the outputs", self._code.structures.canonical(trace.output_signature))
            )
        by_name = {
            pair.key: pair.value for pair in bare.function_spec.fullargspec.named_tuple_value.values
        }
        named = len(_items(by_name.get(b"args", view.StructuredValue())))
        by_position = max(named, bare.allowed_positional_arguments)
        follow = partial(self._call, name, operands)
        return EntryPoint([self._plan(name)], follow, tuple(interface), by_position)

    def _defaults(self, spec: view.FunctionSpec) -> Traits:
        found: list[tuple[bytes, Hashable]] = [
            (b"the default arguments", self._code.structures.canonical(pair.value))
            for pair in spec.fullargspec.named_tuple_value.values
            if pair.key in (b"defaults", b"kwonlydefaults")
            and (_items(pair.value) or _fields(pair.value))
        ]
        return tuple(found)

    def _call(
        self,
        name: bytes,
        operands: Sequence[Operand],
        evaluator: Evaluator,
        frame: Frame | None = None,
    ) -> Evaluated:
        captured = [self._capture(obj) for obj in self._tree.captures(name)]
        return run(evaluator.call(name, [*operands, *captured], frame or evaluator.frame))

    def _capture(self, obj: Object) -> Operand:
        proto, resources = obj.proto, self._operators.resources
        if proto.registered_name not in _BUILT_IN_CLASSES:
            raise UnprovableError(f"leaves it to Python code to build '{obj}'")
        if obj.kind == "constant":
            node = find(self._code.main.nodes, proto.constant.operation)
            return self._source.constant(self._terms, node, Where(None, node.name))
        if obj.kind == "asset":
            return self._source.asset(self._terms, self._code.asset_name(obj))
        if obj.kind == "variable" and obj in self._checkpoint.bindings:
            shape, where = saved_model.dims(proto.variable.shape), Where(None, proto.variable.name)
            return Operand(resources.variable(obj, VARIABLE, proto.variable.dtype, shape, where))
        if obj in self._handles:
            handle = self._handles[obj]
            is_state = handle.term.kind is TermKind.STATE
            return Operand(resources.frozen.get(handle.term, handle.term)) if is_state else handle
        raise UnprovableError(f"uses '{obj}', whose value a proof cannot tell")

    def _plan(self, name: bytes) -> Plan:
        return self._source.steps.routine(name).plan

    def _trace(self, name: bytes) -> view.SavedConcreteFunction:
        if name not in self._tree.functions:
            raise UnprovableError(f"does not say how to call {quoted(name)}")
        return self._tree.functions[name]

    def _method(self, obj: Object, name: bytes) -> bytes:
        if name not in obj.children:
            raise UnprovableError(f"has no function {quoted(name)} for the resource '{obj}'")
        return self._only_trace(obj.children[name])

    def _only_trace(self, obj: Object) -> bytes:
        names = concrete_functions(obj)
        if len(names) != 1:
            raise UnprovableError(f"has no single function for '{obj}'")
        return names[0]


def _items(value: view.StructuredValue) -> list[view.StructuredValue]:
    return [*value.tuple_value.values, *value.list_value.values]


def _fields(value: view.StructuredValue) -> dict[bytes, view.StructuredValue]:
    return wire.as_map(value.dict_value.fields)


def _parts(
    arguments: view.StructuredValue,
) -> tuple[list[view.StructuredValue], dict[bytes, view.StructuredValue]]:
    """The positional and the named arguments of a trace."""
    pair = _items(arguments)
    return (_items(pair[0]), _fields(pair[1])) if len(pair) == 2 else ([arguments], {})


def _are_tensors(values: dict[bytes, view.StructuredValue]) -> bool:
    return all(value.HasField("tensor_spec_value") for value in values.values())
