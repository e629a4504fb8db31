"""TensorFlow's own five hashes, bit for bit, with the forms that earlier releases wrote."""

import re

from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, Fingerprint
from tf_fingerprint_ext.formats import dtypes, large_constants, saved_model, wire
from tf_fingerprint_ext.formats.farmhash import fingerprint64
from tf_fingerprint_ext.formats.map_order import sort_maps
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_LARGE_FILE = 2**22  # In a smaller one, looking for large constants saves too little.
_MASK = 2**64 - 1
_MULTIPLIER = 0xC6A4A7935BD1E995
_UID = re.compile(rb"(.*_|)([0-9]{1,18})", re.DOTALL)


def _cat(first: int, second: int) -> int:
    """TensorFlow's FingerprintCat64."""

    def mix(value: int) -> int:
        value = value * _MULTIPLIER & _MASK
        return value ^ value >> 47

    return mix(mix(first ^ _MULTIPLIER ^ (mix(second) * _MULTIPLIER & _MASK)))


def _values(
    model: view.SavedModel,
    serialized: bytes,
    index: bytes | None,
    clipboard: large_constants.Clipboard,
) -> dict[str, int]:
    meta = model.meta_graphs[0]
    values = (
        fingerprint64(*clipboard.paste(serialized, large_constants.SAVED_MODEL)),
        fingerprint64(*clipboard.paste(_program(meta.graph_def), large_constants.GRAPH)),
        _signature_hash(meta, with_keys=True),
        _object_hash(meta.object_graph_def),
        0 if index is None else fingerprint64(index),
    )
    return dict(zip(NATIVE_FIELDS, values, strict=True))


class NativeHashes:
    @wire.memory_errors()
    def __init__(self, graph_file: bytes, index: bytes | None) -> None:
        self._graph_file = graph_file
        self._clipboard = large_constants.Clipboard()
        is_large = len(graph_file) > _LARGE_FILE
        lean = (
            self._clipboard.cut(graph_file, large_constants.SAVED_MODEL) if is_large else graph_file
        )
        self._model = saved_model.read_saved_model(lean)
        sort_maps(self._model)
        self.values = _values(self._model, self._model.SerializeToString(), index, self._clipboard)

    @wire.memory_errors()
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
            forms = [fingerprint64(self._graph_file)]
            if producer == 0:
                graph = self._clipboard.paste(
                    meta.graph_def.SerializeToString(), large_constants.GRAPH
                )
                forms.append(fingerprint64(*graph))
            return forms
        if name == "signature_def_hash":
            return [_signature_hash(meta, with_keys=False)]
        return []


def _program(original: view.GraphDef) -> bytes:
    graph = view.GraphDef(
        node=original.node,
        library=view.FunctionDefLibrary(),
        version=original.version,
        versions=view.VersionDef(),
    )
    if original.HasField("debug_info"):
        graph.debug_info.CopyFrom(original.debug_info)
    for node in graph.node:
        if node.op not in ops.CALLS and node.op != b"Const":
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
    return graph.SerializeToString() + wire.unknown(original)


def _entry(key: bytes, value: view.AttrValue) -> bytes:
    return view.AttrEntry(key=key, value=value).SerializeToString()


def _signature_hash(meta: view.MetaGraphDef, with_keys: bool) -> int:
    result = 0
    for entry in meta.signature_def:
        if with_keys:
            result = _cat(result, fingerprint64(entry.key))
        result = _cat(result, fingerprint64(entry.value.SerializeToString()))
    return result


def _object_hash(objects: view.SavedObjectGraph) -> int:
    by_uid: dict[int, view.ConcreteFunctionEntry] = {}
    for entry in objects.concrete_functions:
        if match := _UID.fullmatch(entry.key):
            by_uid.setdefault(int(match[2]), entry)
    result = 0
    for uid, entry in sorted(by_uid.items()):
        result = _cat(result, fingerprint64(entry.key.removesuffix(b"%d" % uid)))
        result = _cat(result, fingerprint64(entry.value.SerializeToString()))
    return result
