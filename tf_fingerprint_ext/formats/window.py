"""A run of bytes inside a file, for libraries that want a file of their own."""

import contextlib
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Tree

Source = Callable[[int, int], bytes]  # Given an offset and a size.


@dataclass(frozen=True)
class Window:
    source: Source  # Any thread may call it.
    size: int
    start: int = 0
    # Gives a source for one thread, which does not open a file on a disk anew for each read.
    keep_open: Callable[[], AbstractContextManager[Source]] | None = None

    @classmethod
    def of(cls, data: bytes) -> "Window":
        return cls(lambda offset, size: data[offset : offset + size], len(data))

    def part(self, offset: int, size: int) -> "Window":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise MalformedError("it refers to bytes past its own end")
        return Window(self.source, size, self.start + offset, self.keep_open)

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes than `size` only at the window's end."""
        size = min(size, self.size - offset)
        return self.source(self.start + offset, size) if size > 0 else b""

    def followed_by(self, other: "Window") -> "Window":
        def source(offset: int, size: int) -> bytes:
            first = self.read(offset, size)
            return first + other.read(max(0, offset - self.size), size - len(first))

        return Window(source, self.size + other.size)

    def stream(self) -> io.BufferedReader:
        return io.BufferedReader(_Stream(self), 2**14)

    @contextlib.contextmanager
    def for_small_reads(self) -> Iterator[Source]:
        """A source for one thread that jumps about. A range must lie inside the window."""

        def from_buffer(offset: int, size: int) -> bytes:
            stream.seek(offset)
            return stream.read(size)

        if self.keep_open is None:
            stream = self.stream()
            yield from_buffer
        else:
            with self.keep_open() as source:
                yield lambda offset, size: source(self.start + offset, size)


class _Stream(io.RawIOBase):
    def __init__(self, window: Window) -> None:
        self._window, self._at = window, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset
        if whence == io.SEEK_CUR:
            at += self._at
        elif whence == io.SEEK_END:
            at += self._window.size
        if at < 0:
            raise OSError("a position before the start of the file")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        data = self._window.read(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def window_of_listed(snapshot: Snapshot, name: str) -> Window:
    tree, entry = snapshot.tree, snapshot.listing[name]
    keep_open = partial(tree.kept_open, name, entry) if isinstance(tree, LocalTree) else None
    return Window(partial(snapshot.read, name), entry.size, keep_open=keep_open)


def window_of_file(folder: Tree, name: str, entry: Entry) -> Window:
    return window_of_listed(Snapshot(folder, {name: entry}), name)
