"""Sends a model that was just saved on a disk to the URL that the user gave."""

import contextlib
from collections.abc import Mapping

from tf_fingerprint_ext.errors import FingerprintError, problems_raised
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.publishing import copying
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.hashing import digest_stream
from tf_fingerprint_ext.storage import paths
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.text import printable, some

_SAVED_FILES = (layout.KERAS_METADATA, "debug/saved_model_debug_info.pb")


def upload_model(place: Place, url: PathLike) -> list[str]:
    """Overwrites what is at `url`, as a save does. The file that loaders look for goes last.

    Returns warnings about files that were there before and now count as a part of the model.

    Raises:
        StorageError: the storage failed. The local model is as it was.
    """
    target = paths.tree_at(url)
    folder, new_name = target.split() if place.name else (target, "")
    older = {} if place.name else _recorded_files(Place(place.kind, folder))
    with problems_raised(place.path):
        files = Snapshot(place.tree, copying.list_everything(place))
        last = copying.entry_files(place, files.listing)

        def put(name: str) -> None:
            is_named_for_it = name == place.name or kind_of(place).is_prefix
            new = new_name + name.removeprefix(place.name) if is_named_for_it else name
            folder.write(new, files.blocks(name))

        for name in files.listing:
            if name not in last:
                put(name)
        left = [] if place.name else _clear(Place(place.kind, folder), files.listing, older)
        for name in last:
            put(name)
    warning = (
        f"{target.path} already held {some(left)}, which this save did not write. The model there "
        "may fail its check until you move them away, or save it to an empty folder."
    )
    return [printable(warning)] if left else []


def _recorded_files(place: Place) -> Mapping[str, FileDigest]:
    try:
        record = kind_of(place).read_record(place)
    except FingerprintError:  # A writer need not have the right to read.
        return {}
    return record.files if record else {}


def _clear(uploaded: Place, fresh: Listing, older: Mapping[str, FileDigest]) -> list[str]:
    """Removes what only an older save wrote, and returns what else a loader may read."""
    try:
        there = take_snapshot(uploaded)
    except FingerprintError:  # Nor need a writer have the right to list, or to delete.
        return []
    left = []
    for name, entry in there.listing.items():
        if name in fresh or layout.is_clutter(name):
            continue
        with contextlib.suppress(FingerprintError):
            if name in older and _is_as_saved(there, name, older[name]):
                uploaded.tree.remove(name)
                continue
        if kind_of(uploaded).loader_reads(name, entry) or name == layout.RECORD:
            left.append(name)
    return left


def _is_as_saved(there: Snapshot, name: str, recorded: FileDigest) -> bool:
    if there.listing[name].kind != "file" or there.listing[name].size != recorded.size:
        return False
    if layout.is_shard(name):  # Its index has just been replaced.
        return True
    is_of_a_save = name.startswith(layout.ASSETS) or name in _SAVED_FILES
    return is_of_a_save and digest_stream(there.blocks(name)) == recorded.digest
