"""Cuts large constants out of an encoded message, and pastes them back after it is rewritten.

Protobuf copies a constant at each parse and twice at each serialization. It never looks inside
one, so a short token can stand in for it meanwhile, and the result is the same to the byte.
"""

import os
from collections.abc import Callable, Mapping
from typing import TypeAlias

from tf_fingerprint_ext.formats import wire

LARGE = 2**16

Parts: TypeAlias = list[bytes | memoryview]
# The numbers of the fields that lead from a message to constants. An empty route is a constant.
Route: TypeAlias = Mapping[int, "Route"]

ATTR_VALUE: Route = {2: {}, 8: {4: {}, 8: {}}}  # s, and a tensor's tensor_content and string_val.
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

        def token(start: int, end: int) -> bytes:
            name = self._marker + b"%d" % len(self._constants)
            self._constants[name] = memoryview(data)[start:end]
            return name

        rewriter = _Rewriter(data, lambda start, end: end - start >= LARGE, token)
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
        )
        return rewriter.message(0, len(data), route) or [data]


class _Rewriter:
    def __init__(
        self,
        data: bytes,
        concerns: Callable[[int, int], bool],
        replacement: Callable[[int, int], bytes | memoryview],
    ) -> None:
        self._data, self._concerns, self._replacement = data, concerns, replacement

    def message(self, start: int, end: int, route: Route) -> Parts | None:
        """The bytes from `start` to `end`, with new constants and lengths. None if none is new."""
        if not self._concerns(start, end):
            return None
        if not route:
            return [self._replacement(start, end)]
        whole = memoryview(self._data)
        parts: Parts = []
        stop = start
        while field := wire.next_delimited(self._data, stop, end):
            number, length_at, body, stop = field
            inner = self.message(body, stop, route[number]) if number in route else None
            # A length that is written with padding could not be restored.
            if inner is not None and whole[length_at:body] == wire.varint(stop - body):
                parts += [whole[start:length_at], wire.varint(sum(map(len, inner))), *inner]
                start = stop
        return [*parts, whole[start:end]] if parts else None
