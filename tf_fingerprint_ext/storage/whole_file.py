"""Reads a small file that the user names, such as a lock file."""

import os

from tf_fingerprint_ext.errors import LimitError, ProblemError
from tf_fingerprint_ext.storage.paths import PathLike, file_at, path_text, scheme_of
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.storage.urls import WebTree
from tf_fingerprint_ext.support import limits


def read_whole(path: PathLike, most: int) -> bytes | None:
    """The bytes of a file, a URL or a pipe, or None if there is no such file.

    Raises:
        LimitError: it has more than `most` bytes.
    """
    text = path_text(path)
    return _from_url(text, most) if scheme_of(text) else _from_disk(text, most)


def _from_disk(path: str, most: int) -> bytes | None:
    # Opened by the name as given: a pipe such as /dev/fd/63 has no size, and no real path.
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > most:
                raise LimitError("its size in bytes", most)
            return limits.read_within(file, most)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except OSError as error:
        raise cannot("read", path, error.strerror) from error


def _from_url(url: str, most: int) -> bytes | None:
    folder, name = file_at(url)
    if isinstance(folder, WebTree):
        return folder.read_within(name, most)
    entry = folder.entry(name)
    if entry is None or entry.kind != "file":
        return None
    if entry.size > most:
        raise LimitError("its size in bytes", most)
    try:
        return Snapshot(folder, {name: entry}).read(name)
    except ProblemError as error:
        raise cannot("read", url, f"it {error.problem.cause}", "Try again") from error
