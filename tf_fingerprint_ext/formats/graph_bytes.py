"""Recognizes a plain GraphDef, and parses its binary form within limits."""

import re
from collections.abc import Iterator

from tf_fingerprint_ext.errors import MalformedError, UnsupportedError
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

HEAD_BYTES = 2**14  # A licence may come before the first node.

_GAP = rb"(?:[\s\x1c-\x1f\x80-\xff]|#[^\n]*\n)*"  # Python's parser skips Unicode's spaces too.
_TEXT = re.compile(_GAP + rb"(?:node|library|versions?|debug_info)" + _GAP + rb"[:{<]")
_OP = re.compile(rb"[A-Z_][A-Za-z0-9_>]*")
_TEXT_OP = re.compile(rb"""\bop\s*:\s*["']([A-Z_][A-Za-z0-9_>]*)""")


class CutShortError(MalformedError):
    kind, verdict = "truncated", "is truncated"


class AmbiguousError(UnsupportedError):
    remedy = "TensorFlow writes no such file, so do not load it."


def is_text(data: bytes) -> bool:
    return _TEXT.match(data) is not None


def first_ops(head: bytes) -> list[bytes]:
    """The ops of the nodes that a file begins with. There are none if it is no GraphDef."""
    return _TEXT_OP.findall(head) if is_text(head) else list(_binary_ops(head))


def _binary_ops(head: bytes) -> Iterator[bytes]:
    """A GraphDef begins with its nodes, and a node with its name and its op."""
    at = 0
    while head.startswith(b"\x0a", at):
        try:
            size, body = wire.read_varint(head, at + 1)
        except MalformedError:
            return
        at = body + size
        name = wire.next_delimited(head, body, min(at, len(head)))
        op = name and wire.next_delimited(head, name[3], min(at, len(head)))
        if not (name and op and (name[0], op[0]) == (1, 2) and _OP.fullmatch(head, op[2], op[3])):
            return
        yield head[op[2] : op[3]]


def as_binary(data: bytes) -> bytes:
    """A file's GraphDef in binary form, whichever form the file has."""
    if not is_text(data):
        return data
    try:
        parse_graph_def(data)
    except MalformedError:
        from tf_fingerprint_ext.formats import graph_text

        return graph_text.from_text(data)
    raise AmbiguousError("it can be read both as text and as binary, which may be two graphs")


def parse_graph_def(data: bytes) -> view.SavedModel:
    """The graph as the only content of a SavedModel, which is what the scheme takes."""
    inner = b"\x12" + wire.varint(len(data))
    wrapped = b"".join([b"\x12", wire.varint(len(inner) + len(data)), inner, data])
    saved_model.check_counts(wrapped)
    try:
        return wire.parse(view.SavedModel, wrapped)
    except MalformedError:
        if _ends_within_a_field(data):
            raise CutShortError("it ends in the middle of the graph") from None
        raise MalformedError("it holds a GraphDef that is garbled or nested too deeply") from None


def _ends_within_a_field(data: bytes) -> bool:
    at = 0
    while field := wire.next_delimited(data, at, len(data)):
        at = field[3]
    return data.startswith((b"\x0a", b"\x12", b"\x22", b"\x2a"), at)
