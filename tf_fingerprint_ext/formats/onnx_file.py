"""Finds the files that an ONNX model names, its ops and its constants. It reads no tensor's values.

Which files are found decides the model's ID, so those rules are frozen.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.formats.wire_reader import BLOCK_BYTES, DELIMITED, VARINT, Field, WireReader
from tf_fingerprint_ext.support import limits, workers

# For each message of onnx.proto, the fields that can lead to a node or a tensor.
_CHILDREN: dict[str, dict[int, str]] = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_IR_VERSION, _GRAPH = 1, 7
_MODEL_WIRE_TYPES = {1: VARINT, 5: VARINT} | dict.fromkeys((2, 3, 4, 6, 7, 8, 14, 25), DELIMITED)
_FUNCTION_NAME, _FUNCTION_DOMAIN = 1, 10
_OP_TYPE, _ATTRIBUTE, _DOMAIN = 4, 5, 7
_ATTRIBUTE_NAME, _INTEGER, _STRING, _REFERENCE = 1, 3, 4, 21
_EXTERNAL_DATA, _KEY, _VALUE = 13, 1, 2

_DIMS, _DATA_TYPE, _FLOAT = 1, 2, 2
_FIXED_DATA, _VARINT_DATA = (4, 6, 9, 10), (5, 7, 11)  # The fields that hold a tensor's values.
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    5: "int16",
    6: "int32",
    7: "int64",
    10: "float16",
    11: "float64",
    16: "bfloat16",
}

_LOCATION, COMPILED_OP = b"location", b"EPContext"
_DEPTH = 200  # Protobuf stops at 100.
_MOST_FIELDS_SNIFFED = 100_000
_MOST_BYTES_SEARCHED = 2**24
_START = re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")
# A tree ensemble has millions of `floats`, `ints` and `strings`, and each is a field of its own.
_LISTS = re.compile(
    rb"(?:\x3d.{4}|\x40[\x80-\xff]{0,9}[\x00-\x7f]|\x4a%b)+" % wire.body_pattern(32), re.DOTALL
)


class NamedFile(NamedTuple):
    name: bytes
    least_size: int = 0


class Op(NamedTuple):
    domain: bytes
    name: bytes


class Constant(NamedTuple):
    """A tensor, or an attribute of a node."""

    dtype: str
    shape: tuple[int, ...]
    pieces: list[Window]  # Its values, as the file holds them.
    has_varints: bool = False
    external: dict[bytes, bytes] | None = None  # Or else their location, offset and length.


def begins_as_onnx(head: bytes) -> bool:
    return _START.match(head) is not None


def is_onnx(window: Window) -> bool:
    """The format has no signature, so the top-level fields of the whole file must fit."""
    reader, numbers = WireReader(window), set()
    try:
        for field in itertools.islice(reader.fields(reader.whole), _MOST_FIELDS_SNIFFED):
            if _MODEL_WIRE_TYPES.get(field.number, field.wire_type) != field.wire_type:
                return False
            numbers.add(field.number)
    except MalformedError:
        return False
    return {_IR_VERSION, _GRAPH} <= numbers


def named_files(window: Window) -> list[NamedFile]:
    """The files of external data, and those of code that was compiled for an accelerator."""
    reader = WireReader(window)
    if _GRAPH not in reader.last_fields(reader.whole, DELIMITED):
        raise MalformedError("it holds no graph")
    if _lacks(window, (_LOCATION, COMPILED_OP)):
        return []
    sizes: dict[bytes, int] = {}
    for kind, message in _messages(reader, "model", reader.whole, (_LOCATION, COMPILED_OP)):
        files = []
        if kind == "tensor":
            files = _external_data(reader, message)
        elif kind == "node" and _op(reader, message).name == COMPILED_OP:
            files = _compiled_files(reader, message)
        for name, least_size in files:
            sizes[name] = max(least_size, sizes.get(name, 0))
        if len(sizes) > limits.FILES:
            raise LimitError("the number of files that it names", limits.FILES)
    return [NamedFile(*item) for item in sizes.items()]


def names_a_source_model(window: Window) -> bool:
    """Whether a compiled node may take its weights from the model that it was compiled from."""
    if _lacks(window, (COMPILED_OP,)):
        return False
    reader = WireReader(window)
    for kind, message in _messages(reader, "model", reader.whole, (COMPILED_OP,)):
        if kind == "node" and _op(reader, message).name == COMPILED_OP:
            for attribute in _attributes(reader, message, b"onnx_model_filename"):
                if reader.string(reader.last_fields(attribute, DELIMITED), _STRING):
                    return True
    return False


def ops(window: Window) -> tuple[set[Op], set[Op]]:
    """The ops that the model's nodes call, and those that it defines as functions."""
    reader, called, defined = WireReader(window), set(), set()
    for kind, message in _messages(reader, "model", reader.whole, ()):
        if kind == "node":
            called.add(_op(reader, message))
        elif kind == "function":
            fields = reader.last_fields(message, DELIMITED)
            domain = reader.string(fields, _FUNCTION_DOMAIN)
            defined.add(Op(domain, reader.string(fields, _FUNCTION_NAME)))
    return called, defined


def constants(window: Window) -> list[Constant]:
    """The initializers and the attributes, in all graphs and functions."""
    reader, found = WireReader(window), []
    for kind, message in _messages(reader, "model", reader.whole, ()):
        if kind == "tensor":
            found.append(_tensor(window, reader, message))
        elif kind == "attribute":
            found += _attribute_values(window, reader, message)
    return found


def varints(data: bytes) -> list[int]:
    values, at = [], 0
    while at < len(data):
        value, at = wire.read_varint(data, at)
        values.append(value)
    return values


def _value_of(window: Window, field: Field) -> Window:
    return window.part(field.start, field.end - field.start)


def _tensor(window: Window, reader: WireReader, tensor: Field) -> Constant:
    shape, pieces, external = [], [], {}
    code, has_varints = 0, False
    for field in reader.fields(tensor):
        if field.number == _DIMS:
            shape += varints(reader.content(field))
        elif field.number == _DATA_TYPE:
            code = reader.number(field)
        elif field.number in _FIXED_DATA + _VARINT_DATA:
            pieces.append(_value_of(window, field))
            has_varints = field.number in _VARINT_DATA
        elif field.number == _EXTERNAL_DATA:
            entry = reader.last_fields(field, DELIMITED)
            external[reader.string(entry, _KEY)] = reader.string(entry, _VALUE)
    dtype = _DTYPES.get(code, f"type {code}")
    if pieces or _LOCATION not in external:
        return Constant(dtype, tuple(shape), pieces, has_varints)
    return Constant(dtype, tuple(shape), [], external=external)


def _attribute_values(window: Window, reader: WireReader, attribute: Field) -> list[Constant]:
    """The attribute as bytes, and its number if it is one. Its tensors are listed on their own."""
    found = [Constant("attribute", (), [_value_of(window, attribute)])]
    for field in reader.fields(attribute, _LISTS):
        if field.number in _CHILDREN["attribute"]:
            return []
        if field.number == _FLOAT:
            found.append(Constant("float32", (), [_value_of(window, field)]))
        elif field.number == _INTEGER:
            found.append(Constant("int64", (), [_value_of(window, field)], has_varints=True))
    return found


def _lacks(window: Window, words: Collection[bytes]) -> bool:
    """To search a small file is much quicker than to walk its nodes."""
    if window.size > _MOST_BYTES_SEARCHED:
        return False
    content = window.read(0, window.size)
    return not any(word in content for word in words)


def _messages(
    reader: WireReader, kind: str, message: Field, words: Collection[bytes], depth: int = 0
) -> Iterator[tuple[str, Field]]:
    """Each message below this one. If there are `words`, a small one without any is skipped."""
    if depth > _DEPTH:
        raise LimitError("the nesting of its graphs", _DEPTH)
    workers.stop_if_asked()
    children = _CHILDREN[kind]
    for field in reader.fields(message, _LISTS if kind == "attribute" else None):
        child = children.get(field.number)
        if child is None or field.wire_type != DELIMITED:
            continue
        if words and field.end - field.start <= BLOCK_BYTES:
            content = reader.content(field)
            if not any(word in content for word in words):
                continue
        yield child, field
        if child in _CHILDREN:
            yield from _messages(reader, child, field, words, depth + 1)


def _op(reader: WireReader, node: Field) -> Op:
    fields = reader.last_fields(node, DELIMITED)
    return Op(reader.string(fields, _DOMAIN), reader.string(fields, _OP_TYPE))


def _external_data(reader: WireReader, tensor: Field) -> list[NamedFile]:
    """`data_location` is ignored, since a second copy of the tensor can be merged in and set it."""
    locations, settings = [], {}
    for field in reader.fields(tensor):
        if field.number == _EXTERNAL_DATA and field.wire_type == DELIMITED:
            entry = reader.last_fields(field, DELIMITED)
            key, value = reader.string(entry, _KEY), reader.string(entry, _VALUE)
            if key == _LOCATION:
                locations.append(value)
            elif key in (b"offset", b"length") and re.fullmatch(rb"[0-9]{1,19}", value):
                settings[key] = int(value)
    return [NamedFile(location, sum(settings.values())) for location in locations]


def _attributes(reader: WireReader, node: Field, name: bytes) -> Iterator[Field]:
    for field in reader.fields(node):
        if field.number == _ATTRIBUTE and field.wire_type == DELIMITED:
            strings = reader.last_fields(field, DELIMITED)
            if reader.string(strings, _REFERENCE):
                raise MalformedError("an EPContext node takes an attribute from its caller")
            if reader.string(strings, _ATTRIBUTE_NAME) == name:
                yield field


def _compiled_files(reader: WireReader, node: Field) -> list[NamedFile]:
    """The code lies in the node itself if `embed_mode` is 1, which is the default."""
    modes = set()
    for attribute in _attributes(reader, node, b"embed_mode"):
        mode = reader.last_fields(attribute, VARINT).get(_INTEGER)
        modes.add(reader.number(mode) if mode else 0)
    if modes <= {1}:
        return []
    files = []
    for attribute in _attributes(reader, node, b"ep_cache_context"):
        if name := reader.string(reader.last_fields(attribute, DELIMITED), _STRING):
            files.append(NamedFile(name))
    return files
