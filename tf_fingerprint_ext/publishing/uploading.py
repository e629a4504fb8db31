"""Sends a model that was just saved on a disk to the URL that the user gave."""

import contextlib

from tf_fingerprint_ext.errors import ProblemError, StorageError, problems_raised
from tf_fingerprint_ext.fingerprint import CHECKPOINT
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models.kinds import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.publishing import copying
from tf_fingerprint_ext.storage import paths
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing

_SAVED_FILES = (layout.RECORD, layout.KERAS_METADATA, "debug/saved_model_debug_info.pb")


def upload_model(place: Place, url: PathLike) -> None:
    """Overwrites what is at `url`, as a save does. The file that loaders look for goes last.

    Raises:
        StorageError: the storage failed. The local model is as it was.
    """
    target = paths.tree_at(url)
    folder, new_name = target.split() if place.name else (target, "")
    with problems_raised(place.path):
        files = Snapshot(place.tree, copying.list_everything(place))
        last = copying.entry_files(place, files.listing)

        def put(name: str) -> None:
            is_named_for_it = name == place.name or place.kind == CHECKPOINT
            new = new_name + name.removeprefix(place.name) if is_named_for_it else name
            folder.write(new, files.blocks(name))

        for name in files.listing:
            if name not in last:
                put(name)
        if not place.name:
            # A writer need not have the right to list or delete. `verify` then names what stayed.
            with contextlib.suppress(StorageError, ProblemError):
                _remove_stale(Place(place.kind, folder), files.listing)
        for name in last:
            put(name)


def _remove_stale(uploaded: Place, fresh: Listing) -> None:
    """An older save's assets would count towards the new model's ID."""
    for name, entry in kind_of(uploaded).list_files(uploaded).items():
        is_saved = name.startswith(layout.ASSETS) or layout.is_shard(name) or name in _SAVED_FILES
        if is_saved and entry.kind == "file" and name not in fresh:
            uploaded.tree.remove(name)
