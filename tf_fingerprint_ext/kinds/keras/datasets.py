"""Hashes the datasets of an HDF5 file where they lie, which may be inside a zip archive."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tf_fingerprint_ext.formats import hdf5
from tf_fingerprint_ext.formats.hdf5 import Dataset, Hierarchy
from tf_fingerprint_ext.formats.window import Window, window_of_listed
from tf_fingerprint_ext.scheme import hashing, weights
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.hashing import Span
from tf_fingerprint_ext.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Hdf5File:
    """An HDF5 file on a disk."""

    snapshot: Snapshot
    span: Span

    @classmethod
    def whole(cls, snapshot: Snapshot, name: str) -> "Hdf5File":
        return cls(snapshot, Span(name, 0, snapshot.listing[name].size))

    @property
    def window(self) -> Window:
        return window_of_listed(self.snapshot, self.span.file).part(
            self.span.offset, self.span.size
        )

    def values(self, dataset: Dataset) -> Iterator[bytes]:
        if dataset.offset is not None:
            offset = self.span.offset + dataset.offset
            yield from self.snapshot.blocks(self.span.file, offset, dataset.size)
            return
        with hdf5.opened(self.window) as file:
            yield from hdf5.blocks(file, dataset)


@dataclass(frozen=True)
class Hdf5Digests:
    tensors: dict[bytes, TensorDigest]  # By the dataset's path.
    digest: bytes  # Of all the bytes of the HDF5 file.
    crc: int  # Likewise, as a zip archive computes it.


class _ChunkCrc(NamedTuple):
    offset: int
    size: int
    crc: int


def hash_file(store: Hdf5File, listing: Hierarchy) -> Hdf5Digests:
    """Hashes the file and its datasets in one pass. Compressed datasets are read again, by h5py."""
    from zlib_ng import zlib_ng

    spans, in_place = split_into_spans(store.span, listing)
    crcs: list[_ChunkCrc] = []

    def add_up(span: Span, at: int, chunk: memoryview) -> None:
        crcs.append(_ChunkCrc(span.offset + at, len(chunk), zlib_ng.crc32(chunk)))

    digests = dict(zip(spans, hashing.digest_spans(store.snapshot, spans, add_up), strict=True))
    crc = 0
    for chunk_crc in sorted(crcs):  # The threads deliver the chunks in any order.
        crc = zlib_ng.crc32_combine(crc, chunk_crc.crc, chunk_crc.size)
    values = {path: digests[span] for path, span in in_place.items()}
    if others := [d for path, d in listing.datasets.items() if path not in in_place]:
        with hdf5.opened(store.window) as file:
            values |= {d.path: hashing.digest_stream(hdf5.blocks(file, d)) for d in others}
    tensors = {
        path: weights.tensor_digest(d.dtype, d.shape, values[path])
        for path, d in listing.datasets.items()
    }
    return Hdf5Digests(tensors, weights.shard_digest(list(digests.values())), crc)


def split_into_spans(whole: Span, listing: Hierarchy) -> tuple[list[Span], dict[bytes, Span]]:
    """Cuts the file into datasets and the gaps between them."""
    spans, in_place, at = [], {}, whole.offset
    placed = [(d.offset, d.size, d.path) for d in listing.datasets.values() if d.offset is not None]
    for offset, size, path in sorted(placed):
        start = whole.offset + offset
        if start < at:  # It overlaps the one before.
            continue
        in_place[path] = Span(whole.file, start, size)
        spans += [Span(whole.file, at, start - at), in_place[path]]
        at = start + size
    spans.append(Span(whole.file, at, whole.offset + whole.size - at))
    return [span for span in spans if span.size], in_place
