"""The pre-commit hook for a lock file. Its arguments are those of `scan --check`.

pre-commit hides unstaged changes, but not untracked files. So a scan alone would pass a commit
whose lock file lists a model that the commit lacks.
"""

import os
import subprocess
import sys
from pathlib import Path

from tf_fingerprint_ext.cli.main import main
from tf_fingerprint_ext.cli.output import FAILED, FINE, Output
from tf_fingerprint_ext.inventory.locking import read_lock
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.text import some


def check(arguments: list[str]) -> int:
    code = main(["scan", "--check", *arguments])
    if code != FINE:
        return code
    lock, root = arguments[:2]
    files = [Path(lock)]
    for path in read_lock(lock):
        files += _files_of(Path(root, path))
    if untracked := _untracked(files):
        message = f"{lock} needs files that are not in the commit: {some(untracked, 10)}."
        Output(as_json=False).error(f"{message} Run `git add`, or lock the tree without them.")
        return FAILED
    return FINE


def _files_of(model: Path) -> list[Path]:
    if not model.exists():  # It is a checkpoint's prefix, or lies in an archive.
        archive = next((parent for parent in model.parents if parent.is_file()), None)
        return [archive] if archive else list(model.parent.glob(f"{model.name}.*"))
    if model.is_file():
        return [model]
    place = locate(model)
    listing = take_snapshot(place).listing
    return [model / name for name, entry in listing.items() if kind_of(place).needs(name, entry)]


def _untracked(files: list[Path]) -> list[str]:
    """DVC keeps its models out of Git by ignoring them."""
    command = ["git", "ls-files", "-z", "--others"]
    if os.path.isdir(".dvc"):
        command.append("--exclude-standard")
    others = set(os.fsdecode(subprocess.check_output(command)).split("\0"))
    return sorted(others.intersection(Path(os.path.relpath(file)).as_posix() for file in files))


if __name__ == "__main__":
    sys.exit(check(sys.argv[1:]))
