"""Writes a checkpoint's index, byte for byte as TensorFlow does, and one string tensor."""

import os.path
import struct
from collections.abc import Mapping

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.index_table import extend_crc, mask_crc, read_table
from tf_fingerprint_ext.formats.wire import varint
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_HANDLES_BYTES = 40
_BLOCK_BYTES = 2**18
_RESTART_INTERVAL = 16


def store_string(index: bytes, key: bytes, text: bytes, offset: int) -> tuple[bytes, bytes]:
    """The index with `text` as the scalar `key`, and the bytes that go at `offset` in its shard."""
    length_crc = extend_crc(0, struct.pack("<I", len(text)))
    checked = struct.pack("<I", mask_crc(length_crc)) + text
    stored = varint(len(text)) + checked
    table = read_table(index)
    entry = wire.parse(view.BundleEntryProto, table[key])
    entry.offset, entry.size = offset, len(stored)
    entry.crc32c = mask_crc(extend_crc(length_crc, checked))
    return write_table({**table, key: entry.SerializeToString()}), stored


def _shared(first: bytes, second: bytes) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


class _Block:
    def __init__(self, restart_interval: int) -> None:
        self._interval = restart_interval
        self._data, self._restarts = bytearray(), [0]
        self._last = b""
        self.count = 0

    def add(self, key: bytes, value: bytes) -> None:
        if self.count and self.count % self._interval == 0:
            self._restarts.append(len(self._data))
            self._last = b""
        shared = _shared(self._last, key)
        self._data += varint(shared) + varint(len(key) - shared) + varint(len(value))
        self._data += key[shared:] + value
        self._last, self.count = key, self.count + 1

    def size(self) -> int:
        return len(self._data) + 4 * (len(self._restarts) + 1)

    def append_to(self, file: bytearray) -> bytes:
        """Returns the handle by which the table finds this block."""
        handle = varint(len(file)) + varint(self.size())
        numbers = [*self._restarts, len(self._restarts)]
        block = bytes(self._data) + struct.pack(f"<{len(numbers)}I", *numbers) + b"\0"
        file += block + struct.pack("<I", mask_crc(extend_crc(0, block)))
        return handle


def write_table(table: Mapping[bytes, bytes]) -> bytes:
    file = bytearray()
    bounds, block = _Block(1), _Block(_RESTART_INTERVAL)
    keys = sorted(table)
    for key, following in zip(keys, [*keys[1:], None], strict=True):
        block.add(key, table[key])
        if following is None or block.size() >= _BLOCK_BYTES:
            bounds.add(_bound(key, following), block.append_to(file))
            block = _Block(_RESTART_INTERVAL)
    handles = _Block(1).append_to(file) + bounds.append_to(file)
    return bytes(file) + handles.ljust(_HANDLES_BYTES, b"\0") + _MAGIC


def _bound(key: bytes, following: bytes | None) -> bytes:
    """A short key that is no less than `key`, and less than `following`."""
    if following is None:
        at = len(key) - len(key.lstrip(b"\xff"))
        fits = at < len(key)
    else:
        at = _shared(key, following)
        fits = at < len(key) and key[at] + 1 < following[at]
    return key[:at] + bytes([key[at] + 1]) if fits else key
