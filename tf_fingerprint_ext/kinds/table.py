"""The table of kinds. The first that finds a model at a path decides what it is."""

import functools
import importlib
from collections.abc import Iterator

from tf_fingerprint_ext.fingerprint import (
    CHECKPOINT,
    GRAPH_DEF,
    HDF5,
    KERAS,
    OPAQUE,
    SAVED_MODEL,
    TFLITE,
)
from tf_fingerprint_ext.kinds.kind import Kind
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.text import either

# For each name, the module that has its `KIND`. None is imported until it is asked.
KINDS = {
    name: f"{__package__}.{name}"
    for name in (SAVED_MODEL, KERAS, HDF5, CHECKPOINT, TFLITE, GRAPH_DEF, OPAQUE)
}
# TensorFlow's file systems open these. The other kinds are opened as any file is.
OPENED_BY_TENSORFLOW = (SAVED_MODEL, CHECKPOINT)


def kind_named(name: str) -> Kind:
    kind: Kind = importlib.import_module(KINDS[name]).KIND
    return kind


def kind_of(place: Place) -> Kind:
    return kind_named(place.kind)


def all_kinds() -> Iterator[Kind]:
    return map(kind_named, KINDS)


def find(tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
    """The model of any kind that is right at this path, if there is one."""
    return next(filter(None, (kind.find(tree, entry, children) for kind in all_kinds())), None)


def any_kind() -> str:
    others = [kind.title for kind in all_kinds() if kind.name != SAVED_MODEL]
    return either(["the folder that holds saved_model.pb", *others])


def called_by_suffix(name: str) -> str | None:
    """What a file with this name would be, if the name is one of a kind's."""
    kind = kind_by_suffix(name)
    if kind is None:
        return None
    return next(what for end, what in kind.suffixes.items() if name.lower().endswith(end))


def kind_by_suffix(name: str) -> Kind | None:
    suffixes, folded = _suffixes(tuple(KINDS)), name.lower()
    if not folded.endswith(tuple(suffixes)):
        return None
    return next(kind for suffix, kind in suffixes.items() if folded.endswith(suffix))


@functools.cache
def _suffixes(names: tuple[str, ...]) -> dict[str, Kind]:
    return {suffix: kind for kind in map(kind_named, names) for suffix in kind.suffixes}
