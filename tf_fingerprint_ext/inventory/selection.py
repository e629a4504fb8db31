"""Which paths under its root a scan opens."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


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
