"""How the models of a scan relate: which are equal, which share a program, which descend."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tf_fingerprint_ext.fingerprint import Fingerprint, id_in
from tf_fingerprint_ext.inventory.results import ScanResult, is_sound
from tf_fingerprint_ext.scheme.other_ids import NO_PROGRAMS

_DEEPEST_BRANCH = 12


@dataclass(frozen=True)
class Duplicates:
    id: str
    paths: list[str]
    wasted_bytes: int  # What keeping only the largest copy would free. Links waste nothing.
    pins: list[str]  # The one fingerprint that they all have.


@dataclass(frozen=True)
class SharedProgram:
    program: str
    paths: list[str]


@dataclass(frozen=True)
class Relative:
    id: str
    paths: list[str]  # Empty for a parent that is not in the tree.
    parents: list[str]
    failed: list[str]  # Those of the paths whose model failed.


class Descendant(NamedTuple):
    relative: Relative
    depth: int
    lasts: tuple[bool, ...]  # For the first levels down to it, whether it is the last sibling.
    again: bool  # Whether it came up before, under another parent or in a cycle.


def _grouped(
    results: list[ScanResult], key: Callable[[Fingerprint], str | None]
) -> dict[str, list[ScanResult]]:
    """A model that is damaged is in no group: it must not pass for a spare copy of a sound one."""
    groups = defaultdict(list)
    for result in results:
        if is_sound(result) and result.fingerprint and (name := key(result.fingerprint)):
            groups[name].append(result)
    return groups


def duplicates(results: list[ScanResult]) -> list[Duplicates]:
    found = []
    for pin, group in _grouped(results, lambda fingerprint: fingerprint.pin).items():
        if len(group) > 1:
            files: dict[Hashable, int] = {}
            for result in group:
                files.update(result._files)
            wasted = sum(files.values()) - max(result.size for result in group)
            found.append(Duplicates(id_in(pin), [result.path for result in group], wasted, [pin]))
    return sorted(found, key=lambda group: -group.wasted_bytes)


def shared_programs(results: list[ScanResult]) -> list[SharedProgram]:
    """Groups with one program and more than one fingerprint."""
    shared = []
    for program, group in _grouped(results, lambda found: found.program).items():
        if program not in NO_PROGRAMS and len({result.fingerprint for result in group}) > 1:
            shared.append(SharedProgram(program, [result.path for result in group]))
    return shared


def family(results: list[ScanResult]) -> list[Relative]:
    """A model that failed stands where its record puts it, since its children name that ID."""
    groups = defaultdict(list)
    for result in results:
        known = result._recorded or result.fingerprint
        if known and known.id:
            groups[known.id].append((result, known))
    relatives = []
    for model_id, group in groups.items():
        paths = [result.path for result, _ in group]
        failed = [result.path for result, _ in group if not result.ok]
        parents = {parent for _, known in group for parent in known.parents}
        relatives.append(Relative(model_id, paths, sorted(parents), failed))
    absent = {parent for relative in relatives for parent in relative.parents} - groups.keys()
    return [*relatives, *(Relative(parent, [], [], []) for parent in sorted(absent))]


def descent(relatives: list[Relative]) -> Iterator[Descendant]:
    """Walks the family from its founders, depth first."""
    children = defaultdict(list)
    for relative in relatives:
        for parent in relative.parents:
            children[parent].append(relative)
    seen: set[str] = set()
    for founder in sorted(relatives, key=lambda relative: bool(relative.parents)):
        pending: list[tuple[Relative, int, tuple[bool, ...]]] = []
        if founder.id not in seen:
            pending.append((founder, 0, ()))
        while pending:
            relative, depth, lasts = pending.pop()
            yield Descendant(relative, depth, lasts, relative.id in seen)
            if relative.id not in seen:
                seen.add(relative.id)
                pending += [
                    (child, depth + 1, (*lasts, i == 0)[:_DEEPEST_BRANCH])
                    for i, child in enumerate(reversed(children[relative.id]))
                ]
