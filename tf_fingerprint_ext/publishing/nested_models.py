"""Takes the other models out of a copy of a model's folder or archive. Its pin leaves them out.

They are found as `scan` finds them, so what is left passes `scan --approved`.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tf_fingerprint_ext.errors import ProblemError
from tf_fingerprint_ext.fingerprint import CHECKPOINT, SAVED_MODEL
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.results import Finding, Note, Skipped
from tf_fingerprint_ext.inventory.selection import EVERY_FILE
from tf_fingerprint_ext.inventory.walking import ScanTask, walk
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.publishing.copying import Copy
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.tree import join

# With one of these and a config.json, Keras takes the whole folder for a model of its own.
_KERAS_WEIGHTS = re.compile(r"(^|/)model\.weights\.(h5|npz|json)$", re.IGNORECASE)


def without_other_models(copy: Copy) -> tuple[Copy, list[str]]:
    """Also returns the other models that must stay, since the model or its record lists them."""
    needed, recorded = _own_files(copy)
    staying = needed | {name for name in recorded if not _KERAS_WEIGHTS.search(name)}
    while True:  # Taking one away can uncover another, such as the shard of a damaged list.
        names = set(copy.files().listing)
        found = dict(_other_models(copy, names))
        doomed = set(filter(_KERAS_WEIGHTS.search, names)).union(*found.values()) - staying
        if not doomed:
            return copy, sorted(found)
        for name in doomed:
            (copy.folder / name).unlink()
            with contextlib.suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs((copy.folder / name).parent)
        copy = replace(copy, left_out=tuple(sorted({*copy.left_out, *doomed})))


def _inner(copy: Copy, place: Place) -> str:
    return "/".join(Path(place.tree.address).resolve().relative_to(copy.folder.resolve()).parts)


def covered_files(copy: Copy) -> set[str]:
    """The files of the copy that the model's fingerprint covers, and its record."""
    return _own_files(copy)[0]


def _own_files(copy: Copy) -> tuple[set[str], set[str]]:
    place, kind, inner = copy.place, kind_of(copy.place), _inner(copy, copy.place)
    files, recorded = take_snapshot(place), set()
    with contextlib.suppress(ProblemError):  # The check of the copy says what is wrong.
        record = kind.read_record(place, files)
        recorded = {join(inner, name) for name in record.files} if record else set()
    needed = (name for name, entry in files.listing.items() if kind.needs(name, entry))
    return {join(inner, name) for name in needed}, recorded


def _tasks(copy: Copy) -> Iterator[ScanTask | Finding]:
    """A scan passes over a SavedModel's own folders, and of those its pin leaves out `debug`."""
    top, debug = copy.files().tree, join(_inner(copy, copy.place), "debug")
    yield from walk(top, EVERY_FILE, open_archives=True)
    if copy.place.kind == SAVED_MODEL and (copy.folder / debug).is_dir():
        for task in walk(top.at(debug), EVERY_FILE, open_archives=True):
            if not isinstance(task, Note):
                yield replace(task, path=posixpath.normpath(join(debug, task.path)))


def _other_models(copy: Copy, names: set[str]) -> Iterator[tuple[str, set[str]]]:
    """The path and the files of each, and of all else that would fail a scan."""
    ours = Place(copy.place.kind, copy.files().tree.at(_inner(copy, copy.place)), copy.place.name)

    own = {n for n, e in take_snapshot(ours).listing.items() if kind_of(ours).needs(n, e)}

    covered = covered_files(copy)

    def below(path: str) -> set[str]:
        return {name for name in names if path in (".", "", name) or name.startswith(f"{path}/")}

    def files_of(task: ScanTask, place: Place) -> set[str] | None:
        """None for a model that takes its whole folder or archive with it."""
        kind = kind_of(place)
        is_ours = replace(place, tree=ours.tree) == ours and place.tree.address == ours.tree.address
        is_part = place.tree.address == ours.tree.address and place.name in own
        if is_ours or is_part or not kind.is_whole(place):
            return set()
        if isinstance(place.tree, ArchiveTree) or not (place.name or place.kind == CHECKPOINT):
            return None
        return {join(_inner(copy, place), name) for name in kind.list_files(place)}

    for task in _tasks(copy):
        for found in opening.run_task(task, files_of):
            if isinstance(task, Note) or isinstance(found, Note):
                continue
            if isinstance(found, Skipped) and not found.may_be_model:
                continue
            files = found if isinstance(found, set) else below(task.path)
            if files - covered:
                yield task.path, files
