"""Reads the nodes of a MetaGraph as steps: what each one means, in an order in which they run."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from tf_fingerprint_ext.comparison.equivalence import registry
from tf_fingerprint_ext.comparison.equivalence.terms import (
    Operation,
    Pool,
    Shape,
    Traits,
    UnprovableError,
    Where,
)
from tf_fingerprint_ext.effects.op_table import OPS, UNLISTED, Nature
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.graph.ops import ARGUMENT
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import labels, rules
from tf_fingerprint_ext.scheme.encoding import encode
from tf_fingerprint_ext.scheme.functions import Function
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.text import printable, quoted


def attribute_text(value: view.AttrValue) -> str | None:
    """A plain attribute as one word of `registry.DEFAULTS`; None for any other."""
    kind = value.WhichOneof("value")
    if kind in ("b", "i", "f", "type"):
        return str(int(getattr(value, kind)))
    if kind == "s" and len(value.s) < 100:
        return quote_from_bytes(value.s, safe="")
    if kind == "shape" and value.shape.unknown_rank:
        return "?"
    if kind == "list" and all(field.name in ("i", "f") for field, _ in value.list.ListFields()):
        return "[" + ",".join(map(str, [*value.list.i, *value.list.f])) + "]"
    return None


def is_default(op: bytes, key: bytes, value: view.AttrValue) -> bool:
    default = defaults().get((op, key))
    return default is not None and default == attribute_text(value)


def output_number(op: bytes, port: bytes, attributes: Mapping[bytes, view.AttrValue]) -> int | None:
    """The position among all of a node's outputs of what a function calls `name:index`."""
    name, _, index = port.partition(b":")
    if not (index.isdigit() and len(index) < 10):
        return None
    if op not in outputs():
        return int(index)
    first = 0
    for output in outputs()[op]:
        output_name, _, length_key = output.partition(b"*")
        length = 1
        if length_key:
            value = attributes.get(length_key)
            if value is None:
                default = defaults().get((op, length_key), "")
                length = int(default) if default.isdigit() else 0
            else:
                length = value.i or len(value.list.type)
        if output_name == name:
            return first + int(index) if int(index) < length else None
        first += length
    return None


@functools.cache
def defaults() -> dict[tuple[bytes, bytes], str]:
    return {(op, key): text.decode() for op, key, text in _rows(registry.DEFAULTS)}


@functools.cache
def outputs() -> dict[bytes, list[bytes]]:
    return {op: names.split(b",") for op, _, names in _rows(registry.OUTPUTS)}


def _rows(table: bytes) -> list[tuple[bytes, bytes, bytes]]:
    """A word `key=value` holds for each op that follows it."""
    rows = []
    key = value = b""
    for word in table.split():
        if b"=" in word:
            key, _, value = word.partition(b"=")
        else:
            rows.append((word, key, value))
    return rows


CALL = b"<call>"
CONTROL_FLOW = {
    b"If": b"If",
    b"StatelessIf": b"If",
    b"Case": b"Case",
    b"StatelessCase": b"Case",
    b"While": b"While",
    b"StatelessWhile": b"While",
    **dict.fromkeys(ops.CALLS, CALL),
}
V1_FLOW_OPS = frozenset(
    prefix + op
    for prefix in (b"", b"Ref")
    for op in (b"Switch", b"Merge", b"Enter", b"Exit", b"NextIteration")
)

# These serve tracing, gradients, display or scheduling. Names of resources are followed instead.
_IGNORED = frozenset(
    b"""_acd_function_control_output _collective_manager_ids _construction_context
    _gradient_op_type _has_manual_control_dependencies _input_shapes _lower_using_switch_merge
    _num_original_outputs _original_func_name _output_shapes _read_only_resource_inputs
    allowed_devices container shared_name use_node_name_sharing""".split()
)
# The operands and bodies of a call, branch or loop say all that these do.
_IMPLIED = frozenset({b"T", b"Tin", b"Tout", b"output_shapes"})
_TWINS = (b"forward_function_name", b"backward_function_name")


@dataclass(frozen=True, slots=True)
class Meaning:
    op: bytes  # CALL for any call, and one name for the stateful and stateless form of an op.
    operation: Operation
    nature: Nature
    attributes: dict[bytes, view.AttrValue]
    functions: tuple[bytes, ...]
    shapes: tuple[Shape, ...]  # Of its outputs, as far as they are declared.
    is_seeded: bool


class Step(NamedTuple):
    node: Node
    meaning: Meaning
    inputs: list[tuple[Node, int]]
    where: Where


class Plan(NamedTuple):
    steps: list[Step]
    has_v1_flow: bool


@dataclass(frozen=True)
class Routine:
    """A function, ready to be followed."""

    name: bytes
    traits: Traits  # Empty unless its attributes can change how it runs.
    siblings: list[bytes]  # The functions that Grappler may run in its place.
    arguments: list[Node]
    claims: list[tuple[Shape, ...]]  # The shapes that it takes each argument to have.
    plan: Plan
    outputs: list[tuple[Node, int]]
    awaited: list[Node]
    is_stateful: bool


class Steps:
    def __init__(self, form: CanonicalForm, pool: Pool) -> None:
        self.library, self._pool = form.code.library, pool
        self._protos = {f.signature.name: f for f in form.meta.graph_def.library.function}
        self._meanings: dict[int, Meaning] = {}
        self._ports: dict[tuple[int, bytes], int] = {}
        self._routines: dict[bytes, Routine] = {}
        self._shapes: dict[bytes, tuple[Shape, ...]] = {}

    def meaning(self, node: Node) -> Meaning:
        found = self._meanings.get(id(node.label))  # The library keeps every label alive.
        if found is None:
            found = self._meanings[id(node.label)] = self._read(node)
        return found

    def _read(self, node: Node) -> Meaning:
        op, nature = CONTROL_FLOW.get(node.op, node.op), OPS.get(node.op, UNLISTED).nature
        attributes = {key: a.value for key, a in node.label.attributes.items()}
        functions = []
        if node.op in self.library:
            if node.op in OPS:
                raise UnprovableError(f"has a function with the name of the op {quoted(node.op)}")
            op, nature, functions = CALL, Nature.STATEFUL, [node.op]
        if nature is Nature.UNTRACKED or (op in OPS and op.startswith(b"_")):
            raise UnprovableError(f"uses the op {printable(op)}, which a proof cannot follow")
        if node.extra and wire.has_unknown(wire.parse(view.NodeDef, node.extra)):
            raise UnprovableError(f"has a field in node {quoted(node.name)} that is unknown here")
        traits: list[tuple[bytes, bytes]] = []
        for key, value in attributes.items():
            if value.HasField("placeholder"):
                raise UnprovableError(f"leaves an attribute of {quoted(node.name)} to a caller")
            if named := saved_model.functions_in(value):
                functions += [function.name for function in named]
                settings = [self._settings(node, function) for function in named]
                traits += [(key, encode(settings))] if op != CALL or any(settings) else []
            elif not self._is_ignored(node, key, value):
                traits.append((key, value.SerializeToString()))
        if op == CALL and len(functions) != 1:
            raise UnprovableError(f"names no one function in the call {quoted(node.name)}")
        return Meaning(
            op,
            self._pool.operation(op, tuple(traits)),
            nature,
            attributes,
            tuple(functions),
            self._declared(node.label, b"_output_shapes"),
            any(attributes[key].i for key in rules.SEED_ATTRIBUTES if key in attributes),
        )

    def config(self, node: Node) -> Traits:
        """The runtime options of a call, which count only if it is not inlined."""
        value = wire.as_map(map(self.library.labeller.entry, node.attrs)).get(b"config_proto")
        options = b"" if value is None else saved_model.without_host_options(value.s)
        return ((b"config_proto", options),) if options else ()

    def _settings(self, node: Node, function: view.NameAttrList) -> list[tuple[bytes, bytes]]:
        """The attributes with which a node names a function."""
        values = wire.as_map(map(self.library.labeller.entry, function.attr))
        if any(v.HasField("placeholder") or saved_model.functions_in(v) for v in values.values()):
            raise UnprovableError(f"hands one function to another in {quoted(node.name)}")
        return [(key, value.SerializeToString()) for key, value in values.items()]

    def _is_ignored(self, node: Node, key: bytes, value: view.AttrValue) -> bool:
        op = node.op
        if key in _IGNORED or op == b"Const" or (op in CONTROL_FLOW and key in _IMPLIED):
            return True
        if op in self.library:
            return key == b"_disable_call_shape_inference"
        is_display_name = key == rules.DATASET_ATTRIBUTE and b"Dataset" in op
        return is_display_name or is_default(op, key, value)

    def _declared(self, label: labels.Label, key: bytes) -> tuple[Shape, ...]:
        attribute = label.attributes.get(key)
        if attribute is None:
            return ()
        if attribute.raw not in self._shapes:
            self._shapes[attribute.raw] = tuple(map(saved_model.dims, attribute.value.list.shape))
        return self._shapes[attribute.raw]

    def port(self, node: Node, port: bytes) -> int:
        key = id(node.label), port
        if key not in self._ports:
            self._ports[key] = self._read_port(node, port)
        return self._ports[key]

    def _read_port(self, node: Node, port: bytes) -> int:
        if not port or (port.isdigit() and len(port) < 10):
            return int(port or 0)
        if node.op in self.library:  # The library has put the output's number for its name.
            return int(port.partition(b":")[0])
        number = output_number(node.op, port, self.meaning(node).attributes)
        if number is None:
            raise UnprovableError(f"reads {quoted(port)}, which {quoted(node.name)} does not have")
        return number

    def plan(
        self, function: bytes | None, roots: Iterable[Node], fed: Collection[tuple[Node, int]] = ()
    ) -> Plan:
        """The roots and all that they need, each after its inputs but for a loop's back edge."""
        steps: list[Step] = []
        is_placed: dict[Node, bool] = {}
        later = list(roots)[::-1]
        pending: list[Node | Step] = []
        while pending or later:
            item = pending.pop() if pending else later.pop()
            if isinstance(item, Step):
                is_placed[item.node] = True
                steps.append(item)
            elif item not in is_placed and item.op != ARGUMENT:
                is_placed[item] = False
                inputs = [(source, self.port(source, port)) for source, port in item.inputs]
                pending.append(Step(item, self.meaning(item), inputs, Where(function, item.name)))
                sources = [edge[0] for edge in inputs if edge not in fed] + item.controls
                for source in reversed(sources):
                    if source.op in rules.BACK_EDGE_OPS and source not in item.controls:
                        later.append(source)
                    elif is_placed.get(source) is False:
                        raise UnprovableError(f"has a cycle through {quoted(source.name)}")
                    else:
                        pending.append(source)
        return Plan(steps, any(step.node.op in V1_FLOW_OPS for step in steps))

    def routine(self, name: bytes) -> Routine:
        if name not in self._routines:
            self._routines[name] = self._read_routine(self.library.function(name))
        return self._routines[name]

    def _read_routine(self, function: Function) -> Routine:
        proto = self._protos[function.name]
        signature = proto.signature
        if signature.attr or wire.has_unknown(proto):
            raise UnprovableError(f"leaves the types of {quoted(function.name)} to its callers")
        arguments, nodes = (
            function.nodes[: len(signature.input_arg)],
            function.nodes[len(signature.input_arg) :],
        )
        returns = wire.as_map(proto.control_ret)
        names = {returns[key] for key in signature.control_output if key in returns}
        awaited = [node for node in nodes if node.name in names]
        # TensorFlow may run a stateful op although nothing waits for it.
        stateful = [n for n in nodes if OPS.get(n.op, UNLISTED).nature is not Nature.PURE]
        roots = [*(node for node, _ in function.outputs), *awaited, *stateful]
        siblings = self._siblings(function)
        return Routine(
            function.name,
            self._traits(
                function,
                arguments,
            ),
            siblings,
            arguments,
            self._claims(function, arguments),
            self.plan(function.name, roots),
            [(node, self.port(node, port)) for node, port in function.outputs],
            awaited,
            signature.is_stateful,
        )

    def _claims(self, function: Function, arguments: list[Node]) -> list[tuple[Shape, ...]]:
        listed = self._declared(function.header, b"_input_shapes")
        claims: list[tuple[Shape, ...]] = []
        for i, argument in enumerate(arguments):
            shapes = (*self._declared(argument.label, b"_output_shapes"), *listed[i : i + 1])
            claims.append(tuple({shape: 0 for shape in shapes if shape is not None}))
        return claims

    def _traits(self, function: Function, arguments: list[Node]) -> Traits:
        header = function.header.attributes
        traits = [
            (key, b"" if key in (labels.GROUP, *_TWINS) else attribute.value.SerializeToString())
            for key, attribute in header.items()
            if key not in _IGNORED and (labels.GROUP in header or key.startswith(b"_"))
        ]
        traits += [
            (b"%b of argument %d" % (key, i), attribute.value.SerializeToString())
            for i, argument in enumerate(arguments)
            for key, attribute in argument.label.attributes.items()
            if key not in _IGNORED
        ]
        return tuple(traits)

    def _siblings(self, function: Function) -> list[bytes]:
        """Grappler swaps a forward or backward function only for another of its kind."""
        group = function.header.attributes.get(labels.GROUP)
        if group is None:
            return []

        def role(member: Function) -> list[bool]:
            return [key in member.header.attributes for key in _TWINS]

        members = self.library.group(group.value.s)
        return [f.name for f in members if f is not function and role(f) == role(function)]
