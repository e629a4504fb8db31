"""Edits serialized messages for which we have no schema, and keeps every other byte."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats.wire import read_varint, varint

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_DEEPEST_CONTEXT = 100

# ConfigProto's device_count, two thread counts, gpu_options and pluggable_device_options. They
# describe the exporting machine, and only the creation of a session reads them.
_HOST_OPTIONS = frozenset({1, 2, 5, 6, 18})

# For each message of control_flow.proto, the fields that lead to a ValuesDef.
_CONTEXTS: dict[bytes, dict[int, bytes]] = {
    b"cond_context": {5: b"values", 6: b"either"},
    b"while_context": {9: b"values", 12: b"either"},
    b"either": {1: b"cond_context", 2: b"while_context"},
}
CONTEXT_COLLECTIONS = (b"cond_context", b"while_context")


class _Field(NamedTuple):
    number: int
    whole: bytes
    payload: bytes | None  # Of a string or a message.


def _fields(data: bytes) -> Iterator[_Field]:
    at = 0
    while at < len(data):
        start = at
        tag, at = read_varint(data, at)
        payload = None
        if tag & 7 == _VARINT:
            at = read_varint(data, at)[1]
        elif tag & 7 == _DELIMITED:
            size, at = read_varint(data, at)
            payload, at = data[at : at + size], at + size
        elif tag & 7 in _FIXED_SIZES:
            at += _FIXED_SIZES[tag & 7]
        else:
            raise MalformedError("a field has an unknown type")
        if at > len(data):
            raise MalformedError("a field is cut short")
        yield _Field(tag >> 3, data[start:at], payload)


def edit_field(data: bytes, number: int, edit: Callable[[bytes], bytes]) -> bytes:
    """The message with `edit` applied to each string or message in the field `number`."""
    parts = []
    for field in _fields(data):
        if field.number != number or field.payload is None:
            parts.append(field.whole)
        else:
            payload = edit(field.payload)
            parts.append(varint(number << 3 | _DELIMITED) + varint(len(payload)) + payload)
    return b"".join(parts)


def without_host_options(config: bytes) -> bytes:
    try:
        return b"".join(f.whole for f in _fields(config) if f.number not in _HOST_OPTIONS)
    except MalformedError:  # Not ours to judge: the op that holds it may never run.
        return config


def sorted_context(kind: bytes, context: bytes) -> bytes:
    """A TF1 cond or loop context with its map in order, which Python writes in any order."""
    try:
        return _sorted_context(kind, context, 0)
    except MalformedError:
        return context


def _sorted_context(kind: bytes, data: bytes, depth: int) -> bytes:
    if depth > _DEEPEST_CONTEXT:
        raise LimitError("the nesting of a context", _DEEPEST_CONTEXT)
    if kind == b"values":  # A set and a map.
        return b"".join(sorted(field.whole for field in _fields(data)))
    for number, inner in _CONTEXTS[kind].items():
        data = edit_field(data, number, partial(_sorted_context, inner, depth=depth + 1))
    return data
