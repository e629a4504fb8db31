"""Turns a root into tasks, and a task into the place of a model. Archives are searched here."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from tf_fingerprint_ext.errors import FingerprintError, NoModelError, ProblemError, problems_raised
from tf_fingerprint_ext.fingerprint import CHECKPOINT, GRAPH_DEF, OPAQUE, TFLITE
from tf_fingerprint_ext.formats import foreign, pytorch_file
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.inventory import selection
from tf_fingerprint_ext.inventory.results import Finding, Note, ScanResult, Skipped, failure
from tf_fingerprint_ext.inventory.selection import Selection
from tf_fingerprint_ext.inventory.walking import ScanTask, walk
from tf_fingerprint_ext.kinds import locating, table
from tf_fingerprint_ext.kinds.opaque.names import Format, format_by_name, is_worth_opening
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import archives
from tf_fingerprint_ext.storage.archives import ArchiveTree, read_members
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Tree, changed_meanwhile
from tf_fingerprint_ext.support import limits, processes, workers
from tf_fingerprint_ext.text import quoted

T = TypeVar("T")
Reader = Callable[[ScanTask, Place], T]


def tasks_from(root: Tree, selection: Selection) -> Iterator[ScanTask | Finding]:
    """An archive counts as a folder. A root that is one file is read whatever its kind.

    Raises:
        FingerprintError: at once, if the root is no folder, archive or model.
    """
    try:
        if place := locating.model_named_as_an_archive(root):
            return iter([ScanTask(".", "place", place.tree, place.name, place.kind)])
        tree, entry = archives.enter(root)
        if entry and entry.kind == "file" and not table.find(tree, entry, {}):
            tree = archives.unpack_by_content(tree, entry) or tree
            entry = tree.entry("")
        if entry is None or entry.kind != "folder":
            place = locating.place_at(tree)
            if place.name or place.kind == CHECKPOINT:
                return iter([ScanTask(".", "place", place.tree, place.name, place.kind)])
            tree = place.tree
    except ProblemError as error:
        return iter([failure(".", error)])
    return walk(tree, selection, open_archives=not isinstance(tree, ArchiveTree))


def run_all(tasks: Iterable[ScanTask | Finding], read: Reader[T]) -> Iterator[T | Finding]:
    """Runs the tasks on all cores, and yields what they find in their order."""
    here = partial(run_task, read=read)
    with processes.ProcessPool(here) as pool:
        jobs = (partial(pool.run if _is_portable(task) else here, task) for task in tasks)
        for found in workers.in_order(jobs):
            yield from found


def _is_portable(task: ScanTask | Finding) -> bool:
    """Another process would lack a remote store's settings, and would unpack an archive again."""
    return (
        isinstance(task, ScanTask) and type(task.tree) is LocalTree and task.opened_as != "archive"
    )


def run_task(task: ScanTask | Finding, read: Reader[T]) -> list[T | Finding]:
    """Raises nothing: whatever one model does to us, the others still get their turn."""
    if not isinstance(task, ScanTask):
        return [task]
    try:
        with problems_raised(task.path, task.name or "."):
            if task.opened_as == "archive":
                if misnamed := locating.model_named_as_an_archive(task.tree.at(task.name)):
                    return [read(task, misnamed)]
                return _search_archive(task, read)
            place = _place(task)
            return [read(task, place)] if place else []
    except Exception as error:
        if task.name and isinstance(error, NoModelError):
            return [Skipped(task.path, error.reason, _is_foreign_model(task))]
        return [failure(task.path, error)]


def _place(task: ScanTask) -> Place | None:
    if task.opened_as == "place":
        return Place(task.kind, task.tree, task.name, task.candidates)
    tree = task.tree.at(task.name)
    if task.opened_as == "model":
        return locating.place_at(tree)
    entry = tree.entry("")
    if entry is None or entry.kind != "file":
        return None
    window = window_of_file(task.tree, task.name, entry)
    head = window.read(0, foreign.HEAD_BYTES)
    for kind in table.all_kinds():
        name = task.name if kind.name == OPAQUE else ""  # The others were picked by name before.
        if kind.may_own(name, head) and (place := kind.find(tree, entry, {})):
            return place if kind.is_whole(place) else None
    if format_by_name(task.name) is Format.PYTORCH and archives.format_of(head):
        raise NoModelError(task.path, "an archive under the name of a PyTorch file")
    if task.selection.pickles and pytorch_file.is_binary_pickle(window):
        raise NoModelError(task.path, "a pickle, which gets no ID")
    return None


def _is_foreign_model(task: ScanTask) -> bool:
    with contextlib.suppress(FingerprintError):
        entry = task.tree.entry(task.name)
        if entry and entry.kind == "file" and task.opened_as == "model":
            return foreign.what_it_is(window_of_file(task.tree, task.name, entry)) is not None
    return True


def _rank(task: ScanTask | ScanResult) -> int:
    """An archive goes by the path of the one task that ranks first, if there is just one.

    Lock files hold that path, so whatever earlier releases did not open must rank last.
    """
    if isinstance(task, ScanResult):  # A dead link, or a folder that cannot be read.
        name = task.path.rpartition("/")[2]
        return 2 if format_by_name(name) and not selection.is_vague(name) else 0
    if task.kind in (TFLITE, GRAPH_DEF):
        return 1
    if task.name and selection.is_vague(task.name):
        return 0
    if task.kind == OPAQUE:
        return 2
    if task.opened_as != "unknown":
        return 0
    return 3 if is_worth_opening(task.name) else 4  # So that `--all` changes no path.


def _search_archive(archive: ScanTask, read: Reader[T]) -> list[T | Finding]:
    entry = archive.tree.entry(archive.name)
    if entry is None or entry.kind != "file":
        raise ProblemError(changed_meanwhile(archive.name))
    tasks: list[ScanTask | Finding] = []
    holds = _peek_into(archive, entry)
    if holds == "ours":
        unpacked = archives.unpack(archive.tree, archive.name, entry)
        tasks += walk(unpacked, replace(archive.selection, exclude=()), open_archives=False)
    models = [task for task in tasks if isinstance(task, (ScanTask, ScanResult))]
    if not models:
        is_foreign = holds == "foreign" or any(getattr(x, "may_be_model", False) for x in tasks)
        return [Skipped(archive.path, "an archive without a model that gets an ID", is_foreign)]

    first = min(map(_rank, models))
    models = [task for task in models if _rank(task) == first]

    def outside(task: ScanTask | Finding) -> ScanTask | Finding:
        if isinstance(task, Note):
            return Note(f"In {quoted(archive.path)}: {task.text}")
        stands_for = task.path == "." or (len(models) == 1 and task is models[0])
        return replace(task, path=archive.path if stands_for else f"{archive.path}/{task.path}")

    wanted = [
        task
        for task in map(outside, tasks)
        if isinstance(task, Note) or not archive.selection.excludes(task.path)
    ]
    return list(run_all(wanted, read))


def _peek_into(archive: ScanTask, entry: Entry) -> Literal["ours", "foreign", "nothing"]:
    """Reads the names first, to unpack no data set. From a URL that would mean fetching twice."""
    if archive.tree.local_path is None:
        return "ours"
    most, is_foreign = limits.most_expanded(entry.size), False
    with read_members(Snapshot(archive.tree, {archive.name: entry}), archive.name, most) as members:
        for member in members:
            name = member.name.rpartition("/")[2]
            candidate = selection.candidates_by_name([name], archive.selection).get(name)
            head = b""
            if candidate and candidate.opened_as == "model":
                return "ours"
            if candidate and candidate.opened_as == "unknown":
                head = next(iter(member.blocks), b"")
            if any(kind.may_own(name, head) for kind in table.all_kinds()):
                return "ours"
            if candidate and candidate.opened_as in (None, "archive"):
                is_foreign = True
    return "foreign" if is_foreign else "nothing"
