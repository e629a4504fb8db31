"""Counts what a graph file holds before it is parsed: an empty node grows from 2 bytes to 100."""

import functools
import re
from collections import Counter
from typing import TypeAlias

from tf_fingerprint_ext.errors import LimitError
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.support import limits

_NODES, _OTHERS = "nodes", "functions, objects and other entries"

# By field number: the MetaGraphs, their graphs, libraries and functions, and their object graphs.
_Layout: TypeAlias = dict[int, "_Layout | str"]
_SAVED_MODEL: _Layout = {2: {2: {1: _NODES, 2: {1: {3: _NODES}}}, 7: {}}}

_TINY, _RUN = 16, 32


def check_counts(data: bytes) -> None:
    if len(data) > 2 * limits.GRAPH_NODES:
        _count(data, 0, len(data), _SAVED_MODEL, Counter())


def _count(data: bytes, at: int, end: int, layout: _Layout, counts: Counter[str]) -> None:
    while field := wire.next_delimited(data, at, end):
        number, _, body, at = field
        inner = layout.get(number, _OTHERS)
        if isinstance(inner, dict):
            _add(counts, _OTHERS, 1)
            _count(data, body, at, inner, counts)
            continue
        _add(counts, inner, 1)
        if at - body < _TINY and number < 16:  # Millions of these fit in a small file.
            while run := _tiny_run(number).match(data, at, end):
                _add(counts, inner, _RUN)
                at = run.end()


def _add(counts: Counter[str], what: str, count: int) -> None:
    counts[what] += count
    if counts[what] > limits.GRAPH_NODES:
        raise LimitError(f"its number of {what}", limits.GRAPH_NODES)


@functools.cache
def _tiny_run(number: int) -> re.Pattern[bytes]:
    """Matches a run of tiny fields with this number, many times faster than a loop does."""
    field = rb"\x%02x%b" % (number << 3 | 2, wire.body_pattern(_TINY))
    return re.compile(b"(?:%b){%d}" % (field, _RUN), re.DOTALL)
