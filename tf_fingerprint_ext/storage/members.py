"""Reads the members of a tar or zip archive, one after another. The content tells which it is."""

import contextlib
import io
import itertools
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

from tf_fingerprint_ext.errors import LimitError, Problem, ProblemError
from tf_fingerprint_ext.storage import tree
from tf_fingerprint_ext.storage.snapshot import BLOCK_BYTES, Snapshot
from tf_fingerprint_ext.support import limits, progress
from tf_fingerprint_ext.support.text import printable

if TYPE_CHECKING:  # The readers are imported when they are needed, as start-up time counts.
    import tarfile
    import zipfile

_ZIP, _GZIP, _BZIP2, _XZ = b"PK", b"\x1f\x8b", b"BZh", b"\xfd7zXZ"
_UTF8_NAME = 0x800
_ENCRYPTED = 0x1
_LINK_BYTES = 4096


class Member(NamedTuple):
    name: str
    kind: Literal["file", "folder", "link", "hard link", "special"]
    size: int = 0
    blocks: Iterable[bytes] = ()  # To be read before the next member.
    target: str = ""


def begins_as_archive(head: bytes) -> bool:
    return head.startswith((_ZIP + b"\3\4", _GZIP, _BZIP2, _XZ)) or head[257:262] == b"ustar"


def too_large(archive: str, most: int) -> ProblemError:
    cause = (
        f"is refused: it expands past the limit of {most:,} bytes, which is "
        f"{limits.ARCHIVE_RATIO} times its size and {limits.ARCHIVE_ALLOWANCE_BYTES >> 20} MiB"
    )
    remedy = "If you trust it, unpack it yourself and give the model's folder."
    return ProblemError(Problem(archive, "limit", cause, remedy))


@contextlib.contextmanager
def read_members(files: Snapshot, name: str, most_bytes: int) -> Iterator[Iterator[Member]]:
    import lzma
    import tarfile
    import zipfile

    from zlib_ng import zlib_ng

    is_zip = files.read(name, 0, min(len(_ZIP), files.listing[name].size)) == _ZIP
    members = (_zip_members if is_zip else _tar_members)(files, name, most_bytes)
    damage = (
        EOFError,
        ValueError,
        tarfile.TarError,
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
        zlib_ng.error,
    )
    try:
        with contextlib.closing(members):
            yield members
    except (OSError, RecursionError, *damage) as error:
        if isinstance(error, OSError) and error.errno is not None:  # The disk, not the archive.
            raise
        cut = isinstance(error, EOFError) or "end of data" in str(error)
        kind = "truncated" if cut else "corrupt"
        cause = f"is {'truncated' if cut else 'truncated, corrupt or no archive'}"
        raise ProblemError(Problem(name, kind, f"{cause} ({printable(str(error))})")) from error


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

    def read(self, size: int) -> bytes:
        if not 0 <= size <= limits.ARCHIVE_HEADER_BYTES:  # Contents are read in smaller blocks.
            error = LimitError("the size of a header", limits.ARCHIVE_HEADER_BYTES)
            raise ProblemError(error.problem(self._archive))
        self.last = bytes(self._file.read(size))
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


def _expanded(blocks: Iterator[bytes]) -> Any:
    import bz2
    import lzma

    from zlib_ng import gzip_ng

    head = next(blocks, b"")
    file = io.BufferedReader(_Joined(itertools.chain([head], blocks)), BLOCK_BYTES)
    for magic, module in ((_GZIP, gzip_ng), (_BZIP2, bz2), (_XZ, lzma)):
        if head.startswith(magic) and head[257:262] != b"ustar":
            return module.open(file)
    return file


def _metered(blocks: Iterable[bytes], advance: progress.Advance) -> Iterator[bytes]:
    for block in blocks:
        advance(len(block))
        yield block


def _blocks(file: IO[bytes] | None) -> Iterator[bytes]:
    while file is not None and (block := file.read(BLOCK_BYTES)):
        yield block


def _tar_members(files: Snapshot, name: str, most_bytes: int) -> Any:
    import tarfile

    blocks = _metered(files.blocks(name), progress.meter(files.listing[name].size))
    stream: Any = _Bounded(_expanded(blocks), name, most_bytes)
    with tarfile.TarFile(fileobj=stream) as archive:
        for info in archive:
            yield _tar_member(archive, info)
    # `tarfile` stops in silence at a bad header, where other readers skip it and find more files.
    if len(stream.last) < tarfile.BLOCKSIZE:
        raise EOFError("it has no end marker")
    for block in itertools.chain([stream.last], _blocks(stream)):  # The end has the checksum.
        if block.strip(b"\0"):
            raise ValueError("it goes on after a header that cannot be read, or after its end")


def _tar_member(archive: "tarfile.TarFile", info: "tarfile.TarInfo") -> Member:
    if info.isreg():
        return Member(info.name, "file", info.size, _blocks(archive.extractfile(info)))
    if info.issym() or info.islnk():
        return Member(info.name, "link" if info.issym() else "hard link", target=info.linkname)
    return Member(info.name, "folder" if info.isdir() else "special")


def _zip_members(files: Snapshot, name: str, most_bytes: int) -> Any:
    import zipfile

    local = files.nearby().tree
    with zipfile.ZipFile(os.path.join(local.address, name)) as archive:
        total = sum(info.file_size for info in archive.infolist())
        if total > most_bytes:
            raise too_large(name, most_bytes)
        advance = progress.meter(total)
        for info in archive.infolist():
            if info.header_offset < 0:
                raise ValueError("a member lies before its start")
            try:
                if info.flag_bits & _ENCRYPTED:
                    raise NotImplementedError("it is encrypted")
                file = archive.open(info)
            except NotImplementedError as error:
                remedy = "Unpack it yourself and give the model's folder"
                raise tree.cannot("unpack", files.tree.at(name).path, error, remedy) from error
            with file:
                yield _zip_member(info, file, advance)


def _zip_member(info: "zipfile.ZipInfo", file: IO[bytes], advance: progress.Advance) -> Member:
    name = info.filename.replace("\\", "/")  # As Windows PowerShell writes them.
    if not info.flag_bits & _UTF8_NAME:  # macOS and Info-ZIP write UTF-8 without saying so.
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    name = os.fsdecode(name.encode())  # UTF-8 on the disk, whatever the locale.
    if name.endswith("/"):
        return Member(name, "folder")
    if stat.S_ISLNK(info.external_attr >> 16):
        return Member(name, "link", target=os.fsdecode(file.read(_LINK_BYTES)))
    return Member(name, "file", info.file_size, _metered(_blocks(file), advance))
