"""Rebuilds the bytes that a sliced tensor would have if it were stored whole."""

import bisect
import itertools
import math
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from tf_fingerprint_ext.formats import dtypes, pieces, wire
from tf_fingerprint_ext.formats.bundle import Piece, Tensor
from tf_fingerprint_ext.storage.snapshot import Snapshot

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
        ends = (
            self._position(p.start) + self._position(tuple(n - 1 for n in p.shape))
            for p in self._pieces
        )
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
        cursors = [pieces.Cursor(self._files, piece, block=block) for piece in self._pieces]
        heads = [pieces.string_head(c, p) for c, p in zip(cursors, self._pieces, strict=True)]
        sources = [iter(head.lengths) for head in heads]
        order = ">" if any(head.order == ">" for head in heads) else "<"
        lengths = array("Q", (next(sources[owner]) for owner in self._owners()))
        yield from map(wire.varint, lengths)
        yield pieces.stored_crc(pieces.lengths_crc(lengths, order), order)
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
