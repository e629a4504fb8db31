"""Decides from its name whether a scan opens a path. Opening every file would cost too much."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.table import called_by_suffix, kind_by_suffix
from tf_fingerprint_ext.storage.archives import has_archive_name


@dataclass(frozen=True)
class Selection:
    every_file: bool = False  # Whether to open a file whose name is not that of a model.
    also_named: frozenset[str] = frozenset()  # Otherwise, the names of such files to open.
    exclude: tuple[str, ...] = ()  # Globs.

    def opens_any_content(self, name: str) -> bool:
        return self.every_file or name in self.also_named

    def excludes(self, path: str) -> bool:
        """A glob matches a path from the root, or one name in it. A folder's files go with it."""
        names = path.split("/")
        for glob in self.exclude:
            glob = glob.removeprefix("./").rstrip("/")
            for depth, name in enumerate(names, start=1):
                if fnmatchcase(name, glob) or fnmatchcase("/".join(names[:depth]), glob):
                    return True
        return False


BY_NAME = Selection()
EVERY_FILE = Selection(every_file=True)


# A "place" is known to be a model's. An "unknown" is a model only if its first bytes say so.
OpenedAs = Literal["place", "model", "unknown", "archive"]


class Guess(NamedTuple):
    name: str  # As in `Place`.
    what: str  # For the user.
    opened_as: OpenedAs | None  # None if we cannot read it.
    kind: str = ""  # Of a "place", or the one that a "model" is named as.
    candidates: tuple[str, ...] | None = None  # Of a "place".


_UNREADABLE = {
    suffix: what
    for suffixes, what in [
        ("onnx", "named as an ONNX model"),
        ("safetensors", "named as a safetensors file"),
        ("pt pth", "named as a PyTorch file"),
        ("pb", "a protobuf file of no kind that we know"),
        ("7z rar tzst zst lz4", "a kind of archive"),
    ]
    for suffix in suffixes.split()
}
_VAGUE = ("model", "mdl", "weights", "ckpt")


def guesses(files: Iterable[str], selection: Selection) -> dict[str, Guess]:
    found = {}
    for name in files:
        if name.startswith(".") and layout.is_clutter(name):
            continue
        if by_name := guess(name):
            found[name] = by_name
        elif selection.opens_any_content(name):
            found[name] = Guess(name, "a file", "unknown")
    return found


def guess(name: str) -> Guess | None:
    _, dot, suffix = name.lower().rpartition(".")
    if not dot or suffix in _VAGUE:
        return Guess(name, "a file", "unknown")
    if kind := kind_by_suffix(name):
        return Guess(name, called_by_suffix(name) or kind.title, "model", kind.name)
    if suffix == "bin" and name.startswith("pytorch_model"):
        suffix = "pt"
    if suffix in _UNREADABLE:
        return Guess(name, _UNREADABLE[suffix], None)
    return Guess(name, "an archive", "archive") if has_archive_name(name) else None
