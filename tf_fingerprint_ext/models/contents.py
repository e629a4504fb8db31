"""Reads a model's files once, into digests of files and tensors. Making an ID is `model`'s job."""

from collections.abc import Iterable, Iterator
from functools import partial

from tf_fingerprint_ext.errors import LimitError, MalformedError, Problem, ProblemError
from tf_fingerprint_ext.formats import layout, pieces
from tf_fingerprint_ext.formats.bundle import Bundle, Piece, read_bundle
from tf_fingerprint_ext.formats.native_hashes import NativeHashes
from tf_fingerprint_ext.models import damage
from tf_fingerprint_ext.scheme import content, identity, weights
from tf_fingerprint_ext.scheme.content import Span
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.storage.local import Entry, Folder
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.text import quoted, some


class Contents:
    """Collects a problem for each file that cannot be read, and goes on with the others."""

    def __init__(
        self, folder: Folder, listing: dict[str, Entry], extra: Iterable[str] = ()
    ) -> None:
        """Hashes the graph, the checkpoint and the assets, and the `extra` files beside them."""
        self.folder, self.listing = folder, listing
        self.problems: dict[str, Problem] = {}
        self.files: dict[str, FileDigest] = {}
        self.in_id: set[str] = set()  # The files that the ID needs, whether present or not.
        self._extents: dict[Span, bytes] = {}
        self._tensors: dict[bytes, TensorDigest] | None = None
        self._native: NativeHashes | None = None
        as_text = layout.TEXT_GRAPH in listing and layout.GRAPH not in listing
        self.graph_name = layout.TEXT_GRAPH if as_text else layout.GRAPH
        # Parsed files are kept, so that what is parsed is what was hashed.
        self.graph = self._keep(self.graph_name, limits.GRAPH_BYTES)
        self.index: bytes | None = None
        self.bundle: Bundle | None = None
        if layout.INDEX in listing or any(map(_is_checkpoint_data, listing)):
            self._read_index()
        assets = [n for n in listing if n.startswith(layout.ASSETS) and not layout.is_clutter(n)]
        self.in_id.update(assets, self.bundle.shards if self.bundle else ())
        self._hash([*assets, *extra], self._sound_shards())

    def require(self, names: list[str]) -> None:
        """Adds files that the graph turns out to need."""
        self.in_id.update(names)
        self._hash(names, {})

    def assets(self) -> dict[str, FileDigest]:
        return {n: f for n, f in identity.assets(self.files).items() if n in self.in_id}

    def blame(self, problem: Problem) -> None:
        self.problems.setdefault(problem.file, problem)

    def _usable(self, name: str) -> bool:
        problem = damage.unusable(self.folder, name, self.listing.get(name))
        if problem:
            self.blame(problem)
        return problem is None

    def _keep(self, name: str, limit: int) -> bytes | None:
        self.in_id.add(name)
        if not self._usable(name):
            return None
        size = self.listing[name].size
        if size > limit:
            self.blame(LimitError("its size in bytes", limit).problem(name))
            return None
        data = storage.read(self.folder, name, size)
        self.files[name] = FileDigest(size, content.digest_data(data))
        if not data:
            self.blame(damage.empty(name))
        return data or None

    def _read_index(self) -> None:
        if layout.INDEX not in self.listing and not any(map(layout.is_shard, self.listing)):
            cause = "is missing, and the checkpoint has the V1 format, which is not supported"
            self.blame(Problem(layout.INDEX, "missing", cause, "Load the model and save it again."))
        self.index = self._keep(layout.INDEX, limits.INDEX_BYTES)
        try:
            self.bundle = None if self.index is None else read_bundle(self.index)
        except MalformedError as error:
            self.blame(error.problem(layout.INDEX))

    def _sound_shards(self) -> dict[str, list[Piece]]:
        sound = {}
        for name, stored in self.bundle.shards.items() if self.bundle else ():
            if self._usable(name):
                size, needed = (
                    self.listing[name].size,
                    max((p.offset + p.size for p in stored), default=0),
                )
                if size < needed:
                    self.blame(damage.too_short(name, size, needed))
                else:
                    sound[name] = stored
        return sound

    def _hash(self, names: Iterable[str], shards: dict[str, list[Piece]]) -> None:
        plans = {
            name: weights.shard_spans(name, self.listing[name].size, stored)
            for name, stored in shards.items()
        }
        for name in names:
            known = name in self.files or name in self.problems or name in plans
            # A shard's digest follows the index, so there is none for a shard that it does not use.
            if not known and self._usable(name) and not layout.is_shard(name):
                plans[name] = [Span(name, 0, self.listing[name].size)]
        spans = [span for plan in plans.values() for span in plan]
        self._extents.update(zip(spans, content.digest_spans(self.folder, spans), strict=True))
        for name, plan in plans.items():
            digests = [self._extents[span] for span in plan]
            whole = weights.shard_digest(digests) if layout.is_shard(name) else digests[0]
            self.files[name] = FileDigest(self.listing[name].size, whole)

    def tensors(self) -> dict[bytes, TensorDigest]:
        """The digests of the tensors whose shards are all there. Sliced ones are read again."""
        if self._tensors is None:
            self._tensors = dict(self._digest_tensors(self.bundle)) if self.bundle else {}
        return self._tensors

    def _digest_tensors(self, bundle: Bundle) -> Iterator[tuple[bytes, TensorDigest]]:
        for key, tensor in bundle.tensors.items():
            if all(piece.shard in self.files for piece in tensor.pieces):
                try:
                    yield key, weights.tensor_digest(self.folder, bundle, key, self._extents)
                except ProblemError as error:
                    self.blame(error.problem)

    def native_hashes(self) -> NativeHashes | None:
        """None for a model in text form, for which TensorFlow writes zeros."""
        if self._native is None and self.graph is not None and self.graph_name == layout.GRAPH:
            self._native = NativeHashes(self.graph, self.index)
        return self._native

    def crc_problems(self) -> list[Problem]:
        """Checks the CRC that the index holds for each tensor. It catches accidents, no more."""
        stored = [
            (key, tensor.dtype, piece)
            for key, tensor in (self.bundle.tensors.items() if self.bundle else ())
            for piece in tensor.pieces
            if piece.shard in self.files
        ]
        results = content.run_tasks(
            [(p.size, partial(pieces.crc_matches, self.folder, dtype, p)) for _, dtype, p in stored]
        )
        failed: dict[str, list[str]] = {}
        for (key, _, piece), matches in zip(stored, results, strict=True):
            if not matches:
                failed.setdefault(piece.shard, []).append(quoted(key))
        return [
            Problem(shard, "changed", f"has changed: the CRC fails for tensor {some(keys)}")
            for shard, keys in failed.items()
        ]


def _is_checkpoint_data(name: str) -> bool:
    """Shards of today's format, or of the V1 format that Python's loader falls back to."""
    return (
        layout.is_shard(name)
        or name == "variables/variables"
        or name.startswith("variables/variables-")
    )
