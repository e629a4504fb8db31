"""Lets a library save beside an earlier model, and replaces that only once the new one is whole.

A file is replaced by one rename, and a folder by one exchange of two names. Where neither can be
done, as on a mount point, the files are swapped one by one. The new model then waits, whole, in a
rescue folder until the swap is over, and the file that loaders look for comes last.
"""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.storage import local, renaming, staging, tree
from tf_fingerprint_ext.storage.tree import Tree

_RESCUE = f"{tree.TEMPORARY_MARK}new-model"
_IS_A_MOUNT = (errno.EBUSY, errno.EXDEV)


@dataclass(frozen=True)
class Stage:
    """Where a save is written first."""

    folder: Path  # It holds nothing else, and is removed when the save ends.
    name: str  # As the caller spelled it, since Keras picks the format by it.

    @property
    def path(self) -> Path:
        return self.folder / self.name


def can_replace(target: Path) -> bool:
    """A device or a FIFO is written to, not replaced."""
    return not os.path.exists(target) or os.path.isfile(target) or os.path.isdir(target)


@contextlib.contextmanager
def stage_for(target: Path | None, name: str) -> Iterator[Stage]:
    """A stage on the disk of `target` if we may write there, and otherwise among temporary files.

    Raises:
        PermissionError: the target is write-protected, which a rename would not respect.
    """
    homes = []
    if target is not None:
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
        if not os.path.ismount(target):
            homes.append(target.parent)
        if os.path.isdir(target):
            homes.append(target)
    for home in homes:
        staging.sweep(home, levels=1)
    with contextlib.ExitStack() as stack:
        for home in homes:
            with contextlib.suppress(OSError):
                folder = _private_folder(home, stack)
                break
        else:
            temporary = Path(tempfile.gettempdir())
            staging.sweep(temporary, levels=1)
            folder = _private_folder(temporary, stack)
        yield Stage(folder, name)


def _private_folder(home: Path, stack: contextlib.ExitStack) -> Path:
    folder = stack.enter_context(staging.hidden_folder(home))
    with contextlib.suppress(OSError):
        folder.chmod(0o700)  # The target may be more private than the folder around it.
    return folder


def keep(stage: Stage, label: str) -> Stage:
    """Moves what was saved to a visible folder that stays. It needs no room on the disk."""
    hidden = stage.folder.parent
    kept = hidden.with_name(f"{label}-{os.urandom(4).hex()}")
    stage.folder.rename(kept)
    return Stage(kept, stage.name)


def keep_after_failure(stage: Stage, target: Path) -> Path:
    """Returns where the new model is, whole, after it could not be put in its place."""
    if stage.folder.is_dir() and os.listdir(stage.folder):
        return keep(stage, "unsaved").path
    return _rescue_of(target)


def carry_over(names: Iterable[str], target: Path, staged: Path) -> None:
    """Adds the user's own files in the target folder to the staged one, so the record has them."""
    for name in names:
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        _link_or_copy(Path(os.path.realpath(target / name)), staged / name)


def replace_files(stage: Stage, target: Path, last: str, stale: Collection[str]) -> None:
    """Puts a model that is one file, or shards and the file `last`, in the place of `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "it is a folder, and the model is a file")
    names = os.listdir(stage.folder)
    if names == [stage.name] and target.is_file() and not target.stat().st_size:
        # It holds no model, and its maker may have it open, as with a NamedTemporaryFile.
        shutil.copyfile(stage.path, target)
        return
    if names == [stage.name]:
        local.inherit_permissions(stage.path, target)
        try:
            os.replace(stage.path, target)
        except OSError as error:
            if error.errno not in _IS_A_MOUNT:
                raise
        else:
            for name in stale:
                with contextlib.suppress(OSError):
                    target.with_name(name).unlink()
            shutil.rmtree(_rescue_of(target), ignore_errors=True)
            return
    places = {name: target if name == stage.name else target.with_name(name) for name in names}
    old = [target.parent / name for name in stale]
    _swap_one_by_one(stage.folder, _rescue_of(places[last]), places, [last], old)


def replace_folder(
    stage: Stage,
    target: Path,
    last: Collection[str],
    stale: Collection[str],
    carried: Collection[str],
) -> None:
    """Puts a model that is a folder in the place of `target`.

    Args:
        stage: Its path is the new folder.
        target: A folder, or a name that is free.
        last: The files by which loaders find the model.
        stale: The files of the earlier save, which go.
        carried: The user's files, which `carry_over` has added to the new folder.
    """
    if not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):  # A rival may have taken the name.
            stage.path.rename(target)
            return
    target.mkdir(exist_ok=True)
    fresh = [name for name in _files_below(stage.path) if name not in carried]
    known = {*stale, *carried, *fresh}
    with renaming.folder_locked(target):
        if _can_exchange(stage.path, target, known) and _exchange(stage.path, target, known):
            return
        for folder, _, _ in os.walk(stage.path):
            (target / Path(folder).relative_to(stage.path)).mkdir(exist_ok=True)
        places = {name: target / name for name in fresh}
        old = [target / name for name in stale]
        _swap_one_by_one(stage.path, target / _RESCUE, places, last, old)


def _files_below(top: Path) -> list[str]:
    return [
        Path(folder, name).relative_to(top).as_posix()
        for folder, _, names in os.walk(top)
        for name in names
    ]


def _can_exchange(staged: Path, target: Path, known: Collection[str]) -> bool:
    """The folder must hold nothing that would be lost, and nobody may depend on its identity."""
    if target in staged.parents or not os.listdir(target) or target.stat().st_mode & stat.S_ISGID:
        return False
    with contextlib.suppress(OSError):
        if Path.cwd().is_relative_to(target):
            return False
    known_folders = {parent for name in known for parent in Path(name).parents}
    for folder, subfolders, files in os.walk(target):
        inner = Path(folder).relative_to(target)
        if inner not in known_folders and not (staged / inner).is_dir():
            return False
        if any(os.path.islink(os.path.join(folder, name)) for name in (*subfolders, *files)):
            return False
        if any((inner / name).as_posix() not in known for name in files):
            return False
    return True


def _exchange(staged: Path, target: Path, known: Collection[str]) -> bool:
    """Returns False, with the target as it was, where the system cannot exchange two folders."""
    for folder, _, files in os.walk(staged):
        for path in (Path(folder), *(Path(folder, name) for name in files)):
            local.inherit_permissions(path, target / path.relative_to(staged))
    if not renaming.exchange(staged, target):
        return False
    for name in _files_below(staged):
        if name not in known:  # Another program made it a moment ago.
            os.renames(staged / name, target / name)
    return True


def _swap_one_by_one(
    source: Path, rescue: Path, places: dict[str, Path], last: Collection[str], old: list[Path]
) -> None:
    """`places` has where each file of `source` goes. No mixture of old and new can be loaded."""
    waiting = _moved_to_rescue(source, rescue)
    for name in places.keys() & set(last):
        _clear(places[name])
    for path in sorted(old, key=lambda path: path.name not in last):
        path.unlink(missing_ok=True)
    for name in sorted(places, key=lambda name: name in last):
        _put(waiting / name, places[name])
    if waiting != source:
        # A rename first, so that a rescue folder is never one that is half removed.
        doomed = rescue.with_name(tree.temporary_name(""))
        rescue.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)


def _moved_to_rescue(source: Path, rescue: Path) -> Path:
    """Returns where the new model is now. Beside a mounted file there may be no room for it."""
    if not os.access(rescue.parent, os.W_OK):
        return source
    with staging.hidden_folder(rescue.parent) as hidden:
        try:
            source.rename(hidden / "new")
        except OSError:  # It is on another disk.
            shutil.copytree(source, hidden / "new")
        with contextlib.suppress(FileNotFoundError):
            rescue.rename(hidden / "older")  # Of an earlier save that was interrupted.
        (hidden / "new").rename(rescue)
    return rescue


def _clear(file: Path) -> None:
    """Makes a file unloadable. One that cannot be removed, as a mount point, is emptied."""
    try:
        file.unlink(missing_ok=True)
    except OSError:
        os.truncate(file, 0)


def _put(source: Path, target: Path) -> None:
    temporary = target.with_name(tree.temporary_name(target.name))
    try:
        _link_or_copy(source, temporary)
        local.inherit_permissions(temporary, target)
        os.replace(temporary, target)
    except OSError as error:
        if error.errno not in (*_IS_A_MOUNT, errno.EACCES, errno.EROFS) or not target.is_file():
            raise
        shutil.copyfile(source, target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _rescue_of(target: Path) -> Path:
    if os.path.isdir(target):
        return target / _RESCUE
    return target.with_name(tree.temporary_prefix(target.name) + "new-model")


def interrupted_save(model: Tree) -> Problem | None:
    """For a model that fails its check, says where the whole one is if a swap was cut short."""
    if model.local_path is None:
        return None
    path = Path(os.path.realpath(model.local_path))
    if not path.name:
        return None
    rescue = _rescue_of(path)
    if not os.path.isdir(rescue):
        return None
    cause = f"was being replaced when a save was interrupted. The new model is whole in {rescue}"
    return Problem(".", "missing", cause, "Load it from there, or save it again.")
