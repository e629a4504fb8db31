"""Describes a node apart from its edges: its op, its attributes and the functions that they name.

A name that matters only by equality, such as a `shared_name`, is a *symbol*. A label hashes that a
symbol is used, and lists it for the enclosing graph to number.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import large_constants, saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.encoding import Value, digest_parts, encode, encode_parts
from tf_fingerprint_ext.text import quoted

Symbol = tuple[bytes, bytes]  # Its kind, and its name in the file.
GRADIENT, RECURSIVE, INSTANCE, GROUP = b"gradient", b"recursive", b"instance", b"api_implements"
_RULED_ATTRIBUTES = {
    *rules.NUMBERED_ATTRIBUTES,
    *rules.PRESENCE_ATTRIBUTES,
    *rules.SEED_ATTRIBUTES,
    rules.GRADIENT_ATTRIBUTE,
    rules.DATASET_ATTRIBUTE,
}


class Reference(NamedTuple):
    """What the name of a function or op stands for where it is used."""

    value: Value
    symbols: tuple[Symbol, ...] = ()
    has_state: bool = False


@dataclass
class Attribute:
    """It may hold a large constant, so `value` and `encoded` copy it only when they are read."""

    raw: bytes
    key: bytes
    parts: large_constants.Parts = field(
        default_factory=list
    )  # What a label hashes; none if left out.
    symbols: list[Symbol] = field(default_factory=list)
    has_state: bool = False

    @cached_property
    def value(self) -> view.AttrValue:
        return wire.parse(view.AttrEntry, self.raw).value

    @cached_property
    def encoded(self) -> bytes:
        return b"".join(self.parts)


@dataclass(slots=True)
class Label:
    op: bytes
    attributes: dict[bytes, Attribute]
    extra: Value
    digest: bytes
    symbols: tuple[Symbol, ...]
    has_state: bool
    node_name_is: bytes | None  # The kind of symbol that the node's own name is, if any.


class Labeller:
    """Labels the nodes of one MetaGraph. Most attributes and labels recur, so both are cached."""

    def __init__(self, meta: view.MetaGraphDef, reference: Callable[[bytes], Reference]) -> None:
        self._reference = reference
        registered = meta.graph_def.library.registered_gradients
        self._gradients = {g.registered_op_type: g.gradient_func for g in registered}
        custom_resource_ops = {
            op.name: b"shared_name"
            for op in meta.meta_info_def.stripped_op_list.op
            if any(attribute.name == b"shared_name" for attribute in op.attr)
        }
        self._node_name_defaults = custom_resource_ops | rules.NODE_NAME_DEFAULTS
        self._clipboard = large_constants.Clipboard()
        self._entries: dict[bytes, tuple[view.AttrEntry, list[bytes]]] = {}
        self._attributes: dict[bytes, Attribute] = {}
        self._labels: dict[tuple[bytes, tuple[bytes, ...], bytes], Label] = {}

    def entry(self, raw: bytes) -> view.AttrEntry:
        is_large = len(raw) >= large_constants.LARGE
        return wire.parse(view.AttrEntry, raw) if is_large else self._parsed(raw)[0]

    def key(self, raw: bytes) -> bytes:
        return self._parsed(raw)[0].key

    def serialized_value(self, raw: bytes) -> large_constants.Parts:
        lean = self._parsed(raw)[0].value.SerializeToString()
        return self._clipboard.paste(lean, large_constants.ATTR_VALUE)

    def functions(self, raw: bytes) -> list[bytes]:
        """The functions that an attribute names."""
        return [] if saved_model.short_string(raw) else self._parsed(raw)[1]

    def _parsed(self, raw: bytes) -> tuple[view.AttrEntry, list[bytes]]:
        """The entry without its large constants, and the functions that it names."""
        parsed = self._entries.get(raw)
        if parsed is None:
            lean = self._clipboard.cut(raw, large_constants.ATTR_ENTRY)
            parsed = self._entries[raw] = saved_model.read_attribute(lean)
        return parsed

    def label(self, op: bytes, attrs: tuple[bytes, ...], extra: bytes = b"") -> Label:
        """Every function that the op or attributes name must have its reference by now."""
        label = self._labels.get((op, attrs, extra))
        if label is None:
            # Dropped attributes are often all that sets a node apart from one labelled before.
            known = self._attributes
            found = {(a := known.get(raw) or self._attribute(raw)).key: a for raw in attrs}
            kept = {key: found[key] for key in sorted(found) if found[key].parts}
            essence = (op, tuple([attribute.raw for attribute in kept.values()]), extra)
            label = self._labels.get(essence) or self.build(op, kept, extra)
            self._labels[op, attrs, extra] = self._labels[essence] = label
        return label

    def build(self, op: bytes, attributes: dict[bytes, Attribute], extra: Value) -> Label:
        target = self._reference(op)
        symbols, has_state = list(target.symbols), target.has_state
        parts: large_constants.Parts = [b"l%bl" % encode(target.value)]
        for attribute in attributes.values():
            parts += attribute.parts
            symbols += attribute.symbols
            has_state |= attribute.has_state
        default = self._node_name_defaults.get(op)
        parts.append(b"e%be" % encode(extra))
        return Label(
            op,
            attributes,
            extra,
            digest_parts("label", parts),
            tuple(symbols),
            has_state or default is not None,
            None if default in attributes else default,
        )

    def _attribute(self, raw: bytes) -> Attribute:
        short = saved_model.short_string(raw)
        key = short[0] if short else self.key(raw)
        attribute = self._attributes[raw] = Attribute(raw, key)
        if key in rules.DROPPED_ATTRIBUTES:
            return attribute
        if short:
            described = self._describe_string(attribute, short[1])
        elif key in _RULED_ATTRIBUTES or self.functions(raw):
            described = self._describe(attribute, self.entry(raw).value)
        else:
            attribute.parts = [b"l" + encode(key), *encode_parts(self.serialized_value(raw)), b"e"]
            return attribute
        attribute.parts = [] if described is None else [encode([key, described])]
        return attribute

    def _describe(self, attribute: Attribute, value: view.AttrValue) -> Value | None:
        if attribute.key in rules.NUMBERED_ATTRIBUTES and value.HasField("placeholder"):
            raise MalformedError(f"the caller of a function decides its {quoted(attribute.key)}")
        if attribute.key in rules.SEED_ATTRIBUTES:
            attribute.has_state = bool(value.i or value.placeholder)
        if value.HasField("s") and not wire.has_unknown(value):
            return self._describe_string(attribute, value.s)
        return self._value(value, attribute)

    def _describe_string(self, attribute: Attribute, string: bytes) -> Value | None:
        key = attribute.key
        if key in rules.NUMBERED_ATTRIBUTES:
            if not string:
                return None
            attribute.symbols.append((key, string))
            attribute.has_state = key == b"shared_name"
            return [b"anonymous" if string == rules.ANONYMOUS_RESOURCE else b"symbol"]
        if key in rules.PRESENCE_ATTRIBUTES and string:
            return [b"present"]
        if key == rules.GRADIENT_ATTRIBUTE and string in self._gradients:
            attribute.symbols.append((GRADIENT, self._gradients[string]))
            return [b"symbol"]
        if key == rules.GRADIENT_ATTRIBUTE and rules.GENERATED_GRADIENT.fullmatch(string):
            return [b"unsaved", string.partition(b"-")[0]]
        if key == rules.DATASET_ATTRIBUTE and (
            name := rules.GENERATED_DATASET_NAME.fullmatch(string)
        ):
            return [b"dataset", name[1]]
        return view.AttrValue(s=string).SerializeToString()

    def _value(self, value: view.AttrValue, attribute: Attribute) -> Value:
        functions = saved_model.functions_in(value)
        if not functions:
            return value.SerializeToString()
        described: list[Value] = [b"func" if value.HasField("func") else b"list"]
        described += [wire.unknown(value), wire.rest(value.list, "func")]
        for function in functions:
            target = self._reference(function.name)
            attribute.symbols += target.symbols
            attribute.has_state |= target.has_state
            inner = wire.as_map(map(self.entry, function.attr))
            bound = [(key, self._value(inner[key], attribute)) for key in inner]
            described.append([target.value, bound, wire.unknown(function)])
        return described
