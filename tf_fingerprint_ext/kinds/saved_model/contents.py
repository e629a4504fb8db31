"""Reads a SavedModel's files once, into digests, with the assets that its graph names."""

import functools
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.formats import layout, saved_model
from tf_fingerprint_ext.formats.native_hashes import NativeHashes
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.checkpoint.checkpoint_data import CheckpointData, read_checkpoint
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import digests, hashing, pin
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.hashing import Span
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import stays_inside
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

_V1_FORMAT = Problem(
    layout.INDEX,
    "missing",
    "is missing, and the checkpoint has the V1 format, which is not supported",
    "Load the model and save it again.",
)


@dataclass(frozen=True)
class Contents:
    """What could be read, and a problem for each file that could not."""

    snapshot: Snapshot
    graph_name: str
    graph: bytes  # Kept, so that what is parsed is what was hashed. Empty if it has a problem.
    checkpoint: CheckpointData | None
    files: Mapping[str, FileDigest]
    problems: Mapping[str, Problem]
    in_id: frozenset[str]  # The files that the ID needs, whether present or not.

    def with_files(self, names: Iterable[str]) -> "Contents":
        """Hashes those of the files that have not been looked at yet."""
        listing = self.snapshot.listing
        fresh = [n for n in dict.fromkeys(names) if n not in self.files and n not in self.problems]
        # A shard's digest follows the index, so there is none for a shard that it does not use.
        spans = [
            Span(name, 0, listing[name].size)
            for name in fresh
            if name in listing and listing[name].kind == "file" and not layout.is_shard(name)
        ]
        digests = zip(spans, hashing.digest_spans(self.snapshot, spans), strict=True)
        files = {span.file: FileDigest(span.size, digest) for span, digest in digests}
        problems = filter(None, (damage.unusable(self.snapshot, name) for name in fresh))
        return replace(self, files={**self.files, **files}).with_problems(problems)

    def with_needed(self, names: list[str]) -> "Contents":
        """Adds files that the ID turns out to need."""
        return replace(self.with_files(names), in_id=self.in_id.union(names))

    def with_problems(self, found: Iterable[Problem]) -> "Contents":
        problems = dict(self.problems)
        for problem in found:
            problems.setdefault(problem.file, problem)
        return replace(self, problems=problems)

    def assets(self) -> dict[str, FileDigest]:
        return {n: f for n, f in digests.assets(self.files).items() if n in self.in_id}

    def pinned(self, with_graph: bool) -> dict[str, FileDigest]:
        """The files that only the pin covers."""
        names = _pinned_names(self.snapshot)
        if with_graph:
            names.append(self.graph_name)
        return {name: self.files.get(name, pin.NOT_A_FILE) for name in names}

    @functools.cached_property
    def native_hashes(self) -> NativeHashes | None:
        """None for a model in text form, for which TensorFlow writes zeros."""
        if not self.graph or self.graph_name != layout.GRAPH:
            return None
        return NativeHashes(self.graph, self.checkpoint.index if self.checkpoint else None)


def _pinned_names(snapshot: Snapshot) -> list[str]:
    return [name for name, entry in snapshot.listing.items() if pin.covers_file(name, entry.size)]


def read_contents(snapshot: Snapshot, crcs: bool = False) -> Contents:
    """Hashes all that the ID and the pin cover, as far as the names of the files tell."""
    listing = snapshot.listing
    as_text = layout.TEXT_GRAPH in listing and layout.GRAPH not in listing
    name = layout.TEXT_GRAPH if as_text else layout.GRAPH
    graph, files, problem = damage.read_whole(snapshot, name, limits.GRAPH_BYTES)
    problems, needed, checkpoint = {name: problem} if problem else {}, {name}, None
    if layout.INDEX in listing or any(map(layout.is_checkpoint_data, listing)):
        checkpoint = read_checkpoint(snapshot, layout.CHECKPOINT, crcs)
        files |= checkpoint.files
        problems |= checkpoint.problems
        needed.update(checkpoint.names)
        if layout.INDEX not in listing and not any(map(layout.is_shard, listing)):
            problems[layout.INDEX] = _V1_FORMAT
    assets = [n for n in listing if n.startswith(layout.ASSETS) and not layout.is_clutter(n)]
    in_id = frozenset(needed.union(assets))
    contents = Contents(snapshot, name, graph, checkpoint, files, problems, in_id)
    return contents.with_files([*assets, *_pinned_names(snapshot)])


def _folders_above(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def is_named(name: str, named: Collection[str]) -> bool:
    """Whether the graph names this file, or a folder that holds it."""
    return name in named or any(folder in named for folder in _folders_above(name))


def with_named_assets(
    contents: Contents, proto: view.SavedModel
) -> tuple[Contents, frozenset[str]]:
    """Makes the ID need each asset that the graph names, and returns those names too."""
    named, problems = set(), []
    assets = [asset for meta in proto.meta_graphs for asset in saved_model.asset_files(meta)]
    for asset in assets:
        name = layout.from_bytes(asset.filename)
        if stays_inside(name):
            named.add(posixpath.normpath(layout.ASSETS + name))
        else:
            cause = f"names the asset {quoted(name)}, which leads out of the model's folder"
            remedy = "Do not load it. Export the model again with its assets inside."
            problems.append(Problem(contents.graph_name, "unsafe-name", cause, remedy))
    snapshot = contents.snapshot
    folders = {folder for name in snapshot.listing for folder in _folders_above(name)}
    needed = _as_listed(snapshot, sorted(named - folders))
    return contents.with_problems(problems).with_needed(needed), frozenset(named.union(needed))


def _as_listed(snapshot: Snapshot, names: list[str]) -> list[str]:
    """A disk may open a name in another letter case or Unicode form than it lists."""
    if all(name in snapshot.listing for name in names):
        return names
    listed = {
        entry.identity: name
        for name, entry in snapshot.listing.items()
        if name.startswith(layout.ASSETS) and entry.identity is not None
    }
    found = []
    for name in names:
        entry = None if name in snapshot.listing or not listed else snapshot.tree.entry(name)
        found.append(listed.get(entry.identity, name) if entry else name)
    return found
