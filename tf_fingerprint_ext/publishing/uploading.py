"""Sends a model that was just saved on a disk to the URL that the user gave."""

from tf_fingerprint_ext.errors import FingerprintError, problems_raised
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.publishing import copying
from tf_fingerprint_ext.publishing.earlier_save import EarlierFiles, earlier_files
from tf_fingerprint_ext.storage import paths
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry
from tf_fingerprint_ext.text import printable, some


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
        earlier = EarlierFiles([], []) if place.name else earlier_files(there, files.listing)

        def put(name: str) -> None:
            is_named_for_it = name == place.name or kind_of(place).is_prefix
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
    left = list(earlier.users)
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
