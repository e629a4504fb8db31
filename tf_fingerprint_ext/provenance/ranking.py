"""Says which of some models another model's weights came from."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tf_fingerprint_ext.errors import (
    FingerprintError,
    NoModelError,
)
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.origins import Candidate, Origin
from tf_fingerprint_ext.inventory.results import Finding, Note, ScanResult, Skipped
from tf_fingerprint_ext.inventory.selection import BY_NAME
from tf_fingerprint_ext.inventory.walking import Lead
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.table import any_kind
from tf_fingerprint_ext.kinds.tensor_labels import is_lookup_state
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable

if TYPE_CHECKING:
    from tf_fingerprint_ext.provenance.conversions import Conversion

_Content = tuple[int, tuple[int, ...], bytes]  # A dtype, a shape and a digest.


@dataclass(frozen=True)
class _Compared:
    candidate: Candidate
    is_the_model: bool = False
    is_export: bool = False
    is_conversion: bool = False
    vectors: frozenset[int] = frozenset()  # As in `Traces`.


# How many weights a candidate holds, how many others it has, and which vectors it explains.
_Search = Callable[[Model], tuple[int, int, frozenset[int]]]


def origin(model: PathLike, *candidates: PathLike | Iterable[PathLike]) -> Origin:
    """Ranks the candidates, and the models in those that are folders, by the weights they hold.

    A weight is held by any tensor of the same dtype, shape and content. Only the weights that
    `model` computes with count. Those of a TFLite file or a frozen graph are held by tensors that
    a converter could have turned into them. This says nothing about whether the programs are the
    same.

    Raises:
        FingerprintMismatchError: `model` is damaged.
        FingerprintError: `model` has no weights, a path is wrong, or there is no candidate.
    """
    roots = list(dict.fromkeys(_paths(candidates)))
    subject = read_model(locate(model))
    search, required, optional, unread = _search_for(subject)
    if not required and not optional:
        raise FingerprintError(
            f"{printable(path_text(model))} computes with no stored weights, so there are none to "
            "look for. Give a model with variables, or the conversion of one."
        )
    compare = partial(_compare, _address(subject.place), search)
    leads = (lead for root in roots for lead in _leads(root))
    compared, skipped = [], []
    for found in opening.follow_all(leads, compare):
        if isinstance(found, Skipped):
            skipped.append(found)
        elif isinstance(found, ScanResult):
            failed = Candidate(found.path, None, 0, 0, found.problems, found.storage_failed)
            compared.append(_Compared(failed))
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
    explained = _explained(compared)
    if not required:  # With no kernel to go by, a chance hit on one constant must not be enough.
        explained = set(range(optional))
    weights = required + len(explained)
    ranked = sorted((_with_vectors(found, explained) for found in compared), key=_rank)
    return Origin(
        path_text(model),
        subject.fingerprint,
        weights,
        tuple(found.candidate for found in ranked),
        tuple(skipped),
        converted=subject.is_conversion,
        unchecked=required + optional + unread - weights,
        tied=_tied(ranked, weights) if subject.is_conversion else (),
    )


def _search_for(subject: Model) -> tuple[_Search, int, int, int]:
    """Also returns how many weights a source must hold, may hold, and cannot be asked for."""
    if not subject.is_conversion:
        weights = _live_values(subject)
        return partial(_search_by_digest, weights), len(weights), 0, 0
    from tf_fingerprint_ext.provenance.conversions import read_conversion  # It imports numpy.

    found = read_conversion(subject)
    return partial(_search_by_value, found), found.required, len(found.vectors), found.unread


def _search_by_digest(weights: list[_Content], model: Model) -> tuple[int, int, frozenset[int]]:
    # Any tensor may be the source: an export can hold an optimizer's moving averages.
    stored, wanted = set(map(_value, model.tensors.values())), set(weights)
    others = sum(value not in wanted for value in _live_values(model))
    return sum(weight in stored for weight in weights), others, frozenset()


def _search_by_value(conversion: "Conversion", model: Model) -> tuple[int, int, frozenset[int]]:
    traces = conversion.traces_in(model)
    return traces.held, 0, traces.vectors


def _explained(compared: list[_Compared]) -> set[int]:
    """A vector that a source explains is a weight, and so counts against the other candidates.

    Another conversion also holds the constants of the code, so it cannot show that.
    """
    return {i for found in compared if not found.is_conversion for i in found.vectors}


def _with_vectors(found: _Compared, explained: set[int]) -> _Compared:
    held = found.candidate.held + len(found.vectors & explained)
    return replace(found, candidate=replace(found.candidate, held=held))


def _tied(ranked: list[_Compared], weights: int) -> tuple[str, ...]:
    """Another conversion of the same source is no rival of it."""
    holders = [found for found in ranked if found.candidate.held == weights]
    rivals = [found for found in holders if not found.is_conversion] or holders
    return tuple(found.candidate.path for found in rivals) if len(rivals) > 1 else ()


def _paths(given: Iterable[PathLike | Iterable[PathLike]]) -> Iterator[str]:
    for item in given:
        yield from map(path_text, one_or_several(item))


def _leads(root: str) -> Iterator[Lead | Finding]:
    tree = opening.root_at(root)
    try:
        leads = opening.leads_from(tree, BY_NAME)
    except NoModelError as error:
        if tree.entry("") is None:
            raise
        # A shell pattern such as `runs/*` also names files that are no models.
        leads = iter([Skipped(".", error.reason)])
    for lead in leads:
        if not isinstance(lead, Note):
            yield replace(lead, path=root if lead.path == "." else join(root, lead.path))


def _value(tensor: TensorDigest) -> _Content:
    return tensor.dtype, tensor.shape, tensor.digest


def _live_values(model: Model) -> list[_Content]:
    names = model.tensor_names()
    keys = (key for key in model.computes_with() if not is_lookup_state(names.get(key, "")))
    return [_value(model.tensors[key]) for key in keys]


def _address(place: Place) -> tuple[str, ...]:
    """The same for every path that leads to one model."""
    tree = place.tree
    if isinstance(tree, ArchiveTree):
        folder, name = tree.source
        return folder.address, name, os.path.relpath(tree.address, tree.top), place.name
    address = tree.at(place.name).address
    return (os.path.realpath(address) if tree.local_path else address.rstrip("/"),)


def _compare(subject: tuple[str, ...], search: _Search, lead: Lead, place: Place) -> _Compared:
    model = read_model(place)
    held, others, vectors = search(model)
    candidate = Candidate(lead.path, model.fingerprint, held, others)
    is_the_model = _address(place) == subject
    return _Compared(candidate, is_the_model, bool(model.forms), model.is_conversion, vectors)


def _rank(found: _Compared) -> tuple[int, ...]:
    """An export of the same weights is less likely their source than a file from training."""
    candidate, is_unread = found.candidate, found.candidate.fingerprint is None
    lateness = found.is_the_model, found.is_conversion, found.is_export
    return -candidate.held, is_unread, *lateness, candidate.others
