"""Finds the code and files in the metadata from which Keras 2 rebuilds a SavedModel's layers.

A class that Keras does not know is no effect here, as it is rebuilt from the graph.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from tf_fingerprint_ext.effects import keras_code
from tf_fingerprint_ext.errors import MalformedError, ProblemError
from tf_fingerprint_ext.formats import layout, wire
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.graph.ops import FILE_READ, PYTHON
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.keras_classes import is_object
from tf_fingerprint_ext.scheme.keras_config import objects_in
from tf_fingerprint_ext.scheme.keras_names import layers_of, settings_of
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import changed_meanwhile
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

NODES = 1  # A field of SavedMetadata.
_NODE_ID, _NODE_PATH, _IDENTIFIER, METADATA = 2, 3, 4, 5  # The fields of its SavedObject.
_VARINT, _BYTES = 0, 2
# JSON can spell a class or a setting only outright or with an escape.
_HINTS = (
    b"\\u00",
    b"vocabulary",
    *map(str.encode, (*keras_code.RUN_CODE, *keras_code.FILE_SETTINGS)),
)
_UNREADABLE = Effect(PYTHON, "unreadable layers", "the Keras metadata")
WIRED_MODELS = ("Functional", "Sequential")
_KEEP_THEIR_NAMES = (b"_tf_keras_layer", b"_tf_keras_network", b"_tf_keras_sequential")


def metadata_effects(
    forms: Sequence[CanonicalForm], snapshot: Snapshot, files: Mapping[str, FileDigest]
) -> list[Effect]:
    """Before TensorFlow 2.5 the metadata was in the objects, and Keras still looks there."""
    objects = (obj for form in forms for obj in form.meta.object_graph_def.nodes)
    texts = [obj.user_object.metadata for obj in objects]
    data, file = b"", files.get(layout.KERAS_METADATA)
    if file is not None:
        if file.size > limits.CONFIG_BYTES:
            return [_UNREADABLE]
        data = _read_as_hashed(snapshot, file)
    try:
        nodes = _fields(data, NODES)
        listed = [_last(node, METADATA) for node in nodes]
        entries = [json.loads(text.decode()) for text in texts if _is_suspect(text)]
        if any(map(_is_suspect, listed)):
            parsed = [json.loads(text.decode()) for text in listed]
            _drop_unread_vocabularies(nodes, parsed, forms[0].meta.object_graph_def.nodes)
            entries += parsed
    except (MalformedError, ValueError, RecursionError):
        return [_UNREADABLE]
    return sorted({effect for obj in objects_in(entries) for effect in _effects(obj)})


def without_optimizer(snapshot: Snapshot, files: Mapping[str, FileDigest]) -> object:
    """It is equal for two files that differ only in the optimizer, and None if it is unknown."""
    file = files[layout.KERAS_METADATA]
    if file.size > limits.CONFIG_BYTES:
        return None
    entries = []
    try:
        for node in _fields(_read_as_hashed(snapshot, file), NODES):
            entry, identifier = json.loads(_last(node, METADATA).decode()), _last(node, _IDENTIFIER)
            entry.get("training_config", {}).pop("optimizer_config", None)
            # The optimizer's variables come before the metrics, and so shift their numbers.
            is_metric = identifier == b"_tf_keras_metric"
            number = None if is_metric else _fields(node, _NODE_ID, _VARINT)
            entries.append((number, identifier, _last(node, _NODE_PATH), json.dumps(entry)))
    except (MalformedError, ProblemError, ValueError, AttributeError, TypeError, RecursionError):
        return None
    return entries


def _read_as_hashed(snapshot: Snapshot, file: FileDigest) -> bytes:
    data = snapshot.read(layout.KERAS_METADATA)
    if hashing.digest_data(data) != file.digest:
        raise ProblemError(changed_meanwhile(layout.KERAS_METADATA))
    return data


def _is_suspect(text: bytes) -> bool:
    return bool(text) and any(hint in text for hint in _HINTS)


def _fields(message: bytes, number: int, wire_type: int = _BYTES) -> list[Any]:
    fields: Any = UnknownFieldSet(wire.parse(view.Empty, message))
    return [f.data for f in fields if (f.field_number, f.wire_type) == (number, wire_type)]


def _last(message: bytes, number: int) -> bytes:
    return bytes([b"", *_fields(message, number)][-1])


def _drop_unread_vocabularies(
    nodes: list[bytes], parsed: list[Any], objects: Sequence[view.SavedObject]
) -> None:
    """A model's entry has a copy of each layer's, which keeps the path of what became an asset.

    Keras never builds a Sequential model's copies. It builds a Functional model's copy unless the
    model has a layer of that name, and a layer that another one holds gets its name from that one.
    """
    ids = [[0, *_fields(node, _NODE_ID, _VARINT)][-1] for node in nodes]
    entries = {i: e for i, e in zip(ids, parsed, strict=True) if is_object(e)}
    models = {i: e for i, e in entries.items() if e["class_name"] in WIRED_MODELS}
    if len(set(ids)) < len(ids) or max(ids) >= len(objects):
        return

    def children(i: int) -> list[int]:
        return [child.node_id for child in objects[i].children]

    held = walks.closure((c for i in ids if i not in models for c in children(i)), children)
    names = {
        i: entries[i].get("name")
        for i, node in zip(ids, nodes, strict=True)
        if i in entries and i not in held and _last(node, _IDENTIFIER) in _KEEP_THEIR_NAMES
        if entries[i].get("name") == settings_of(entries[i]).get("name")
    }
    for i, model in models.items():
        for obj in objects_in([model.get("model_config")]):  # A further copy, which nothing reads.
            settings_of(obj).pop("vocabulary", None)
        layers = [child for child in objects[i].children if child.local_name.startswith(b"layer-")]
        if any(child.local_name != b"layer-%d" % n for n, child in enumerate(layers)):
            continue
        built = {name for child in layers if type(name := names.get(child.node_id)) is str}
        for copy in layers_of(model) or ():
            is_built = type(copy.get("name")) is str and copy["name"] in built
            if is_built or model["class_name"] == "Sequential":
                for obj in objects_in(copy):
                    settings_of(obj).pop("vocabulary", None)


def _effects(obj: dict[str, Any]) -> Iterator[Effect]:
    name, op = settings_of(obj).get("name"), obj["class_name"]
    layer = f"layer {quoted(name)} of " if isinstance(name, str) else ""
    where = f"{layer}the Keras metadata"
    names = (layout.KERAS_METADATA, str(name))
    if keras_code.runs_code(obj):
        yield Effect(PYTHON, op.replace("__lambda__", "Lambda"), where, names)
    if keras_code.outside_file(obj) is not None:
        yield Effect(FILE_READ, op, where, names)
