"""What TensorFlow Serving would make of the folders in a base folder."""

import re
from collections.abc import Collection

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.inventory.results import Note
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.text import quoted, some

TRITON_FOLDER = "model.savedmodel"
NO_GRAPH = Problem(
    layout.GRAPH,
    "missing",
    "is missing, so this version is incomplete, and a server would still try to load it",
    "Copy the model again from its source, or remove the folder.",
)
_PARTLY_COPIED = (layout.GRAPH, layout.RECORD, layout.KERAS_METADATA)  # As in saved_model.pb.part.
_LIKE_A_VERSION = re.compile(r"(v|ver|version)?[-_ ]?[0-9]+([-_.][0-9]+)*", re.IGNORECASE)


def is_version(name: str) -> bool:
    return name.isascii() and name.isdigit()


def is_remnant(children: Listing) -> bool:
    """Whether a version folder without a graph is a broken copy, and not something else."""
    folders = {name for name, entry in children.items() if entry.kind == "folder"}
    if folders:
        return TRITON_FOLDER not in folders and not folders.isdisjoint(layout.FOLDERS)
    if any(part in name for name in children for part in _PARTLY_COPIED):
        return True
    return all(name.startswith(".") or layout.is_clutter(name) for name in children)


def no_model_note(path: str) -> Note:
    return Note(
        f"{quoted(path)} is numbered like a version, but is no SavedModel. TensorFlow Serving "
        "would try to load it."
    )


def ignored_note(base: str, models: Collection[str]) -> Note | None:
    """`models` are the names of the SavedModels in `base`, without links such as `latest`."""
    has_versions = any(map(is_version, models))
    ignored = [
        quoted(f"{base}/{name}" if base else name)
        for name in models
        if not is_version(name) and (has_versions or _LIKE_A_VERSION.fullmatch(name))
    ]
    if not ignored:
        return None
    return Note(
        f"TensorFlow Serving would ignore {some(ignored)}, as it takes only whole numbers for "
        "versions."
    )
