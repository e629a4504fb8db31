"""Builds files in a hidden folder on the target's own disk, and then renames them into place.

Serving takes any numbered folder for a version, and Triton any visible folder for a model. So not
even a missing parent is made in the open: it is built here too, and appears with the model in it.
"""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from tf_fingerprint_ext.storage import renaming, temporary, tree
from tf_fingerprint_ext.support import workers

_PREFIX = tree.temporary_prefix("staging")
# As in Triton's NAME/1/model.savedmodel, where an earlier run may have lacked all of the parents.
_LEVELS_SWEPT = 4


@contextlib.contextmanager
def hidden_folder(near: Path) -> Iterator[Path]:
    """An empty folder inside `near`, or inside the closest folder above it that exists."""
    home = next(folder for folder in (near, *near.parents) if os.path.lexists(folder))
    folder = temporary.new_folder(home, _PREFIX)
    try:
        yield folder.path
    finally:
        folder.release()


def renames_at_once(hidden: Path) -> bool:
    """A mounted bucket renames a folder file by file. It is known by its lack of hard links."""
    trial = hidden.with_name("trial")
    trial.touch()
    return sys.platform == "win32" or renaming.link(trial, hidden.with_name("link"))


def is_hidden_folder(folder: Path) -> bool:
    return folder.parent.name.startswith(_PREFIX)


def sweep(near: Path, levels: int = _LEVELS_SWEPT) -> None:
    """Removes the hidden folders that killed runs left in `near` and just above it."""
    for folder in [near, *near.parents][:levels]:
        temporary.sweep(folder, _PREFIX)


@contextlib.contextmanager
def flushing(folder: Path) -> Iterator[None]:
    """Writes the files in `folder` through to the disk while the block runs."""
    with workers.thread_pool() as threads:
        job = threads.start(partial(_flush_listed, list(os.walk(folder))))
        yield
        job.result()


def flush(top: Path) -> None:
    _flush_listed(os.walk(top))


def _flush_listed(listed: Iterable[tuple[str, list[str], list[str]]]) -> None:
    for folder, _, names in listed:
        for name in names:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                _sync_file(Path(folder, name))
        _sync_folder(Path(folder))


def _sync_file(path: Path) -> None:
    # Windows needs the right to write, and in text mode it would cut off a final 0x1A byte.
    with open(path, "r+b") as file:
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def put_in_place(staged: Path, target: Path, hidden: Path) -> bool:
    """Moves a file or folder out of `hidden`, or returns False if its new name is taken."""
    wrapper = hidden.with_name(f"parents-{os.urandom(4).hex()}")
    steps = [*reversed(target.parents), target]
    missing = [path for path in steps[:-1] if not os.path.lexists(path)] + [target]
    inner = wrapper / target.relative_to(missing[0].parent)
    wrapper.mkdir()
    inner.parent.mkdir(parents=True, exist_ok=True)
    staged.rename(inner)
    for folder in inner.parents[: len(missing)]:
        _sync_folder(folder)
    for path in missing:  # A rival may have made some of the parents by now.
        if renaming.rename_if_free(wrapper / path.relative_to(missing[0].parent), path):
            _sync_folder(path.parent)
            return True
    inner.rename(staged)
    return False
