"""Renames that never replace anything, and that exchange two names."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from tf_fingerprint_ext.storage import temporary

_AT_FDCWD = -100
# The flags of a rename: on Linux, and on macOS.
_NEVER_REPLACE = (1, 4)
_EXCHANGE = (2, 2)
_TAKEN = (errno.EEXIST, errno.ENOTEMPTY)


def rename_if_free(source: Path, target: Path) -> bool:
    """Returns False if the name is taken. A file may keep its old name too.

    Where the file system has neither such a rename nor hard links, this holds only against other
    runs on this machine.
    """
    try:
        if _rename(source, target, _NEVER_REPLACE) or (source.is_file() and link(source, target)):
            return True
        with folder_locked(target.parent):
            if os.path.lexists(target):
                return False
            source.rename(target)
    except OSError as error:
        if error.errno in _TAKEN:
            return False
        raise
    return True


def link(source: Path, target: Path) -> bool:
    """Returns False where there are no hard links."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno in _TAKEN:
            raise
        return False
    return True


@contextlib.contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """Keeps other runs on this machine out, where a folder can be locked."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            temporary.lock(descriptor, wait=True)
        yield


def exchange(one: Path, other: Path) -> bool:
    """Gives two folders each other's names in one step, or returns False if that cannot be done."""
    return _rename(one, other, _EXCHANGE)


def _rename(source: Path, target: Path, flags: tuple[int, int]) -> bool:
    """Returns False where the system or the file system has no such call, as on NFS."""
    if sys.platform == "win32":
        return False  # There, a plain rename never replaces anything.
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    old, new = os.fsencode(source), os.fsencode(target)
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_AT_FDCWD, old, _AT_FDCWD, new, flags[0])
    elif hasattr(libc, "renamex_np"):
        failed = libc.renamex_np(old, new, flags[1])
    else:
        return False
    if failed and ctypes.get_errno() in _TAKEN:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
    return not failed
