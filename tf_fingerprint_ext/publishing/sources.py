"""Says what a SOURCE of `promote` means: which model, and which files go with it."""

import os
import re
from dataclasses import dataclass, replace

from tf_fingerprint_ext.errors import NoModelError, problems_raised
from tf_fingerprint_ext.fingerprint import OPAQUE, SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.locating import locate, only_model_below, place_at, tree_for
from tf_fingerprint_ext.kinds.other_models import other_models
from tf_fingerprint_ext.kinds.table import find
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage.archives import ArchiveTree, has_archive_name
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.storage.tree import Tree, join
from tf_fingerprint_ext.text import printable, some

_VERSION = re.compile(r"\s*\+?[0-9]+\s*", re.ASCII)
LAST_VERSION = 2**63 - 1  # Serving reads a version as a signed number of 64 bits.


@dataclass(frozen=True)
class Source:
    place: Place
    folder: Tree | None = None  # A folder around the model, whose other files go with it.
    inner: str = ""  # The path from `folder` to the model's tree.
    version: str | None = None  # Its name in a base folder, or its step in an Orbax run.
    notes: tuple[str, ...] = ()

    @property
    def whole(self) -> Place:
        """All that is copied."""
        return Place(self.place.kind, self.folder) if self.folder else self.place

    def path_in_copy(self, name: str) -> str:
        """Where the model is in its new folder, if its file gets this name."""
        return join(self.inner, name)


def locate_source(path: PathLike, target: PathLike) -> Source:
    """A folder's other models do not make it ambiguous here, as the copy leaves them out."""
    try:
        place = locate(path)
    except NoModelError:
        folder = tree_for(path)
        model, has_versions = _model_of_folder(folder), bool(version_names(folder))
        is_a_file = model is not None and bool(model.name)
        if has_versions and not is_a_file:
            return _highest_version(folder)
        if model and not has_versions:
            return Source(model, folder)
        raise
    if place.found_in is None:
        return Source(place)
    if place.name:
        model = _model_of_folder(place.tree)
        return Source(place, place.tree if model and model.name == place.name else None)
    if place.kind != OPAQUE:
        return Source(place)
    # Keras loads an Orbax step only from a folder with its number.
    if not isinstance(place.tree, ArchiveTree):
        return _highest_version(place.found_in)
    step = os.path.basename(place.tree.address)
    is_step = _VERSION.fullmatch(step) and place.tree.address != place.tree.top
    if is_step and not has_archive_name(path_text(target)):
        return Source(place, version=step)
    return Source(place)


def version_names(base: Tree) -> list[str]:
    entry = base.entry("")
    children = base.children("") if entry and entry.kind == "folder" else {}
    return [name for name in children if _VERSION.fullmatch(name) and int(name) <= LAST_VERSION]


def _model_of_folder(folder: Tree) -> Place | None:
    entry = folder.entry("")
    if entry is None or entry.kind != "folder":
        return None
    with problems_raised(folder.path):
        return find(folder, entry, folder.children(""))


def _highest_version(base: Tree) -> Source:
    """A server would load that one. Taking a lower one would hide a failure behind an old model."""
    versions = version_names(base)
    version = max(versions, key=int)
    folder = base.at(version)
    with problems_raised(folder.path):
        source = _in_version(folder)
    notes = [f"The source is {source.place.path}, the highest version in its base folder."]
    others = [n for n in base.children("") if n not in versions and not layout.is_clutter(n)]
    if others:
        notes.append(f"Not copied, as they lie outside that version: {some(others)}.")
    return replace(source, version=version, notes=tuple(map(printable, notes)))


def _in_version(folder: Tree) -> Source:
    entry = folder.entry("")
    if entry is None or entry.kind != "folder":
        raise NoModelError(folder.path, "named as a version, but is no folder", "Move it away.")
    if folder.entry(layout.TFLITE) and not any(map(folder.entry, layout.GRAPHS)):
        return Source(place_at(folder.at(layout.TFLITE)), folder)
    try:
        place = place_at(folder)
    except NoModelError:
        return _only_model_in_version(folder)
    return _with_its_path(place, folder)


def _with_its_path(place: Place, folder: Tree) -> Source:
    """It goes by the paths as they were given, since a link can lead anywhere."""
    if place.tree.address == folder.address:
        return Source(place, folder)
    inner = place.tree.path.removeprefix(folder.path).replace(os.sep, "/").strip("/")
    return Source(place, folder, inner)


def _only_model_in_version(folder: Tree) -> Source:
    """Such as `model.onnx`, or Triton's `model.savedmodel`. A server may load any of several."""
    source = _with_its_path(only_model_below(folder), folder)
    place, inner = source.place, source.inner
    if place.kind == SAVED_MODEL and not inner.endswith(".savedmodel"):
        cause = "its SavedModel where no server looks for it"
        raise NoModelError(folder.path, cause, f"Give {place.path} with `--next`.", "holds")
    if others := other_models(folder, place, [] if place.name else [inner]):
        names = some([join(inner, place.name), *others])
        remedy = f"Give one of them, such as {place.path}."
        raise NoModelError(folder.path, f"the models {names}", remedy, "holds")
    return source
