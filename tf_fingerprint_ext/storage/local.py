"""A tree on a disk."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedReader, FileIO
from pathlib import Path

from tf_fingerprint_ext.errors import ProblemError
from tf_fingerprint_ext.storage import renaming, temporary, tree
from tf_fingerprint_ext.storage.tree import Blocks, Entry, Listing, ReadInto

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_RECOVERED = "lost+found"  # At the top of a fresh volume, and for root alone.


def resolve(path: str) -> str:
    """Follows links to folders, so that one version is read even while such a link is switched.

    A link to a file stays, because the files that belong with it lie beside the link.
    """
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _entry(info: os.stat_result, is_link: bool = False) -> Entry:
    identity = (info.st_dev, info.st_ino) if info.st_ino else None
    if stat.S_ISDIR(info.st_mode):
        return Entry("folder", 0, identity, is_link=is_link)
    if not stat.S_ISREG(info.st_mode):
        return Entry("special")
    return Entry("file", info.st_size, identity, info.st_mtime_ns, info.st_ctime_ns, is_link)


@dataclass(frozen=True)
class LocalTree:
    path: str
    address: str

    @property
    def local_path(self) -> str:
        return self.address

    @property
    def stream_bytes(self) -> int:
        return 2**24

    def _real(self, name: str) -> str:
        return os.path.join(self.address, name) if name else self.address

    def _shown(self, name: str) -> str:
        return os.path.join(self.path, name) if name else self.path

    @contextlib.contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise tree.cannot(action, self._shown(name), error.strerror or error) from error

    def at(self, name: str) -> "LocalTree":
        return replace(self, path=self._shown(name), address=resolve(self._real(name)))

    def split(self) -> "tuple[LocalTree, str]":
        folder, name = os.path.split(self.address)
        shown = os.path.dirname(self.path.rstrip(os.sep)) or "."
        return replace(self, path=shown, address=folder), name

    def entry(self, name: str) -> Entry | None:
        path, is_link = self._real(name), False
        try:
            info = os.lstat(path)
            is_link = stat.S_ISLNK(info.st_mode)
            return _entry(os.stat(path) if is_link else info, is_link)
        except OSError as error:
            if error.errno not in _ABSENT:
                raise tree.cannot("read", self._shown(name), error.strerror) from error
            return Entry("broken") if is_link else None

    def children(self, name: str) -> Listing:
        with self._explained("list", name):
            try:
                names = sorted(os.listdir(self._real(name)))
            except FileNotFoundError:
                raise ProblemError(tree.changed_meanwhile(name or ".")) from None
        if not name and _RECOVERED in names and not _can_list(self._real(_RECOVERED)):
            names.remove(_RECOVERED)
        entries = ((child, self.entry(tree.join(name, child))) for child in names)
        return {child: entry for child, entry in entries if entry is not None}

    def bulk(self) -> Listing | None:
        return None

    def walk(self, name: str) -> Listing:
        return tree.walk_by_folder(self, name)

    @contextlib.contextmanager
    def stream(self, name: str, entry: Entry, offset: int, size: int) -> Iterator[ReadInto]:
        with self._listed_file(name, entry) as file:
            file.seek(offset)
            yield partial(self._read_into, name, file)

    @contextlib.contextmanager
    def kept_open(self, name: str, entry: Entry) -> Iterator[Callable[[int, int], bytes]]:
        """For many small reads by one thread, each given as an offset and a size."""

        def read(offset: int, size: int) -> bytes:
            try:
                buffered.seek(offset)
                data = buffered.read(size)
            except OSError as error:
                raise tree.cannot("read", self._shown(name), error.strerror) from error
            if len(data) < size:
                raise ProblemError(tree.changed_meanwhile(name))
            return data

        with self._listed_file(name, entry) as file, BufferedReader(file, 2**12) as buffered:
            yield read

    @contextlib.contextmanager
    def _listed_file(self, name: str, entry: Entry) -> Iterator[FileIO]:
        def opener(path: str, flags: int) -> int:
            try:
                return open_without_waiting(path, flags)
            except (FileNotFoundError, NotADirectoryError):
                raise ProblemError(tree.changed_meanwhile(name)) from None

        with self._explained("read", name):
            file = open(self._real(name), "rb", 0, opener=opener)  # noqa: SIM115
        with file:
            if not entry.is_same_version(_entry(os.fstat(file.fileno()))):
                raise ProblemError(tree.changed_meanwhile(name))
            yield file

    def _read_into(self, name: str, file: FileIO, buffer: memoryview) -> None:
        # Plain reads, not mmap: a mapped file that shrinks kills the process with SIGBUS.
        while buffer:
            try:
                got = file.readinto(buffer)
            except OSError as error:
                raise tree.cannot("read", self._shown(name), error.strerror) from error
            if not got:
                raise ProblemError(tree.changed_meanwhile(name))
            buffer = buffer[got:]

    def write(self, name: str, blocks: Blocks, exclusive: bool = False) -> None:
        target = Path(self._real(name))
        prefix = tree.temporary_prefix(target.name)
        with self._explained("write", name):
            target.parent.mkdir(parents=True, exist_ok=True)
            with temporary.new_file(target.parent, prefix) as file:
                file.writelines(blocks)
                file.flush()
                os.fsync(file.fileno())
                if os.name == "nt":  # Windows cannot rename a file that is open.
                    file.close()
                if not exclusive:
                    inherit_permissions(file.name, target)
                    os.replace(file.name, target)
                elif not renaming.rename_if_free(Path(file.name), target):
                    raise tree.already_exists(self._shown(name))
        temporary.sweep(target.parent, prefix)

    def move(self, source: str, name: str) -> None:
        with self._explained("write", name):
            os.makedirs(os.path.dirname(self._real(name)), exist_ok=True)
            os.replace(self._real(source), self._real(name))

    def remove(self, name: str) -> None:
        with self._explained("remove", name), contextlib.suppress(FileNotFoundError):
            os.unlink(self._real(name))


def _can_list(folder: str) -> bool:
    try:
        os.listdir(folder)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def inherit_permissions(new: str | Path, old: str | Path) -> None:
    """Gives a file or folder the owner and mode of the one that it will replace, if any."""
    with contextlib.suppress(OSError):
        info = os.stat(old)
        if stat.S_IFMT(info.st_mode) != stat.S_IFMT(os.stat(new).st_mode):
            return
        if os.name != "nt":
            for owner in (-1, info.st_uid):  # Only root may give a file away, or else its group.
                with contextlib.suppress(OSError):
                    os.chown(new, owner, info.st_gid, follow_symlinks=False)
        os.chmod(new, stat.S_IMODE(info.st_mode))


def open_without_waiting(path: str, flags: int) -> int:
    """An `opener` for `open`. A FIFO would otherwise block."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0), 0o666)


@contextlib.contextmanager
def exclusively(path: str) -> Iterator[None]:
    """Waits for its turn at a file that each holder may replace. Windows takes no turns."""
    with contextlib.ExitStack() as held:
        try:
            while os.name != "nt":
                file = held.enter_context(open(path, "r+b", 0))
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise OSError("it is not a regular file")
                temporary.lock(file, wait=True)
                if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                    break
                held.close()
        except OSError as error:
            raise tree.cannot("change", path, error.strerror or error) from error
        yield
