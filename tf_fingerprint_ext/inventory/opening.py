"""Turns a root into leads, and a lead into the place of a model. Archives are searched here."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from tf_fingerprint_ext.errors import FingerprintError, NoModelError, ProblemError, problems_raised
from tf_fingerprint_ext.fingerprint import GRAPH_DEF, TFLITE
from tf_fingerprint_ext.formats import foreign
from tf_fingerprint_ext.formats.window import window_in
from tf_fingerprint_ext.inventory import selection
from tf_fingerprint_ext.inventory.results import Finding, Note, Skipped, failure
from tf_fingerprint_ext.inventory.selection import Selection
from tf_fingerprint_ext.inventory.walking import Lead, walk
from tf_fingerprint_ext.kinds import locating, table
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import archives, paths
from tf_fingerprint_ext.storage.archives import ArchiveTree, read_members
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Tree, changed_meanwhile
from tf_fingerprint_ext.support import limits, processes, workers
from tf_fingerprint_ext.text import quoted

T = TypeVar("T")
_PYTORCH = (b"PK\3\4", b"\x80")  # A zip archive, or a pickle.
Reader = Callable[[Lead, Place], T]


def root_at(path: PathLike) -> Tree:
    """A folder is resolved as TensorFlow does it, and a file as Keras and tar do."""
    tree = paths.tree_at(path)
    if tree.local_path is None or ".." not in paths.path_text(path):
        return tree
    folder, name = paths.file_at(path)
    entry = folder.entry(name)
    return folder.at(name) if entry and entry.kind == "file" else tree


def leads_from(root: Tree, selection: Selection) -> Iterator[Lead | Finding]:
    """An archive counts as a folder. A root that is one file is read whatever its kind.

    Raises:
        FingerprintError: at once, if the root is no folder, archive or model.
    """
    try:
        if place := locating.model_named_as_an_archive(root):
            return iter([Lead(".", "place", place.tree, place.name, place.kind)])
        tree, entry = archives.enter(root)
        if entry and entry.kind == "file" and not locating.find(tree, entry, {}):
            tree = archives.unpack_by_content(tree, entry) or tree
            entry = tree.entry("")
        if entry is None or entry.kind != "folder":
            place = locating.place_at(tree)
            if place.name or table.kind_of(place).is_prefix:
                return iter([Lead(".", "place", place.tree, place.name, place.kind)])
            tree = place.tree
    except ProblemError as error:
        return iter([failure(".", error)])
    return walk(tree, selection, open_archives=not isinstance(tree, ArchiveTree))


def follow_all(leads: Iterable[Lead | Finding], read: Reader[T]) -> Iterator[T | Finding]:
    """Follows leads on all cores, and yields what they lead to in their order."""
    here = partial(follow, read=read)
    with processes.Helpers(here) as helpers:
        tasks = (partial(helpers.run if _is_portable(lead) else here, lead) for lead in leads)
        for found in workers.in_order(tasks):
            yield from found


def _is_portable(lead: Lead | Finding) -> bool:
    """Another process would lack a remote store's settings, and would unpack an archive again."""
    return isinstance(lead, Lead) and type(lead.tree) is LocalTree and lead.opened_as != "archive"


def follow(lead: Lead | Finding, read: Reader[T]) -> list[T | Finding]:
    """Raises nothing: whatever one model does to us, the others still get their turn."""
    if not isinstance(lead, Lead):
        return [lead]
    try:
        with problems_raised(lead.path, lead.name or "."):
            if lead.opened_as == "archive":
                if misnamed := locating.model_named_as_an_archive(lead.tree.at(lead.name)):
                    return [read(lead, misnamed)]
                return _search_archive(lead, read)
            place = _place(lead)
            return [read(lead, place)] if place else []
    except Exception as error:
        if lead.name and isinstance(error, NoModelError):
            return [Skipped(lead.path, error.reason, _is_foreign_model(lead))]
        return [failure(lead.path, error)]


def _place(lead: Lead) -> Place | None:
    if lead.opened_as == "place":
        return Place(lead.kind, lead.tree, lead.name, lead.candidates)
    tree = lead.tree.at(lead.name)
    if lead.opened_as == "model":
        return locating.place_at(tree)
    entry = tree.entry("")
    if entry is None or entry.kind != "file":
        return None
    head = window_in(lead.tree, lead.name, entry).read(0, foreign.HEAD_BYTES)
    found = (kind.find(tree, entry, {}) for kind in table.all_kinds() if kind.may_own("", head))
    place = next(filter(None, found), None)
    if place is None and lead.name.endswith(".ckpt") and head.startswith(_PYTORCH):
        raise NoModelError(lead.path, "perhaps a PyTorch file, which gets no ID")
    return place if place and table.kind_of(place).is_whole(place) else None


def _is_foreign_model(lead: Lead) -> bool:
    with contextlib.suppress(FingerprintError):
        entry = lead.tree.entry(lead.name)
        if entry and entry.kind == "file" and lead.opened_as != "unknown":
            return foreign.what_it_is(window_in(lead.tree, lead.name, entry)) is not None
    return True


def _is_conversion(lead: Lead | Finding) -> bool:
    return isinstance(lead, Lead) and lead.kind in (TFLITE, GRAPH_DEF)


def _search_archive(archive: Lead, read: Reader[T]) -> list[T | Finding]:
    entry = archive.tree.entry(archive.name)
    if entry is None or entry.kind != "file":
        raise ProblemError(changed_meanwhile(archive.name))
    leads: list[Lead | Finding] = []
    holds = _peek_into(archive, entry)
    if holds == "ours":
        unpacked = archives.unpack(archive.tree, archive.name, entry)
        leads += walk(unpacked, replace(archive.selection, exclude=()), open_archives=False)
    models = [lead for lead in leads if not isinstance(lead, (Note, Skipped))]
    if not models:
        is_foreign = holds == "foreign" or any(getattr(x, "may_be_model", False) for x in leads)
        return [Skipped(archive.path, "an archive without a model that gets an ID", is_foreign)]

    # An archive with one model goes by that model's path, whatever conversions lie beside it.
    models = [lead for lead in models if not _is_conversion(lead)] or models

    def outside(lead: Lead | Finding) -> Lead | Finding:
        if isinstance(lead, Note):
            return Note(f"In {quoted(archive.path)}: {lead.text}")
        stands_for = lead.path == "." or (len(models) == 1 and lead is models[0])
        return replace(lead, path=archive.path if stands_for else f"{archive.path}/{lead.path}")

    wanted = [
        lead
        for lead in map(outside, leads)
        if isinstance(lead, Note) or not archive.selection.excludes(lead.path)
    ]
    return list(follow_all(wanted, read))


def _peek_into(archive: Lead, entry: Entry) -> Literal["ours", "foreign", "nothing"]:
    """Reads the names first, to unpack no data set. From a URL that would mean fetching twice."""
    if archive.tree.local_path is None:
        return "ours"
    most, is_foreign = limits.most_expanded(entry.size), False
    with read_members(Snapshot(archive.tree, {archive.name: entry}), archive.name, most) as members:
        for member in members:
            name = member.name.rpartition("/")[2]
            ways = [
                guess.opened_as for guess in selection.guesses([name], archive.selection).values()
            ]
            head = next(iter(member.blocks), b"") if ways == ["unknown"] else b""
            if ways == ["model"] or any(kind.may_own(name, head) for kind in table.all_kinds()):
                return "ours"
            is_foreign |= ways in ([None], ["archive"])
    return "foreign" if is_foreign else "nothing"
