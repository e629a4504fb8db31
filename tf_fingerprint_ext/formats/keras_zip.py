"""Finds the members and the comment of a .keras file, through `zipfile`, as Keras does."""

import contextlib
import io
import struct
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

from tf_fingerprint_ext.errors import ChecksumError, LimitError, MalformedError, UnsupportedError
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.storage.members import second_names
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

if TYPE_CHECKING:  # The readers are imported when they are needed, as start-up time counts.
    import zipfile

CONFIG = "config.json"
WEIGHTS = "model.weights.h5"
NPZ_WEIGHTS = "model.weights.npz"
METADATA = "metadata.json"
SIGNATURE = b"PK\3\4"
COMMENT_BYTES = 2**16 - 1

_END = b"PK\5\6"
_END_BYTES = 22
_DIRECTORY = b"PK\1\2"
_LOCATOR = struct.Struct("<4s4xQ4x")
_END64_BYTES = 56
_LOCAL_HEADER = struct.Struct("<26xHH")
_BLOCK_BYTES = 2**20
_STORED, _BZIP2, _LZMA = 0, 12, 14


@dataclass(frozen=True)
class Ending:
    """The archive's last record, which the comment follows."""

    offset: int
    fields: bytes  # The record, less the two bytes that give the comment's length.
    comment: bytes
    trailing: bytes  # Whatever follows the comment. Readers skip it.

    @property
    def length_offset(self) -> int:
        return self.offset + len(self.fields)

    def can_hold(self, comment: bytes) -> bool:
        """Readers take the last match of the record's signature for the record."""
        if len(comment) > COMMENT_BYTES:
            return False
        return (self.fields + length_field(comment) + comment).rfind(_END) == 0


def length_field(comment: bytes) -> bytes:
    return struct.pack("<H", len(comment))


def find_ending(window: Window) -> Ending | None:
    start = max(0, window.size - _END_BYTES - COMMENT_BYTES - 1)
    tail = window.read(start, window.size - start)
    at = len(tail) - _END_BYTES
    if not (at >= 0 and tail.startswith(_END, at) and tail.endswith(b"\0\0")):
        at = tail.rfind(_END)
    if at < 0 or at + _END_BYTES > len(tail):
        return None
    rest = tail[at + _END_BYTES :]
    (length,) = struct.unpack_from("<H", tail, at + _END_BYTES - 2)
    return Ending(start + at, tail[at : at + _END_BYTES - 2], rest[:length], rest[length:])


def is_comment_cut(window: Window, ending: Ending) -> bool:
    return window.read(ending.length_offset, 2) != length_field(ending.comment)


def _damage() -> tuple[type[Exception], ...]:
    """What the readers raise for damaged bytes. Some builds of Python lack `lzma`."""
    import zipfile

    of_lzma = [sys.modules["lzma"].LZMAError] if "lzma" in sys.modules else []
    general = (EOFError, MemoryError, OSError, ValueError)
    return (zipfile.BadZipFile, zlib.error, struct.error, *of_lzma, *general)


@contextlib.contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, OverflowError) as error:  # A password, or an unknown method.
        raise UnsupportedError(f"Python cannot unzip it: {quoted(str(error))}") from None
    except _damage() as error:
        raise MalformedError(f"its zip structure is damaged: {quoted(str(error))}") from None


def _open(window: Window) -> "zipfile.ZipFile":
    import zipfile

    read = 0

    def counted(offset: int, size: int) -> bytes:
        # zipfile parses the whole directory before it can say how long that is.
        nonlocal read
        read += size if opening else 0
        if read > limits.ZIP_DIRECTORY_BYTES:
            if _DIRECTORY not in window.read(max(0, offset - 2**12), 2**13):
                raise MalformedError("its zip directory is not where its end says")
            raise LimitError("the size of its zip directory in bytes", limits.ZIP_DIRECTORY_BYTES)
        return window.read(offset, size)

    _check_locator(window)
    opening = True
    with _errors():
        archive = zipfile.ZipFile(Window(counted, window.size).stream())
    opening = False
    return archive


def member_names(window: Window) -> list[str]:
    return _open(window).namelist()


def is_keras(window: Window) -> bool:
    """Whether these bytes end as a zip archive does, with weights where Keras looks for them."""
    if find_ending(window) is None:
        return False
    try:
        return not {WEIGHTS, NPZ_WEIGHTS}.isdisjoint(_open(window).namelist())
    except (LimitError, UnsupportedError):
        raise
    except MalformedError:
        return False


def _check_locator(window: Window) -> None:
    """Older Pythons take the Zip64 record from before its locator, and newer ones follow it."""
    ending = find_ending(window)
    at = ending.offset - _LOCATOR.size if ending else -1
    if at >= 0:
        signature, offset = _LOCATOR.unpack(window.read(at, _LOCATOR.size))
        if signature == b"PK\6\7" and offset != at - _END64_BYTES:
            raise UnsupportedError("its zip directory can be found in two places")


class Archive:
    """An archive whose members each have one meaning, on every Python and file system."""

    def __init__(self, window: Window) -> None:
        self._window, self._zip = window, _open(window)
        listed = self._zip.infolist()
        self.count = len(listed)  # With the entries for folders.
        if self.count > limits.MEMBERS:
            raise LimitError("the number of its members", limits.MEMBERS)
        limits.check_expansion(sum(info.file_size for info in listed), window.size)
        seen = set()
        for info in listed:
            _check_member(info)
            folded = unicodedata.normalize("NFC", info.filename.rstrip("/")).casefold()
            if folded in seen:
                raise UnsupportedError(f"two of its members are named {quoted(info.filename)}")
            seen.add(folded)
        self.members = {info.filename: info for info in listed if not info.is_dir()}

    def stored(self, name: str) -> Window:
        """The member's bytes as they lie in the file."""
        info = self.members[name]
        with _errors():
            self._zip.open(info).close()  # It compares the member's header with the directory.
            lengths = _LOCAL_HEADER.unpack(self._window.read(info.header_offset, 30))
        if not self.is_packed(name) and info.compress_size != info.file_size:
            raise MalformedError(f"the member {quoted(name)} has two sizes")
        return self._window.part(info.header_offset + 30 + sum(lengths), info.compress_size)

    def is_packed(self, name: str) -> bool:
        return self.members[name].compress_type != _STORED

    def blocks(self, name: str) -> Iterator[bytes]:
        """The member's bytes, unpacked. It raises at the end if their CRC fails."""
        from zlib_ng import zlib_ng

        info, crc = self.members[name], 0
        left = info.file_size
        try:
            with self._unpacked(name) as member:
                while left and (block := member.read(min(left, _BLOCK_BYTES))):
                    left, crc = left - len(block), zlib_ng.crc32(block, crc)
                    yield block
        except _damage():
            raise failed_crc(name) from None
        if left or crc != info.CRC:
            raise failed_crc(name)

    def check_crc(self, name: str) -> None:
        for _ in self.blocks(name):
            pass

    def _unpacked(self, name: str) -> io.BufferedIOBase | IO[bytes]:
        """`zipfile` puts no bound on what bzip2 and LZMA unpack in one step."""
        info, stored = self.members[name], self.stored(name)
        if info.compress_type == _BZIP2:
            import bz2

            return bz2.BZ2File(stored.stream())
        if info.compress_type == _LZMA:
            import lzma

            # A .lzma file has the same five bytes of settings, then a size that may be unknown.
            head = Window.of(stored.read(4, 5) + b"\xff" * 8)
            data = head.followed_by(stored.part(9, stored.size - 9))
            return lzma.LZMAFile(data.stream(), format=lzma.FORMAT_ALONE)
        return self._zip.open(info) if self.is_packed(name) else stored.stream()


def failed_crc(name: str) -> ChecksumError:
    return ChecksumError(f"the CRC fails for its member {quoted(name)}")


def _check_member(info: "zipfile.ZipInfo") -> None:
    name = info.orig_filename
    parts = name.removesuffix("/").split("/")
    # Unpacking drops such parts, so the member could land on top of another.
    if {"", ".", ".."}.intersection(parts) or "\\" in name or "\0" in name or ":" in parts[0]:
        raise UnsupportedError(f"the name of its member {quoted(name)} is not a plain path")
    # From Python 3.12 a second name in this field wins, so two loaders would disagree.
    if any(other != name.encode() for other in second_names(info.extra)):
        raise UnsupportedError(f"its member {quoted(name)} has a second name")
