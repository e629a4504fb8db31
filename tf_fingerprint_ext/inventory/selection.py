"""Decides from its name whether a scan opens a path. Opening every file would cost too much."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.kind import ModelCandidate
from tf_fingerprint_ext.kinds.opaque.names import format_by_name, is_worth_opening, unread_format
from tf_fingerprint_ext.kinds.table import called_by_suffix, kind_by_suffix
from tf_fingerprint_ext.storage.archives import has_archive_name


@dataclass(frozen=True)
class Selection:
    every_file: bool = False  # Whether to open a file whose name is not that of a model.
    also_named: frozenset[str] = frozenset()  # Otherwise, the names of such files to open.
    exclude: tuple[str, ...] = ()  # Globs.
    pickles: bool = False  # Whether a pickle may be a model.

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


_UNREADABLE = {
    "pb": "a protobuf file of no kind that we know",
    **dict.fromkeys(("7z", "rar", "tzst", "zst", "lz4"), "a kind of archive"),
}
_PICKLES = (".pkl", ".pickle", ".cloudpickle", ".joblib", ".dill")
_VAGUE = ("model", "mdl", "weights", "ckpt")


def candidates_by_name(files: Iterable[str], selection: Selection) -> dict[str, ModelCandidate]:
    found = {}
    for name in files:
        if name.startswith(".") and layout.is_clutter(name):
            continue
        if by_name := candidate_by_name(name):
            found[name] = by_name
        elif selection.pickles and name.lower().endswith(_PICKLES):
            found[name] = ModelCandidate(name, "named as a pickle", opened_as=None)
        elif selection.opens_any_content(name):
            found[name] = ModelCandidate(name, "a file", opened_as="unknown")
    return found


def is_vague(name: str) -> bool:
    """Whether any model may have this name, and so may any other file."""
    _, dot, suffix = name.lower().rpartition(".")
    return not dot or suffix in _VAGUE


def candidate_by_name(name: str) -> ModelCandidate | None:
    suffix = name.lower().rpartition(".")[2]
    if is_vague(name):
        return ModelCandidate(name, "a file", opened_as="unknown")
    if kind := kind_by_suffix(name):
        what = called_by_suffix(name) or kind.title
        return ModelCandidate(name, what, opened_as="model", kind=kind.name)
    if named := format_by_name(name):
        return ModelCandidate(name, named.value, opened_as="maybe", kind=OPAQUE)
    if suffix in _UNREADABLE:
        return ModelCandidate(name, _UNREADABLE[suffix], opened_as=None)
    if has_archive_name(name):
        return ModelCandidate(name, "an archive", opened_as="archive")
    if unread := unread_format(name):
        return ModelCandidate(name, f"named as {unread}", opened_as=None)
    if is_worth_opening(name):
        return ModelCandidate(name, "a file", opened_as="unknown")
    return None
