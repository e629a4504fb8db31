"""Says which of some models another model's weights came from."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from tf_fingerprint_ext.errors import FingerprintError, NoModelError
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.origins import Candidate, Origin
from tf_fingerprint_ext.inventory.results import Finding, Note, ScanResult, Skipped
from tf_fingerprint_ext.inventory.selection import BY_NAME
from tf_fingerprint_ext.inventory.walking import ScanTask
from tf_fingerprint_ext.kinds.locating import locate, tree_for
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.table import any_kind
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.provenance.match import Match
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable

_OPAQUE = "an opaque model, whose weights are not read"


@dataclass(frozen=True)
class _Compared:
    candidate: Candidate  # Its `held` is filled in once all candidates have been compared.
    match: Match
    is_the_model: bool = False
    is_export: bool = False
    is_conversion: bool = False


def origin(model: PathLike, *candidates: PathLike | Iterable[PathLike]) -> Origin:
    """Ranks the candidates, and the models in those that are folders, by the weights they hold.

    A weight is held by any tensor of the same dtype, shape and content. Only the weights that
    `model` computes with count. Those of a TFLite file or a frozen graph are held by tensors that
    a converter could have turned into them. This says nothing about whether the programs are the
    same.

    Args:
        model: The model's folder, file, archive or URL.
        *candidates: The models that it may have come from, or folders of them.

    Returns:
        The candidates, the best first.

    Raises:
        FingerprintMismatchError: `model` is damaged.
        FingerprintError: `model` has no weights, a path is wrong, or there is no candidate.
    """
    from tf_fingerprint_ext.provenance.search import search_for  # It imports numpy.

    roots = _paths(candidates)
    subject = read_model(locate(model))
    if subject.place.kind == OPAQUE:
        raise FingerprintError(
            f"{printable(path_text(model))} is {_OPAQUE}. Give the model that it was exported from."
        )
    search = search_for(subject)
    if not search.required and not search.optional:
        raise FingerprintError(
            f"{printable(path_text(model))} computes with no stored weights, so there are none to "
            "look for. Give a model with variables, or the conversion of one."
        )
    compared, skipped = _compare_all(subject, search.compare, roots)

    # With no kernel to go by, a chance hit on one constant must not be enough.
    counted = _constants_that_count(compared) if search.required else search.optional
    weights = search.required + len(counted)
    ranked = sorted((_with_held(found, counted) for found in compared), key=_rank)
    return Origin(
        path_text(model),
        subject.fingerprint,
        weights,
        tuple(found.candidate for found in ranked),
        tuple(skipped),
        converted=subject.is_conversion,
        unchecked=len(search.optional - counted) + search.unread,
        tied=_tied(ranked, weights) if subject.is_conversion else (),
    )


def _compare_all(
    subject: Model, compare: Callable[[Model], Match], roots: list[str]
) -> tuple[list[_Compared], list[Skipped]]:
    """The subject itself is left out, unless it is one of the roots."""
    read = partial(_compare_one, _address(subject.place), compare)
    tasks = itertools.chain.from_iterable(map(_leads, roots))
    compared, skipped = [], []
    for found in opening.run_all(tasks, read):
        if isinstance(found, Skipped):
            skipped.append(found)
        elif isinstance(found, ScanResult):
            failed = Candidate(found.path, None, 0, 0, found.problems, found.storage_failed)
            compared.append(_Compared(failed, Match()))
        elif isinstance(found, _Compared) and (
            not found.is_the_model or found.candidate.path in roots
        ):
            compared.append(found)
    if not compared:
        reasons = "".join(f" {printable(s.path)} is {printable(s.reason)}." for s in skipped[:3])
        raise FingerprintError(
            f"There is no other model to compare with.{reasons} Give {any_kind()}, or a folder "
            "that holds some."
        )
    return compared, skipped


def _compare_one(
    subject_address: tuple[str, ...],
    compare: Callable[[Model], Match],
    task: ScanTask,
    place: Place,
) -> _Compared | Skipped:
    if place.kind == OPAQUE:
        return Skipped(task.path, _OPAQUE)
    model = read_model(place)
    match = compare(model)
    return _Compared(
        Candidate(task.path, model.fingerprint, others=match.others),
        match,
        is_the_model=_address(place) == subject_address,
        is_export=bool(model.forms),
        is_conversion=model.is_conversion,
    )


def _constants_that_count(compared: list[_Compared]) -> frozenset[bytes]:
    """The vectors of a conversion that are weights, and not constants of the code.

    One is a weight if a source explains it, or if one of the best sources contradicts it. Another
    conversion also holds the constants of the code, so it shows neither.
    """
    matches = [found.match for found in compared if not found.is_conversion]
    traced: set[bytes] = set()
    for match in matches:
        traced |= match.traced
    contradicted: set[bytes] = set()
    for match in matches:
        if match.traced == traced:
            contradicted |= match.contradicted
    return frozenset(traced | contradicted)


def _with_held(found: _Compared, counted: frozenset[bytes]) -> _Compared:
    held = found.match.held + len(found.match.traced & counted)
    return replace(found, candidate=replace(found.candidate, held=held))


def _rank(found: _Compared) -> tuple[int, ...]:
    """An export of the same weights is less likely their source than a file from training."""
    return (
        -found.candidate.held,
        found.candidate.fingerprint is None,
        found.is_the_model,
        found.is_conversion,
        found.is_export,
        found.candidate.others,
    )


def _tied(ranked: list[_Compared], weights: int) -> tuple[str, ...]:
    """Another conversion of the same source is no rival of it."""
    holders = [found for found in ranked if found.candidate.held == weights]
    rivals = [found for found in holders if not found.is_conversion] or holders
    if len(rivals) < 2:
        return ()
    return tuple(found.candidate.path for found in rivals)


def _paths(given: Iterable[PathLike | Iterable[PathLike]]) -> list[str]:
    """Each path once, in order."""
    paths: list[str] = []
    for item in given:
        paths += map(path_text, one_or_several(item))
    return list(dict.fromkeys(paths))


def _leads(root: str) -> Iterator[ScanTask | Finding]:
    tree = tree_for(root)
    try:
        tasks = opening.tasks_from(tree, BY_NAME)
    except NoModelError as error:
        if tree.entry("") is None:
            raise
        # A shell pattern such as `runs/*` also names files that are no models.
        tasks = iter([Skipped(".", error.reason)])
    for task in tasks:
        if not isinstance(task, Note):
            yield replace(task, path=root if task.path == "." else join(root, task.path))


def _address(place: Place) -> tuple[str, ...]:
    """The same for every path that leads to one model."""
    tree = place.tree
    if isinstance(tree, ArchiveTree):
        folder, name = tree.source
        return folder.address, name, os.path.relpath(tree.address, tree.top), place.name
    address = tree.at(place.name).address
    if tree.local_path:
        return (os.path.realpath(address),)
    return (address.rstrip("/"),)
