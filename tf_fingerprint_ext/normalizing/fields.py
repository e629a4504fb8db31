"""Edits serialized messages for which we have no schema, and keeps every other byte."""

from collections.abc import Callable
from functools import partial

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats import wire

_DEEPEST_CONTEXT = 100


# For each message of control_flow.proto, the fields that lead to a ValuesDef.
_CONTEXTS: dict[bytes, dict[int, bytes]] = {
    b"cond_context": {5: b"values", 6: b"either"},
    b"while_context": {9: b"values", 12: b"either"},
    b"either": {1: b"cond_context", 2: b"while_context"},
}
CONTEXT_COLLECTIONS = (b"cond_context", b"while_context")


def edit_field(data: bytes, number: int, edit: Callable[[bytes], bytes]) -> bytes:
    """The message with `edit` applied to each string or message in the field `number`."""
    return b"".join(
        wire.delimited(number, edit(content)) if n == number and content is not None else whole
        for n, whole, content in wire.fields(data)
    )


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
        return b"".join(sorted(whole for _, whole, _ in wire.fields(data)))
    for number, inner in _CONTEXTS[kind].items():
        data = edit_field(data, number, partial(_sorted_context, inner, depth=depth + 1))
    return data
