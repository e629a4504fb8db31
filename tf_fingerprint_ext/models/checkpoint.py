"""The kind `checkpoint`: an index and its shards, which share a prefix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintMismatchError, MalformedError, ProblemError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.bundle import OBJECT_GRAPH_KEY
from tf_fingerprint_ext.models import damage, prefixes, tensor_labels, wrong_content
from tf_fingerprint_ext.models.checkpoint_data import (
    CheckpointData,
    corrupt_object_graph,
    read_checkpoint,
)
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import content, other_ids
from tf_fingerprint_ext.scheme.digests import FileDigest, Role
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.support.text import printable

_NUMBERED = re.compile(r"[0-9]+(\.index|\.meta|\.data-.*|_temp.*)")


@dataclass(frozen=True, eq=False, kw_only=True)
class Checkpoint(Model):
    data: CheckpointData
    graph: view.TrackableObjectGraph | None  # None for a TF1 checkpoint.

    def values(self, key: bytes) -> Iterator[bytes]:
        return self.data.values(key)

    def asset_blocks(self, name: str) -> Iterator[bytes]:
        """The assets are the files of registered savers, by what follows the prefix."""
        return self.snapshot.blocks(self.place.name + name)

    def effects(self) -> list[Effect]:
        return []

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
    listing: Listing = {}
    for name, entry in place.tree.children("").items():
        if _may_be_of_a_saver(name, place.name):
            listing |= place.tree.walk(name) if entry.kind == "folder" else {name: entry}
        elif prefixes.prefix_of(name) == place.name and not name.endswith(".meta"):
            listing[name] = entry
    return listing


def _may_be_of_a_saver(name: str, prefix: str) -> bool:
    """A registered saver writes to `PREFIX-NAME`. `PREFIX-7` is another checkpoint."""
    return name.startswith(f"{prefix}-") and not _NUMBERED.fullmatch(name, len(prefix) + 1)


def read(place: Place, snapshot: Snapshot) -> Checkpoint:
    data = read_checkpoint(snapshot, place.name, crcs=True)
    tensors, unreadable = data.digest_tensors()
    if problems := [*data.problems.values(), *data.crc_problems] or unreadable:
        explained = (wrong_content.web_page(snapshot, p.file) or p for p in problems)
        raise FingerprintMismatchError(place.path, explained)
    graph = _object_graph(data)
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


def _object_graph(data: CheckpointData) -> view.TrackableObjectGraph | None:
    stored = data.object_graph()
    if stored is None:
        return None
    try:
        return wire.parse(view.TrackableObjectGraph, stored[1])
    except MalformedError as error:
        raise corrupt_object_graph(stored[0], error) from error


def _is_restored(graph: view.TrackableObjectGraph, key: bytes) -> bool:
    return any(a.checkpoint_key == key for node in graph.nodes for a in node.attributes)


def _files_of_savers(
    snapshot: Snapshot, prefix: str, graph: view.TrackableObjectGraph
) -> dict[str, FileDigest]:
    savers = {node.registered_saver.name.decode("utf-8", "replace") for node in graph.nodes}
    starts = tuple(f"{prefix}-{saver}" for saver in savers if saver)
    files = {}
    for name in (name for name in snapshot.listing if name.startswith(starts)):
        if problem := damage.unusable(snapshot, name):
            raise ProblemError(problem)
        size = snapshot.listing[name].size
        files[name] = FileDigest(size, content.digest_stream(snapshot.blocks(name)))
    return files
