"""Private folders, which hold a downloaded or unpacked model for as long as it is in use."""

import contextlib
import os
import platform
import re
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tf_fingerprint_ext.storage import temporary, tree
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.temporary import LockedFolder
from tf_fingerprint_ext.storage.tree import Tree

# TensorFlow takes a checkpoint's path for a pattern, and cannot encode a lone surrogate.
_TRIPS_TENSORFLOW = re.compile(
    r"[*?\[\ud800-\udfff]" if os.name == "nt" else r"[*?\[\\\ud800-\udfff]"
)


class _Lease:
    """Releases a folder when the last reference goes, or else when the process ends."""

    def __init__(self, folder: LockedFolder, home: "_Lease | None" = None) -> None:
        # Unlike weakref.finalize, this runs when a worker ends, and never for its parent's folders.
        from multiprocessing.util import Finalize

        self.folder = folder
        self.home = home  # It lasts as long as a folder in it does.
        self.end = Finalize(self, folder.release, exitpriority=-1)


# A process has all of its copies in one folder, by its ID, user and temporary folder.
_homes: weakref.WeakValueDictionary[tuple[int, int, str], _Lease] = weakref.WeakValueDictionary()
_kept: list[_Lease] = []
_kept_files: dict[bytes, str] = {}  # By the digest of their content.
_links: dict[str, str] = {}  # By the folder that each leads to.


def _new_lease() -> _Lease:
    user = os.geteuid() if hasattr(os, "geteuid") else 0  # A server may give up root meanwhile.
    top = os.path.realpath(tempfile.gettempdir())
    home = _homes.get((os.getpid(), user, top))
    if home is None or not home.folder.path.is_dir():
        # Only this host's leftovers are swept, as a lock may reach no other.
        prefix = f"tf-fingerprint-{zlib.crc32(os.fsencode(platform.node())):08x}-"
        temporary.sweep(Path(top), prefix)
        home = _homes[os.getpid(), user, top] = _Lease(
            temporary.new_folder(Path(top), prefix, 0o700)
        )
    return _Lease(temporary.new_folder(home.folder.path, ""), home)


@dataclass(frozen=True)
class PrivateTree(LocalTree):
    """Its files stay while this tree, or any that `at` or `split` made from it, is referred to."""

    lease: _Lease = field(compare=False, repr=False)


def _no_room(path: str, error: OSError) -> Exception:
    remedy = "Free some space there, or set TMPDIR to a folder with more"
    where = os.environ.get("TMPDIR", "the temporary folder")
    return tree.cannot("copy", f"{path} to {where}", error.strerror, remedy)


@contextlib.contextmanager
def filling(path: str) -> Iterator[PrivateTree]:
    """A new, empty tree that goes by the name `path`. It is removed at once if the block fails."""
    try:
        lease = _new_lease()
    except OSError as error:
        raise _no_room(path, error) from error
    try:
        yield PrivateTree(path, str(lease.folder.path), lease)
    except BaseException as error:
        lease.end()
        lease.home = None  # The traceback holds the lease, and may last long.
        if isinstance(error, OSError):
            raise _no_room(path, error) from error
        raise


def link_to(target: str, name: str, path: str) -> PrivateTree:
    """A tree that goes by the name `path`, and holds just one link."""
    with filling(path) as folder:
        os.symlink(target, os.path.join(folder.address, name))
        return folder


def address_for_tensorflow(folder: Tree) -> str:
    """The folder's address or, if TensorFlow would misread that, a link to it that stays."""
    if folder.local_path is None or not _TRIPS_TENSORFLOW.search(folder.address):
        return folder.address
    if not os.path.islink(_links.get(folder.address, "")):
        link = link_to(folder.address, "model", folder.path)
        keep(link)
        _links[folder.address] = os.path.join(link.address, "model")
    return _links[folder.address]


def keep(private: PrivateTree) -> None:
    """Keeps a folder until the process ends. Equal files in such folders become hard links."""
    from blake3 import blake3

    _kept.append(private.lease)
    # The lock on its home protects it from now on, so a server's reloads use up no descriptors.
    private.lease.end.cancel()
    private.lease.folder.lock_file.close()
    for folder, _, names in os.walk(private.lease.folder.path):
        for name in names:
            path = os.path.join(folder, name)
            if os.path.islink(path):
                continue
            with contextlib.suppress(OSError):
                first = _kept_files.setdefault(blake3().update_mmap(path).digest(), path)
                if not os.path.samefile(first, path):
                    link = os.path.join(folder, tree.temporary_name(""))
                    os.link(first, link)
                    os.replace(link, path)
