"""Explains a change for any kind that lists its ops, inputs and outputs in `Model.outline`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from tf_fingerprint_ext.comparison.changes import Change
from tf_fingerprint_ext.models.model import Item


def outline_changes(part: str, old: Iterable[Item], new: Iterable[Item]) -> Iterator[Change]:
    olds, news = _by_group(part, old), _by_group(part, new)
    pairs = [
        pair for group in news | olds for pair in _paired(olds.get(group, []), news.get(group, []))
    ]
    pairs.sort(key=lambda pair: any(item.is_minor for item in pair if item))
    is_interface = part == "signatures"
    # An op that comes or goes gives its neighbours other inputs, and its successors other names.
    has_shifted = not all(a and b for a, b in pairs)
    for a, b in pairs:
        if a and b:
            for what in _differences(a.settings, b.settings):
                yield Change(part, "changed", b.name, what, is_interface)
            for what in _differences(a.links, b.links):
                yield Change(part, "rewired", b.name, what, incidental=has_shifted)
        elif a:
            yield Change(part, "removed", a.name, "removed", is_interface, a.is_minor)
        elif b:
            yield Change(part, "added", b.name, "added", b.is_required, b.is_minor)


def _by_group(part: str, items: Iterable[Item]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        if item.part == part:
            groups.setdefault(item.group or item.name, []).append(item)
    return groups


def _paired(olds: list[Item], news: list[Item]) -> list[tuple[Item | None, Item | None]]:
    """In order, but from the back for as long as they are alike."""
    tail = []
    while olds and news and olds[-1].settings == news[-1].settings:
        tail.append((olds.pop(), news.pop()))
    return [*zip_longest(olds, news), *reversed(tail)]


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"{name} {old.get(name, '(none)')} -> {new.get(name, '(none)')}"
