"""Temporary files and folders that a killed process does not leave behind for good.

What is in use is locked, and a lock ends with the last process that has it. So a later run can tell
a leftover from a rival's work, and sweeps it away. Where there are no locks, nothing is swept.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_LOCK = "lock"  # A folder is locked through a file in it, as NFS locks only files across hosts.
_RANDOM_PART = re.compile("[0-9a-f]{16}")


def random_name(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


def lock(file: BinaryIO | int, wait: bool) -> None:
    """Raises BlockingIOError if another has the lock, and OSError where there are no locks."""
    if os.name == "nt":
        raise OSError("Windows has no such locks")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


@dataclass(frozen=True)
class LockedFolder:
    top: Path
    lock_file: BinaryIO

    @property
    def path(self) -> Path:
        """An empty folder for the owner's use."""
        return self.top / "work"

    def release(self) -> None:
        """Removes the folder, unless a process that was forked from this one still has it."""
        self.lock_file.close()
        _remove_unless_locked(self.top, if_unknown=True)


def new_folder(parent: Path, prefix: str, mode: int = 0o777) -> LockedFolder:
    while True:
        top = parent / random_name(prefix)
        top.mkdir(mode)
        with contextlib.suppress(FileNotFoundError):  # A rival swept it before it was locked.
            if lock_file := _open_locked(top / _LOCK, "ab"):
                folder = LockedFolder(top, lock_file)
                try:
                    folder.path.mkdir()
                except OSError:
                    folder.release()
                    raise
                return folder


@contextlib.contextmanager
def new_file(parent: Path, prefix: str) -> Iterator[BinaryIO]:
    """It is removed when the block ends, unless the block has renamed it."""
    file = None
    while file is None:
        file = _open_locked(parent / random_name(prefix), "xb")
    try:
        with file:
            yield file
    finally:
        with contextlib.suppress(OSError):
            os.unlink(file.name)


def _open_locked(path: Path, mode: str) -> BinaryIO | None:
    """None if it was swept away in the moment before the lock."""
    file: BinaryIO = open(path, mode)  # type: ignore[assignment]  # noqa: SIM115
    with contextlib.suppress(OSError):
        lock(file, wait=True)
    if path.exists():
        return file
    file.close()
    return None


def sweep(parent: Path, prefix: str) -> None:
    """Removes what dead processes have left in `parent` under this prefix."""
    with contextlib.suppress(OSError):
        for name in os.listdir(parent):
            is_ours = name.startswith(prefix) and _RANDOM_PART.fullmatch(name, len(prefix))
            if is_ours and not os.path.islink(parent / name):
                _remove_unless_locked(parent / name, if_unknown=False)


def _remove_unless_locked(path: Path, if_unknown: bool) -> None:
    is_folder = os.path.isdir(path)
    with contextlib.ExitStack() as stack:
        try:
            flags = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
            if is_folder:
                descriptor = os.open(path / _LOCK, flags | os.O_CREAT, 0o666)
            else:
                descriptor = os.open(path, flags)
            stack.callback(os.close, descriptor)
            lock(descriptor, wait=False)
        except BlockingIOError:
            return
        except OSError:
            if not if_unknown:
                return
        # A lock may not reach another host. Its run must then fail, not go on with half a folder.
        doomed = path.with_name(random_name(path.name[:-16]))
        try:
            path.rename(doomed)
        except OSError:
            doomed = path
    if is_folder:
        shutil.rmtree(doomed, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            doomed.unlink()
