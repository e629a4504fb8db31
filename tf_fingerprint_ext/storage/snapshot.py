"""A tree together with one listing of it. Every read is of the versions that were listed."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from tf_fingerprint_ext.errors import Problem, ProblemError
from tf_fingerprint_ext.storage import private
from tf_fingerprint_ext.storage.tree import Listing, ReadInto, Tree
from tf_fingerprint_ext.support import progress, workers

BLOCK_BYTES = 2**20
_KEPT_BYTES = 1024


@dataclass(frozen=True)
class Snapshot:
    tree: Tree
    listing: Listing
    # A tiny file is looked at before it is hashed, and should not be fetched twice for that.
    _tiny: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)

    def stream(self, name: str, offset: int, size: int) -> AbstractContextManager[ReadInto]:
        workers.stop_if_asked()
        entry = self.listing[name]
        if entry.size > _KEPT_BYTES:
            return self.tree.stream(name, entry, offset, size)
        if name not in self._tiny:
            self._tiny[name] = _read(self.tree.stream(name, entry, 0, entry.size), entry.size)
        return _InMemory(self._tiny[name][offset : offset + size])

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        """A range of a file, or all from `offset` on. The range must lie inside the file."""
        size = self.listing[name].size - offset if size is None else size
        return _read(self.stream(name, offset, size), size) if size else b""

    def blocks(self, name: str, offset: int = 0, size: int | None = None) -> Iterator[bytes]:
        """As `read`, in blocks of one MiB from a single stream."""
        size = self.listing[name].size - offset if size is None else size
        if not size:
            return
        with self.stream(name, offset, size) as read_into:
            for at in range(0, size, BLOCK_BYTES):
                workers.stop_if_asked()
                yield _fill(read_into, min(BLOCK_BYTES, size - at))

    def nearby(self, names: Iterable[str] | None = None) -> "Snapshot":
        """A snapshot on a disk, where reading twice or out of order is cheap.

        It is this one if it can be, and otherwise a private copy of `names`, or of every file.
        """
        if self.tree.local_path is not None:
            return self
        wanted = self.listing if names is None else names
        files = [name for name in wanted if self.listing[name].kind == "file"]
        with private.filling(self.tree.path) as copy:
            self.copy_to(copy.address, files)
            return Snapshot(copy, {name: e for name in files if (e := copy.entry(name))})

    def copy_to(self, folder: str, names: Iterable[str]) -> None:
        """Copies files into a new local folder. Raises OSError if they cannot be written."""
        sizes = {name: self.listing[name].size for name in names}
        advance, step = progress.meter(sum(sizes.values())), self.tree.stream_bytes

        def copy(name: str, offset: int, size: int) -> None:
            with open(os.path.join(folder, name), "r+b") as file:
                file.seek(offset)
                for block in self.blocks(name, offset, size):
                    file.write(block)
                    advance(len(block))

        for name in sizes:
            _create(folder, name)
        workers.run_all(
            [
                partial(copy, name, offset, min(step, size - offset))
                for name, size in sizes.items()
                for offset in range(0, size, step)
            ]
        )


def _create(folder: str, name: str) -> None:
    # A bucket's keys are any text, so one can hold `..` or collide with another on a disk.
    cause = "has a name that leads out of the model's folder, or that a disk cannot hold"
    unsafe = ProblemError(Problem(name, "unsafe-name", cause, "Remove or rename it."))
    path = os.path.join(folder, name)
    if "\0" in name or os.path.normpath(path) != os.sep.join([folder, *name.split("/")]):
        raise unsafe
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        open(path, "xb").close()
    except (FileExistsError, NotADirectoryError):
        raise unsafe from None


class _InMemory(AbstractContextManager[ReadInto]):
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)

    def __enter__(self) -> ReadInto:
        return self._read_into

    def __exit__(self, *_: object) -> None:
        return None

    def _read_into(self, buffer: memoryview) -> None:
        if self._file.readinto(buffer) != len(buffer):
            raise ValueError("read past the end of a file")


def _read(stream: AbstractContextManager[ReadInto], size: int) -> bytes:
    if not size:
        return b""
    with stream as read_into:
        return _fill(read_into, size)


def _fill(read_into: ReadInto, size: int) -> bytes:
    # BytesIO hands its buffer over without a copy, where bytes(bytearray) would make one.
    holder = io.BytesIO(bytes(size))
    with holder.getbuffer() as buffer:
        read_into(buffer)
    return holder.getvalue()
