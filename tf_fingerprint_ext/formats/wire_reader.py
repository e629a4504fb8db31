"""Walks a protobuf message in a file of any size, and reads only the fields that are asked for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.formats.wire import read_varint

VARINT, DELIMITED = 0, 2
BLOCK_BYTES = 2**16

_FIXED_SIZES = {1: 8, 5: 4}  # By wire type.
_HEADER_BYTES = 20  # A tag and a length.
_TAGS = range(8, 2**32)


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int  # Of its value.
    end: int


class WireReader:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._block, self._block_start = b"", 0
        self.whole = Field(0, DELIMITED, 0, window.size)

    def _load(self, start: int, end: int) -> int:
        """Makes the block hold these bytes, and returns the offset of the first in it."""
        if start < self._block_start or end > self._block_start + len(self._block):
            self._block, self._block_start = self._window.read(start, BLOCK_BYTES), start
        return start - self._block_start

    def content(self, field: Field) -> bytes:
        size = field.end - field.start
        if size > BLOCK_BYTES:
            raise LimitError("the length of a name", BLOCK_BYTES)
        offset = self._load(field.start, field.end)
        return self._block[offset : offset + size]

    def number(self, field: Field) -> int:
        return read_varint(self.content(field), 0)[0]

    def fields(self, message: Field, skip: re.Pattern[bytes] | None = None) -> Iterator[Field]:
        """`skip` matches a run of whole fields that are of no interest."""
        at = message.start
        while at < message.end:
            offset = self._load(at, min(at + _HEADER_BYTES, message.end))
            if skip and (run := skip.match(self._block, offset, offset + message.end - at)):
                at += run.end() - offset
                continue
            field = self._field_at(offset)
            if field.end > message.end:
                raise MalformedError("a field is cut short")
            yield field
            at = field.end

    def _field_at(self, offset: int) -> Field:
        tag, start = read_varint(self._block, offset)
        wire_type = tag & 7
        if tag not in _TAGS:
            raise MalformedError("a field has an invalid number")
        if wire_type == DELIMITED:
            size, start = read_varint(self._block, start)
        elif wire_type == VARINT:
            size = read_varint(self._block, start)[1] - start
        elif wire_type in _FIXED_SIZES:
            size = _FIXED_SIZES[wire_type]
        else:
            raise MalformedError("a field has an unknown type")
        start += self._block_start
        return Field(tag >> 3, wire_type, start, start + size)

    def last_fields(
        self, message: Field, wire_type: int, skip: re.Pattern[bytes] | None = None
    ) -> dict[int, Field]:
        """The fields of one wire type, by number. Of a repeated one, parsers keep the last."""
        return {f.number: f for f in self.fields(message, skip) if f.wire_type == wire_type}

    def string(self, fields: dict[int, Field], number: int) -> bytes:
        return self.content(fields[number]) if number in fields else b""
