"""Sorts the maps in a message, so that it serializes to the bytes that C++ writes."""

import functools
from collections.abc import MutableSequence
from typing import Any

from google.protobuf.message import Message

from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


def sort_maps(message: Message) -> None:
    """Sorts every map by key, in place and at any depth."""
    _MapSorter().sort(message)


@functools.cache
def _types_with_maps() -> dict[str, list[tuple[str, str]]]:
    """For each message type that can hold a map at any depth: those fields, and what each is."""
    found: dict[str, list[tuple[str, str]]] = {}
    types = view.DESCRIPTOR.message_types_by_name
    while True:
        before = sum(map(len, found.values()))
        for name, descriptor in types.items():
            fields = []
            for field in descriptor.fields:
                inner = field.message_type.name if field.message_type else ""
                if field.name == "attr" and not inner:
                    fields.append((field.name, "attributes"))
                elif inner.endswith("Entry"):
                    fields.append((field.name, "map"))
                elif inner in found:
                    fields.append((field.name, "messages"))
            if fields:
                found[name] = fields
        if sum(map(len, found.values())) == before:
            return found


class _MapSorter:
    def __init__(self) -> None:
        self._fields = _types_with_maps()
        self._attributes: dict[bytes, tuple[bytes, bytes]] = {}
        self._attribute_lists: dict[tuple[bytes, ...], list[bytes] | None] = {}
        self._values: dict[bytes, bytes] = {}

    def sort(self, message: Any) -> None:
        name = message.DESCRIPTOR.name
        if name == "StructuredValue":  # These recur, and are costly to walk.
            raw = message.SerializeToString()
            if raw not in self._values:
                self._sort_fields(message, name)
                self._values[raw] = message.SerializeToString()
            elif self._values[raw] != raw:
                message.ParseFromString(self._values[raw])
        else:
            self._sort_fields(message, name)

    def _sort_fields(self, message: Any, name: str) -> None:
        for field, role in self._fields.get(name, ()):
            value = getattr(message, field)
            if role == "attributes":
                self._sort_attributes(value)
            elif isinstance(value, Message):
                if message.HasField(field):
                    self.sort(value)
            elif field in ("node", "node_def"):
                for node in value:
                    self._sort_attributes(node.attr)
            else:
                if role == "map":
                    _sort_entries(value)
                if field == "arg_attr":
                    for entry in value:
                        self._sort_attributes(entry.value.attr)
                elif value and value[0].DESCRIPTOR.name in self._fields:
                    for item in value:
                        self.sort(item)

    def _sort_attributes(self, attributes: MutableSequence[bytes]) -> None:
        raws = tuple(attributes[:])
        if raws not in self._attribute_lists:
            by_key = dict([self._attributes.get(raw) or self._attribute(raw) for raw in raws])
            ordered = [by_key[key] for key in sorted(by_key)]
            self._attribute_lists[raws] = None if tuple(ordered) == raws else ordered
        replacement = self._attribute_lists[raws]
        if replacement is not None:
            attributes[:] = replacement

    def _attribute(self, raw: bytes) -> tuple[bytes, bytes]:
        if short := saved_model.short_string(raw):
            result = self._attributes[raw] = short[0], raw
            return result
        entry, functions = saved_model.read_attribute(raw)
        if functions:
            for function in saved_model.functions_in(entry.value):
                self._sort_attributes(function.attr)
        key = entry.key = entry.key  # C++ writes the key and the value even when they are empty.
        entry.value.SetInParent()
        result = self._attributes[raw] = key, entry.SerializeToString()
        return result


def _sort_entries(entries: Any) -> None:
    """C++ writes the key and the value of an entry even when they are empty."""
    keys = [entry.key for entry in entries if entry.HasField("key") and entry.HasField("value")]
    if len(set(keys)) == len(entries):
        if keys != sorted(keys):
            entries.sort(key=lambda entry: entry.key)
        return
    kind = type(entries[0])
    rebuilt = [kind(key=key, value=value) for key, value in wire.as_map(entries).items()]
    del entries[:]
    entries.extend(rebuilt)
