"""How the models of a scan relate: which are equal, which share a program, which descend."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from tf_fingerprint_ext.inventory.scanning import ScanResult


@dataclass(frozen=True)
class Duplicates:
    id: str
    paths: list[str]
    wasted_bytes: int  # What keeping only the largest copy would free. Links waste nothing.


@dataclass(frozen=True)
class SharedProgram:
    program: str
    paths: list[str]


@dataclass(frozen=True)
class Relative:
    id: str
    paths: list[str]  # Empty for a parent that is not in the tree.
    parents: list[str]


def _grouped(results: list[ScanResult], attribute: str) -> dict[str, list[ScanResult]]:
    """A model that failed is in no group: it must not pass for a spare copy of a sound one."""
    groups = defaultdict(list)
    for result in results:
        if result.ok:
            groups[getattr(result.fingerprint, attribute)].append(result)
    return groups


def duplicates(results: list[ScanResult]) -> list[Duplicates]:
    found = []
    for model_id, group in _grouped(results, "id").items():
        if len(group) > 1:
            files: dict[Hashable, int] = {}
            for result in group:
                files.update(result._files)
            wasted = sum(files.values()) - max(result.size for result in group)
            found.append(Duplicates(model_id, [result.path for result in group], wasted))
    return sorted(found, key=lambda group: -group.wasted_bytes)


def shared_programs(results: list[ScanResult]) -> list[SharedProgram]:
    """Groups with one program and more than one ID."""
    return [
        SharedProgram(program, [result.path for result in group])
        for program, group in _grouped(results, "program").items()
        if len({result.fingerprint for result in group}) > 1
    ]


def family(results: list[ScanResult]) -> list[Relative]:
    relatives = {}
    for model_id, group in _grouped(results, "id").items():
        parents = {p for result in group if result.fingerprint for p in result.fingerprint.parents}
        relatives[model_id] = Relative(model_id, [result.path for result in group], sorted(parents))
    absent = {p for relative in relatives.values() for p in relative.parents} - relatives.keys()
    return [*relatives.values(), *(Relative(parent, [], []) for parent in sorted(absent))]


def descent(relatives: list[Relative]) -> Iterator[tuple[list[bool], Relative, bool]]:
    """Walks the family from its founders.

    Yields, for each level down to a model, whether it is the last of its siblings; the model; and
    whether it came up before, under another parent or in a cycle.
    """
    children = defaultdict(list)
    for relative in relatives:
        for parent in relative.parents:
            children[parent].append(relative)
    seen: set[str] = set()
    for founder in sorted(relatives, key=lambda relative: bool(relative.parents)):
        pending: list[tuple[list[bool], Relative]] = [] if founder.id in seen else [([], founder)]
        while pending:
            lasts, relative = pending.pop()
            yield lasts, relative, relative.id in seen
            if relative.id not in seen:
                seen.add(relative.id)
                below = enumerate(reversed(children[relative.id]))
                pending += [([*lasts, i == 0], child) for i, child in below]
