"""What a proof must know of each op's definition: its default attributes, and its outputs.

A model carries definitions too, but only of some of its ops, and nothing checks that they are true.
"""

import functools
from collections.abc import Mapping
from urllib.parse import quote_from_bytes

from tf_fingerprint_ext.comparison.equivalence import registry
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


def attribute_text(value: view.AttrValue) -> str | None:
    """A plain attribute as one word of `registry.DEFAULTS`; None for any other."""
    kind = value.WhichOneof("value")
    if kind in ("b", "i", "f", "type"):
        return str(int(getattr(value, kind)))
    if kind == "s" and len(value.s) < 100:
        return quote_from_bytes(value.s, safe="")
    if kind == "shape" and value.shape.unknown_rank:
        return "?"
    if kind == "list" and all(field.name in ("i", "f") for field, _ in value.list.ListFields()):
        return "[" + ",".join(map(str, [*value.list.i, *value.list.f])) + "]"
    return None


def is_default(op: bytes, key: bytes, value: view.AttrValue) -> bool:
    default = defaults().get((op, key))
    return default is not None and default == attribute_text(value)


def output_number(op: bytes, port: bytes, attributes: Mapping[bytes, view.AttrValue]) -> int | None:
    """The position among all of a node's outputs of what a function calls `name:index`."""
    name, _, index = port.partition(b":")
    if not (index.isdigit() and len(index) < 10):
        return None
    if op not in outputs():
        return int(index)
    first = 0
    for output in outputs()[op]:
        output_name, _, length_key = output.partition(b"*")
        length = 1
        if length_key:
            value = attributes.get(length_key)
            if value is None:
                default = defaults().get((op, length_key), "")
                length = int(default) if default.isdigit() else 0
            else:
                length = value.i or len(value.list.type)
        if output_name == name:
            return first + int(index) if int(index) < length else None
        first += length
    return None


@functools.cache
def defaults() -> dict[tuple[bytes, bytes], str]:
    return {(op, key): text.decode() for op, key, text in _rows(registry.DEFAULTS)}


@functools.cache
def outputs() -> dict[bytes, list[bytes]]:
    return {op: names.split(b",") for op, _, names in _rows(registry.OUTPUTS)}


def _rows(table: bytes) -> list[tuple[bytes, bytes, bytes]]:
    """A word `key=value` holds for each op that follows it."""
    rows = []
    key = value = b""
    for word in table.split():
        if b"=" in word:
            key, _, value = word.partition(b"=")
        else:
            rows.append((word, key, value))
    return rows
