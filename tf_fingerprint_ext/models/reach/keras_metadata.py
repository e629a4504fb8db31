"""Finds the code and files in the metadata from which Keras 2 rebuilds a SavedModel's layers.

A class that Keras does not know is no effect here, as it is rebuilt from the graph.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from tf_fingerprint_ext.errors import MalformedError, ProblemError
from tf_fingerprint_ext.formats import layout, wire
from tf_fingerprint_ext.models import keras_code
from tf_fingerprint_ext.models.effect import FILE_READ, PYTHON, Effect
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import content, keras_classes
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.keras_names import settings_of
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import changed_meanwhile
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.text import quoted

_NODES_FIELD, _METADATA_FIELD = 1, 5  # Of SavedMetadata, and of its SavedObject.
# JSON can spell a class or a setting only outright or with an escape.
_HINTS = (b"\\u00", b"vocabulary", *(name.encode() for name in keras_code.RUN_CODE))
_UNREADABLE = Effect(PYTHON, "unreadable layers", "the Keras metadata")


def metadata_effects(
    forms: Iterable[CanonicalForm], snapshot: Snapshot, files: Mapping[str, FileDigest]
) -> list[Effect]:
    """Before TensorFlow 2.5 the metadata was in the objects, and Keras still looks there."""
    objects = (obj for form in forms for obj in form.meta.object_graph_def.nodes)
    texts = [obj.user_object.metadata for obj in objects]
    file = files.get(layout.KERAS_METADATA)
    if file is not None:
        if file.size > limits.CONFIG_BYTES:
            return [_UNREADABLE]
        data = snapshot.read(layout.KERAS_METADATA)
        if content.digest_data(data) != file.digest:
            raise ProblemError(changed_meanwhile(layout.KERAS_METADATA))
        try:
            nodes = _fields(data, _NODES_FIELD)
            texts += [text for node in nodes for text in _fields(node, _METADATA_FIELD)]
        except MalformedError:
            return [_UNREADABLE]
    suspects = (text for text in texts if text and any(hint in text for hint in _HINTS))
    return sorted({effect for text in suspects for effect in _effects(text)})


def _fields(message: bytes, number: int) -> list[bytes]:
    fields: Any = UnknownFieldSet(wire.parse(view.Empty, message))
    return [f.data for f in fields if f.field_number == number and isinstance(f.data, bytes)]


def _effects(text: bytes) -> Iterator[Effect]:
    try:
        pending = [json.loads(text.decode())]
    except (ValueError, RecursionError):
        yield _UNREADABLE
        return
    while pending:
        value = pending.pop()
        if keras_classes.is_object(value):
            name, op = settings_of(value).get("name"), value["class_name"]
            layer = f"layer {quoted(name)} of " if isinstance(name, str) else ""
            where = f"{layer}the Keras metadata"
            if keras_code.runs_code(value):
                yield Effect(PYTHON, op.replace("__lambda__", "Lambda"), where)
            if keras_code.outside_file(value) is not None:
                yield Effect(FILE_READ, op, where)
        if isinstance(value, (dict, list)):
            pending += value.values() if isinstance(value, dict) else value
