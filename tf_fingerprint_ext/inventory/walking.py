"""Walks a tree in order of path, and says where models may be."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError, Problem, ProblemError
from tf_fingerprint_ext.fingerprint import SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.inventory import versions
from tf_fingerprint_ext.inventory.results import Finding, ScanResult, Skipped, failure
from tf_fingerprint_ext.inventory.selection import (
    BY_NAME,
    Guess,
    OpenedAs,
    Selection,
    guess,
    guesses,
)
from tf_fingerprint_ext.kinds import table
from tf_fingerprint_ext.kinds.kind import Sighting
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
_GRAPHS = (*layout.GRAPHS, f"{versions.TRITON_FOLDER}/{layout.GRAPH}")


@dataclass(frozen=True)
class Lead:
    """A place that is worth opening."""

    path: str
    opened_as: OpenedAs
    tree: Tree
    name: str = ""  # Of a file or a checkpoint in the tree; "" if the tree is the model.
    kind: str = ""  # As in `Guess`.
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
    pending: "list[tuple[str, Guess | None]]" = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    has_versions: bool | None = None


class _Visit(NamedTuple):
    found: "list[Lead | Finding]"
    entered: _Folder | None = None


def walk(root: Tree, selection: Selection, open_archives: bool) -> "Iterator[Lead | Finding]":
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
            stack += [entered] if entered else []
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

    def visit(self, parent: _Folder, name: str, guess: Guess | None) -> _Visit:
        path = join(parent.path, name)
        if self._selection.excludes(path):
            return _Visit([])
        try:
            if guess:
                return _Visit(self._other_kind(path, guess, parent.path, parent.children.get(name)))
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
        found: list[Lead | Finding] = []
        own = set(_NEVER_SEARCHED)
        sighted = [(kind.name, s) for kind in table.all_kinds() for s in kind.sight(tree, children)]
        kind, itself = next(((kind, s) for kind, s in sighted if not s.name), ("", None))
        own.update(itself.own if itself else ())
        if kind == SAVED_MODEL:  # Serving knows only these.
            found.append(
                Lead(path or ".", "place", tree, "", kind, listed=self._lister.saved_model(path))
            )
            parent.models += [] if entry.is_link else [name]
        elif itself:
            found += self._other_kind(
                path or ".", Guess("", itself.what, "place", kind), path, entry
            )
        else:
            found += self._version_without_model(parent, name, children)

        # Folders that link to each other would otherwise be walked in every possible order.
        links = parent.links + entry.is_link
        if links > 1 and entry.identity in self._visited:
            return _Visit(found)
        identities = set() if entry.identity is None else {entry.identity}
        self._visited |= identities
        pending = _to_visit(
            {child: e for child, e in children.items() if child not in own},
            sighted,
            self._selection,
        )
        return _Visit(found, _Folder(path, children, parent.above | identities, links, pending))

    def _other_kind(
        self, path: str, guess: Guess, folder: str, entry: Entry | None
    ) -> "list[Lead | Finding]":
        if guess.opened_as is None:
            return [Skipped(path, f"{guess.what}, which gets no ID")]
        if guess.opened_as == "unknown" and entry is UNMEASURED:
            entry = self._root.entry(path)
        if guess.opened_as == "unknown" and not (entry and entry.size):
            return []
        if guess.opened_as == "archive" and not self._open_archives:
            return [Skipped(path, "an archive within an archive")]
        if entry and entry.kind in ("broken", "special"):
            problem = _dead_link(guess.name) if entry.kind == "broken" else not_a_file(guess.name)
            return [ScanResult(path, problems=(problem,))]
        tree = self._root.at(folder)
        return [
            Lead(
                path,
                guess.opened_as,
                tree,
                guess.name,
                guess.kind,
                guess.candidates,
                self._selection,
            )
        ]

    def _version_without_model(
        self, parent: _Folder, name: str, children: Listing
    ) -> "list[Lead | Finding]":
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


def _to_visit(
    children: Listing, sighted: list[tuple[str, Sighting]], selection: Selection
) -> list[tuple[str, Guess | None]]:
    """The folders, dead links and files that may be models, the last name first."""
    folders = {name for name, entry in children.items() if entry.kind == "folder"}
    broken = (name for name, entry in children.items() if entry.kind == "broken")
    owned = {name for _, sighting in sighted if sighting.name for name in sighting.own}
    found: dict[str, Guess | None] = {**guesses(children.keys() - folders - owned, selection)}
    for kind, (name, what, own, candidates) in (pair for pair in sighted if pair[1].name):
        is_taken = table.kind_named(kind).is_prefix and name in children  # It then goes by a file.
        found[min(own) if is_taken else name] = Guess(name, what, "place", kind, candidates)
    for name in (name for name in children if name.endswith(".dvc") and name not in folders):
        data = name.removesuffix(".dvc")
        if data not in children and guess(data):
            found[name] = Guess(name, "a DVC pointer without its data", None)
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
