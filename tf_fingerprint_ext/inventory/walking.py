"""Walks a tree in order of path, and says where models may be."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError, Problem, ProblemError
from tf_fingerprint_ext.fingerprint import CHECKPOINT, OPAQUE, SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.inventory import versions
from tf_fingerprint_ext.inventory.results import Finding, ScanResult, Skipped, failure
from tf_fingerprint_ext.inventory.selection import (
    BY_NAME,
    Selection,
    candidate_by_name,
    candidates_by_name,
)
from tf_fingerprint_ext.kinds import table
from tf_fingerprint_ext.kinds.kind import ModelCandidate, OpenedAs
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.tree import TEMPORARY_MARK, Entry, Listing, Tree, join, not_a_file

UNMEASURED = Entry("file", -1)  # A plain file whose size was not asked for.


class Lister:
    def __init__(self, root: Tree) -> None:
        self._root = root
        found = root.bulk()
        self._folders = None if found is None else _by_folder(found)

    def children(self, path: str, folder: Tree) -> Listing:
        """`folder` is the tree at `path`."""
        if self._folders is None:
            return _local_children(folder) if isinstance(folder, LocalTree) else folder.children("")
        return dict(sorted(self._folders.get(path, {}).items()))

    def has(self, path: str) -> bool:
        if self._folders is None:
            return self._root.entry(path) is not None
        folder, _, name = path.rpartition("/")
        return name in self._folders.get(folder, {})

    def saved_model(self, path: str) -> Listing | None:
        """What a snapshot of the SavedModel would list, if that is known at no cost."""
        if self._folders is None:
            return None
        files: Listing = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            for name, entry in self._folders.get(join(path, folder), {}).items():
                if entry.kind != "folder" or not (folder or name in layout.FOLDERS):
                    files[join(folder, name)] = entry
                elif name:
                    pending.append(join(folder, name))
        return dict(sorted(files.items()))


def _local_children(folder: LocalTree) -> Listing:
    """Spares a `stat` of each plain file, as nearly all of them are passed over by name."""
    try:
        with os.scandir(folder.local_path) as found:
            is_plain = {entry.name: entry.is_file(follow_symlinks=False) for entry in found}
    except OSError:
        return folder.children("")  # It explains the error.
    entries = ((n, UNMEASURED if is_plain[n] else folder.entry(n)) for n in sorted(is_plain))
    return {name: entry for name, entry in entries if entry is not None}


def _by_folder(listing: Listing) -> dict[str, Listing]:
    """A bucket has only keys, so a folder is there if a key leads through it."""
    folders: dict[str, Listing] = defaultdict(dict)
    for key, entry in listing.items():
        folder, _, name = key.rpartition("/")
        if name:
            folders[folder].setdefault(name, entry)
        while folder:
            folder, _, name = folder.rpartition("/")
            folders[folder][name] = Entry("folder")
    return dict(folders)


_NEVER_SEARCHED = frozenset({".git", "__MACOSX"})
# Here the Hugging Face cache keeps an empty file for each name that a repository lacks.
_ABSENT_FROM_HUB = ".no_exist"
_GRAPHS = (*layout.GRAPHS, f"{versions.TRITON_FOLDER}/{layout.GRAPH}")


@dataclass(frozen=True)
class ScanTask:
    """A place that is worth opening."""

    path: str
    opened_as: OpenedAs
    tree: Tree
    name: str = ""  # Of a file or a checkpoint in the tree; "" if the tree is the model.
    kind: str = ""  # As in `ModelCandidate`.
    candidates: tuple[str, ...] | None = None
    selection: Selection = BY_NAME  # For what an archive holds.
    listed: Listing | None = None  # A SavedModel's files, where a bulk listing gave them.


@dataclass
class _Folder:
    """A folder whose entries are being visited."""

    path: str
    children: Listing
    above: frozenset[Hashable]  # The identities of this folder and of those around it.
    links: int  # How many links led here.
    in_opaque: bool = False  # Whether it is, or lies in, an opaque model.
    pending: "list[tuple[str, ModelCandidate | None]]" = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    has_versions: bool | None = None


class _Visit(NamedTuple):
    found: "list[ScanTask | Finding]"
    entered: _Folder | None = None


def walk(root: Tree, selection: Selection, open_archives: bool) -> "Iterator[ScanTask | Finding]":
    """A link is followed unless it leads back to a folder above it."""
    try:
        walker = _Walker(root, selection, open_archives)
        found, top = walker.enter_root()
    except FingerprintError as error:
        found, top = [failure(".", error)], None
    yield from found
    stack = [top] if top else []
    while stack:
        folder = stack[-1]
        if folder.pending:
            found, entered = walker.visit(folder, *folder.pending.pop())
            yield from found
            if entered:
                stack.append(entered)
        elif note := versions.ignored_note(stack.pop().path, folder.models):
            yield note


class _Walker:
    def __init__(self, root: Tree, selection: Selection, open_archives: bool) -> None:
        self._root, self._selection, self._open_archives = root, selection, open_archives
        self._lister = Lister(root)
        self._visited: set[Hashable] = set()

    def enter_root(self) -> _Visit:
        entry = self._root.entry("") or Entry("folder")
        around = _Folder("", {}, _identities_above(self._root, entry), links=0)
        return self._enter(around, "", entry._replace(is_link=False))

    def visit(self, parent: _Folder, name: str, candidate: ModelCandidate | None) -> _Visit:
        path = join(parent.path, name)
        if self._selection.excludes(path):
            return _Visit([])
        try:
            if candidate:
                return _Visit(
                    self._other_kind(path, candidate, parent.path, parent.children.get(name))
                )
            if not name:
                return _Visit([Skipped(f"{path}//", "a folder with an empty name")])
            if TEMPORARY_MARK in name:
                return _Visit([Skipped(path, "a copy that is under way or was interrupted")])
            if parent.children[name].kind == "broken":
                return _Visit(self._version_without_model(parent, name, {}))
            return self._enter(parent, name, parent.children[name])
        except FingerprintError as error:
            if name == "lost+found":  # Only root can list it, and every fresh volume has one.
                return _Visit(
                    [Skipped(path, "the file system's own folder, which is closed", False)]
                )
            gone = isinstance(error, ProblemError) and error.problem.kind == "unstable"
            return _Visit([] if gone else [failure(path, error)])

    def _enter(self, parent: _Folder, name: str, entry: Entry) -> _Visit:
        if entry.identity in parent.above:
            return _Visit([])
        path = join(parent.path, name)
        tree = self._root.at(path)
        children = self._lister.children(path, tree)
        if _ABSENT_FROM_HUB in path.split("/"):
            children = _without_empty_files(tree, children)
        found: list[ScanTask | Finding] = []
        own = set(_NEVER_SEARCHED)
        known = _known_models(tree, children)
        if parent.in_opaque:  # The parts of an Orbax checkpoint look like checkpoints themselves.
            known = [candidate for candidate in known if candidate.name or candidate.kind != OPAQUE]
        itself = next((candidate for candidate in known if not candidate.name), None)
        if itself is None:
            found += self._version_without_model(parent, name, children)
        elif itself.kind == SAVED_MODEL:  # Serving knows only these.
            listed = self._lister.saved_model(path)
            found.append(ScanTask(path or ".", "place", tree, kind=SAVED_MODEL, listed=listed))
            if not entry.is_link:
                parent.models.append(name)
        else:
            found += self._other_kind(path or ".", itself, path, entry)
        if itself:
            own.update(itself.own)

        # Folders that link to each other would otherwise be walked in every possible order.
        links = parent.links + 1 if entry.is_link else parent.links
        if links > 1 and entry.identity in self._visited:
            return _Visit(found)
        identities = set() if entry.identity is None else {entry.identity}
        self._visited |= identities
        pending = _to_visit(
            {child: e for child, e in children.items() if child not in own},
            known,
            self._selection,
        )
        in_opaque = parent.in_opaque or (itself is not None and itself.kind == OPAQUE)
        above = parent.above | identities
        return _Visit(found, _Folder(path, children, above, links, in_opaque, pending))

    def _other_kind(
        self, path: str, candidate: ModelCandidate, folder: str, entry: Entry | None
    ) -> "list[ScanTask | Finding]":
        if candidate.opened_as is None:
            return [Skipped(path, f"{candidate.what}, which gets no ID")]
        if candidate.opened_as == "unknown" and entry is UNMEASURED:
            entry = self._root.entry(path)
        if candidate.opened_as == "unknown" and not (entry and entry.size):
            return []
        if candidate.opened_as == "archive" and not self._open_archives:
            return [Skipped(path, "an archive within an archive")]
        if entry and entry.kind in ("broken", "special"):
            problem = (
                _dead_link(candidate.name) if entry.kind == "broken" else not_a_file(candidate.name)
            )
            return [ScanResult(path, problems=(problem,))]
        tree = self._root.at(folder)
        return [
            ScanTask(
                path,
                candidate.opened_as,
                tree,
                candidate.name,
                candidate.kind,
                candidate.candidates,
                self._selection,
            )
        ]

    def _version_without_model(
        self, parent: _Folder, name: str, children: Listing
    ) -> "list[ScanTask | Finding]":
        path = join(parent.path, name)
        if name == versions.TRITON_FOLDER:
            return [ScanResult(path, problems=(versions.NO_GRAPH,))]
        if not versions.is_version(name) or versions.TRITON_FOLDER in children:
            return []
        if self._has_versions(parent):
            if versions.is_remnant(children):
                return [ScanResult(path, problems=(versions.NO_GRAPH,))]
            return [versions.no_model_note(path)]
        only_remnants = children and children.keys() <= set(layout.FOLDERS)
        return [versions.no_model_note(path)] if only_remnants else []

    def _has_versions(self, base: _Folder) -> bool:
        if base.has_versions is None:
            base.has_versions = any(
                self._lister.has(f"{join(base.path, name)}/{graph}")
                for name, entry in base.children.items()
                if entry.kind == "folder" and versions.is_version(name)
                for graph in _GRAPHS
            )
        return base.has_versions


def _without_empty_files(folder: Tree, children: Listing) -> Listing:
    kept = {}
    for name, listed in children.items():
        entry = folder.entry(name) if listed is UNMEASURED else listed
        if entry and (entry.kind != "file" or entry.size):
            kept[name] = entry
    return kept


def _known_models(folder: Tree, children: Listing) -> list[ModelCandidate]:
    """The models that the kinds recognize in a folder's listing."""
    known = []
    for kind in table.all_kinds():
        for candidate in kind.find_candidates(folder, children):
            known.append(candidate._replace(kind=kind.name))
    return known


def _to_visit(
    children: Listing, known: list[ModelCandidate], selection: Selection
) -> list[tuple[str, ModelCandidate | None]]:
    """The folders, dead links and files that may be models, the last name first."""
    folders = {name for name, entry in children.items() if entry.kind == "folder"}
    broken = [name for name, entry in children.items() if entry.kind == "broken"]
    inside = [candidate for candidate in known if candidate.name]
    other_files = children.keys() - folders
    for candidate in inside:
        other_files.difference_update(candidate.own)

    found: dict[str, ModelCandidate | None] = dict(candidates_by_name(other_files, selection))
    for candidate in inside:
        if candidate.kind == CHECKPOINT and candidate.name in children:
            found[min(candidate.own)] = candidate  # Its prefix is taken, so it goes by a file.
        else:
            found[candidate.name] = candidate
    for name in children:
        data = name.removesuffix(".dvc")
        if data not in children and name not in folders and candidate_by_name(data):
            found[name] = ModelCandidate(name, "a DVC pointer without its data", opened_as=None)
    found |= dict.fromkeys([*folders, *filter(versions.is_version, broken)])
    return [(name, found[name]) for name in sorted(found, reverse=True)]


def _dead_link(name: str) -> Problem:
    return Problem(name, "missing", "is a link that leads nowhere")


def _identities_above(tree: Tree, entry: Entry) -> frozenset[Hashable]:
    identities = set()
    while entry.identity is not None:
        tree, name = tree.split()
        if not name:
            break
        with contextlib.suppress(FingerprintError):
            if (found := tree.entry("")) and found.identity:
                identities.add(found.identity)
    return frozenset(identities)
