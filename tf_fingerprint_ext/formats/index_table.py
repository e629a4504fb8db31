"""Reads the LevelDB table that `variables.index` is.

TensorFlow finds a key by binary search, while we read from start to end. Both see the same entries
only if keys, block bounds and restart points are in order, so all three are checked.
"""

import struct
from collections.abc import Iterator

import google_crc32c

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats.foreign import TABLE_MAGIC
from tf_fingerprint_ext.formats.wire import read_varint
from tf_fingerprint_ext.support import limits

_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
_PLAIN, _SNAPPY = 0, 1
_SNAPPY_RATIO = 32  # Three bytes of Snappy expand to 64 at most.


def extend_crc(crc: int, data: bytes) -> int:
    return int(google_crc32c.extend(crc, data))


def mask_crc(crc: int) -> int:
    """The form in which LevelDB and TensorFlow store a CRC-32C."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(TABLE_MAGIC):
        raise MalformedError("it does not end as a checkpoint index does, so it may be truncated")
    reader = _BlockReader(data)
    footer = data[-_FOOTER_BYTES:]
    _, at = read_varint(footer, read_varint(footer, 0)[1])  # The metaindex, which nothing reads.
    table: dict[bytes, bytes] = {}
    floor: bytes | None = None
    for bound, handle in reader.entries(footer[at:]):
        for key, value in reader.entries(handle):
            if key > bound or (floor is not None and key <= floor):
                raise MalformedError("its keys are out of order")
            table[key], floor = value, key
            if len(table) > limits.INDEX_ENTRIES:
                raise LimitError("its number of entries", limits.INDEX_ENTRIES)
        if floor is not None and bound < floor:
            raise MalformedError("its blocks are out of order")
        floor = bound
    return table


class _BlockReader:
    """Expands blocks within one budget for the whole table."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._budget = limits.INDEX_BYTES

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise LimitError("its expanded size in bytes", limits.INDEX_BYTES)

    def _block(self, handle: bytes) -> bytes:
        offset, at = read_varint(handle, 0)
        end = offset + read_varint(handle, at)[0]
        if end + _TRAILER_BYTES > len(self._data):
            raise MalformedError("a block lies past the end of the file")
        self._spend(end - offset + _TRAILER_BYTES)
        compression, crc = struct.unpack_from("<BI", self._data, end)
        if mask_crc(extend_crc(0, self._data[offset : end + 1])) != crc:
            raise MalformedError("a block fails its CRC")
        block = self._data[offset:end]
        if compression == _PLAIN:
            return block
        if compression != _SNAPPY:
            raise MalformedError(f"a block has the unknown compression type {compression}")
        claimed = read_varint(block, 0)[0]
        self._spend(claimed)
        if claimed > _SNAPPY_RATIO * len(block):
            raise MalformedError("a Snappy block claims more bytes than it can hold")
        import cramjam  # Few indexes need it, and start-up time counts.

        try:
            return bytes(cramjam.snappy.decompress_raw(block))
        except cramjam.DecompressionError as error:
            raise MalformedError("a Snappy block is garbled") from error

    def entries(self, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
        block = self._block(handle)
        count = int.from_bytes(block[-4:], "little")
        end = len(block) - 4 * (count + 1)
        if end < 0 or count == 0:
            raise MalformedError("a block has an impossible number of restart points")
        restarts = (offset for (offset,) in struct.iter_unpack("<I", block[end:-4]))
        restart = next(restarts)
        if restart != 0:
            raise MalformedError("a block does not begin at a restart point")
        at, key = 0, b""
        while at < end:
            if at == restart:
                key, restart = b"", next(restarts, None)
            shared, at = read_varint(block, at)
            fresh, at = read_varint(block, at)
            size, at = read_varint(block, at)
            if shared > len(key) or at + fresh + size > end:
                raise MalformedError("an entry does not fit its block")
            self._spend(shared)
            key = key[:shared] + block[at : at + fresh]
            at += fresh + size
            yield key, block[at - size : at]
        if end and restart is not None:
            raise MalformedError("a restart point is not at the start of an entry")
