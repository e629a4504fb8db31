"""TensorFlow's own five hashes, bit for bit, with the forms that earlier releases wrote."""

import functools
import re
from collections.abc import MutableSequence
from typing import Any

import farmhash
from google.protobuf.message import Message

from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, Fingerprint
from tf_fingerprint_ext.formats import dtypes, saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_MASK = 2**64 - 1
_MULTIPLIER = 0xC6A4A7935BD1E995
_UID = re.compile(rb"(.*_|)([0-9]{1,18})", re.DOTALL)


def _hash(data: bytes) -> int:
    return int(farmhash.Fingerprint64(data))


def _cat(first: int, second: int) -> int:
    """TensorFlow's FingerprintCat64."""

    def mix(value: int) -> int:
        value = value * _MULTIPLIER & _MASK
        return value ^ value >> 47

    return mix(mix(first ^ _MULTIPLIER ^ (mix(second) * _MULTIPLIER & _MASK)))


class NativeHashes:
    def __init__(self, graph_file: bytes, index: bytes | None) -> None:
        self._graph_file = graph_file
        self._model = saved_model.read_saved_model(graph_file)
        _MapSorter().sort(self._model)
        meta = self._model.meta_graphs[0]
        values = (
            _hash(self._model.SerializeToString()),
            _program_hash(meta.graph_def),
            _signature_hash(meta, with_keys=True),
            _object_hash(meta.object_graph_def),
            0 if index is None else _hash(index),
        )
        self.values = dict(zip(NATIVE_FIELDS, values, strict=True))

    def mismatches(self, recorded: Fingerprint) -> list[str]:
        """The fields whose recorded value no release of TensorFlow computes for these files."""
        return [
            name
            for name, value in self.values.items()
            if getattr(recorded, name) != value
            and getattr(recorded, name) not in self._earlier_forms(name, recorded.version.producer)
        ]

    def _earlier_forms(self, name: str, producer: int) -> list[int]:
        meta = self._model.meta_graphs[0]
        if name == "saved_model_checksum":
            graph_only = [_hash(meta.graph_def.SerializeToString())] if producer == 0 else []
            return [_hash(self._graph_file), *graph_only]
        if name == "signature_def_hash":
            return [_signature_hash(meta, with_keys=False)]
        return []


def _program_hash(original: view.GraphDef) -> int:
    graph = view.GraphDef(
        node=original.node,
        library=view.FunctionDefLibrary(),
        version=original.version,
        versions=view.VersionDef(),
    )
    if original.HasField("debug_info"):
        graph.debug_info.CopyFrom(original.debug_info)
    for node in graph.node:
        if node.op not in saved_model.CALL_OPS and node.op != b"Const":
            continue
        attributes = saved_model.attributes(node)
        if node.op != b"Const":
            if b"f" in attributes and (match := _UID.fullmatch(attributes[b"f"].func.name)):
                attributes[b"f"].func.name = match[0].removesuffix(b"%d" % int(match[2]))
            if b"config_proto" in attributes:
                attributes[b"config_proto"].s = b""
        elif (
            b"value" in attributes
            and attributes.get(b"dtype", view.AttrValue()).type == dtypes.STRING
        ):
            attributes[b"value"].Clear()
        else:
            continue
        node.attr[:] = [_entry(key, value) for key, value in attributes.items()]
    return _hash(graph.SerializeToString() + wire.unknown(original))


def _entry(key: bytes, value: view.AttrValue) -> bytes:
    return view.AttrEntry(key=key, value=value).SerializeToString()


def _signature_hash(meta: view.MetaGraphDef, with_keys: bool) -> int:
    result = 0
    for entry in meta.signature_def:
        if with_keys:
            result = _cat(result, _hash(entry.key))
        result = _cat(result, _hash(entry.value.SerializeToString()))
    return result


def _object_hash(objects: view.SavedObjectGraph) -> int:
    by_uid: dict[int, view.ConcreteFunctionEntry] = {}
    for entry in objects.concrete_functions:
        if match := _UID.fullmatch(entry.key):
            by_uid.setdefault(int(match[2]), entry)
    result = 0
    for uid, entry in sorted(by_uid.items()):
        result = _cat(result, _hash(entry.key.removesuffix(b"%d" % uid)))
        result = _cat(result, _hash(entry.value.SerializeToString()))
    return result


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
    """Rewrites a message in place so that it serializes as C++ does: every map sorted by key."""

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
        entry, functions = saved_model.read_attribute(raw)
        for function in saved_model.functions_in(entry.value) if functions else ():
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
