"""Builds files in a hidden folder on the target's own disk, and then renames them into place.

Serving takes any numbered folder for a version, and Triton any visible folder for a model. So not
even a missing parent is made in the open: it is built here too, and appears with the model in it.
"""

import contextlib
import errno
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from tf_fingerprint_ext.storage import tree
from tf_fingerprint_ext.support import workers

_NAME = "staging"
_LEFTOVER = re.compile(re.escape(tree.temporary_prefix(_NAME)) + "[0-9a-f]{16}")
_LOCK = "lock"
# As in Triton's NAME/1/model.savedmodel, where an earlier run may have lacked all of the parents.
_LEVELS_SWEPT = 4
_AT_FDCWD = -100
# The flags of a rename: on Linux, and on macOS.
_NEVER_REPLACE = (1, 4)
_EXCHANGE = (2, 2)
_TAKEN = (errno.EEXIST, errno.ENOTEMPTY)


@contextlib.contextmanager
def hidden_folder(near: Path) -> Iterator[Path]:
    """An empty folder inside `near`, or inside the closest folder above it that exists."""
    while True:
        home = next(folder for folder in (near, *near.parents) if os.path.lexists(folder))
        top = home / tree.temporary_name(_NAME)
        top.mkdir()
        try:
            with _locked(top, by_owner=True) as is_ours:
                if is_ours:  # Otherwise a rival swept it in the moment before the lock.
                    (top / "work").mkdir()
                    yield top / "work"
                    return
        finally:
            shutil.rmtree(top, ignore_errors=True)


def renames_at_once(hidden: Path) -> bool:
    """A mounted bucket renames a folder file by file. It is known by its lack of hard links."""
    return sys.platform == "win32" or _link(hidden.with_name(_LOCK), hidden.with_name("link"))


def is_hidden_folder(folder: Path) -> bool:
    return _LEFTOVER.fullmatch(folder.parent.name) is not None


@contextlib.contextmanager
def _locked(top: Path, by_owner: bool) -> Iterator[bool]:
    """Yields whether the caller has the folder to itself. The lock ends with its process."""
    if sys.platform == "win32":
        yield by_owner
        return
    import fcntl

    try:
        lock = os.open(top / _LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except FileNotFoundError:
        yield False
        return
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = (top / _LOCK).exists()
        except BlockingIOError:
            is_free = False
        except OSError:  # A file system without locks, where nobody can tell what is a leftover.
            is_free = by_owner
        yield is_free
    finally:
        os.close(lock)


def sweep(near: Path, levels: int = _LEVELS_SWEPT) -> None:
    """Removes the hidden folders that killed runs left in `near` and just above it."""
    for folder in [near, *near.parents][:levels]:
        with contextlib.suppress(OSError):
            for name in filter(_LEFTOVER.fullmatch, os.listdir(folder)):
                with contextlib.suppress(OSError):
                    _remove_if_abandoned(folder / name)


def _remove_if_abandoned(top: Path) -> None:
    if top.is_symlink():
        return
    doomed = top.with_name(tree.temporary_name(_NAME))
    with _locked(top, by_owner=False) as is_abandoned:
        if is_abandoned:
            # A lock may not reach another host. Its run must then fail, not publish half a model.
            top.rename(doomed)
    shutil.rmtree(doomed, ignore_errors=True)


@contextlib.contextmanager
def flushing(folder: Path) -> Iterator[None]:
    """Writes the files in `folder` through to the disk while the block runs."""
    with workers.crew() as threads:
        job = threads.start(partial(_flush_listed, list(os.walk(folder))))
        yield
        job.result()


def flush(top: Path) -> None:
    _flush_listed(os.walk(top))


def _flush_listed(listed: Iterable[tuple[str, list[str], list[str]]]) -> None:
    for folder, _, names in listed:
        for name in names:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                _sync(Path(folder, name), os.O_RDWR)
        _sync_folder(Path(folder))


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot.
        _sync(folder, os.O_RDONLY)


def put_in_place(staged: Path, target: Path, hidden: Path) -> bool:
    """Moves a file or folder out of `hidden`, or returns False if its new name is taken."""
    wrapper = hidden.with_name(f"parents-{os.urandom(4).hex()}")
    steps = [*reversed(target.parents), target]
    missing = [path for path in steps[:-1] if not os.path.lexists(path)] + [target]
    inner = wrapper / target.relative_to(missing[0].parent)
    wrapper.mkdir()
    inner.parent.mkdir(parents=True, exist_ok=True)
    staged.rename(inner)
    for folder in inner.parents[: len(missing)]:
        _sync_folder(folder)
    for path in missing:  # A rival may have made some of the parents by now.
        if _rename_if_free(wrapper / path.relative_to(missing[0].parent), path):
            _sync_folder(path.parent)
            return True
    inner.rename(staged)
    return False


def _rename_if_free(source: Path, target: Path) -> bool:
    """A plain rename would replace a file or an empty folder."""
    try:
        if _rename(source, target, _NEVER_REPLACE) or (source.is_file() and _link(source, target)):
            return True
        if os.path.lexists(target):
            return False
        source.rename(target)
    except OSError as error:
        if error.errno in _TAKEN:
            return False
        raise
    return True


def _link(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno in _TAKEN:
            raise
        return False
    return True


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
