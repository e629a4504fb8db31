"""Turns a path, a URL or an archive into the place of one model."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from tf_fingerprint_ext.errors import (
    FingerprintError,
    NoModelError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import CHECKPOINT, OPAQUE, SAVED_MODEL, TFLITE
from tf_fingerprint_ext.formats import foreign, layout
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.kinds.saved_model.saved_folder import refuse_chunked
from tf_fingerprint_ext.kinds.table import OPENED_BY_TENSORFLOW, find, kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import archives, paths, replacing
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.text import some

_MODEL_FOLDERS = frozenset({"variables", "assets", "assets.extra"})


def locate(path: PathLike) -> Place:
    """The model at `path`, which may be incomplete.

    Raises:
        FingerprintMismatchError: the path is an archive that is damaged or unsafe.
        FingerprintError: there is no model, or several, or the storage failed.
    """
    tree = tree_for(path)
    with problems_raised(tree.path):
        return place_at(tree)


def tree_for(path: PathLike) -> Tree:
    """Where a path leads for the program that would open it.

    For `link/..`, Keras and tar follow the link, where TensorFlow folds the text.
    """
    folded = paths.tree_at(path)
    if folded.local_path is None or ".." not in paths.path_text(path):
        return folded
    folder, name = paths.file_at(path)
    followed = folder.at(name)
    if followed.address == folded.address:
        return folded
    try:
        place = place_at(followed)
    except FingerprintError:
        entry = followed.entry("")
        return followed if entry and entry.kind == "file" else folded
    if place.kind in OPENED_BY_TENSORFLOW and not isinstance(place.tree, ArchiveTree):
        return folded
    return followed


def place_at(tree: Tree) -> Place:
    """As `locate`, but it may also raise ProblemError."""
    if misnamed := model_named_as_an_archive(tree):
        return misnamed
    tree, entry = archives.enter(tree)
    if isinstance(tree, ArchiveTree) and tree.address == tree.top:
        return _only_model(tree)
    children = tree.children("") if entry and entry.kind == "folder" else {}
    refuse_chunked(tree, children)
    if place := find(tree, entry, children):
        is_inside = place.name or place.tree.address != tree.address
        return _chosen_by_folder(tree, children, place) if children and is_inside else place
    if interrupted := replacing.interrupted_save(tree):
        raise ProblemError(interrupted)
    from tf_fingerprint_ext.kinds import not_a_model  # Late, as it imports every kind.

    if not _MODEL_FOLDERS.isdisjoint(children) and not not_a_model.models_inside(tree, children):
        return Place(SAVED_MODEL, tree)
    if entry and entry.kind == "file" and (unpacked := archives.unpack_by_content(tree, entry)):
        return _only_model(unpacked)
    raise not_a_model.explain(tree, entry, children)


def model_named_as_an_archive(tree: Tree) -> Place | None:
    """People rename a TFLite file to .zip to see its labels, and call a PyTorch file .pth.tar."""
    folder, name = tree.split()
    entry = tree.entry("") if archives.has_archive_name(name) else None
    if entry is None or entry.kind != "file":
        return None
    from tf_fingerprint_ext.formats.pytorch_file import is_pytorch

    window = window_of_file(folder, name, entry)
    head = window.read(0, foreign.HEAD_BYTES)
    return find(tree, entry, {}) if foreign.is_tflite(head) or is_pytorch(window, head) else None


def named_as_tflite(place: Place) -> Problem | None:
    """An export script that was given the wrong path leaves a file that no interpreter runs."""
    if place.kind in (TFLITE, CHECKPOINT) or not place.name.lower().endswith(".tflite"):
        return None
    cause = f"is {kind_of(place).title} under a .tflite name, which no interpreter can run"
    return Problem(place.name, "misnamed", cause, "Convert the model, or rename the file.")


def _chosen_by_folder(folder: Tree, children: Listing, place: Place) -> Place:
    """No rule says which of a folder's opaque models a loader takes, so it may have only one."""
    if place.kind == OPAQUE:
        from tf_fingerprint_ext.kinds.opaque.finding import steps_of_run
        from tf_fingerprint_ext.kinds.other_models import other_models

        steps = [] if place.name else steps_of_run(folder, children)
        if others := other_models(folder, place, steps):
            raise _ambiguous(folder, [_path_from(folder, place), *others], place)
    return replace(place, found_in=folder)


def _path_from(top: Tree, place: Place) -> str:
    return place.path.removeprefix(top.path).lstrip("/\\") or "."


def _ambiguous(top: Tree, names: list[str], example: Place) -> NoModelError:
    remedy = f"Give one of them, such as {example.path}, or run `tf-fingerprint scan` on it."
    return NoModelError(top.path, f"the models {some(names, 20)}", remedy, "holds")


def _only_model(archive: ArchiveTree) -> Place:
    place = replace(only_model_below(archive), found_in=archive)
    if not place.name and isinstance(place.tree, ArchiveTree):
        return replace(place, tree=replace(place.tree, path=archive.path))
    return place


def only_model_below(top: Tree) -> Place:
    """The model that comes first by `Precedence`. Raises NoModelError unless there is just one."""
    below = list(_models_below(top))
    # Earlier releases saw no opaque model, and an archive must keep the fingerprint that it had.
    parsed = [place for place in below if place.kind != OPAQUE]
    found = _whole_models(parsed) or _whole_models(_outside_opaque_folders(below))
    ranks = [kind_of(place).precedence(place) for place in found]
    first = min(ranks, default=None)
    places = [place for place, rank in zip(found, ranks, strict=True) if rank == first]
    if len(places) > 1:
        raise _ambiguous(top, [_path_from(top, place) for place in places], places[-1])
    if not places:
        raise NoModelError(top.path, "no model at any depth", "Check what was put there.", "holds")
    place = places[0]
    refuse_chunked(place.tree, place.tree.children(""))
    return place


def _outside_opaque_folders(places: Collection[Place]) -> list[Place]:
    """The fingerprint of an opaque folder covers all that is in it."""
    folders = tuple(p.tree.address + os.sep for p in places if p.kind == OPAQUE and not p.name)
    return [p for p in places if not _real_path(p.tree, p.name).startswith(folders)]


def _whole_models(found: Collection[Place]) -> list[Place]:
    """Leaves out repeats, the shards of other models, and files that hold other data."""
    places = {_real_path(place.tree, place.name): place for place in found}.values()
    shards = set()
    for place in places:
        if place.name and place.kind != CHECKPOINT:
            names = kind_of(place).list_files(place).keys() - {place.name}
            shards.update({(place.tree.address, name) for name in names})
    return [p for p in places if (p.tree.address, p.name) not in shards and kind_of(p).is_whole(p)]


def _real_path(tree: Tree, name: str) -> str:
    return os.path.realpath(os.path.join(tree.address, name))


def _models_below(top: Tree) -> Iterator[Place]:
    """Links are followed, since one can lead to a model in a folder that is not searched."""
    from tf_fingerprint_ext.kinds.checkpoint.prefixes import prefix_of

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
        whole = place is not None and not place.name and place.kind != OPAQUE
        for name, child in reversed(children.items()):
            if name in ("__MACOSX", ".git") or layout.is_clutter(name):
                continue
            if place and place.kind == CHECKPOINT and prefix_of(name) is not None:
                continue  # The state file has picked one.
            if not whole or (child.kind == "folder" and name not in layout.FOLDERS):
                pending.append((tree.at(name), child))
