"""Copies a model from any storage into a folder of ours, where nobody else can change it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from tf_fingerprint_ext.errors import ProblemError, UsageError
from tf_fingerprint_ext.fingerprint import CHECKPOINT, OPAQUE
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.checkpoint import prefixes
from tf_fingerprint_ext.kinds.opaque.names import format_by_name
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.local import LocalTree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import TEMPORARY_MARK, Listing, Tree, changed_meanwhile, join
from tf_fingerprint_ext.text import printable


@dataclass(frozen=True)
class Copy:
    workspace: Path
    folder: Path  # All that goes to the target.
    place: Place  # The model in it, which goes by the source's path in messages.
    left_out: tuple[str, ...] = ()
    inner: str = ""  # The path from `folder` to the model's tree.

    def files(self) -> Snapshot:
        tree = LocalTree(str(self.folder), str(self.folder))
        return Snapshot(tree, tree.walk(""))

    @property
    def last(self) -> list[str]:
        names = [join(self.inner, name) for name in kind_of(self.place).entry_files(self.place)]
        listing = self.files().listing
        return [name for name in names if name in listing]

    def packed(self, name: str) -> "Copy":
        from tf_fingerprint_ext.storage import packing  # Late, since start-up time counts.

        folder = self.workspace / "packed"
        folder.mkdir()
        packing.pack(self.folder, folder / name)
        return replace(self, folder=folder)


def entry_files(place: Place, names: Collection[str]) -> list[str]:
    return [name for name in kind_of(place).entry_files(place) if name in names]


def list_everything(place: Place) -> Listing:
    """All in a model's folder, or else the model's own files in a folder that it shares."""
    listing = kind_of(place).list_files(place) if place.name else place.tree.walk("")
    return {name: entry for name, entry in listing.items() if TEMPORARY_MARK not in name}


def copy_model(
    source: Place,
    workspace: Path,
    name: str,
    whole_archive: bool,
    tidy: bool = False,
    around: tuple[Place, str] | None = None,
) -> Copy:
    """`name` is the copy's name, if it is a file. `whole_archive` keeps an archive's layout.

    With `tidy`, what file managers leave behind is not copied. `around` is a folder to copy whole,
    and the path from it to the model's tree.
    """
    keeps_archive = whole_archive and isinstance(source.tree, ArchiveTree)
    top, inner = around or (source, "")
    if keeps_archive:
        top, inner = _archive_around(source)
    _require_same_suffix(source, name)
    listing = list_everything(top)
    _refuse_unusable(source)
    skipped = {n for n, entry in listing.items() if entry.kind != "file"}
    if source.kind == CHECKPOINT and not keeps_archive:
        skipped.update(_other_checkpoints(source, inner, listing))
    if tidy:
        skipped.update(n for n in listing if layout.is_clutter(n) or n.startswith("__MACOSX/"))
    folder = workspace / "files"
    folder.mkdir()
    Snapshot(top.tree, listing).copy_to(str(folder), [n for n in listing if n not in skipped])
    _require_unchanged(top, listing, skipped)
    if not source.name:
        _keep_empty_folders(source.tree, folder / inner)
    elif name != source.name:
        (folder / inner / source.name).rename(folder / inner / name)
    if source.kind == CHECKPOINT and not keeps_archive:
        # The source's own state file names other checkpoints too, often by an absolute path.
        (folder / inner / prefixes.STATE).write_bytes(prefixes.state_file_for(name))
    place = Place(source.kind, LocalTree(source.tree.path, str(folder / inner)), name)
    return Copy(workspace, folder, place, tuple(sorted(skipped)), inner)


def _other_checkpoints(source: Place, inner: str, listing: Listing) -> list[str]:
    """The check of the copy would take them out, and a training run can have many."""
    own = {join(inner, name) for name in kind_of(source).list_files(source)}
    beside = [name for name in listing if name.rpartition("/")[0] == inner and name not in own]
    return [name for name in beside if prefixes.prefix_of(name) is not None]


def _require_same_suffix(source: Place, name: str) -> None:
    """Loaders and scans tell some opaque formats by the end of the name alone."""
    suffix = Path(source.name).suffix.lower()
    if source.kind == OPAQUE and format_by_name(source.name) and not name.lower().endswith(suffix):
        cause = f"Under the name {name}, {source.path} would be taken for another format"
        raise UsageError(printable(f"{cause}. Choose a name that ends in {suffix}."))


def _archive_around(source: Place) -> tuple[Place, str]:
    """All of the archive that the model came from, and the model's folder in it."""
    tree = source.tree
    if not isinstance(tree, ArchiveTree):
        return source, ""
    inner = Path(tree.address).relative_to(tree.top).as_posix()
    return Place(source.kind, replace(tree, address=tree.top)), "" if inner == "." else inner


def _refuse_unusable(source: Place) -> None:
    """A dangling link or a FIFO cannot be copied, so the copy would not show the fault."""
    kind = kind_of(source)
    files = Snapshot(source.tree, kind.list_files(source))
    for name, entry in files.listing.items():
        if (
            entry.kind != "file"
            and kind.needs(name, entry)
            and (problem := damage.unusable(files, name))
        ):
            raise ProblemError(problem)


def _require_unchanged(source: Place, before: Listing, skipped: Collection[str]) -> None:
    now = list_everything(source)
    for name in sorted((before.keys() | now.keys()) - set(skipped)):
        if name not in before or not before[name].is_same_version(now.get(name)):
            raise ProblemError(changed_meanwhile(name))


def _keep_empty_folders(source: Tree, folder: Path) -> None:
    """TensorFlow makes `assets` and `variables` even when it has nothing to put there."""
    children = source.children("")
    for name in layout.FOLDERS:
        if name in children and children[name].kind == "folder":
            (folder / name).mkdir(exist_ok=True)
