"""Reads a FlatBuffer by a table of its fields, checks every offset, and notices unknown slots."""

import functools
import re
import struct
import sys
from array import array
from collections.abc import Mapping
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import LimitError, MalformedError
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.support import limits

_PAGE_BYTES = 2**14
_CODES = {
    **{"bool": "B", "int8": "b", "uint8": "B", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"int64": "q", "uint64": "Q", "float32": "f"},
}
# A lone float is kept as its bits, so that NaNs and the two zeros stay apart.
_SCALARS = {name: struct.Struct("<" + code.replace("f", "I")) for name, code in _CODES.items()}
_OFFSET, _BACK, _SHORT = _SCALARS["uint32"], _SCALARS["int32"], _SCALARS["uint16"]


class Slot(NamedTuple):
    name: str
    type: str
    default: int | None  # None for all but scalars.


class Schema(NamedTuple):
    """No table may hold itself at any depth, so the schema bounds the nesting."""

    tables: Mapping[str, tuple[Slot, ...]]
    unions: Mapping[str, tuple[str, ...]]


class Extent(NamedTuple):
    """Bytes that are left in the file, since they may be large."""

    offset: int
    size: int


class FlatTable(dict[str, Any]):
    """Every field in the order of the slots. An absent one is its default, or None."""

    __slots__ = ("type",)
    type: str


class PastEndError(MalformedError):
    kind, verdict = "truncated", "is truncated or corrupt"

    def __init__(self, end: int, size: int) -> None:
        super().__init__(f"it refers to byte {end:,}, but has only {size:,}")


def parse_schema(tables: str, unions: str) -> Schema:
    """A row begins at the margin with a name. `bytes` is a vector of uint8 that is not read."""

    def rows(text: str) -> dict[str, tuple[str, ...]]:
        split = (row.split() for row in re.split(r"\n(?! )", text.strip()))
        return {name: tuple(words) for name, *words in split}

    def slot(word: str) -> Slot:
        name, kind, *default = re.split("[:=]", word)
        return Slot(name, kind, int(*default) if kind in _SCALARS else None)

    members = rows(unions)
    empty: dict[str, tuple[Slot, ...]] = {name: () for row in members.values() for name in row}
    return Schema(empty | {n: tuple(map(slot, row)) for n, row in rows(tables).items()}, members)


def little_endian(numbers: "array[Any]") -> "array[Any]":
    """Converts between the file's byte order and this machine's."""
    if sys.byteorder == "big":
        numbers = numbers[:]
        numbers.byteswap()
    return numbers


class FlatReader:
    """Refuses what the FlatBuffers verifier refuses. Offsets can be shared, so work is counted."""

    def __init__(self, window: Window, schema: Schema) -> None:
        self.end = 0  # Of the last byte that the structure reaches.
        self.unknown: set[str] = set()  # The types of the tables that hold more than the schema.
        self.extents: set[Extent] = set()
        self._window, self._schema = window, schema
        self._page = functools.lru_cache(256)(lambda n: window.read(n * _PAGE_BYTES, _PAGE_BYTES))
        self._layouts: dict[tuple[int, str], list[tuple[Slot, int]]] = {}
        self._blanks = {}
        for name, slots in schema.tables.items():
            self._blanks[name] = {slot.name: slot.default for slot in slots}
        self._tables = self._bytes = 0

    def root(self, kind: str) -> FlatTable:
        return self._table(self._follow(0), kind)

    def extent(self, offset: int, size: int) -> Extent:
        if offset + size > self._window.size:
            raise PastEndError(offset + size, self._window.size)
        self.extents.add(found := Extent(offset, size))
        return found

    def read(self, offset: int, size: int) -> bytes:
        self._bytes += size
        if self._bytes > limits.FLATBUFFER_BYTES:
            raise LimitError("the size in bytes of its structure", limits.FLATBUFFER_BYTES)
        page, at = divmod(offset, _PAGE_BYTES)
        if at + size > _PAGE_BYTES:
            return self._window.read(offset, size)
        return self._page(page)[at : at + size]

    def _reach(self, end: int) -> None:
        if end > self.end:
            if end > self._window.size:
                raise PastEndError(end, self._window.size)
            self.end = end

    def _scalar(self, form: struct.Struct, at: int) -> int:
        self._reach(at + form.size)
        if at < 0 or at % form.size:
            raise MalformedError(f"it refers to byte {at:,}, where no value can begin")
        value: int = form.unpack_from(self._page(at // _PAGE_BYTES), at % _PAGE_BYTES)[0]
        return value

    def _follow(self, at: int) -> int:
        if not (step := self._scalar(_OFFSET, at)):
            raise MalformedError(f"the offset at byte {at:,} refers to itself")
        return at + step

    def _layout(self, at: int, kind: str) -> list[tuple[Slot, int]]:
        """The fields that a vtable lists, each with its offset in the table."""
        if (at, kind) not in self._layouts:
            size = self._scalar(_SHORT, at)
            if size < 4 or size % 2:
                raise MalformedError(f"the list of fields at byte {at:,} is garbled")
            self._reach(at + size)
            offsets = little_endian(array("H", self.read(at + 4, size - 4)))
            slots = self._schema.tables[kind]
            if any(offsets[len(slots) :]):
                self.unknown.add(kind)
            self._layouts[at, kind] = [p for p in zip(slots, offsets, strict=False) if p[1]]
        return self._layouts[at, kind]

    def _table(self, at: int, kind: str) -> FlatTable:
        self._tables += 1
        most = min(limits.FLATBUFFER_TABLES, self._window.size // 4)
        if self._tables > most:
            raise LimitError("the number of its tables", most)
        table = FlatTable(self._blanks[kind])
        table.type = kind
        for (name, form, default), offset in self._layout(at - self._scalar(_BACK, at), kind):
            if default is not None:
                table[name] = self._scalar(_SCALARS[form], at + offset)
            elif (members := self._schema.unions.get(form)) is None:
                table[name] = self._referred(self._follow(at + offset), form)
            elif 0 < (member := table[f"{name}_type"]) <= len(members):
                table[name] = self._table(self._follow(at + offset), members[member - 1])
            else:
                self.unknown.add(kind)
        return table

    def _referred(self, at: int, form: str) -> object:
        if form in self._schema.tables:
            return self._table(at, form)
        count, at, element = self._scalar(_OFFSET, at), at + 4, form[1:-1]
        if form == "bytes":
            self._reach(at + count)
            return self.extent(at, count)
        if form == "string":
            self._reach(at + count + 1)
            text = self.read(at, count + 1)
            if text[-1]:
                raise MalformedError(f"the string at byte {at:,} has no end")
            return text[:-1]
        size = count * _SCALARS.get(element, _OFFSET).size
        self._reach(at + size)
        if element in _CODES:
            return little_endian(array(_CODES[element], self.read(at, size)))
        return [self._table(self._follow(i), element) for i in range(at, at + size, 4)]
