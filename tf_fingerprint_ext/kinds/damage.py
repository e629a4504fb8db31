"""Says in a user's words what is wrong with one file, or what it really holds."""

import contextlib
from collections.abc import Iterator, Sequence

from tf_fingerprint_ext.errors import LimitError, MalformedError, Problem, ProblemError
from tf_fingerprint_ext.formats import foreign
from tf_fingerprint_ext.formats.window import Window, window_of_listed
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.hashing import digest_data
from tf_fingerprint_ext.storage import failed_downloads
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import not_a_file
from tf_fingerprint_ext.text import count, some

BLESS = "If the change is intended, run `tf-fingerprint write --force`."
RESTORE_OR_BLESS = f"Copy the model again from its source. {BLESS}"

_MOST_TEXT_BYTES = 2**25


def unusable(files: Snapshot, name: str) -> Problem | None:
    """Why the file's bytes are not there to be read, if they are not."""
    entry = files.listing.get(name)
    if entry is None:
        remedy = "The folder may be half copied: copy the whole model again from its source."
        return Problem(name, "missing", "is missing, so the model is incomplete", remedy)
    if entry.kind == "broken":
        remedy = "Copy the model again with links followed, as `cp -rL` does."
        return Problem(name, "missing", "is missing: it is a dangling or looping link", remedy)
    if entry.kind == "folder":
        return Problem(name, "missing", "is missing: a folder stands in its place")
    if entry.kind == "special":
        return not_a_file(name)
    if entry.size in failed_downloads.POINTER_BYTES:
        return failed_downloads.lfs_pointer(name, files.read(name))
    return None


def read_whole(
    files: Snapshot, name: str, limit: int
) -> tuple[bytes, dict[str, FileDigest], Problem | None]:
    """A file that is to be parsed: its bytes, its digest by name, and why it has none."""
    if problem := unusable(files, name):
        return b"", {}, problem
    if files.listing[name].size > limit:
        return b"", {}, LimitError("its size in bytes", limit).problem(name)
    data = files.read(name)
    return data, {name: FileDigest(len(data), digest_data(data))}, None if data else empty(name)


def empty(name: str) -> Problem:
    return Problem(name, "empty", "is empty")


def not_in_record(names: Sequence[str]) -> Problem:
    """For files that a loader reads, and that the model's record says nothing about."""
    cause = f"has files that a loader reads and its record does not cover: {some(names, 20)}"
    remedy = "If you trust them, run `tf-fingerprint write` to record them too."
    return Problem(".", "no-fingerprint", cause, remedy)


def too_short(name: str, size: int, expected: int) -> Problem:
    if size == 0:
        return Problem(name, "empty", f"is empty {_sizes(size, expected)}")
    return Problem(name, "truncated", f"is truncated {_sizes(size, expected)}")


def changed(files: Snapshot, name: str, recorded: FileDigest) -> Problem:
    """Explains a file that is not what the record says."""
    size = files.listing[name].size
    if size != recorded.size and _line_ends_converted(files, name, size, recorded):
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


def _line_ends_converted(files: Snapshot, name: str, size: int, recorded: FileDigest) -> bool:
    if size > _MOST_TEXT_BYTES or not recorded.size // 2 <= size <= recorded.size * 2:
        return False
    unix = files.read(name).replace(b"\r\n", b"\n")
    if len(unix) != recorded.size and len(unix) + unix.count(b"\n") == recorded.size:
        return digest_data(unix.replace(b"\n", b"\r\n")) == recorded.digest
    return len(unix) == recorded.size and digest_data(unix) == recorded.digest


def require(snapshot: Snapshot, name: str) -> None:
    """Raises ProblemError if the file is missing, or is what a failed download leaves."""
    if problem := unusable(snapshot, name) or web_page(snapshot, name):
        raise ProblemError(problem)
    if not snapshot.listing[name].size:
        raise ProblemError(empty(name))


def web_page(snapshot: Snapshot, name: str) -> Problem | None:
    entry = snapshot.listing.get(name)
    if entry is None or entry.kind != "file":
        return None
    return failed_downloads.web_page(
        name, window_of_listed(snapshot, name).read(0, foreign.HEAD_BYTES)
    )


@contextlib.contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise ProblemError(error.problem(name)) from None


def wrong_content(window: Window, name: str) -> Problem | None:
    """Explains a file that could not be parsed because it is something else altogether."""
    if page := failed_downloads.web_page(name, window.read(0, foreign.HEAD_BYTES)):
        return page
    other = foreign.what_it_is(window)
    return other and Problem(name, "misnamed", f"is {other.what}", other.remedy)
