"""Reads a checkpoint's index and shards once, into digests of files and tensors, and their CRCs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import LimitError, MalformedError, Problem, ProblemError
from tf_fingerprint_ext.formats import dtypes, pieces, wire
from tf_fingerprint_ext.formats.bundle import (
    OBJECT_GRAPH_KEY,
    Bundle,
    Piece,
    extend_crc,
    read_bundle,
)
from tf_fingerprint_ext.formats.pieces import SlicedTensor, join_crcs
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import hashing, weights
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.scheme.hashing import CHUNK_BYTES, Span
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted, some

_MOST_KEPT_BYTES = 2**27  # What does not fit is read again when it is needed.


@dataclass(frozen=True)
class CheckpointData:
    """What could be read. Each file that could not has a problem."""

    snapshot: Snapshot
    index_name: str
    index: bytes | None = None
    bundle: Bundle | None = None
    files: Mapping[str, FileDigest] = field(default_factory=dict)
    problems: Mapping[str, Problem] = field(default_factory=dict)
    crc_problems: tuple[Problem, ...] = ()  # Only if CRCs were asked for.
    _extents: Mapping[Span, bytes] = field(default_factory=dict)
    _object_graph: bytes = b""  # As much of that tensor as was kept.

    @property
    def names(self) -> list[str]:
        """The files that the checkpoint needs, whether present or not."""
        return [self.index_name, *(self.bundle.shards if self.bundle else ())]

    def digest_tensors(self) -> tuple[dict[bytes, TensorDigest], list[Problem]]:
        """The tensors whose shards are all there. Only sliced ones are read again."""
        if self.bundle is None:
            return {}, []
        tensors, problems = {}, []
        big_endian = self.bundle.big_endian
        for key, tensor in self.bundle.tensors.items():
            first = tensor.pieces[0]
            if any(piece.shard not in self.files for piece in tensor.pieces):
                continue
            try:
                if len(tensor.pieces) == 1:
                    values = self._extents[_span(first)] if first.size else hashing.digest_data(b"")
                elif tensor.dtype == dtypes.STRING:
                    values = hashing.digest_stream(self.values(key))
                else:
                    values = hashing.digest_sliced(SlicedTensor(self.snapshot, tensor))
            except MalformedError as error:
                cause = MalformedError(f"in a slice of tensor {quoted(key)}, {error}")
                problems.append(cause.problem(first.shard))
            else:
                tensors[key] = weights.tensor_digest(tensor.dtype, tensor.shape, values, big_endian)
        return tensors, problems

    def values(self, key: bytes) -> Iterator[bytes]:
        """The bytes that a tensor has when it is stored whole."""
        if self.bundle is None:
            raise KeyError(key)
        tensor = self.bundle.tensors[key]
        if len(tensor.pieces) > 1:
            return SlicedTensor(self.snapshot, tensor).blocks()
        return self.snapshot.blocks(*_span(tensor.pieces[0]))

    def object_graph(self) -> view.TrackableObjectGraph | None:
        if self.bundle is None or _graph_shard(self.bundle) not in self.files:
            return None
        return read_object_graph(self.snapshot, self.bundle, self._object_graph)


def _graph_shard(bundle: Bundle) -> str | None:
    tensor = bundle.tensors.get(OBJECT_GRAPH_KEY)
    return tensor.pieces[0].shard if tensor else None


def read_object_graph(
    snapshot: Snapshot, bundle: Bundle, start: bytes = b""
) -> view.TrackableObjectGraph | None:
    """`start` is what the caller has of that tensor already. Raises ProblemError."""
    if _graph_shard(bundle) not in snapshot.listing:
        return None
    tensor = bundle.tensors[OBJECT_GRAPH_KEY]
    piece = tensor.pieces[0]
    try:
        if tensor.dtype != dtypes.STRING or tensor.shape:
            raise MalformedError("it is not one string")
        if piece.size > limits.CHECKPOINT_GRAPH_BYTES:
            raise LimitError("its size in bytes", limits.CHECKPOINT_GRAPH_BYTES)
        serialized = pieces.read_scalar_string(snapshot, piece, start)
        return wire.parse(view.TrackableObjectGraph, serialized)
    except MalformedError as error:
        cause = f"is corrupt in tensor {quoted(OBJECT_GRAPH_KEY)}: {error}"
        raise ProblemError(Problem(piece.shard, error.kind, cause)) from error


def read_checkpoint(snapshot: Snapshot, prefix: str, crcs: bool = False) -> CheckpointData:
    """With `crcs`, the same pass checks the CRC of each tensor. That catches accidents, no more."""
    name = f"{prefix}.index"
    index, files, problem = damage.read_whole(snapshot, name, limits.INDEX_BYTES)
    if problem:
        return CheckpointData(snapshot, name, files=files, problems={name: problem})
    try:
        bundle = read_bundle(index, prefix)
    except MalformedError as error:
        return CheckpointData(snapshot, name, index, None, files, {name: error.problem(name)})

    faults = (shard_problem(snapshot, shard, stored) for shard, stored in bundle.shards.items())
    problems = {fault.file: fault for fault in faults if fault}
    plans = {
        shard: weights.shard_spans(shard, snapshot.listing[shard].size, stored)
        for shard, stored in bundle.shards.items()
        if shard not in problems
    }
    if any(len(tensor.pieces) > 1 for tensor in bundle.tensors.values()):
        snapshot = snapshot.nearby(plans)  # Slices are read a second time, and out of order.
    watcher = _Watcher(bundle, crcs)
    spans = [span for plan in plans.values() for span in plan]
    extents = dict(zip(spans, hashing.digest_spans(snapshot, spans, watcher.see), strict=True))
    for shard, plan in plans.items():
        whole = weights.shard_digest([extents[span] for span in plan])
        files[shard] = FileDigest(snapshot.listing[shard].size, whole)
    failed = _crc_problems(snapshot, bundle, files, watcher) if crcs else ()
    graph = bundle.tensors.get(OBJECT_GRAPH_KEY)
    kept = watcher.start_of(_span(graph.pieces[0])) if graph else b""
    return CheckpointData(snapshot, name, index, bundle, files, problems, failed, extents, kept)


def _span(piece: Piece) -> Span:
    return Span(piece.shard, piece.offset, piece.size)


def shard_problem(snapshot: Snapshot, name: str, stored: list[Piece]) -> Problem | None:
    if problem := damage.unusable(snapshot, name):
        return problem
    size, needed = snapshot.listing[name].size, max((p.offset + p.size for p in stored), default=0)
    return damage.too_short(name, size, needed) if size < needed else None


class _Watcher:
    """Takes from the hashing pass what would otherwise need a second one."""

    def __init__(self, bundle: Bundle, crcs: bool) -> None:
        self._with_crcs = crcs
        self._crcs: dict[tuple[Span, int], int] = {}
        self._kept: dict[tuple[Span, int], bytes] = {}
        self._wanted: dict[Span, int] = {}
        graph = bundle.tensors.get(OBJECT_GRAPH_KEY)
        wanted = [(graph.pieces[0], graph.pieces[0].size)] if graph else []
        if crcs:
            for tensor in bundle.tensors.values():
                if not dtypes.item_size(tensor.dtype) and tensor is not graph:
                    wanted += [(p, pieces.bytes_to_check(tensor.dtype, p)) for p in tensor.pieces]
        room = _MOST_KEPT_BYTES
        for piece, size in wanted:
            if size <= room:
                self._wanted[_span(piece)], room = size, room - size

    def see(self, span: Span, at: int, chunk: memoryview) -> None:
        if self._with_crcs:
            self._crcs[span, at] = extend_crc(0, bytes(chunk))
        if at < self._wanted.get(span, 0):
            self._kept[span, at] = bytes(chunk[: self._wanted[span] - at])

    def start_of(self, span: Span) -> bytes:
        starts = range(0, self._wanted.get(span, 0), CHUNK_BYTES)
        return b"".join(self._kept.get((span, at), b"") for at in starts)

    def crc_of(self, span: Span) -> int:
        crc = 0
        for at in range(0, span.size, CHUNK_BYTES):
            crc = join_crcs(crc, self._crcs[span, at], min(CHUNK_BYTES, span.size - at))
        return crc


def _crc_problems(
    snapshot: Snapshot, bundle: Bundle, files: Mapping[str, FileDigest], watcher: _Watcher
) -> tuple[Problem, ...]:
    failed: dict[str, list[str]] = {}
    for key, tensor in bundle.tensors.items():
        for piece in tensor.pieces:
            if piece.shard not in files:
                continue
            crc, start = watcher.crc_of(_span(piece)), watcher.start_of(_span(piece))
            if not pieces.crc_matches(snapshot, tensor.dtype, piece, crc, start):
                failed.setdefault(piece.shard, []).append(quoted(key))
    return tuple(
        Problem(shard, "changed", f"has changed: the CRC fails for tensor {some(keys)}")
        for shard, keys in failed.items()
    )
