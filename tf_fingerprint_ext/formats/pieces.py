"""Reads the stored bytes of a tensor: its strings, its slices and its CRC."""

import bisect
import functools
import itertools
import math
import struct
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import dtypes, wire
from tf_fingerprint_ext.formats.bundle import Piece, Tensor, extend_crc, mask_crc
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


# Given a piece's number, a first element in it and a count, returns those elements.
_Fetch = Callable[[int, int, int], bytes]
_OWNER_BATCH = 2**18
_STRING_BUFFERS_BYTES = 2**24
_MIB = 2**20


def _strides(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class SlicedTensor:
    def __init__(self, files: Snapshot, tensor: Tensor) -> None:
        self._files = files
        self._shape = tensor.shape
        self._strides = _strides(tensor.shape)
        self._item_size = dtypes.item_size(tensor.dtype) or 0
        self._pieces = sorted((p for p in tensor.pieces if 0 not in p.shape), key=lambda p: p.start)
        # Where each piece begins in the whole, and how far any piece up to it reaches. They narrow
        # the search for the pieces that a range of elements touches.
        self._firsts = [self._position(p.start) for p in self._pieces]
        ends = []
        for piece in self._pieces:
            last = tuple(size - 1 for size in piece.shape)
            ends.append(self._position(piece.start) + self._position(last))
        self._reach = list(itertools.accumulate(ends, max))

    def _position(self, index: tuple[int, ...]) -> int:
        return sum(i * stride for i, stride in zip(index, self._strides, strict=True))

    def windows(self) -> list[tuple[int, int]]:
        """Ranges of whole MiB to `read`. Each costs a read of every column slice, so they widen."""
        width = min(max(len(self._pieces) // 16, 4), 64) * _MIB
        size = math.prod(self._shape) * self._item_size
        return [(at, min(width, size - at)) for at in range(0, size, width)]

    def blocks(self) -> Iterator[bytes]:
        if self._item_size:
            return (bytes(self.read(*window)) for window in self.windows())
        return self._string_blocks()

    def read(self, offset: int, size: int) -> memoryview:
        """Row-major bytes of a tensor of fixed-size elements."""
        item = self._item_size

        def fetch(number: int, first: int, count: int) -> bytes:
            piece = self._pieces[number]
            return self._files.read(piece.shard, piece.offset + first * item, count * item)

        # Whole rows make one box, and so one read of each slice.
        row = self._strides[0] * item
        step = row if row <= size // 8 else item
        start, end = offset - offset % step, offset + size + -(offset + size) % step
        gathered = self._gather(start // item, (end - start) // item, item, fetch)
        return gathered[offset - start :][:size]

    def _string_blocks(self) -> Iterator[bytes]:
        """The stored form of a string tensor: the lengths, their CRC, the strings."""
        block = max(256, _STRING_BUFFERS_BYTES // (len(self._pieces) + 16))
        cursors = [Cursor(self._files, piece, block=block) for piece in self._pieces]
        heads = [string_head(c, p) for c, p in zip(cursors, self._pieces, strict=True)]
        sources = [iter(head.lengths) for head in heads]
        order = ">" if any(head.order == ">" for head in heads) else "<"
        lengths = array("Q", (next(sources[owner]) for owner in self._owners()))
        yield from map(wire.varint, lengths)
        yield stored_crc(lengths_crc(lengths, order), order)
        for owner, length in zip(self._owners(), lengths, strict=True):
            yield from cursors[owner].blocks(length)

    def _owners(self) -> Iterator[int]:
        """For each element in row-major order, the number of the piece that holds it."""

        def fetch(number: int, first: int, count: int) -> bytes:
            return array("I", [number]).tobytes() * count

        total = math.prod(self._shape)
        for first in range(0, total, _OWNER_BATCH):
            count = min(_OWNER_BATCH, total - first)
            yield from self._gather(first, count, array("I").itemsize, fetch).cast("I")

    def _gather(self, first: int, count: int, item: int, fetch: _Fetch) -> memoryview:
        import numpy

        # numpy asks for huge pages, which suit writes that are far apart.
        out = numpy.zeros(count * item, numpy.uint8).data
        for position, start, shape in self._boxes(first, first + count):
            low = bisect.bisect_left(self._reach, position)
            high = bisect.bisect_left(self._firsts, position + math.prod(shape))
            for number in range(low, high):
                piece = self._pieces[number]
                corner, sizes = _intersect(start, shape, piece)
                if min(sizes, default=1) > 0:
                    inside = zip(corner, piece.start, _strides(piece.shape), strict=True)
                    data = fetch(number, sum((a - b) * n for a, b, n in inside), math.prod(sizes))
                    at = (self._position(corner) - first) * item
                    _scatter(out, at, data, sizes, [n * item for n in self._strides], item)
        return out

    def _boxes(self, at: int, end: int) -> Iterator[tuple[int, tuple[int, ...], tuple[int, ...]]]:
        """Cuts a range of elements into boxes. What a piece holds of such a box is contiguous."""
        shape, strides = self._shape, self._strides
        while at < end:
            start = tuple(at // stride % size for stride, size in zip(strides, shape, strict=True))
            axis = next(i for i, n in enumerate(strides) if at % n == 0 and at + n <= end)
            rows = min((end - at) // strides[axis], shape[axis] - start[axis])
            yield at, start, (1,) * axis + (rows,) + shape[axis + 1 :]
            at += rows * strides[axis]


def _intersect(
    start: tuple[int, ...], shape: tuple[int, ...], piece: Piece
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    corner = tuple(map(max, start, piece.start))
    axes = zip(corner, start, shape, piece.start, piece.shape, strict=True)
    return corner, tuple(min(a + m, b + n) - low for low, a, m, b, n in axes)


def _scatter(
    out: memoryview, at: int, data: bytes, shape: tuple[int, ...], strides: list[int], item: int
) -> None:
    """Copies a packed box into `out`, where it begins at byte `at` and has these strides."""
    import numpy

    axes = [axis for axis, size in enumerate(shape) if size > 1]
    while axes and strides[axes[-1]] == item:  # A run that is contiguous moves as one element.
        item *= shape[axes.pop()]
    sizes = [shape[axis] for axis in axes]
    dtype = f"u{item}" if item in (1, 2, 4, 8) else f"V{item}"
    target: Any = numpy.ndarray(sizes, dtype, out, at, [strides[axis] for axis in axes])
    target[...] = numpy.frombuffer(data, dtype).reshape(sizes)


def string_header(lengths: "array[int]") -> bytes:
    """What comes before the strings of a tensor: their lengths, and the CRC of those."""
    return b"".join(map(wire.varint, lengths)) + stored_crc(lengths_crc(lengths, "<"), "<")
