"""Cuts large constants out of an encoded message, and pastes them back after it is rewritten.

Protobuf copies a constant at each parse and twice at each serialization. It never looks inside
one, so a short token can stand in for it meanwhile, and the result is the same to the byte.
"""

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tf_fingerprint_ext.formats import wire

LARGE = 2**16

Parts: TypeAlias = list[bytes | memoryview]
# The numbers of the fields that lead from a message to constants. An empty route is a constant.
Route: TypeAlias = Mapping[int, "Route"]

_STRING_VAL, _STRING_VAL_TAG = 8, b"\x42"  # A run of these is one constant, such as a vocabulary.
ATTR_VALUE: Route = {2: {}, 8: {4: {}, _STRING_VAL: {}}}  # s, and tensor.tensor_content.
ATTR_ENTRY: Route = {2: ATTR_VALUE}
_NODE: Route = {5: ATTR_ENTRY}
GRAPH: Route = {1: _NODE, 2: {1: {3: _NODE}}}  # node, and library.function.node_def.
SAVED_MODEL: Route = {2: {2: GRAPH}}  # meta_graphs.graph_def.


class Clipboard:
    """Holds the constants that were cut, as views of the bytes that they came from."""

    def __init__(self) -> None:
        self._marker = os.urandom(16)  # No file can hold it, by chance or by design.
        self._constants: dict[bytes, memoryview] = {}

    def cut(self, data: bytes, route: Route) -> bytes:
        """The message with a token in place of each large constant."""
        if len(data) < LARGE:
            return data

        def to_token(start: int, end: int) -> bytes:
            name = self._marker + b"%d" % len(self._constants)
            token = wire.varint(len(name)) + name
            self._constants[token] = memoryview(data)[start:end]
            return token

        rewriter = _Rewriter(data, lambda start, end: end - start >= LARGE, to_token, in_runs=True)
        parts = rewriter.message(0, len(data), route)
        return data if parts is None else b"".join(parts)

    def paste(self, data: bytes, route: Route) -> Parts:
        """The message with its constants in place again, as parts that are not joined."""
        if not self._constants:
            return [data]
        rewriter = _Rewriter(
            data,
            lambda start, end: data.find(self._marker, start, end) >= 0,
            lambda start, end: self._constants[data[start:end]],
            in_runs=False,
        )
        return rewriter.message(0, len(data), route) or [data]


@dataclass(frozen=True)
class _Rewriter:
    """Replaces each constant that concerns it, from its length to its end."""

    data: bytes
    concerns: Callable[[int, int], bool]
    replacement: Callable[[int, int], bytes | memoryview]
    in_runs: bool

    def message(self, start: int, end: int, route: Route) -> Parts | None:
        """The bytes from `start` to `end`, with new constants and lengths. None if none is new."""
        if not self.concerns(start, end):
            return None
        whole, stop = memoryview(self.data), start
        parts: Parts = []
        while field := wire.next_delimited(self.data, stop, end):
            number, length_at, body, stop = field
            if number not in route or not self._is_unpadded(length_at, body, stop):
                continue
            if route[number]:
                inner = self.message(body, stop, route[number])
                new = inner and [wire.varint(sum(map(len, inner))), *inner]
            else:
                if self.in_runs and number == _STRING_VAL:
                    stop = self._end_of_strings(stop, end)
                new = [self.replacement(length_at, stop)] if self.concerns(body, stop) else None
            if new:
                parts += [whole[start:length_at], *new]
                start = stop
        return [*parts, whole[start:end]] if parts else None

    def _is_unpadded(self, length_at: int, body: int, stop: int) -> bool:
        """Protobuf would rewrite a length that has padding, so we leave such a field to it."""
        return self.data[length_at:body] == wire.varint(stop - body)

    def _end_of_strings(self, at: int, end: int) -> int:
        while self.data.startswith(_STRING_VAL_TAG, at, end):
            if short := _short_strings().match(self.data, at, end):
                at = short.end()
            elif (field := wire.next_delimited(self.data, at, end)) and self._is_unpadded(
                *field[1:]
            ):
                at = field[3]
            else:
                break
        return at


@functools.cache
def _short_strings() -> re.Pattern[bytes]:
    return re.compile(b"(?:%b%b){1,1000}" % (_STRING_VAL_TAG, wire.body_pattern(128)), re.DOTALL)
