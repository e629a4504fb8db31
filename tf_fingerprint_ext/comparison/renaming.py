"""Tells a renamed signature, object, tensor or asset from one that went and one that came."""

from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def renames(
    old: Mapping[K, T], new: Mapping[K, T], likeness: Callable[[T], Hashable]
) -> dict[K, K]:
    """Pairs the keys that went with the keys that came, where their values are alike."""
    fresh: dict[Hashable, list[K]] = {}
    for key in reversed(list(new)):
        if key not in old:
            fresh.setdefault(likeness(new[key]), []).append(key)
    gone = ((key, fresh.get(likeness(old[key]))) for key in old if key not in new)
    return {key: candidates.pop() for key, candidates in gone if candidates}
