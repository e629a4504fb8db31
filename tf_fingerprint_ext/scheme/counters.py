"""Names that a loader may match, less the counters that a rebuild moves on."""

import re
from collections.abc import Sequence

_COUNTED = re.compile(rb"(.*)_([0-9]{1,9})", re.DOTALL)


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


def _split(name: bytes) -> tuple[bytes, list[int], bytes]:
    stems, counters = [], []
    for step in name.split(b"/"):
        counted = _COUNTED.fullmatch(step)
        stems.append(counted[1] if counted else step)
        counters.append(int(counted[2]) if counted else 0)
    return b"/".join(stems), counters, name
