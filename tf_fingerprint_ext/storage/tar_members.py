"""Reads the members of a tar archive, compressed or not, from one stream."""

import io
import itertools
import tarfile
from collections.abc import Generator, Iterator
from typing import Any

from zlib_ng import zlib_ng

from tf_fingerprint_ext.errors import LimitError, ProblemError
from tf_fingerprint_ext.storage.members import (
    AMBIGUOUS,
    Member,
    blocks_of,
    codec,
    metered,
    refusal,
    too_large,
)
from tf_fingerprint_ext.storage.snapshot import BLOCK_BYTES, Snapshot
from tf_fingerprint_ext.support import limits, progress

_INFLATE_ERROR: Any = zlib_ng.error  # Its stub calls the class an instance.
DAMAGE: tuple[type[Exception], ...] = (tarfile.TarError, _INFLATE_ERROR)
_CODECS = {b"\x1f\x8b": "zlib_ng.gzip_ng", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_BLOCK = tarfile.BLOCKSIZE
# The headers that may come before a member's own: none, a pax header, or GNU's long names.
_USUAL_EXTENSIONS = (b"", b"x", b"X", b"L", b"K", b"LK", b"KL")


class _Joined(io.RawIOBase):
    """A file made of blocks."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._pending = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count


class _Bounded:
    """The expanded stream as `tarfile` reads it: forwards only, and within the limits."""

    def __init__(self, file: Any, archive: str, most_bytes: int) -> None:
        self._file, self._archive, self._most_bytes = file, archive, most_bytes
        self._at = 0
        self.last: bytes = b""
        self.blocks: dict[int, bytes] = {}  # The reads that may be headers, by offset.

    def read(self, size: int) -> bytes:
        if not 0 <= size <= limits.ARCHIVE_HEADER_BYTES:  # Contents are read in smaller blocks.
            error = LimitError("the size of a header", limits.ARCHIVE_HEADER_BYTES)
            raise ProblemError(error.problem(self._archive))
        self.last = bytes(self._file.read(size))
        if len(self.last) == _BLOCK:
            self.blocks[self._at] = self.last
        self._at += len(self.last)
        if self._at > self._most_bytes:
            raise too_large(self._archive, self._most_bytes)
        return self.last

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int) -> None:
        if offset < self._at:
            raise ValueError("its members overlap")
        while self._at < offset and self.read(min(offset - self._at, BLOCK_BYTES)):
            pass

    def seekable(self) -> bool:
        return True


def _expanded(blocks: Iterator[bytes], path: str) -> Any:
    head = next(blocks, b"")
    file = io.BufferedReader(_Joined(itertools.chain([head], blocks)), BLOCK_BYTES)
    for magic, module in _CODECS.items():
        if head.startswith(magic) and head[257:262] != b"ustar":
            return codec(module, "unpack", path).open(file)
    return file


def read(files: Snapshot, name: str, most_bytes: int) -> Generator[Member, None, None]:
    blocks = metered(files.blocks(name), progress.meter(files.listing[name].size))
    stream: Any = _Bounded(_expanded(blocks, files.tree.at(name).path), name, most_bytes)
    with tarfile.TarFile(fileobj=stream) as archive:
        for info in archive:
            if _is_ambiguous(archive, info, stream.blocks):
                raise refusal(name, info.name, AMBIGUOUS)
            stream.blocks.clear()
            yield _member(archive, info)
    # `tarfile` stops in silence at a bad header, where other readers skip it and find more files.
    if len(stream.last) < _BLOCK:
        raise EOFError("it has no end marker")
    for block in itertools.chain([stream.last], blocks_of(stream)):  # The end has the checksum.
        if block.strip(b"\0"):
            raise ValueError("it goes on after a header that cannot be read, or after its end")


def _member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    if info.isreg():
        return Member(info.name, "file", info.size, blocks_of(archive.extractfile(info)))
    if info.issym() or info.islnk():
        return Member(info.name, "link" if info.issym() else "hard link", target=info.linkname)
    return Member(info.name, "folder" if info.isdir() else "special")


def _is_ambiguous(
    archive: tarfile.TarFile, info: tarfile.TarInfo, blocks: dict[int, bytes]
) -> bool:
    """Where `tarfile` and GNU tar disagree on a member's name, or on where the next one begins."""
    at, extensions = info.offset, b""
    while (header := blocks.get(at)) and header[156:157] in b"xXgLK":
        extensions += header[156:157]
        at += _BLOCK + -(-int(header[124:136].strip(b"\0 "), 8) // _BLOCK) * _BLOCK
    if header is None or extensions not in _USUAL_EXTENSIONS:
        return True
    has_stray_prefix = header[257:263] != b"ustar\0" and header[345] != 0
    ends_in_slash = info.pax_headers.get("path", info.name).endswith("/")
    renames_all = not {"path", "linkpath", "size"}.isdisjoint(archive.pax_headers)
    return has_stray_prefix or renames_all or (ends_in_slash if info.isreg() else info.size > 0)
