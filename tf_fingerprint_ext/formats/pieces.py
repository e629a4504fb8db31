"""Reads the stored bytes of a tensor: its strings, and its CRC."""

import functools
import math
import struct
from array import array
from collections.abc import Iterator
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import dtypes, wire
from tf_fingerprint_ext.formats.bundle import Piece
from tf_fingerprint_ext.formats.index_table import extend_crc, mask_crc
from tf_fingerprint_ext.storage.snapshot import BLOCK_BYTES, Snapshot

CRC_BYTES = 4
_VARINT_BYTES = 10
_FEW = 2**14  # Up to so many numbers, plain Python costs less than importing numpy.
_POLYNOMIAL = 0x82F63B78  # Bit 31 is the coefficient of 1.
_ONE, _X_TO_THE_8 = 1 << 31, 1 << 23


class Cursor:
    """Reads a piece from start to end. It holds no file open, so thousands can be in use."""

    def __init__(
        self, files: Snapshot, piece: Piece, start: bytes = b"", block: int = BLOCK_BYTES
    ) -> None:
        """`start` is what the caller already has of the piece's first bytes."""
        self._files, self._shard, self._block = files, piece.shard, block
        self._next, self._end = piece.offset + len(start), piece.offset + piece.size
        self._buffer, self._at = start, 0

    @property
    def left(self) -> int:
        return self._end - self._next + len(self._buffer) - self._at

    def _refill(self) -> None:
        size = min(self._block, self._end - self._next)
        fresh = self._files.read(self._shard, self._next, size)
        self._buffer, self._at, self._next = self._buffer[self._at :] + fresh, 0, self._next + size

    def varint(self) -> int:
        if len(self._buffer) - self._at < _VARINT_BYTES and self._next < self._end:
            self._refill()
        value, self._at = wire.read_varint(self._buffer, self._at)
        return value

    def varints(self, count: int) -> "array[int]":
        values = array("Q")
        while len(values) < count:
            values.append(min(self.varint(), 2**64 - 1))  # This also refills the buffer.
            if count > _FEW and len(values) < count:
                window = self._buffer[self._at : self._at + BLOCK_BYTES]
                packed, used = _short_varints(window, count - len(values))
                values.frombytes(packed)
                self._at += used
        return values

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


def _short_varints(data: bytes, most: int) -> tuple[bytes, int]:
    """The whole varints at the start of `data`, as 64-bit numbers, and the bytes that they took."""
    import numpy

    octets = numpy.frombuffer(data, numpy.uint8)
    ends = numpy.flatnonzero(octets < 0x80)[:most] + 1
    sizes = numpy.diff(ends, prepend=0)
    if not len(ends):
        return b"", 0
    if sizes.max() >= _VARINT_BYTES:
        raise MalformedError("a string is longer than its tensor")
    values = octets[ends - 1].astype(numpy.uint64)
    for back in range(2, int(sizes.max()) + 1):
        longer = sizes >= back
        values[longer] = values[longer] * numpy.uint64(128) + (octets[ends[longer] - back] & 0x7F)
    return values.tobytes(), int(ends[-1])


class StringHead(NamedTuple):
    lengths: "array[int]"
    order: str  # Of the bytes in the CRC and in what it sums: "<" or ">".
    crc: int  # Of the lengths at fixed width.


def string_head(cursor: Cursor, piece: Piece) -> StringHead:
    """Reads the head of a string tensor, and leaves the cursor at the first string."""
    lengths = cursor.varints(math.prod(piece.shape))
    stored = cursor.take(CRC_BYTES)
    if sum(lengths) == cursor.left:
        for order in "<>":
            crc = lengths_crc(lengths, order)
            if stored == stored_crc(crc, order):
                return StringHead(lengths, order, crc)
    raise MalformedError("the lengths of its strings are garbled")


def lengths_crc(lengths: "array[int]", order: str) -> int:
    if len(lengths) > _FEW:
        import numpy

        wide = numpy.frombuffer(lengths, numpy.uint64)
        if wide.max() < 2**32:
            return extend_crc(0, wide.astype(f"{order}u4").tobytes())
    packed = (struct.pack(order + ("I" if n < 2**32 else "Q"), n) for n in lengths)
    return extend_crc(0, b"".join(packed))


def stored_crc(crc: int, order: str) -> bytes:
    return struct.pack(f"{order}I", mask_crc(crc))


def bytes_to_check(dtype: int, piece: Piece) -> int:
    """How many of a piece's first bytes `crc_matches` will look at."""
    if dtype == dtypes.STRING:  # A length takes one byte, and at most one more for each 128.
        lengths = math.prod(piece.shape) + min(piece.size // 128, 9 * math.prod(piece.shape))
        return min(piece.size, lengths + CRC_BYTES + _VARINT_BYTES)
    return piece.size if dtype == dtypes.VARIANT else 0


def read_scalar_string(files: Snapshot, piece: Piece, start: bytes = b"") -> bytes:
    cursor = Cursor(files, piece, start)
    string_head(cursor, piece)
    return cursor.take(cursor.left)


def crc_matches(files: Snapshot, dtype: int, piece: Piece, raw_crc: int, start: bytes) -> bool:
    """Whether TensorFlow's reader would accept a piece whose stored bytes have `raw_crc`.

    It sums the lengths of strings and variants at fixed width, although it stores varints.
    """
    try:
        if dtype == dtypes.STRING:
            return mask_crc(_strings_crc(files, piece, raw_crc, start)) == piece.crc
        if dtype == dtypes.VARIANT:
            return mask_crc(_variants_crc(Cursor(files, piece, start), piece)) == piece.crc
    except MalformedError:
        return False
    return mask_crc(raw_crc) == piece.crc


def _strings_crc(files: Snapshot, piece: Piece, raw_crc: int, start: bytes) -> int:
    cursor = Cursor(files, piece, start)
    head = string_head(cursor, piece)
    as_summed = extend_crc(head.crc, stored_crc(head.crc, head.order))
    as_stored = extend_crc(0, Cursor(files, piece, start).take(piece.size - cursor.left))
    return join_crcs(as_summed ^ as_stored, raw_crc, cursor.left)  # One head for the other.


def _variants_crc(cursor: Cursor, piece: Piece) -> int:
    crc = 0
    for _ in range(math.prod(piece.shape)):
        size = cursor.varint()
        crc = extend_crc(crc, struct.pack("<Q", size % 2**64))
        for block in cursor.blocks(size + CRC_BYTES):
            crc = extend_crc(crc, block)
    for block in cursor.blocks(cursor.left):
        crc = extend_crc(crc, block)
    return crc


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (_POLYNOMIAL if b & 1 else 0)
    return product


@functools.lru_cache(maxsize=4096)
def _shift_by(size: int) -> int:
    if size < 2:
        return _X_TO_THE_8 if size else _ONE
    half = _shift_by(size // 2)
    return _multiply(_multiply(half, half), _shift_by(size % 2))


def join_crcs(first: int, second: int, second_size: int) -> int:
    """The CRC of two runs of bytes together. Given that in place of `second`, it gives `second`."""
    return (_multiply(_shift_by(second_size), first) if first else 0) ^ second
