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
from tf_fingerprint_ext.inventory.scanning import Options, parse_options, read_task, results_among
from tf_fingerprint_ext.inventory.walking import ScanTask
from tf_fingerprint_ext.kinds.locating import tree_for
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
    task: ScanTask | None = None  # Still to be followed.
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
        signers: PathLike | EllipsisType = ...,
        deny: str | Iterable[str] | EllipsisType = ...,
    ) -> None:
        super().__init__()
        self._root = None if root is None else tree_for(root)
        self._options = parse_options(
            verify, allow_unrecorded, use_records, all_kinds, exclude, approved, signers, deny
        )

    def expand(self, before: Any) -> Any:
        if isinstance(before, beam.PCollection) == (self._root is not None):
            raise UsageError("Write either `pipeline | Scan(root)` or `roots | Scan()`.")
        roots = before if self._root is None else before | beam.Create([self._root])
        return roots | Inventory(self._options) | "Models" >> beam.FlatMap(_models, self._options)


def _walk(root: Any, options: Options) -> Iterator[Numbered]:
    """A root that is not a tree yet came from a PCollection, and its paths begin with it."""
    prefix = path_text(root) if isinstance(root, (str, bytes, os.PathLike)) else ""
    tasks: Iterable[ScanTask | Finding]
    try:
        tree = tree_for(prefix) if prefix else root
        tasks = opening.tasks_from(tree, options.selection)
    except FingerprintError as error:
        tasks = [failure(".", error)]
    number = 0
    for task in tasks:
        if prefix and not isinstance(task, Note):
            task = replace(task, path=prefix if task.path == "." else join(prefix, task.path))
        # Any other worker would have to unpack the whole archive again for each model.
        if isinstance(task, ScanTask) and not isinstance(task.tree, ArchiveTree):
            yield Numbered(number, [], task)
        else:
            yield Numbered(number, opening.run_task(task, partial(read_task, options)))
        number += 1
    yield Numbered(number, [], is_last=True)


def _read(step: Numbered, options: Options) -> Numbered:
    if step.task is None:
        return step
    return Numbered(step.number, opening.run_task(step.task, partial(read_task, options)))


def _models(step: Numbered, options: Options) -> Iterator[ScanResult]:
    yield from results_among(step.findings, options)
