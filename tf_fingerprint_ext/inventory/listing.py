"""Lists the folders below a root, with a single bulk listing where the storage has one."""

import os
from collections import defaultdict

from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, join

UNMEASURED = Entry("file", -1)  # A plain file whose size was not asked for.


class Lister:
    def __init__(self, root: Tree) -> None:
        self._root = root
        found = root.bulk()
        self._folders = None if found is None else _by_folder(found)

    def children(self, path: str, folder: Tree) -> Listing:
        """`folder` is the tree at `path`."""
        if self._folders is None:
            return _local_children(folder) if isinstance(folder, LocalTree) else folder.children("")
        return dict(sorted(self._folders.get(path, {}).items()))

    def has(self, path: str) -> bool:
        if self._folders is None:
            return self._root.entry(path) is not None
        folder, _, name = path.rpartition("/")
        return name in self._folders.get(folder, {})

    def saved_model(self, path: str) -> Listing | None:
        """What a snapshot of the SavedModel would list, if that is known at no cost."""
        if self._folders is None:
            return None
        files: Listing = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            for name, entry in self._folders.get(join(path, folder), {}).items():
                if entry.kind != "folder" or not (folder or name in layout.FOLDERS):
                    files[join(folder, name)] = entry
                elif name:
                    pending.append(join(folder, name))
        return dict(sorted(files.items()))


def _local_children(folder: LocalTree) -> Listing:
    """Spares a `stat` of each plain file, as nearly all of them are passed over by name."""
    try:
        with os.scandir(folder.local_path) as found:
            is_plain = {entry.name: entry.is_file(follow_symlinks=False) for entry in found}
    except OSError:
        return folder.children("")  # It explains the error.
    entries = ((n, UNMEASURED if is_plain[n] else folder.entry(n)) for n in sorted(is_plain))
    return {name: entry for name, entry in entries if entry is not None}


def _by_folder(listing: Listing) -> dict[str, Listing]:
    """A bucket has only keys, so a folder is there if a key leads through it."""
    folders: dict[str, Listing] = defaultdict(dict)
    for key, entry in listing.items():
        folder, _, name = key.rpartition("/")
        if name:
            folders[folder].setdefault(name, entry)
        while folder:
            folder, _, name = folder.rpartition("/")
            folders[folder][name] = Entry("folder")
    return dict(folders)
