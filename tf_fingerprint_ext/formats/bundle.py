"""Reads a checkpoint's index, a LevelDB table: which tensors exist, and where their bytes are."""

import functools
import itertools
import math
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import google_crc32c

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats import dtypes, layout, wire
from tf_fingerprint_ext.formats.foreign import TABLE_MAGIC
from tf_fingerprint_ext.formats.wire import read_varint
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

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


OBJECT_GRAPH_KEY = b"_CHECKPOINTABLE_OBJECT_GRAPH"
_WHOLE_AXIS = -1
_NameShard = Callable[[int], str]


class Piece(NamedTuple):
    """A stored extent. It holds the box of a tensor that begins at `start` and has `shape`."""

    shard: str
    offset: int
    size: int
    crc: int
    start: tuple[int, ...]
    shape: tuple[int, ...]


class Tensor(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Bundle:
    tensors: dict[bytes, Tensor]
    shards: dict[str, list[Piece]]  # The pieces in each shard, by offset.
    big_endian: bool


def read_bundle(index: bytes, prefix: str = layout.CHECKPOINT) -> Bundle:
    table = read_table(index)
    if b"" not in table:
        raise MalformedError("it has no header")
    header = wire.parse(view.BundleHeaderProto, table.pop(b""))
    name_shard = functools.cache(functools.partial(_shard_name, prefix, header.num_shards))
    tensors = {}
    # The keys of slices sort first, so going backwards lets each tensor claim its slices.
    for key in reversed(list(table)):
        if key in table:
            try:
                tensors[key] = _tensor(key, table, name_shard)
            except LimitError:
                raise
            except MalformedError as error:
                raise MalformedError(f"in tensor {quoted(key)}, {error}") from error
    shards: dict[str, list[Piece]] = {}
    for piece in sorted(piece for tensor in tensors.values() for piece in tensor.pieces):
        stored = shards.setdefault(piece.shard, [])
        if piece.size:
            if stored and stored[-1].offset + stored[-1].size > piece.offset:
                raise MalformedError(f"two tensors claim the same bytes of {piece.shard}")
            stored.append(piece)
    return Bundle(dict(reversed(tensors.items())), shards, header.endianness != 0)


def _shard_name(prefix: str, total: int, number: int) -> str:
    if not 0 <= number < total:
        raise MalformedError("the shard, offset or size is impossible")
    return layout.shard_name(number, total, prefix)


def _tensor(key: bytes, table: dict[bytes, bytes], name_shard: _NameShard) -> Tensor:
    entry = wire.parse(view.BundleEntryProto, table.pop(key))
    shape = _shape(entry)
    if not entry.slices:
        return Tensor(entry.dtype, shape, (_piece(entry, (0,) * len(shape), shape, name_shard),))
    if len(entry.slices) > limits.SLICES:
        raise LimitError(f"the number of slices of {quoted(key)}", limits.SLICES)
    pieces = []
    for spec in entry.slices:
        axes = [(e.start, e.length if e.HasField("length") else _WHOLE_AXIS) for e in spec.extent]
        stored = table.pop(_slice_key(key, axes), None) if len(axes) == len(shape) else None
        if stored is None:
            raise MalformedError("a slice is missing")
        part = wire.parse(view.BundleEntryProto, stored)
        start = tuple(first for first, _ in axes)
        box = tuple(
            n if size == _WHOLE_AXIS else size for (_, size), n in zip(axes, shape, strict=True)
        )
        if part.dtype != entry.dtype or part.slices or _shape(part) != box:
            raise MalformedError("a slice has another dtype or shape than the tensor says")
        pieces.append(_piece(part, start, box, name_shard))
    if len(pieces) > 1 and entry.dtype != dtypes.STRING and not dtypes.item_size(entry.dtype):
        raise MalformedError(
            f"there are slices of {dtypes.name(entry.dtype)}, which has no fixed size"
        )
    _check_tiling(key, shape, pieces)
    return Tensor(entry.dtype, shape, tuple(pieces))


def _shape(entry: view.BundleEntryProto) -> tuple[int, ...]:
    if len(entry.shape.dim) > limits.RANK:
        raise LimitError("the rank of a tensor", limits.RANK)
    shape = tuple([dim.size for dim in entry.shape.dim])
    if entry.shape.unknown_rank or min(shape, default=0) < 0:
        raise MalformedError("the shape is not fully known")
    if math.prod(shape) > limits.TENSOR_ELEMENTS:
        raise LimitError("the number of elements in a tensor", limits.TENSOR_ELEMENTS)
    return shape


def _piece(
    entry: view.BundleEntryProto,
    start: tuple[int, ...],
    shape: tuple[int, ...],
    name_shard: _NameShard,
) -> Piece:
    shard = name_shard(entry.shard_id)
    if entry.offset < 0 or entry.size < 0:
        raise MalformedError("the shard, offset or size is impossible")
    item_size, elements = dtypes.item_size(entry.dtype), math.prod(shape)
    fits = entry.size == elements * item_size if item_size else entry.size >= elements
    if not fits:
        raise MalformedError(f"{entry.size:,} bytes cannot be {elements:,} elements")
    return Piece(shard, entry.offset, entry.size, entry.crc32c, start, shape)


def _check_tiling(key: bytes, shape: tuple[int, ...], pieces: list[Piece]) -> None:
    """Checks that each element lies in exactly one piece, in time linear in the pieces.

    A box is a signed sum of the quadrants that begin at its corners. Pieces tile the tensor exactly
    when all their corners cancel but the origin.
    """
    for piece in pieces:
        if any(
            a < 0 or a + n > end for a, n, end in zip(piece.start, piece.shape, shape, strict=True)
        ):
            raise MalformedError("a slice lies outside the tensor")
    if 0 in shape:
        return
    cut = []  # The axes along which the tensor is cut.
    for axis, size in enumerate(shape):
        if any(piece.shape[axis] != size for piece in pieces):
            cut.append(axis)
    if len(cut) > limits.SLICED_AXES:
        raise LimitError(f"the number of axes that {quoted(key)} is cut along", limits.SLICED_AXES)
    # Boxes fill a box exactly if their corners, counted with alternating signs, cancel its own.
    corners = Counter({(0,) * len(cut): -1})
    for piece in pieces:
        inside = []
        for axis in cut:
            start, end = piece.start[axis], piece.start[axis] + piece.shape[axis]
            inside.append([(at, sign) for at, sign in ((start, 1), (end, -1)) if at < shape[axis]])
        for corner in itertools.product(*inside):
            corners[tuple(at for at, _ in corner)] += math.prod(sign for _, sign in corner)
    if any(corners.values()):
        raise MalformedError("the slices overlap or leave a gap")


def _slice_key(key: bytes, axes: list[tuple[int, int]]) -> bytes:
    """The index key of a slice, in TensorFlow's order-preserving code."""
    escaped = b"\xff\0".join(part.replace(b"\0", b"\0\xff") for part in key.split(b"\xff"))
    rank = bytes([1, len(axes)]) if axes else b"\0"
    return b"".join([b"\0", escaped, b"\0\1", rank, *(_signed(n) for axis in axes for n in axis)])


def _signed(number: int) -> bytes:
    """Two's complement in as few bytes as hold it, with one leading bit flipped for each byte."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    header = ((1 << size) - 1) << (7 * size)
    return ((number % (1 << 8 * size)) ^ header).to_bytes(size, "big")
