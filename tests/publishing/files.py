"""Helpers that look at what is on a disk."""

import shutil

from tests.support import RELEASE


def contents(path):
    """The bytes of each file, hidden ones too, by its name below `path`."""
    if path.is_file():
        return {"": path.read_bytes()}
    files = (file for file in sorted(path.rglob("*")) if file.is_file())
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def released(name, to):
    """A copy of a model that release 1.0 recorded."""
    return shutil.copytree(RELEASE / "models" / name, to)
