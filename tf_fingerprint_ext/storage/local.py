"""A folder that we can list, read by offset and write atomically, and its local form."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from tf_fingerprint_ext.errors import FingerprintError, LimitError, Problem, ProblemError
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.text import printable

# Fills the whole buffer from an offset of the open file.
ReadInto = Callable[[memoryview, int], None]


class Entry(NamedTuple):
    """What `stat` says of a name, with links followed. A link that leads nowhere is "broken"."""

    kind: Literal["file", "folder", "special", "broken"]
    size: int = 0
    identity: Hashable = None  # Equal for two names of one file; None if the storage cannot tell.
    stamp: Hashable = None  # Changes when the file is written.


class Folder(Protocol):
    """Names are relative and use "/"; the empty name is the folder itself."""

    path: str

    def at(self, name: str) -> "Folder": ...

    def entry(self, name: str) -> Entry | None: ...

    def names(self, name: str) -> list[str]: ...

    def open(self, name: str) -> AbstractContextManager[ReadInto]: ...

    def replace(self, name: str, data: bytes) -> None: ...


def read(folder: Folder, name: str, size: int, offset: int = 0) -> bytes:
    buffer = bytearray(size)
    with folder.open(name) as read_into:
        read_into(memoryview(buffer), offset)
    return bytes(buffer)


def list_model(folder: Folder) -> dict[str, Entry]:
    """The folder's own entries, and the files at any depth of the model's subfolders."""
    listing: dict[str, Entry] = {}
    pending: list[tuple[str, frozenset[Hashable]]] = [("", frozenset())]
    seen = 0
    while pending:
        parent, above = pending.pop()
        for child in folder.names(parent):
            seen += 1
            if seen > limits.FILES:
                raise ProblemError(
                    LimitError("its file count", limits.FILES).problem(parent or ".")
                )
            name = f"{parent}/{child}" if parent else child
            entry = folder.entry(name)
            if entry is None:
                continue
            if entry.kind != "folder" or not (parent or name in layout.FOLDERS):
                listing[name] = entry
            elif entry.identity is not None and entry.identity in above:
                listing[name] = Entry("broken")
            else:
                pending.append((name, above | {entry.identity}))
    return dict(sorted(listing.items()))


def changes(before: dict[str, Entry], after: dict[str, Entry], used: Container[str]) -> list[str]:
    """The files that differ between two listings, of those that are `used` or that loaders read."""
    differing = (
        name for name in before.keys() | after.keys() if before.get(name) != after.get(name)
    )
    return sorted(name for name in differing if name in used or layout.is_loaded(name))


def temporary_name(name: str) -> str:
    return f".{name}{layout.TEMPORARY_MARK}{os.urandom(8).hex()}"


def leftovers(folder: Folder, name: str) -> list[str]:
    """The temporary files that interrupted writes of `name` left."""
    return [n for n in folder.names("") if n.startswith(f".{name}{layout.TEMPORARY_MARK}")]


def changed_meanwhile(name: str) -> Problem:
    remedy = "Wait until nothing is writing to the folder, then try again."
    return Problem(name, "unstable", "changed while it was being read", remedy)


def not_a_file(name: str) -> Problem:
    remedy = "Replace it with a regular file."
    return Problem(name, "special", "is a FIFO, socket or device, not a regular file", remedy)


def cannot(action: str, path: str, reason: object) -> FingerprintError:
    remedy = "Check the path and its permissions" + (", and free space" * (action == "write"))
    return FingerprintError(printable(f"Cannot {action} {path}: {reason}. {remedy}."))


class LocalFolder:
    def __init__(self, path: str) -> None:
        self.path = path

    def _join(self, name: str) -> str:
        return os.path.join(self.path, name) if name else self.path

    @contextlib.contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise cannot(action, self._join(name), error.strerror or error) from error

    def at(self, name: str) -> "LocalFolder":
        return LocalFolder(self._join(name))

    def entry(self, name: str) -> Entry | None:
        path = self._join(name)
        try:
            info = os.stat(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
                raise cannot("read", path, error.strerror) from error
            return Entry("broken") if os.path.islink(path) else None
        identity = (info.st_dev, info.st_ino) if info.st_ino else None
        if stat.S_ISDIR(info.st_mode):
            return Entry("folder", 0, identity)
        if not stat.S_ISREG(info.st_mode):
            return Entry("special")
        return Entry("file", info.st_size, identity, (info.st_mtime_ns, info.st_ctime_ns))

    def names(self, name: str) -> list[str]:
        with self._explained("list", name):
            return sorted(os.listdir(self._join(name)))

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[ReadInto]:
        # Plain reads, not mmap: a mapped file that shrinks kills the process with SIGBUS.
        def opener(path: str, flags: int) -> int:
            try:
                return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # A FIFO would block.
            except FileNotFoundError:
                raise ProblemError(changed_meanwhile(name)) from None

        def read_into(buffer: memoryview, offset: int) -> None:
            file.seek(offset)
            while buffer:
                got = file.readinto(buffer)
                if not got:
                    raise ProblemError(changed_meanwhile(name))
                buffer = buffer[got:]

        with self._explained("read", name), open(self._join(name), "rb", 0, opener=opener) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise ProblemError(not_a_file(name))
            yield read_into

    def replace(self, name: str, data: bytes) -> None:
        with self._explained("write", name):
            # A concurrent writer clears leftovers too, and may take our temporary file for one.
            while not self._try_replace(name, data):
                pass
        for leftover in leftovers(self, name):
            with contextlib.suppress(OSError):
                os.unlink(self._join(leftover))

    def _try_replace(self, name: str, data: bytes) -> bool:
        target, temporary = self._join(name), self._join(temporary_name(name))
        try:
            with open(temporary, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with contextlib.suppress(OSError):
                if os.path.isfile(target):
                    os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            try:
                os.replace(temporary, target)
            except FileNotFoundError:
                return False
            return True
        finally:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
