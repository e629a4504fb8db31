"""A run of bytes inside a file, for libraries that want a file of their own."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Tree


@dataclass(frozen=True)
class Window:
    source: Callable[[int, int], bytes]  # Given an offset and a size. Any thread may call it.
    size: int
    start: int = 0

    @classmethod
    def of(cls, data: bytes) -> "Window":
        return cls(lambda offset, size: data[offset : offset + size], len(data))

    def part(self, offset: int, size: int) -> "Window":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise MalformedError("it refers to bytes past its own end")
        return Window(self.source, size, self.start + offset)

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


class _Stream(io.RawIOBase):
    def __init__(self, window: Window) -> None:
        self._window, self._at = window, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._at, io.SEEK_END: self._window.size}
        at = origins[whence] + offset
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
    return Window(partial(snapshot.read, name), snapshot.listing[name].size)


def window_of_file(folder: Tree, name: str, entry: Entry) -> Window:
    return window_of_listed(Snapshot(folder, {name: entry}), name)
