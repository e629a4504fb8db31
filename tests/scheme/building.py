"""Builds SavedModels byte by byte, without TensorFlow, so that the files never vary."""

import math
import struct

import google_crc32c

from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

FLOAT, STRING = 1, 7
UNKNOWN_FIELD = b"\xf8\x07\x01"
OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def attributes(**values):
    """Serialized entries. A value is bytes, an int, or a dict of AttrValue's fields."""
    kinds = {bytes: lambda s: {"s": s}, int: lambda i: {"i": i}, dict: dict}
    return [
        view.AttrEntry(key=key.encode(), value=kinds[type(value)](value)).SerializeToString()
        for key, value in values.items()
    ]


def node(name, op, *inputs, **values):
    sources = [source.encode() for source in inputs]
    return view.NodeDef(
        name=name.encode(), op=op.encode(), input=sources, attr=attributes(**values)
    )


def text(name, *values):
    tensor = {"dtype": STRING, "string_val": values}
    return node(name, "Const", dtype={"type": STRING}, value={"tensor": tensor})


def call(name, **bound):
    return {"func": {"name": name.encode(), "attr": attributes(**bound)}}


def entries(**values):
    return [{"key": key.encode(), "value": value} for key, value in values.items()]


def shape(*sizes):
    return {"dim": [{"size": size} for size in sizes]}


def function(name, *nodes, arguments=("a",), **values):
    """A function that returns output `z:0` of its last node."""
    nodes = nodes or [node("body", "Neg", "a")]
    return view.FunctionDef(
        signature={
            "name": name.encode(),
            "input_arg": [{"name": argument.encode(), "type": FLOAT} for argument in arguments],
            "output_arg": [{"name": b"out", "type": FLOAT}],
        },
        node_def=nodes,
        ret=entries(out=nodes[-1].name + b":z:0"),
        attr=attributes(**values),
    )


def graph(*nodes, functions=(), **fields):
    """A MetaGraph whose signature leads from the input `x` to the last node."""
    nodes = [node("x", "Placeholder"), *nodes]
    signature = {
        "inputs": entries(x={"name": b"x:0"}),
        "outputs": entries(y={"name": nodes[-1].name + b":0"}),
    }
    defaults = {
        "meta_info_def": {"tags": [b"serve"]},
        "graph_def": {"node": nodes, "library": {"function": functions}},
        "signature_def": entries(serving_default=signature),
    }
    return view.MetaGraphDef(**(defaults | fields))


def references(**children):
    return [{"local_name": name.encode(), "node_id": index} for name, index in children.items()]


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def crc(data):
    value = google_crc32c.value(data)
    return ((value >> 15 | value << 17) + 0xA282EAD8) % 2**32


def stored_strings(*strings):
    lengths = b"".join(struct.pack("<I", len(string)) for string in strings)
    head = b"".join(varint(len(string)) for string in strings)
    return head + struct.pack("<I", crc(lengths)) + b"".join(strings)


def pattern(size):
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def floats(*sizes):
    return FLOAT, sizes, pattern(4 * math.prod(sizes))


def checkpoint(tensors, big_endian=False):
    """The two files for `{key: (dtype, shape, stored bytes)}`."""
    header = view.BundleHeaderProto(num_shards=1, endianness=int(big_endian))
    rows, shard = [(b"", header.SerializeToString())], b""
    for key, (dtype, sizes, data) in sorted(tensors.items()):
        entry = view.BundleEntryProto(
            dtype=dtype, shape=shape(*sizes), offset=len(shard), size=len(data), crc32c=crc(data)
        )
        rows.append((key.encode(), entry.SerializeToString()))
        shard += data
    return {
        "variables/variables.index": _table(rows),
        "variables/variables.data-00000-of-00001": shard,
    }


def _table(rows):
    def block(pairs):
        body = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
        return body + struct.pack("<II", 0, 1)

    def sealed(data):
        return data + struct.pack("<BI", 0, crc(data + b"\0"))

    data = block(rows)
    index = block([(b"\xff" * 8, varint(0) + varint(len(data)))])
    handles = b"\0\0" + varint(len(sealed(data))) + varint(len(index))
    footer = handles.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
    return sealed(data) + sealed(index) + footer


def model(*metas, **files):
    """A model as `{file name: bytes}`."""
    proto = view.SavedModel(saved_model_schema_version=1, meta_graphs=metas)
    return {"saved_model.pb": proto.SerializeToString(), **files}


def write(files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
