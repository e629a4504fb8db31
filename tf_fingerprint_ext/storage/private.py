"""Private folders, which hold a downloaded or unpacked model for as long as it is in use."""

import contextlib
import glob
import os
import platform
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from tf_fingerprint_ext.storage import tree
from tf_fingerprint_ext.storage.local import LocalTree, lock


class _Lease:
    """Removes a folder when the last reference goes, or else when the process ends."""

    def __init__(self, folder: str, held: "_Lease | int | None") -> None:
        """`held` lasts as long as the folder: the lease of the folder around it, or its lock."""
        # Unlike weakref.finalize, this runs when a worker ends, and never for its parent's folders.
        from multiprocessing.util import Finalize

        self.folder = folder
        self.end = Finalize(self, _remove, (folder, held), exitpriority=-1)


def _remove(folder: str, held: _Lease | int | None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if isinstance(held, int):
        os.close(held)


# A process has all of its copies in one locked folder, by its ID, user and temporary folder.
_homes: weakref.WeakValueDictionary[tuple[int, int, str], _Lease] = weakref.WeakValueDictionary()
_kept: list[_Lease] = []
_kept_files: dict[bytes, str] = {}  # By the digest of their content.


def _locked(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | getattr(os, "O_DIRECTORY", 0))
    try:
        lock(descriptor, wait=False)
        os.stat(folder)  # It may have been swept in the moment before the lock.
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _new_home(top: str) -> _Lease:
    """Also sweeps the homes of dead processes, but only this host's, as a lock reaches no other."""
    prefix = f"tf-fingerprint-{zlib.crc32(os.fsencode(platform.node())):08x}-"
    for folder in glob.glob(os.path.join(glob.escape(top), prefix + "*")):
        with contextlib.suppress(OSError):
            _remove(folder, _locked(folder))
    while True:
        folder = tempfile.mkdtemp(prefix=prefix, dir=top)
        try:
            return _Lease(folder, _locked(folder))
        except (BlockingIOError, FileNotFoundError):  # Another process is sweeping it.
            continue
        except OSError:  # There are no locks on folders here, so nothing is swept either.
            return _Lease(folder, None)


def _new_lease() -> _Lease:
    user = os.geteuid() if hasattr(os, "geteuid") else 0  # A server may give up root meanwhile.
    key = os.getpid(), user, os.path.realpath(tempfile.gettempdir())
    home = _homes.get(key)
    if home is None or not os.path.isdir(home.folder):
        home = _homes[key] = _new_home(key[2])
    return _Lease(tempfile.mkdtemp(dir=home.folder), home)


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
    private = PrivateTree(path, lease.folder, lease)
    try:
        yield private
    except BaseException as error:
        private.lease.end()
        if isinstance(error, OSError):
            raise _no_room(path, error) from error
        raise


def keep(private: PrivateTree) -> None:
    """Keeps a folder until the process ends. Equal files in such folders become hard links."""
    from blake3 import blake3

    _kept.append(private.lease)
    for folder, _, names in os.walk(private.lease.folder):
        paths = (os.path.join(folder, name) for name in names)
        for path in (path for path in paths if not os.path.islink(path)):
            with contextlib.suppress(OSError):
                first = _kept_files.setdefault(blake3().update_mmap(path).digest(), path)
                if not os.path.samefile(first, path):
                    os.link(first, link := os.path.join(folder, tree.temporary_name("")))
                    os.replace(link, path)
