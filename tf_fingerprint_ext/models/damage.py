"""Says in a user's words what is wrong with one file."""

import re

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.scheme.content import digest_data
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.storage.local import Entry, Folder
from tf_fingerprint_ext.support.text import count

BLESS = "If the change is intended, run `tf-fingerprint write --force`."
RESTORE_OR_BLESS = f"Copy the model again from its source. {BLESS}"

_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\s.*?\ssize ([0-9]{1,19})\s*", re.DOTALL
)
_LFS_BYTES = range(100, 1024)
_MOST_TEXT_BYTES = 2**25


def unusable(folder: Folder, name: str, entry: Entry | None) -> Problem | None:
    """Why the file's bytes are not there to be read, if they are not."""
    if entry is None:
        remedy = "The folder may be half copied: copy the whole model again from its source."
        return Problem(name, "missing", "is missing, so the model is incomplete", remedy)
    if entry.kind == "broken":
        remedy = "Copy the model again with links followed, as `cp -rL` does."
        return Problem(name, "missing", "is missing: it is a dangling or looping link", remedy)
    if entry.kind == "folder":
        return Problem(name, "missing", "is missing: a folder stands in its place")
    if entry.kind == "special":
        return storage.not_a_file(name)
    if entry.size in _LFS_BYTES:
        pointer = _LFS_POINTER.fullmatch(storage.read(folder, name, entry.size))
        if pointer:
            cause = f"is a Git LFS pointer {_sizes(entry.size, int(pointer[1]))}"
            return Problem(name, "lfs-pointer", cause, "Run `git lfs pull`.")
    return None


def empty(name: str) -> Problem:
    return Problem(name, "empty", "is empty")


def too_short(name: str, size: int, expected: int) -> Problem:
    if size == 0:
        return Problem(name, "empty", f"is empty {_sizes(size, expected)}")
    return Problem(name, "truncated", f"is truncated {_sizes(size, expected)}")


def changed(folder: Folder, name: str, size: int, recorded: FileDigest) -> Problem:
    """Explains a file that is not what the record says."""
    if size != recorded.size and _line_ends_converted(folder, name, size, recorded):
        remedy = (
            "Copy it again as binary. In Git, mark the model's files `-text` in .gitattributes."
        )
        cause = f"had its line ends converted {_sizes(size, recorded.size)}"
        return Problem(name, "line-ends", cause, remedy)
    if size == 0:
        return too_short(name, size, recorded.size)
    if size < recorded.size:  # A digest cannot tell a cut from a shorter replacement.
        cause = f"is truncated or changed {_sizes(size, recorded.size)}"
        return Problem(name, "truncated", cause, RESTORE_OR_BLESS)
    sizes = "" if size == recorded.size else f" {_sizes(size, recorded.size)}"
    return Problem(name, "changed", f"has changed{sizes}", RESTORE_OR_BLESS)


def _sizes(size: int, expected: int) -> str:
    return f"({count(size, 'byte')}, expected {expected:,})"


def _line_ends_converted(folder: Folder, name: str, size: int, recorded: FileDigest) -> bool:
    if size > _MOST_TEXT_BYTES or not recorded.size // 2 <= size <= recorded.size * 2:
        return False
    unix = storage.read(folder, name, size).replace(b"\r\n", b"\n")
    if len(unix) != recorded.size and len(unix) + unix.count(b"\n") == recorded.size:
        return digest_data(unix.replace(b"\n", b"\r\n")) == recorded.digest
    return len(unix) == recorded.size and digest_data(unix) == recorded.digest
