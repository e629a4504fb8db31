"""Turns a path, a URL or an archive into the place of one model."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from tf_fingerprint_ext.errors import FingerprintError, ProblemError, problems_raised
from tf_fingerprint_ext.fingerprint import CHECKPOINT, HDF5, KERAS, SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models import near_misses, prefixes, sniffing
from tf_fingerprint_ext.models.kinds import KINDS, kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import archives, paths
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.support.text import some

_MODEL_FOLDERS = frozenset({"variables", "assets", "assets.extra"})


def locate(path: PathLike) -> Place:
    """The model at `path`, which may be incomplete.

    Raises:
        FingerprintMismatchError: the path is an archive that is damaged or unsafe.
        FingerprintError: there is no model, or several, or the storage failed.
    """
    tree = paths.tree_at(path)
    with problems_raised(tree.path):
        return _as_keras_resolves(path, tree) or place_at(tree)


def _as_keras_resolves(path: PathLike, folded: Tree) -> Place | None:
    """For `link/..`, Keras and tar follow the link, where TensorFlow folds the text."""
    if folded.local_path is None or ".." not in paths.path_text(path):
        return None
    folder, name = paths.file_at(path)
    followed = folder.at(name)
    if followed.address == folded.address:
        return None
    try:
        place = place_at(followed)
    except FingerprintError:
        if (entry := followed.entry("")) and entry.kind == "file":
            raise
        return None
    return place if place.kind in (KERAS, HDF5) or isinstance(place.tree, ArchiveTree) else None


def place_at(tree: Tree) -> Place:
    """As `locate`, but it may also raise ProblemError."""
    tree, entry = archives.enter(tree)
    if isinstance(tree, ArchiveTree) and tree.address == tree.top:
        return _only_model(tree)
    children = tree.children("") if entry and entry.kind == "folder" else {}
    near_misses.refuse_chunked(tree, children)
    if place := find(tree, entry, children):
        return place
    if not _MODEL_FOLDERS.isdisjoint(children) and not near_misses.models_inside(tree, children):
        return Place(SAVED_MODEL, tree)
    if entry and entry.kind == "file" and (unpacked := archives.unpack_by_content(tree, entry)):
        return _only_model(unpacked)
    raise near_misses.explain(tree, entry, children)


def find(tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
    """The model of any kind that is right at this path, if there is one."""
    return next(filter(None, (kind.find(tree, entry, children) for kind in KINDS)), None)


def _only_model(archive: ArchiveTree) -> Place:
    found = _whole_models({_real_path(p.tree, p.name): p for p in _models_below(archive)}.values())
    # Training leaves checkpoints beside the model that it exports.
    places = [place for place in found if place.kind != CHECKPOINT] or found
    if len(places) > 1:
        names = [place.path.removeprefix(archive.path).lstrip("/\\") or "." for place in places]
        reason = f"holds the models {some(names, 20)}. Give one of them, such as {places[-1].path}"
        raise near_misses.refusal(archive, f"{reason}, or run `tf-fingerprint scan` on it.")
    if not places:
        raise near_misses.refusal(archive, "holds no model at any depth. Check what was packed.")
    place = places[0]
    near_misses.refuse_chunked(place.tree, place.tree.children(""))
    if not place.name and isinstance(place.tree, ArchiveTree):
        return replace(place, tree=replace(place.tree, path=archive.path))
    return place


def _whole_models(places: Collection[Place]) -> list[Place]:
    """Leaves out the shards of weights, and HDF5 files that hold other data."""
    maps = [p for p in places if p.kind == HDF5 and p.name.endswith(sniffing.SHARD_MAP)]
    shards = {(p.tree.address, n) for p in maps for n in kind_of(p).list_files(p) if n != p.name}
    whole = [place for place in places if (place.tree.address, place.name) not in shards]
    return [place for place in whole if not sniffing.holds_other_data(place)]


def _real_path(tree: Tree, name: str) -> str:
    return os.path.realpath(os.path.join(tree.address, name))


def _models_below(top: Tree) -> Iterator[Place]:
    """Links are followed, since one can lead to a model in a folder that is not searched."""
    pending, seen = [(top, Entry("folder"))], set()
    while pending:
        tree, entry = pending.pop()
        if tree.address in seen:
            continue
        seen.add(tree.address)
        children = tree.children("") if entry.kind == "folder" else {}
        try:
            place = find(tree, entry, children)
        except ProblemError:  # The state file is damaged, so each checkpoint stands for itself.
            place = None
        if place:
            yield place
        whole = place is not None and not place.name
        for name, child in reversed(children.items()):
            if name in ("__MACOSX", ".git") or layout.is_clutter(name):
                continue
            if place and place.kind == CHECKPOINT and prefixes.prefix_of(name) is not None:
                continue  # The state file has picked one.
            if not whole or (child.kind == "folder" and name not in layout.FOLDERS):
                pending.append((tree.at(name), child))
