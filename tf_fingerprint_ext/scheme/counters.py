"""Names that a loader may match, less the counters that a rebuild moves on."""

import re
from collections.abc import Sequence

_COUNTER = re.compile(rb"_([0-9]{1,9})(?=[_/]|\Z)")


def without_counters(names: Sequence[bytes]) -> list[tuple[bytes, int]]:
    """Each name's stem, and its rank among the distinct names that have this stem.

    So `dense, dense_1` equals `dense_9, dense_10`, but not `dense_1, dense`.
    """
    ranked: dict[bytes, tuple[bytes, int]] = {}
    taken: dict[bytes, int] = {}
    for stem, _, name in sorted(map(_split, set(names))):
        taken[stem] = taken.get(stem, -1) + 1
        ranked[name] = (stem, taken[stem])
    return [ranked[name] for name in names]


def _split(name: bytes) -> tuple[bytes, list[tuple[int, int]], bytes]:
    """The counters compare from the left, and a word that has none comes first."""
    stem, *rest = _COUNTER.split(name)
    counters = []
    for counter, text in zip(rest[::2], rest[1::2], strict=True):
        counters.append((-len(stem), int(counter)))
        stem += text
    return stem, counters, name
