"""Turns a root into leads, and a lead into the place of a model. Archives are searched here."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from tf_fingerprint_ext.errors import FingerprintError, ProblemError, problems_raised
from tf_fingerprint_ext.fingerprint import CHECKPOINT, SAVED_MODEL
from tf_fingerprint_ext.formats import hdf5, keras_zip, layout
from tf_fingerprint_ext.inventory import file_names
from tf_fingerprint_ext.inventory.file_names import OpenedAs
from tf_fingerprint_ext.inventory.results import Finding, Note, Skipped, failure
from tf_fingerprint_ext.inventory.walking import Lead, walk
from tf_fingerprint_ext.models import locating, sniffing
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import archives, paths
from tf_fingerprint_ext.storage.archives import ArchiveTree, read_members
from tf_fingerprint_ext.storage.members import Member
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Tree, changed_meanwhile
from tf_fingerprint_ext.support import limits, workers
from tf_fingerprint_ext.support.text import printable, quoted

T = TypeVar("T")
Reader = Callable[[Lead, Place], T]


def root_at(path: PathLike) -> Tree:
    """A folder is resolved as TensorFlow does it, and a file as Keras and tar do."""
    tree = paths.tree_at(path)
    if tree.local_path is None or ".." not in paths.path_text(path):
        return tree
    folder, name = paths.file_at(path)
    entry = folder.entry(name)
    return folder.at(name) if entry and entry.kind == "file" else tree


def leads_from(root: Tree, all_kinds: bool) -> Iterator[Lead | Finding]:
    """An archive counts as a folder. A root that is one file is read whatever its kind.

    Raises:
        FingerprintError: at once, if the root is no folder, archive or model.
    """
    try:
        tree, entry = archives.enter(root)
        if entry and entry.kind == "file" and not locating.find(tree, entry, {}):
            tree = archives.unpack_by_content(tree, entry) or tree
            entry = tree.entry("")
        if entry is None or entry.kind != "folder":
            place = locating.place_at(tree)
            if place.kind != SAVED_MODEL:
                opened_as: OpenedAs = "checkpoint" if place.kind == CHECKPOINT else "model"
                return iter([Lead(".", opened_as, place.tree, place.name)])
            tree = place.tree
    except ProblemError as error:
        return iter([failure(".", error)])
    return walk(tree, all_kinds, open_archives=not isinstance(tree, ArchiveTree))


def follow_all(leads: Iterable[Lead | Finding], read: Reader[T]) -> Iterator[T | Finding]:
    """Follows leads on the shared threads, and yields what they lead to in their order."""
    for found in workers.in_order(partial(follow, lead, read) for lead in leads):
        yield from found


def follow(lead: Lead | Finding, read: Reader[T]) -> list[T | Finding]:
    """Raises nothing: whatever one model does to us, the others still get their turn."""
    if not isinstance(lead, Lead):
        return [lead]
    try:
        with problems_raised(lead.path, lead.name or "."):
            if lead.opened_as == "archive":
                return _search_archive(lead, read)
            place = _place(lead)
            return [read(lead, place)] if place else []
    except Exception as error:
        is_file = lead.opened_as in ("model", "unknown")
        if is_file and type(error) is FingerprintError:  # It is sound, but no model.
            return [Skipped(lead.path, reason_for(lead.tree.at(lead.name), error))]
        return [failure(lead.path, error)]


def _place(lead: Lead) -> Place | None:
    if lead.opened_as in (SAVED_MODEL, CHECKPOINT):
        return Place(lead.opened_as, lead.tree, lead.name)
    tree = lead.tree.at(lead.name)
    if lead.opened_as == "model":
        return locating.place_at(tree)
    entry = tree.entry("")
    return sniffing.find_hdf5(tree, entry, {}) or sniffing.find_keras(tree, entry, {})


def reason_for(tree: Tree, refusal: FingerprintError) -> str:
    """What the refusal says that the path is, without the path and the remedy."""
    return str(refusal).removeprefix(f"{printable(tree.path)} ").removeprefix("is ").split(". ")[0]


def _search_archive(archive: Lead, read: Reader[T]) -> list[T | Finding]:
    entry = archive.tree.entry(archive.name)
    if entry is None or entry.kind != "file":
        raise ProblemError(changed_meanwhile(archive.name))
    leads: list[Lead | Finding] = []
    if _may_hold_a_model(archive, entry):
        unpacked = archives.unpack(archive.tree, archive.name, entry)
        leads += walk(unpacked, all_kinds=True, open_archives=False)
    models = [lead for lead in leads if not isinstance(lead, (Note, Skipped))]
    if not models:
        return [Skipped(archive.path, "an archive without a model that gets an ID")]

    def outside(lead: Lead | Finding) -> Lead | Finding:
        if isinstance(lead, Note):
            return Note(f"In {quoted(archive.path)}: {lead.text}")
        stands_for = lead.path == "." or (len(models) == 1 and lead is models[0])
        return replace(lead, path=archive.path if stands_for else f"{archive.path}/{lead.path}")

    return list(follow_all(map(outside, leads), read))


def _may_hold_a_model(archive: Lead, entry: Entry) -> bool:
    """Reads the names first, to unpack no data set. From a URL that would mean fetching twice."""
    if archive.tree.local_path is None:
        return True
    most = limits.most_expanded(entry.size)
    with read_members(Snapshot(archive.tree, {archive.name: entry}), archive.name, most) as members:
        return any(map(_may_belong_to_a_model, members))


def _may_belong_to_a_model(member: Member) -> bool:
    name = member.name.rpartition("/")[2]
    ways = {guess.opened_as for guess in file_names.guesses([name]).values()}
    if ways == {"unknown"}:
        return next(iter(member.blocks), b"").startswith((hdf5.SIGNATURE, keras_zip.SIGNATURE))
    return not ways.isdisjoint(["model", "checkpoint"]) or layout.is_fixed_name(name.lower())
