"""The transforms: one worker walks a root, and all of them read what it finds."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.results import Finding, Note, ScanResult, failure
from tf_fingerprint_ext.inventory.scanning import Options, parse_options, read_lead, results_among
from tf_fingerprint_ext.inventory.walking import Lead
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.verification.expectations import Approved

try:
    import apache_beam as beam
except ModuleNotFoundError as error:
    if error.name != "apache_beam":  # It is there but broken, and its own error says more.
        raise
    raise ModuleNotFoundError(
        "Apache Beam is not installed. Install tf_fingerprint_ext with the extra [beam].",
        name=error.name,
    ) from error


@dataclass(frozen=True)
class Numbered:
    """Beam keeps no order, so each step of the walk carries its number."""

    number: int
    findings: list[Finding]
    lead: Lead | None = None  # Still to be followed.
    is_last: bool = False


class Inventory(beam.PTransform):  # type: ignore[misc]
    """From roots to the `Numbered` findings below each."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self._options = options

    def expand(self, roots: Any) -> Any:
        return (
            roots
            | "Walk" >> beam.FlatMap(_walk, self._options)
            # Without this, a runner fuses the steps, and the worker that walks reads everything.
            | "Spread" >> beam.Reshuffle()
            | "Read" >> beam.Map(_read, self._options)
        )


class Scan(beam.PTransform):  # type: ignore[misc]
    """Gives a PCollection of the `ScanResult`s that `tfe.scan` yields, in no order.

    `pipeline | Scan(root)` scans one root, and paths are relative to it. `roots | Scan()` scans
    each root of a PCollection, and paths begin with their root. A bad model is a result with
    problems, and so is a root that cannot be read.
    """

    def __init__(
        self,
        root: PathLike | None = None,
        *,
        verify: bool = False,
        allow_unrecorded: bool = False,
        use_records: bool = False,
        all_kinds: bool = False,
        exclude: str | Iterable[str] = (),
        approved: Approved | EllipsisType = ...,
    ) -> None:
        super().__init__()
        self._root = None if root is None else opening.root_at(root)
        self._options = parse_options(
            verify, allow_unrecorded, use_records, all_kinds, exclude, approved
        )

    def expand(self, before: Any) -> Any:
        if isinstance(before, beam.PCollection) == (self._root is not None):
            raise UsageError("Write either `pipeline | Scan(root)` or `roots | Scan()`.")
        roots = before if self._root is None else before | beam.Create([self._root])
        return roots | Inventory(self._options) | "Models" >> beam.FlatMap(_models, self._options)


def _walk(root: Any, options: Options) -> Iterator[Numbered]:
    """A root that is not a tree yet came from a PCollection, and its paths begin with it."""
    prefix = path_text(root) if isinstance(root, (str, bytes, os.PathLike)) else ""
    leads: Iterable[Lead | Finding]
    try:
        tree = opening.root_at(prefix) if prefix else root
        leads = opening.leads_from(tree, options.selection)
    except FingerprintError as error:
        leads = [failure(".", error)]
    number = 0
    for lead in leads:
        if prefix and not isinstance(lead, Note):
            lead = replace(lead, path=prefix if lead.path == "." else join(prefix, lead.path))
        # Any other worker would have to unpack the whole archive again for each model.
        if isinstance(lead, Lead) and not isinstance(lead.tree, ArchiveTree):
            yield Numbered(number, [], lead)
        else:
            yield Numbered(number, opening.follow(lead, partial(read_lead, options)))
        number += 1
    yield Numbered(number, [], is_last=True)


def _read(step: Numbered, options: Options) -> Numbered:
    if step.lead is None:
        return step
    return Numbered(step.number, opening.follow(step.lead, partial(read_lead, options)))


def _models(step: Numbered, options: Options) -> Iterator[ScanResult]:
    yield from results_among(step.findings, options)
