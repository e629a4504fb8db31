"""Files that hold one string for each row: lines of text, and TFRecords."""

import contextlib
import gzip
import io
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from tf_fingerprint_ext.formats.bundle import extend_crc, mask_crc
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.running.data.source import (
    UNNAMED,
    DataFile,
    Source,
    Specs,
    reading,
    with_progress,
)

_CHUNK_ROWS = 128
_HEADER_BYTES = 12  # A record's length, and the checksum of that.
_GZIP = b"\x1f\x8b"


@contextlib.contextmanager
def unzipped(file: BinaryIO) -> Iterator[Any]:
    """The file itself, or its content if it is gzipped."""
    start = file.read(_HEADER_BYTES)
    file.seek(0)
    if start.startswith(_GZIP) and not ends_in_checksum(start):
        with gzip.GzipFile(fileobj=file) as content:
            yield content
    else:
        yield file


def ends_in_checksum(piece: bytes) -> bool:
    return piece[-4:] == struct.pack("<I", mask_crc(extend_crc(0, piece[:-4])))


def records(file: BinaryIO) -> Iterator[bytes]:
    at = 0
    while header := file.read(_HEADER_BYTES):
        fault = f"it is damaged at byte {at:,}" if at else "its format is unknown"
        if len(header) != _HEADER_BYTES or not ends_in_checksum(header):
            raise ValueError(fault)
        size = int.from_bytes(header[:8], "little")
        body = file.read(size + 4)
        if len(body) != size + 4 or not ends_in_checksum(body):
            raise ValueError(fault)
        yield body[:-4]
        at += _HEADER_BYTES + len(body)


def lines(file: BinaryIO) -> Iterator[bytes]:
    text = io.TextIOWrapper(file, "utf-8-sig")
    for line in text:
        yield line.removesuffix("\n").encode()
    text.detach()  # It would close the file.


class Strings(Source):
    def __init__(self, file: DataFile, split: Callable[[BinaryIO], Iterator[bytes]]) -> None:
        super().__init__(file.where)
        self._file = file
        self._split = split
        with reading(self.where), file.open() as opened, unzipped(opened) as content:
            next(split(content), None)  # A wrong file is refused before any model is loaded.

    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        with reading(self.where), self._file.open() as opened, unzipped(opened) as content:
            yield from with_progress(_grouped(self._split(content)), opened, self._file.size())


def _grouped(strings: Iterator[bytes]) -> Iterator[Batch]:
    while group := list(itertools.islice(strings, _CHUNK_ROWS)):
        yield {UNNAMED.format(0): np.array(group, object)}
