"""Counts the lines of a text asset that were added, removed and moved."""

import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tf_fingerprint_ext.comparison.measures import LineChanges
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable

TextSource = Callable[[], Iterable[bytes]]

_EXAMPLES = 3
_EXAMPLE_BYTES = 40


class _NotTextError(Exception):
    """The file is binary, or past a limit."""


def line_changes(name: str, old: TextSource, new: TextSource) -> LineChanges | None:
    """None unless both are text. A line has moved if its number changed, as a word's ID does."""
    try:
        before, after = _hashes(old()), _hashes(new())
    except _NotTextError:
        return None
    common = min(len(before), len(after))
    stays = before[:common] == after[:common]
    left = [np.concatenate([side[:common][~stays], side[common:]]) for side in (before, after)]
    removed, added = _surplus(left[0], left[1]), _surplus(left[1], left[0])
    return LineChanges(
        printable(name),
        len(added),
        len(removed),
        len(left[1]) - len(added),
        _examples(new, added),
        _examples(old, removed),
    )


def _split(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Yields the lines that end in each block, without their line endings."""
    unfinished = b""
    for block in blocks:
        if b"\0" in block or len(unfinished) > limits.ASSET_LINE_BYTES:
            raise _NotTextError
        *lines, unfinished = (unfinished + block).replace(b"\r\n", b"\n").split(b"\n")
        yield lines
    if unfinished:
        yield [unfinished]


def _hashes(blocks: Iterable[bytes]) -> Array:
    """Eight bytes for each line, however long it is."""
    hashes = array("q")
    for lines in _split(blocks):
        hashes.extend(map(hash, lines))
        if len(hashes) > limits.ASSET_LINES:
            raise _NotTextError
    return np.frombuffer(hashes, np.int64)


def _surplus(ours: Array, theirs: Array) -> Array:
    """What is left of `ours`, in its order, once each of `theirs` has cancelled one equal to it."""
    order = np.argsort(ours, kind="stable")
    ranked, others = ours[order], np.sort(theirs)
    repeats = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
    repeats += np.searchsorted(others, ranked)
    uncancelled = repeats >= np.searchsorted(others, ranked, "right")
    surplus: Array = ours[np.sort(order[uncancelled])]
    return surplus


def _examples(read: TextSource, hashes: Array) -> tuple[str, ...]:
    wanted = dict.fromkeys(hashes[:_EXAMPLES].tolist())
    if not wanted:
        return ()
    found: dict[int, str] = {}
    for line in itertools.chain.from_iterable(_split(read())):
        if hash(line) in wanted:
            more = "..." if len(line) > _EXAMPLE_BYTES else ""
            found[hash(line)] = printable(line[:_EXAMPLE_BYTES]) + more
            if len(found) == len(wanted):
                break
    return tuple(found[key] for key in wanted if key in found)
