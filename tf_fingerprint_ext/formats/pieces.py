"""Reads the stored bytes of a tensor: its strings, and its CRC."""

import math
import struct
from array import array
from collections.abc import Iterable, Iterator

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import dtypes, wire
from tf_fingerprint_ext.formats.bundle import Piece
from tf_fingerprint_ext.formats.table import extend_crc, mask_crc
from tf_fingerprint_ext.storage import local as storage

_BLOCK_BYTES = 2**20
CRC_BYTES = 4


class Cursor:
    """Reads a piece from start to end. It holds no file open, so thousands can be in use."""

    def __init__(self, folder: storage.Folder, piece: Piece, block: int = _BLOCK_BYTES) -> None:
        self._folder, self._shard, self._block = folder, piece.shard, block
        self._next, self._end = piece.offset, piece.offset + piece.size
        self._buffer, self._at = b"", 0

    @property
    def left(self) -> int:
        return self._end - self._next + len(self._buffer) - self._at

    def _refill(self) -> None:
        size = min(self._block, self._end - self._next)
        fresh = storage.read(self._folder, self._shard, size, self._next)
        self._buffer, self._at, self._next = self._buffer[self._at :] + fresh, 0, self._next + size

    def varint(self) -> int:
        if len(self._buffer) - self._at < 10 and self._next < self._end:
            self._refill()
        value, self._at = wire.read_varint(self._buffer, self._at)
        return value

    def blocks(self, size: int) -> Iterator[bytes]:
        if size > self.left:
            raise MalformedError("an element is longer than its tensor")
        while size:
            if self._at == len(self._buffer):
                self._refill()
            block = self._buffer[self._at : self._at + size]
            self._at += len(block)
            size -= len(block)
            yield block

    def take(self, size: int) -> bytes:
        return b"".join(self.blocks(size))


def string_lengths(cursor: Cursor, piece: Piece) -> "array[int]":
    """Reads the head of a string tensor, and leaves the cursor at the first string."""
    lengths = array("Q")
    for _ in range(math.prod(piece.shape)):
        length = cursor.varint()
        if length > piece.size:
            raise MalformedError("a string is longer than its tensor")
        lengths.append(length)
    if cursor.take(CRC_BYTES) != stored_crc(lengths_crc(lengths)) or sum(lengths) != cursor.left:
        raise MalformedError("the lengths of its strings are garbled")
    return lengths


def lengths_crc(lengths: Iterable[int]) -> int:
    crc = 0
    for length in lengths:
        crc = extend_crc(crc, struct.pack("<I" if length <= 0xFFFFFFFF else "<Q", length))
    return crc


def stored_crc(crc: int) -> bytes:
    return struct.pack("<I", mask_crc(crc))


def read_scalar_string(folder: storage.Folder, piece: Piece) -> bytes:
    cursor = Cursor(folder, piece)
    string_lengths(cursor, piece)
    return cursor.take(cursor.left)


def crc_matches(folder: storage.Folder, dtype: int, piece: Piece) -> bool:
    """Whether TensorFlow's reader would accept the piece. It sums lengths at fixed width."""
    cursor, crc = Cursor(folder, piece), 0
    try:
        if dtype == dtypes.STRING:
            crc = lengths_crc(string_lengths(cursor, piece))
            crc = extend_crc(crc, stored_crc(crc))
        elif dtype == dtypes.VARIANT:
            for _ in range(math.prod(piece.shape)):
                size = cursor.varint()
                crc = extend_crc(crc, struct.pack("<Q", size % 2**64))
                for block in cursor.blocks(size + CRC_BYTES):
                    crc = extend_crc(crc, block)
    except MalformedError:
        return False
    for block in cursor.blocks(cursor.left):
        crc = extend_crc(crc, block)
    return mask_crc(crc) == piece.crc
