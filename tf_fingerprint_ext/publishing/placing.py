"""Takes a model that a library has saved on a stage to the folder, file or URL that it is for."""

import contextlib
import logging
import os
import posixpath
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError, StorageError, problems_raised
from tf_fingerprint_ext.fingerprint import CHECKPOINT, KERAS, SAVED_MODEL
from tf_fingerprint_ext.formats import keras_zip, layout, saved_model
from tf_fingerprint_ext.kinds.locating import place_at
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.saved_model.contents import is_named
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.publishing import copying
from tf_fingerprint_ext.scheme.hashing import digest_stream
from tf_fingerprint_ext.storage import paths, replacing, staging
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.replacing import Stage
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import TEMPORARY_MARK, Entry, Tree
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.text import printable, some

_OF_ANY_SAVE = (
    layout.GRAPH,
    layout.CHUNKED_GRAPH,
    layout.RECORD,
    layout.INDEX,
    layout.KERAS_METADATA,
    "debug/saved_model_debug_info.pb",
)


_FOLDER_ENTRIES = (*layout.GRAPHS, layout.CHUNKED_GRAPH, keras_zip.CONFIG)
_OLD_IS_BROKEN = (
    "The older model there may have lost files to this save. Take it for broken, and save again."
)


class EarlierFiles(NamedTuple):
    """The files that the new save does not write again."""

    stale: list[str]  # The earlier save wrote them, so they go.
    user_files: list[str]  # They stay, and the new record lists them.


def _earlier_files(place: Place, fresh: Collection[str]) -> EarlierFiles:
    """Tells the files of an earlier save from the user's own.

    `place` is where the new model will be, and `fresh` has the names of its files.
    """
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


def upload_model(place: Place, url: PathLike) -> list[str]:
    """Overwrites what is at `url`, as a save does. The file that loaders look for goes last.

    Returns warnings about files that were there before and now count as a part of the model.

    Raises:
        StorageError: the storage failed. The local model is as it was.
    """
    target = paths.tree_at(url)
    folder, new_name = target.split() if place.name else (target, "")
    with problems_raised(place.path):
        files = Snapshot(place.tree, copying.list_everything(place))
        last = copying.entry_files(place, files.listing)
        there = Place(place.kind, folder)
        earlier = EarlierFiles([], []) if place.name else _earlier_files(there, files.listing)

        def put(name: str) -> None:
            is_named_for_it = name == place.name or place.kind == CHECKPOINT
            new = new_name + name.removeprefix(place.name) if is_named_for_it else name
            folder.write(new, files.blocks(name))

        for name in files.listing:
            if name not in last:
                put(name)
        left = _clear(there, earlier)
        for name in last:
            put(name)
    warning = (
        f"{target.path} already held {some(left)}, which this save did not write. The model there "
        "may fail its check until you move them away, or save it to an empty folder."
    )
    return [printable(warning)] if left else []


def _clear(there: Place, earlier: EarlierFiles) -> list[str]:
    """Removes what only an earlier save wrote, and returns what else a loader may read."""
    left = list(earlier.user_files)
    for name in earlier.stale:
        try:
            there.tree.remove(name)
        except FingerprintError:  # A writer need not have the right to delete.
            left.append(name)
    kind = kind_of(there)
    return sorted(
        name
        for name in left
        if name == layout.RECORD or kind.loader_reads(name, there.tree.entry(name) or Entry("file"))
        if not layout.is_clutter(name)
    )


@dataclass(frozen=True)
class Draft:
    """A saved model that is not yet in its place."""

    stage: Stage
    target: Tree
    name: str  # Of the model's file or folder on the stage. For shards, that of their list.
    replaces_something: bool
    earlier: EarlierFiles
    place: Place | None = None  # On the stage, though it goes by the target's path in messages.
    obstacle: FingerprintError | None = None  # Why it cannot be recorded.

    def require_place(self) -> Place:
        if self.obstacle or self.place is None:
            raise self.obstacle or FingerprintError("The library has saved nothing.")
        return self.place


def target_on_disk(path: str, by_keras: bool) -> Tree:
    """Follows every link now, so that one which is switched meanwhile changes nothing."""
    if by_keras:
        folder, name = paths.file_at(path, through_link=True)
        return LocalTree(path, os.path.join(folder.address, name))
    return LocalTree(path, os.path.realpath(paths.tree_at(path).address))


def holds_a_folder_model(target: Tree) -> bool:
    with contextlib.suppress(FingerprintError):  # A writer need not have the right to read.
        return any(target.entry(name) for name in (layout.GRAPH, keras_zip.CONFIG))
    return False


def _holds_a_remote_model(target: Tree) -> bool:
    with contextlib.suppress(FingerprintError):
        entry = target.entry("")
        if entry and entry.kind == "file":
            return True
    return holds_a_folder_model(target)


@contextlib.contextmanager
def draft_in(stage: Stage, target: Tree, by_keras: bool) -> Iterator[Draft]:
    """Finds what was saved. If it will replace a model, it is flushed while the block runs."""
    written = sorted(os.listdir(stage.folder))
    lists_of_shards = [name for name in written if name.endswith(".json")]
    name = lists_of_shards[0] if lists_of_shards else stage.name
    on_disk = target.local_path is not None
    exists = os.path.lexists(target.address) if on_disk else _holds_a_remote_model(target)
    draft = Draft(stage, target, name, exists, EarlierFiles([], []))
    with staging.flushing(stage.folder) if exists and on_disk else contextlib.nullcontext():
        try:
            draft = replace(draft, place=_place_on_stage(draft, by_keras))
            if on_disk:
                draft = _with__earlier_files(draft, written)
        except FingerprintError as error:
            draft = replace(draft, obstacle=error)
        yield draft


def _place_on_stage(draft: Draft, by_keras: bool) -> Place:
    shown = draft.target.path
    if not by_keras:
        return Place(SAVED_MODEL, LocalTree(shown, str(draft.stage.path)))
    with problems_raised(shown):
        return place_at(LocalTree(shown, str(draft.stage.folder / draft.name)))


def _with__earlier_files(draft: Draft, written: list[str]) -> Draft:
    place, target = draft.require_place(), draft.target
    if place.name:
        folder, name = target.split()
        is_sharded = draft.name != draft.stage.name or len(written) > 1
        there = Place(place.kind, folder, draft.name if is_sharded else name)
        return replace(draft, earlier=_earlier_files(there, [*written, name]))
    if not os.path.isdir(target.address):
        return draft
    earlier = _earlier_files(Place(place.kind, target), place.tree.walk(""))
    draft = replace(draft, earlier=earlier)
    try:
        replacing.carry_over(earlier.user_files, Path(target.address), draft.stage.path)
    except OSError as error:
        reason = f"Cannot list {error.filename} in the record: {error.strerror}."
        return replace(draft, obstacle=StorageError(printable(reason)))
    if place.kind == KERAS and target.entry(layout.GRAPH):
        cause = f"{printable(target.path)} also holds a SavedModel, which the folder stands for"
        return replace(draft, obstacle=FingerprintError(f"{cause}. Save to a folder of its own."))
    return draft


def put_in_place(draft: Draft) -> list[str]:
    """Returns warnings.

    Raises:
        StorageError: it failed. The message says where the new model is.
    """
    if not os.listdir(draft.stage.folder):
        return []
    if draft.target.local_path is None:
        return _upload(draft)
    stage, target = draft.stage, Path(draft.target.address)
    try:
        if stage.path.is_dir():
            replacing.replace_folder(stage, target, _FOLDER_ENTRIES, *draft.earlier)
        else:
            replacing.replace_files(stage, target, draft.name, draft.earlier.stale)
    except BaseException as error:
        raise _not_placed(error, draft, replacing.keep_after_failure(stage, target)) from error
    return []


def _upload(draft: Draft) -> list[str]:
    # An upload is many steps, so the model must outlive this process until the last one is done.
    kept = replacing.keep(draft.stage, "tf-fingerprint-save")
    try:
        by_keras = draft.place is None or draft.place.kind != SAVED_MODEL
        place = _place_on_stage(replace(draft, stage=kept), by_keras)
        url = draft.target.address
        if draft.name != kept.name:
            url = draft.target.split()[0].at(draft.name).address
        warnings = upload_model(place, url)
    except BaseException as error:
        raise _not_placed(error, draft, kept.path) from error
    shutil.rmtree(kept.folder, ignore_errors=True)
    return warnings


def _not_placed(error: BaseException, draft: Draft, kept: Path) -> BaseException:
    where = printable(f"The model has not reached {draft.target.path}, but is saved at {kept}")
    if draft.replaces_something and draft.target.local_path is None:
        where = f"{_OLD_IS_BROKEN} {where}"
    if not isinstance(error, Exception):  # Ctrl-C stays what it is.
        log(logging.ERROR, where)
        return error
    if isinstance(error, OSError):
        return StorageError(f"Cannot write the model: {error.strerror or error}. {where}")
    return StorageError(f"{error} {where}")
