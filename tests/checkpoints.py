"""Writes small SavedModels with checkpoints of any size and byte order, without TensorFlow."""

import struct

from tests.support import INDEX, SHARD, table_block, table_file
from tf_fingerprint_ext.formats.bundle import extend_crc, mask_crc
from tf_fingerprint_ext.formats.wire import varint
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

EMPTY_GRAPH = bytes.fromhex("120612042202081b")  # One MetaGraph, of producer 27.


def _stored(value, order):
    """Bytes are a uint8 vector, and a list is a vector of strings. Gives dtype, bytes and CRC."""
    if isinstance(value, bytes):
        return 4, value, extend_crc(0, value)
    crc = extend_crc(0, struct.pack(f"{order}{len(value)}I", *map(len, value)))
    rest = struct.pack(f"{order}I", mask_crc(crc)) + b"".join(value)
    return 7, b"".join(varint(len(item)) for item in value) + rest, extend_crc(crc, rest)


def write_model(folder, tensors, order="<"):
    header = view.BundleHeaderProto(num_shards=1, endianness=int(order == ">"))
    header.version.producer = 1
    entries, offset = [(b"", header.SerializeToString())], 0
    (folder / "variables").mkdir(parents=True)
    with open(folder / SHARD, "wb") as shard:
        for key, value in sorted(tensors.items()):
            dtype, data, crc = _stored(value, order)
            entry = view.BundleEntryProto(
                dtype=dtype, offset=offset, size=len(data), crc32c=mask_crc(crc)
            )
            entry.shape.dim.add(size=len(value))
            entries.append((key.encode(), entry.SerializeToString()))
            offset += shard.write(data)
    (folder / INDEX).write_bytes(table_file(table_block(entries)))
    (folder / "saved_model.pb").write_bytes(EMPTY_GRAPH)
    return folder
