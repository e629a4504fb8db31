"""Converts a GraphDef from text to binary, without TensorFlow.

Our view has TensorFlow's names for the fields. Text also needs the types that the view hides:
floats, the names of enum values, and attributes as messages.
"""

import functools
import io
import re
import threading
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_Field = descriptor_pb2.FieldDescriptorProto

_DTYPE_NAMES = """
    INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32
    BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2
    FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2
    FLOAT4_E2M1FN
"""
# Each run of names is numbered from its key.
_FULL_TYPE_NAMES = {
    0: "UNSET VAR ANY PRODUCT NAMED",
    20: "FOR_EACH",
    100: "CALLABLE",
    200: "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT DOUBLE COMPLEX64 "
    "COMPLEX128 STRING BFLOAT16",
    1000: "TENSOR ARRAY OPTIONAL LITERAL ENCODED SHAPE_TENSOR",
    10102: "DATASET RAGGED ITERATOR",
    10202: "MUTEX_LOCK LEGACY_VARIANT",
}
ENUMS = {
    "DataType": {
        f"DT_{name}{suffix}": first + i
        for suffix, first in (("", 0), ("_REF", 100))
        for i, name in enumerate(_DTYPE_NAMES.split())
        if i or not suffix
    },
    "FullTypeId": {
        f"TFT_{name}": first + i
        for first, names in _FULL_TYPE_NAMES.items()
        for i, name in enumerate(names.split())
    },
}
# By the name and type of a field in the view: its real type, and the name of that if it has one.
_REAL_TYPES = {
    ("f", _Field.TYPE_FIXED32): (_Field.TYPE_FLOAT, ""),
    ("float_val", _Field.TYPE_FIXED32): (_Field.TYPE_FLOAT, ""),
    ("scomplex_val", _Field.TYPE_FIXED32): (_Field.TYPE_FLOAT, ""),
    ("double_val", _Field.TYPE_FIXED64): (_Field.TYPE_DOUBLE, ""),
    ("dcomplex_val", _Field.TYPE_FIXED64): (_Field.TYPE_DOUBLE, ""),
    ("type", _Field.TYPE_INT32): (_Field.TYPE_ENUM, "DataType"),
    ("dtype", _Field.TYPE_INT32): (_Field.TYPE_ENUM, "DataType"),
    ("type_id", _Field.TYPE_INT32): (_Field.TYPE_ENUM, "FullTypeId"),
    ("attr", _Field.TYPE_BYTES): (_Field.TYPE_MESSAGE, "AttrEntry"),
}


_CLASSES_LOCK = threading.Lock()
_LONG_LINE = 2**14
_STRING_OR_COMMENT = re.compile("[\"'#]")
_ESCAPE = r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]*\}|.)"
_PIECES = {quote: re.compile(rf"(?:[^\\{quote}]|{_ESCAPE}){{1,4096}}") for quote in "\"'"}


class BadTextError(MalformedError):
    remedy = "Copy it again from its source. If TensorFlow can read it, write it in binary form."


def from_text(text: bytes) -> bytes:
    with _CLASSES_LOCK:
        graph = _message_classes()["GraphDef"]()
    try:
        parse_text(text, graph)
    except (text_format.Error, ValueError, RecursionError) as error:
        raise BadTextError(f"it is no whole GraphDef in text form ({str(error)[:200]})") from error
    return bytes(graph.SerializeToString())


def parse_text(text: bytes, message: Any) -> None:
    """As protobuf's own `Parse`, which needs a hundred bytes for each escape in a long string."""
    lines = (line.removesuffix(b"\n").decode("utf-8") for line in io.BytesIO(text))
    text_format.ParseLines(map(_with_short_strings, lines), message)  # type: ignore[attr-defined]


def _with_short_strings(line: str) -> str:
    """Cuts each string into several in a row, which the text format joins again."""
    if len(line) < _LONG_LINE:
        return line
    parts, at = [], 0
    while (start := _STRING_OR_COMMENT.search(line, at)) and start[0] != "#":
        quote = start[0]
        parts.append(line[at : start.end()])
        at = start.end()
        while piece := _PIECES[quote].match(line, at):
            parts.append(f"{piece[0]}{quote} {quote}")
            at = piece.end()
        parts.append(line[at : at + 1])  # The closing quote, or else what the parser will refuse.
        at += 1
    return "".join([*parts, line[at:]])


@functools.cache
def _message_classes() -> dict[str, Any]:
    """All are kept, and made only once.

    protobuf holds those of a private pool weakly, and can crash if one thread uses a class that
    another is collecting.
    """
    file = descriptor_pb2.FileDescriptorProto.FromString(view.DESCRIPTOR.serialized_pb)
    for name, values in ENUMS.items():
        enum = file.enum_type.add(name=name)
        for key, number in values.items():
            enum.value.add(name=key, number=number)
    fields = [field for message in file.message_type for field in message.field]
    for field in fields:
        if real := _REAL_TYPES.get((field.name, field.type)):
            field.type = real[0]
            if real[1]:
                field.type_name = f".{file.package}.{real[1]}"
    pool: Any = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    classes = {}
    pending = list(pool.FindFileByName(file.name).message_types_by_name.values())
    while pending:
        descriptor = pending.pop()
        name = descriptor.full_name.removeprefix(f"{file.package}.")
        classes[name] = message_factory.GetMessageClass(descriptor)
        pending += descriptor.nested_types
    return classes
