"""Rewrites TFLite files, with no FlatBuffers library. The layout differs from the converter's."""

import struct
from array import array

from tests.support import RELEASE
from tf_fingerprint_ext.formats.flatbuffer import Extent, FlatTable
from tf_fingerprint_ext.formats.tflite_file import read_tflite
from tf_fingerprint_ext.formats.tflite_schema import OPERATORS, SCHEMA
from tf_fingerprint_ext.formats.window import Window

FILES = RELEASE.parent / "1.2/kinds/tflite"


def table(kind, /, **fields):
    made = FlatTable({slot.name: slot.default for slot in SCHEMA.tables[kind]}, **fields)
    made.type = kind
    return made


class Editable:
    def __init__(self, name):
        data = (FILES / f"{name}.tflite").read_bytes()
        self.root = _loaded(read_tflite(Window.of(data)).root, data)
        self.graph = self.root["subgraphs"][0]

    def code(self, op):
        return self.root["operator_codes"][op["opcode_index"]]

    def op(self, name):
        ops = (op for graph in self.root["subgraphs"] for op in graph["operators"])
        return next(op for op in ops if OPERATORS[self.code(op)["builtin_code"]] == name)

    def options(self, name):
        return self.op(name)["builtin_options"]

    def input(self, name, position):
        return self.graph["tensors"][self.op(name)["inputs"][position]]

    def store(self, data):
        self.root["buffers"].append(table("Buffer", data=bytearray(data)))
        return len(self.root["buffers"]) - 1

    def data(self, tensor):
        return self.root["buffers"][tensor["buffer"]]["data"]

    def write(self, path, tail=b""):
        path.write_bytes(flatbuffer(self.root) + tail)
        return path


def edited(name, edit, path, tail=b""):
    model = Editable(name)
    edit(model)
    return model.write(path, tail)


def _loaded(value, data):
    if isinstance(value, FlatTable):
        return table(value.type, **{name: _loaded(item, data) for name, item in value.items()})
    if isinstance(value, Extent):
        return bytearray(data[value.offset : value.offset + value.size])
    return [_loaded(item, data) for item in value] if isinstance(value, list) else value


def flatbuffer(root):
    """A field that the schema lacks takes the next slot."""
    out = bytearray(b"\0\0\0\0TFL3")

    def pad(remainder):
        out.extend(bytes((remainder - len(out)) % 16))
        return len(out)

    def refer(at, value):
        struct.pack_into("<I", out, at, put(value) - at)

    def put(value):
        if isinstance(value, FlatTable):
            fields, vtable = list(value.values()), pad(0)
            slots = [0 if field is None else 8 + 8 * i for i, field in enumerate(fields)]
            out.extend(array("H", [4 + 2 * len(slots), 8 + 8 * len(slots), *slots]))
            start = pad(0)
            numbers = [field % 2**64 if isinstance(field, int) else 0 for field in fields]
            out.extend(array("Q", [start - vtable, *numbers]))
            for slot, field in zip(slots, fields, strict=True):
                if slot and not isinstance(field, int):
                    refer(start + slot, field)
            return start
        start = pad(12)
        out.extend(struct.pack("<I", len(value)))
        out.extend(bytes(4 * len(value)) if isinstance(value, list) else bytes(value) + b"\0")
        for position, item in enumerate(value if isinstance(value, list) else ()):
            refer(start + 4 + 4 * position, item)
        return start

    refer(0, root)
    return bytes(out)
