"""Finds the models under a folder and reads them in parallel."""

import contextlib
import dataclasses
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models.locating import locate, place_at
from tf_fingerprint_ext.models.reading import read_model, take_snapshot
from tf_fingerprint_ext.models.saved_folder import holds_model
from tf_fingerprint_ext.storage.paths import PathLike, tree_at
from tf_fingerprint_ext.storage.tree import Entry, Tree
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.support.workers import thread_count
from tf_fingerprint_ext.verification import stated as recorded
from tf_fingerprint_ext.verification.checking import check
from tf_fingerprint_ext.verification.record import Record

_QUEUED_PER_THREAD = 4


@dataclass(frozen=True)
class ScanResult:
    """One model under the root, or one folder that could not be searched."""

    path: str  # Relative to the root, with "/" between names; "." if the root is the model.
    fingerprint: Fingerprint | None = None
    source: str = "content"  # Or "record": taken from fingerprint.pb, and not checked.
    size: int = 0  # Of the model's files, in bytes.
    problems: tuple[Problem, ...] = ()
    partial: bool = False  # As in `Report`.
    # The size of each file by its identity on disk, so that links do not count as waste.
    _files: dict[Hashable, int] = field(default_factory=dict, repr=False, compare=False)

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        values = (self.fingerprint or Fingerprint()).to_dict()
        return {
            "path": self.path,
            "ok": self.ok,
            "partial": self.partial,
            "source": self.source,
            "size": self.size,
            **values,
            "problems": [problem.to_dict() for problem in self.problems],
        }


def scan(
    root: PathLike, *, verify: bool = False, use_records: bool = False
) -> Iterator[ScanResult]:
    """Yields a result for each model under `root`, in order of path, as it becomes ready.

    IDs come from the content, unless `use_records` lets a model's `fingerprint.pb` speak for it.
    With `verify`, each model is checked as `tfe.verify` does. A bad model is a result with
    problems, and the scan goes on.

    Raises:
        FingerprintError: `root` is not a folder.
    """
    folder = tree_at(root)
    entry = folder.entry("")
    if entry is None or entry.kind != "folder":
        folder = locate(root).tree
    return _in_parallel(_tasks(folder, partial(_read, verify=verify, use_records=use_records)))


def _in_parallel(tasks: Iterator[Callable[[], ScanResult]]) -> Iterator[ScanResult]:
    threads = thread_count()
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[ScanResult]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(task))
            while running and (running[0].done() or len(running) > threads * _QUEUED_PER_THREAD):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _tasks(
    root: Tree, read: Callable[[Tree, str], ScanResult]
) -> Iterator[Callable[[], ScanResult]]:
    """Walks depth first. A link is followed unless it leads back to a folder above it."""
    pending = [("", _above(root), 0)]
    visited: set[Hashable] = set()
    while pending:
        path, above, links = pending.pop()
        folder = root.at(path)
        try:
            entry = folder.entry("")
            if entry is None or entry.kind != "folder" or entry.identity in above:
                continue
            links += bool(path) and os.path.islink(folder.path)
            names = folder.children("")
            is_model = holds_model(folder, names)
        except FingerprintError as error:
            yield partial(ScanResult, path or ".", problems=(_unreadable(error),))
            continue
        if is_model:
            yield partial(read, folder, path or ".")
        # Folders that link to each other would otherwise be walked in every possible order.
        if links > 1 and entry.identity in visited:
            continue
        if entry.identity is not None:
            visited.add(entry.identity)
            above = above | {entry.identity}
        skipped = {".git", "__MACOSX", *(layout.FOLDERS if is_model else ())}
        children = (
            f"{path}/{name}" if path else name for name in reversed(names) if name not in skipped
        )
        pending += [(child, above, links) for child in children]


def _above(root: Tree) -> frozenset[Hashable]:
    identities = set()
    path = os.path.realpath(root.path)
    while root.local_path and path != (path := os.path.dirname(path)):
        with contextlib.suppress(FingerprintError):
            entry = tree_at(path).entry("")
            if entry and entry.identity:
                identities.add(entry.identity)
    return frozenset(identities)


def _unreadable(error: Exception) -> Problem:
    reason = str(error) if isinstance(error, FingerprintError) else printable(repr(error))
    return Problem(
        ".", "unreadable", f"could not be read: {reason.rstrip('.')}", "Fix it, and scan again."
    )


def _read(folder: Tree, path: str, verify: bool, use_records: bool) -> ScanResult:
    result = ScanResult(path)
    try:
        with problems_raised(folder.path):
            place = place_at(folder)
            listing = take_snapshot(place).listing
            files = {
                e.identity or (path, n): e.size for n, e in listing.items() if e.kind == "file"
            }
            result = ScanResult(path, size=sum(files.values()), _files=files)
            if verify:
                report = check(place, None, strict=False)
                return dataclasses.replace(
                    result,
                    fingerprint=report.fingerprint,
                    problems=report.problems,
                    partial=report.partial,
                )
            record = _record(folder)
            if use_records and record and _sizes_match(record, listing):
                return dataclasses.replace(result, fingerprint=record.fingerprint, source="record")
            fingerprint = read_model(place).full_fingerprint()
            if record and record.fingerprint == fingerprint:
                fingerprint = dataclasses.replace(fingerprint, parents=record.fingerprint.parents)
            return dataclasses.replace(result, fingerprint=fingerprint)
    except FingerprintMismatchError as error:
        return dataclasses.replace(result, problems=error.problems)
    except Exception as error:  # Whatever one model does to us, the others still get their turn.
        return dataclasses.replace(result, problems=(_unreadable(error),))


def _record(folder: Tree) -> Record | None:
    try:
        record = recorded.load_record(folder)
    except ProblemError:
        return None
    return record if record and record.fingerprint.id else None


def _sizes_match(record: Record, listing: dict[str, Entry]) -> bool:
    """It costs nothing to see that a record is stale this way, though never that it is right."""
    return all(name in listing and listing[name].size == f.size for name, f in record.files.items())
