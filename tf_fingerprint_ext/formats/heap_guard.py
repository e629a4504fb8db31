"""Keeps a damaged heap of strings from the HDF5 library, which would loop in it for ever."""

import io
import struct
from typing import Any

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats.window import Window

_HEAP = b"GCOL\x01"
_HEADER = struct.Struct("<8xQ")
_OBJECT = struct.Struct("<H6xQ")


class GuardedStream(io.RawIOBase):
    """HDF5 begins a new read at the start of each heap."""

    def __init__(self, window: Window) -> None:
        self._window, self._file = window, window.stream()
        self._checked: set[int] = set()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start = self._file.tell()
        count = self._file.readinto(buffer)
        if bytes(memoryview(buffer)[: len(_HEAP)]) == _HEAP and start not in self._checked:
            _check_heap(self._window, start)
            self._checked.add(start)
        return count


def _check_heap(window: Window, start: int) -> None:
    (size,) = _HEADER.unpack(window.part(start, _HEADER.size).read(0, _HEADER.size))
    heap, at = window.part(start, size).stream(), _HEADER.size
    while at + _OBJECT.size <= size:
        heap.seek(at)
        number, length = _OBJECT.unpack(heap.read(_OBJECT.size))
        step = _OBJECT.size + (length + 7) // 8 * 8 if number else length  # 0 is the free space.
        if not 0 < step <= size - at:
            raise MalformedError("a heap of strings in it is garbled")
        at += step
