"""Holds the assets that a graph names against the files that are there."""

import posixpath
from collections.abc import Collection, Iterator

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.formats import layout, saved_model
from tf_fingerprint_ext.models.contents import Contents
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import stays_inside
from tf_fingerprint_ext.support.text import quoted


def _folders_above(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def is_named(name: str, named: Collection[str]) -> bool:
    """Whether the graph names this file, or a folder that holds it."""
    return name in named or any(folder in named for folder in _folders_above(name))


def with_named_assets(
    contents: Contents, proto: view.SavedModel
) -> tuple[Contents, frozenset[str]]:
    """Makes the ID need each asset that the graph names, and returns those names too."""
    named, problems = set(), []
    for asset in (asset for meta in proto.meta_graphs for asset in saved_model.asset_files(meta)):
        name = layout.from_bytes(asset.filename)
        if stays_inside(name):
            named.add(posixpath.normpath(layout.ASSETS + name))
        else:
            cause = f"names the asset {quoted(name)}, which leads out of the model's folder"
            remedy = "Do not load it. Export the model again with its assets inside."
            problems.append(Problem(contents.graph_name, "unsafe-name", cause, remedy))
    snapshot = contents.snapshot
    folders = {folder for name in snapshot.listing for folder in _folders_above(name)}
    needed = _as_listed(snapshot, sorted(named - folders))
    return contents.with_problems(problems).with_needed(needed), frozenset(named.union(needed))


def _as_listed(snapshot: Snapshot, names: list[str]) -> list[str]:
    """A disk may open a name in another letter case or Unicode form than it lists."""
    if all(name in snapshot.listing for name in names):
        return names
    listed = {
        entry.identity: name
        for name, entry in snapshot.listing.items()
        if name.startswith(layout.ASSETS) and entry.identity is not None
    }
    found = []
    for name in names:
        entry = None if name in snapshot.listing or not listed else snapshot.tree.entry(name)
        found.append(listed.get(entry.identity, name) if entry else name)
    return found
