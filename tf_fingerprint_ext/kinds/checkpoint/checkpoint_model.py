"""Lists and reads the files of a checkpoint."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tf_fingerprint_ext.errors import FingerprintMismatchError, MalformedError, ProblemError
from tf_fingerprint_ext.formats.bundle import OBJECT_GRAPH_KEY, read_bundle
from tf_fingerprint_ext.kinds import damage, tensor_labels
from tf_fingerprint_ext.kinds.checkpoint import prefixes
from tf_fingerprint_ext.kinds.checkpoint.checkpoint_data import (
    CheckpointData,
    read_checkpoint,
    read_object_graph,
    shard_problem,
)
from tf_fingerprint_ext.models.model import Model, Place, Summary
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import hashing, other_ids
from tf_fingerprint_ext.scheme.digests import FileDigest, Role
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable

# What follows `PREFIX-` in the files of another checkpoint.
_NUMBERED = re.compile(r"[0-9]+(\.index|\.meta|\.data-.*|_temp.*)")


@dataclass(frozen=True, eq=False, kw_only=True)
class Checkpoint(Model):
    assets_hold_weights = True
    data: CheckpointData
    graph: view.TrackableObjectGraph | None  # None for a TF1 checkpoint.

    def values(self, key: bytes) -> Iterator[bytes]:
        return self.data.values(key)

    def asset_blocks(self, name: str) -> Iterator[bytes]:
        """The assets are the files of registered savers, by what follows the prefix."""
        return self.snapshot.blocks(self.place.name + name)

    def summary(self) -> Summary:
        return replace(super().summary(), library="TensorFlow", weights_only=True)

    def notes(self) -> list[str]:
        notes = prefixes.state_notes(self.place)
        if self.place.tree.entry(meta := f"{self.place.name}.meta") is not None:
            notes.append(f"The ID covers the weights, and not the graph in {printable(meta)}.")
        return notes

    def computes_with(self) -> list[bytes]:
        weights = super().computes_with()
        is_idle = tensor_labels.is_checkpoint_bookkeeping
        return [key for key in weights if not is_idle(key, self.tensors[key])]

    def tensor_names(self) -> dict[bytes, str]:
        return {key: tensor_labels.checkpoint_name(key) for key in self.tensors}


def list_files(place: Place) -> Listing:
    """A registered saver writes to `PREFIX-NAME`, and only the object graph names the savers."""
    tree, prefix = place.tree, place.name
    if place.candidates is None:
        around = tree.children("")
    else:
        around = {name: entry for name in place.candidates if (entry := tree.entry(name))}
    listing = {
        name: entry
        for name, entry in around.items()
        if prefixes.prefix_of(name) == prefix and not name.endswith(".meta")
    }
    dashed = (name for name in around if name.startswith(f"{prefix}-"))
    if others := [name for name in dashed if not _NUMBERED.fullmatch(name, len(prefix) + 1)]:
        starts = _starts_of_savers(prefix, _peek_at_graph(Snapshot(tree, dict(listing)), prefix))
        for name in others:
            if not name.startswith(starts):
                continue
            listing |= tree.walk(name) if around[name].kind == "folder" else {name: around[name]}
    return dict(sorted(listing.items()))


def _peek_at_graph(snapshot: Snapshot, prefix: str) -> view.TrackableObjectGraph | None:
    index, _, _ = damage.read_whole(snapshot, f"{prefix}.index", limits.INDEX_BYTES)
    try:
        bundle = read_bundle(index, prefix)
        if not any(shard_problem(snapshot, *shard) for shard in bundle.shards.items()):
            return read_object_graph(snapshot, bundle)
    except (MalformedError, ProblemError) as error:  # Reading the checkpoint names the damage.
        if isinstance(error, ProblemError) and error.problem.kind == "unstable":
            raise
    return None


def _starts_of_savers(prefix: str, graph: view.TrackableObjectGraph | None) -> tuple[str, ...]:
    savers = {node.registered_saver.name for node in graph.nodes} if graph else set()
    return tuple(f"{prefix}-{saver.decode('utf-8', 'replace')}" for saver in savers if saver)


def read(place: Place, snapshot: Snapshot) -> Checkpoint:
    data = read_checkpoint(snapshot, place.name, crcs=True)
    tensors, unreadable = data.digest_tensors()
    if problems := [*data.problems.values(), *data.crc_problems] or unreadable:
        explained = (damage.web_page(snapshot, p.file) or p for p in problems)
        raise FingerprintMismatchError(place.path, explained)
    graph = data.object_graph()
    if graph is not None and not _is_restored(graph, OBJECT_GRAPH_KEY):
        tensors[OBJECT_GRAPH_KEY] = tensors[OBJECT_GRAPH_KEY]._replace(role=Role.OBJECT_GRAPH)
    of_savers = _files_of_savers(snapshot, place.name, graph) if graph else {}
    assets = {name.removeprefix(place.name): file for name, file in of_savers.items()}
    fingerprint = other_ids.checkpoint_fingerprint(graph, tensors, assets)
    pinned = other_ids.pinned_variable_names(graph)
    return Checkpoint(
        place=place,
        snapshot=snapshot,
        fingerprint=other_ids.with_pin(fingerprint, pinned),
        files={**data.files, **of_savers},
        tensors=tensors,
        big_endian=bool(data.bundle and data.bundle.big_endian),
        data=data,
        graph=graph,
        assets=assets,
        pinned=pinned,
    )


def _is_restored(graph: view.TrackableObjectGraph, key: bytes) -> bool:
    return any(a.checkpoint_key == key for node in graph.nodes for a in node.attributes)


def _files_of_savers(
    snapshot: Snapshot, prefix: str, graph: view.TrackableObjectGraph
) -> dict[str, FileDigest]:
    starts, files = _starts_of_savers(prefix, graph), {}
    for name in snapshot.listing:
        if not name.startswith(starts):
            continue
        if problem := damage.unusable(snapshot, name):
            raise ProblemError(problem)
        size = snapshot.listing[name].size
        files[name] = FileDigest(size, hashing.digest_stream(snapshot.blocks(name)))
    return files
