"""Finds the models in a folder or an archive that one model's fingerprint leaves out."""

import os
from collections.abc import Iterable

from tf_fingerprint_ext.errors import ProblemError
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.opaque import names
from tf_fingerprint_ext.kinds.table import find, kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, join


def other_models(top: Tree, model: Place, skipped: Iterable[str] = ()) -> list[str]:
    """Their paths from `top`. It opens each file but the model's own, and those in `skipped`."""
    seen = _needed_files(model)
    seen.update(os.path.realpath(top.at(name).address) for name in skipped)
    found = []
    pending = [("", Entry("folder"))]
    while pending:
        path, entry = pending.pop()
        tree = top.at(path)
        if os.path.realpath(tree.address) in seen:
            continue
        children = tree.children("") if entry.kind == "folder" else {}
        new_files = _files_of_model_at(tree, entry, children) - seen
        if new_files:
            found.append(path or ".")
        seen |= {os.path.realpath(tree.address), *new_files}
        for name, child in reversed(children.items()):
            if name not in ("__MACOSX", ".git") and not layout.is_clutter(name):
                pending.append((join(path, name), child))
    return found


def _files_of_model_at(tree: Tree, entry: Entry, children: Listing) -> set[str]:
    if entry.kind == "file" and names.unread_format(tree.split()[1]):
        return {os.path.realpath(tree.address)}
    try:
        place = find(tree, entry, children)
        if place is None or not kind_of(place).is_whole(place):
            return set()
        return _needed_files(place)
    except ProblemError:  # A damaged model counts too.
        return {os.path.realpath(tree.address)}


def _needed_files(place: Place) -> set[str]:
    kind = kind_of(place)
    needed = [name for name, entry in kind.list_files(place).items() if kind.needs(name, entry)]
    return {os.path.realpath(place.tree.at(name).address) for name in needed}
