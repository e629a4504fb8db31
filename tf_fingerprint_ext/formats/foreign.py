"""Recognizes files by their first bytes, above all those that people mistake for a model."""

import re
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.window import Window


class Foreign(NamedTuple):
    what: str
    remedy: str


TFLITE = Foreign("a TFLite (.tflite) model", "Give its own path.")
GRAPH_DEF = Foreign(
    "a frozen graph (a bare GraphDef)", "Give its own path, which must not end in saved_model.pb."
)
V1_CHECKPOINT = Foreign("a checkpoint in the V1 format of TensorFlow 0.x", "Give its own path.")
CHUNKED = Foreign(
    "a chunked SavedModel (saved_model.cpb), which is not supported",
    "Export the model without `experimental_image_format`.",
)
HEAD_BYTES = 2**10
TABLE_MAGIC = bytes.fromhex("57fb808b247547db")

_TEXT_GRAPH = re.compile(rb"\s*node\s*\{\s*name:")
_OP = re.compile(rb"[A-Z_][A-Za-z0-9_>]*")


def is_tflite(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def what_it_is(window: Window) -> Foreign | None:
    head = window.read(0, HEAD_BYTES)
    if is_tflite(head):
        return TFLITE
    if _is_graph_def(head) or _TEXT_GRAPH.match(head):
        return GRAPH_DEF
    return V1_CHECKPOINT if is_v1_checkpoint(window, head) else None


def _is_graph_def(head: bytes) -> bool:
    """A GraphDef begins with a node, and a node with its name and its op."""
    try:
        if not head.startswith(b"\x0a"):
            return False
        _, at = wire.read_varint(head, 1)
        fields = []
        for tag in (b"\x0a", b"\x12"):
            if not head.startswith(tag, at):
                return False
            size, at = wire.read_varint(head, at + 1)
            fields.append(head[at : at + size])
            at += size
    except MalformedError:
        return False
    return fields[0].isascii() and _OP.fullmatch(fields[1]) is not None


def is_table(window: Window) -> bool:
    """Whether it ends as a checkpoint's index does, and a whole checkpoint in the V1 format."""
    return window.size >= 48 and window.read(window.size - 8, 8) == TABLE_MAGIC


def is_v1_checkpoint(window: Window, head: bytes) -> bool:
    return begins_as_v1_checkpoint(head) and is_table(window)


def begins_as_v1_checkpoint(head: bytes) -> bool:
    """Both tables begin with an empty key. Only in V1 does its value begin with a message."""
    try:
        return head.startswith(b"\0\0") and head.startswith(b"\x0a", wire.read_varint(head, 2)[1])
    except MalformedError:
        return False
