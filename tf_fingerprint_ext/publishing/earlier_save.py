"""Tells the files of an earlier save from the user's own, in the place that a save goes to."""

import contextlib
import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL
from tf_fingerprint_ext.formats import keras_zip, layout, saved_model
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.saved_model.contents import is_named
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme.hashing import digest_stream
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import TEMPORARY_MARK, Entry
from tf_fingerprint_ext.support import limits

_OF_ANY_SAVE = (
    layout.GRAPH,
    layout.CHUNKED_GRAPH,
    layout.RECORD,
    layout.INDEX,
    layout.KERAS_METADATA,
    "debug/saved_model_debug_info.pb",
)


class EarlierFiles(NamedTuple):
    """The files that the new save does not write again."""

    stale: list[str]  # The earlier save wrote them, so they go.
    user_files: list[str]  # They stay, and the new record lists them.


def earlier_files(place: Place, fresh: Collection[str]) -> EarlierFiles:
    """`place` is where the new model will be, and `fresh` has the names of its files."""
    try:
        there = take_snapshot(place)
    except FingerprintError:  # There is nothing, or a writer has no right to list it.
        return EarlierFiles([], [])
    others = [
        name
        for name, entry in there.listing.items()
        if name not in fresh and TEMPORARY_MARK not in name and _may_be_recorded(place, name, entry)
    ]
    if place.name:  # Only the shards of a file are listed with it.
        stale = others
    elif place.kind == KERAS:
        stale = [name for name in others if _is_of_a_keras_save(name, there)]
    else:
        assert place.kind == SAVED_MODEL, "no other kind is saved as a folder"
        stale = _stale_in_saved_model(place, others, there)
    stale = [name for name in stale if not _is_behind_a_link(place, name)]
    return EarlierFiles(stale, sorted(set(others) - set(stale)))


def _is_behind_a_link(place: Place, name: str) -> bool:
    """Such a file lies elsewhere, where another model may need it."""
    if place.tree.local_path is None:
        return False
    return any(
        Path(place.tree.local_path, folder).is_symlink() for folder in Path(name).parents[:-1]
    )


def _may_be_recorded(place: Place, name: str, entry: Entry) -> bool:
    """A FIFO or a dead link counts only where a loader would trip over it."""
    return entry.kind == "file" or (
        entry.kind != "folder" and kind_of(place).loader_reads(name, entry)
    )


def _is_of_a_keras_save(name: str, there: Snapshot) -> bool:
    """Keras gives each layer's assets a folder. A preset's tokenizer is not written with them."""
    if keras_zip.WEIGHTS not in there.listing or name.startswith(f"{layout.ASSETS}tokenizer/"):
        return False
    is_of_a_lookup = name.count("/") > 1 and name.endswith(("/vocabulary.txt", "/idf_weights.txt"))
    return is_of_a_lookup or name.startswith(f"{layout.ASSETS}layers/")


def _stale_in_saved_model(place: Place, names: list[str], there: Snapshot) -> list[str]:
    graph = layout.GRAPH if layout.GRAPH in there.listing else layout.TEXT_GRAPH
    stale = [n for n in names if n in _OF_ANY_SAVE or n == graph or layout.is_checkpoint_data(n)]
    if assets := [name for name in names if name.startswith(layout.ASSETS)]:
        named = _named_assets(there, graph)
        stale += _as_recorded(place, [name for name in assets if is_named(name, named)], there)
    return stale


def _as_recorded(place: Place, names: list[str], there: Snapshot) -> list[str]:
    """An asset that was edited after the save has become the user's own work."""
    try:
        record = kind_of(place).read_record(place, there)
    except FingerprintError:
        record = None
    recorded = record.files if record else {}
    return [
        name
        for name in names
        if name not in recorded or recorded[name].digest == digest_stream(there.blocks(name))
    ]


def _named_assets(there: Snapshot, graph: str) -> set[str]:
    """If the earlier graph cannot be read, no asset is known to be its own."""
    entry = there.listing.get(graph)
    if entry and entry.kind == "file" and entry.size <= limits.GRAPH_BYTES:
        with contextlib.suppress(FingerprintError):
            data = there.read(graph)
            is_text = graph == layout.TEXT_GRAPH
            proto = saved_model.read_saved_model(saved_model.to_binary(data) if is_text else data)
            return {
                posixpath.normpath(layout.ASSETS + layout.from_bytes(asset.filename))
                for meta in proto.meta_graphs
                for asset in saved_model.asset_files(meta)
            }
    return set()
