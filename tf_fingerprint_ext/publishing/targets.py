"""Says what a TARGET means for a given model, and makes a finished copy appear there."""

import contextlib
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tf_fingerprint_ext.errors import AlreadyExistsError, UsageError
from tf_fingerprint_ext.fingerprint import CHECKPOINT, HDF5, KERAS
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.table import called_by_suffix
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.publishing import claiming
from tf_fingerprint_ext.publishing.copying import Copy
from tf_fingerprint_ext.storage import mlflow_uris, paths, private, staging
from tf_fingerprint_ext.storage.archives import has_archive_name
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.tree import Tree, cannot
from tf_fingerprint_ext.text import printable


@dataclass(frozen=True)
class Target:
    folder: Tree
    name: str = ""  # The model's file, prefix or archive in the folder; "" if the folder is it.
    owns_folder: bool = True  # If not, the model is one file, and the folder may hold others.
    is_archive: bool = False

    @property
    def tree(self) -> Tree:
        return self.folder.at(self.name) if self.name else self.folder

    def is_open(self) -> bool:
        """Whether nothing is there, or only what an unfinished run has written."""
        if not self.owns_folder:
            return self.folder.entry(self.name) is None
        return claiming.is_claimed(self.folder) or claiming.is_vacant(self.folder)

    def taken(self, by: str) -> AlreadyExistsError:
        path = self.folder.path if self.owns_folder else self.tree.path
        if self.owns_folder and claiming.is_claimed(self.folder):
            by = "the files of another run, which is still at work, was killed or has failed"
        remedy = "Nothing is ever overwritten, so choose another target, or remove this one"
        return AlreadyExistsError(printable(f"{path} exists already and holds {by}. {remedy}."))


def target_for(source: Place, path: PathLike) -> Target:
    tree = folder_outside(source, path)
    entry = tree.entry("")
    is_folder = paths.path_text(path).endswith(("/", os.sep)) or (entry and entry.kind == "folder")
    folder, name = tree.split()
    if not is_folder and has_archive_name(name):
        return Target(folder, name, owns_folder=False, is_archive=True)
    if not source.name or source.kind == CHECKPOINT:
        return Target(tree, source.name)
    is_one_file = len(take_snapshot(source).listing) == 1
    suffix = posixpath.splitext(source.name)[1].lower()
    if is_folder or not (called_by_suffix(name) or (suffix and name.lower().endswith(suffix))):
        return Target(tree, source.name, owns_folder=not is_one_file)
    if not is_one_file:
        cause = f"{source.path} has several files, which name each other"
        raise UsageError(printable(f"{cause}. Give a folder as the target, not {tree.path}."))
    _require_fitting_name(source, name)
    return Target(folder, name, owns_folder=False)


def _require_fitting_name(source: Place, name: str) -> None:
    """Keras picks its reader by the end of the name, and a scan tells some files by theirs."""
    if layout.is_fixed_name(name) and name != layout.TFLITE:
        cause = f"Under the name {name}, {source.path} would not be taken for a model of its own"
        raise UsageError(printable(f"{cause}. Choose another name."))
    fitting = _fitting_suffixes(source.kind, source.name)
    asked = _fitting_suffixes(source.kind, name)
    if source.name.endswith(fitting) and not (name.endswith(fitting) and asked == fitting):
        cause = f"Keras could not open {source.path} under the name {name}"
        raise UsageError(printable(f"{cause}. Choose a name that ends in just {fitting[0]}."))


def _fitting_suffixes(kind: str, name: str) -> tuple[str, ...]:
    """The suffixes under which Keras reads a file as it does under this name."""
    if kind == KERAS:
        return (".keras",)
    if kind == HDF5:
        return (".weights.h5",) if name.endswith(".weights.h5") else (".h5", ".hdf5")
    return ()


def folder_outside(source: Place, path: PathLike) -> Tree:
    """Refuses a path in the source, which must not change, and one that can only be read."""
    if mlflow_uris.is_uri(text := paths.path_text(path)):
        raise mlflow_uris.read_only(text)
    tree = paths.tree_at(path)
    inside = tree.address.replace(os.sep, "/").rstrip("/")
    if not source.name and inside.startswith(
        source.tree.address.replace(os.sep, "/").rstrip("/") + "/"
    ):
        cause = f"The target {tree.path} lies inside the model {source.path}"
        raise UsageError(printable(f"{cause}. Choose a target outside it."))
    return tree


@contextlib.contextmanager
def workspace(target: Target) -> Iterator[Path]:
    """An empty folder in which to build what goes to `target`. It is gone when the block ends."""
    destination = _renamed_to(target)
    if destination is not None:
        staging.sweep(destination.parent)
        try:
            with staging.hidden_folder(destination.parent) as folder:
                if staging.renames_at_once(folder):
                    yield folder
                    return
        except OSError as error:
            raise cannot("write", target.tree.path, error.strerror or error) from error
    with private.filling(target.tree.path) as tree:
        yield Path(tree.address)
    tree.lease.end()


def _renamed_to(target: Target) -> Path | None:
    """The name that a rename will make. A folder that exists may be a mount, so it is filled."""
    if target.folder.local_path is None:
        return None
    folder = Path(target.folder.local_path)
    if not target.owns_folder:
        return folder / target.name
    return None if folder.is_dir() else folder


def deliver(copy: Copy, target: Target) -> bool:
    """Returns False, with nothing changed, if something else has taken the target."""
    if target.folder.local_path is None or not staging.is_hidden_folder(copy.workspace):
        if target.owns_folder:
            return claiming.fill_folder(copy.files(), target.folder, copy.last)
        return claiming.add_file(copy.files(), target.folder, target.name)
    staging.flush(copy.folder)
    name = "" if target.owns_folder else target.name
    destination = Path(target.folder.local_path, name)
    return staging.put_in_place(copy.folder / name, destination, copy.workspace)
