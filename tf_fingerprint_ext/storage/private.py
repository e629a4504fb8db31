"""Private folders, which hold a downloaded or unpacked model for as long as it is in use."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field

from tf_fingerprint_ext.storage import tree
from tf_fingerprint_ext.storage.local import LocalTree


class _Lease:
    """Removes a folder when the last reference goes, or else when the process ends."""

    def __init__(self, folder: str) -> None:
        self.end = weakref.finalize(self, _remove, folder, os.getpid())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's files alone.
        shutil.rmtree(folder, ignore_errors=True)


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
        folder = os.path.realpath(tempfile.mkdtemp(prefix="tf-fingerprint-"))
    except OSError as error:
        raise _no_room(path, error) from error
    private = PrivateTree(path, folder, _Lease(folder))
    try:
        yield private
    except BaseException as error:
        private.lease.end()
        if isinstance(error, OSError):
            raise _no_room(path, error) from error
        raise
