"""The interface that every storage implements, and the words for what can go wrong in one."""

import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from tf_fingerprint_ext.errors import (
    AlreadyExistsError,
    LimitError,
    Problem,
    ProblemError,
    StorageError,
)
from tf_fingerprint_ext.storage import temporary
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, shown_path

TEMPORARY_MARK = ".tfe-tmp-"

# Fills the whole buffer with the next bytes of a stream.
ReadInto = Callable[[memoryview], None]
Blocks = Iterable[bytes | memoryview]


class Entry(NamedTuple):
    """What a listing says of a name, with links followed. A link that leads nowhere is "broken"."""

    kind: Literal["file", "folder", "special", "broken"]
    size: int = 0
    identity: Hashable = None  # Equal for two names of one file; None if the storage cannot tell.
    version: Hashable = None  # Changes when the file is written, unless the writer hides that.
    touched: Hashable = None  # Changes at every write, but also at a chmod or a new hard link.
    is_link: bool = False

    def is_same_version(self, other: "Entry | None") -> bool:
        return other is not None and self[:4] == other[:4]


Listing = dict[str, Entry]


class Tree(Protocol):
    """A folder, or the path of a file. Names are relative, use "/", and "" is the tree itself.

    Trees are picklable. A failure of the storage raises StorageError; it never reads as absence.
    """

    @property
    def path(self) -> str:
        """As the user would write it."""

    @property
    def address(self) -> str:
        """The path or URL to give to another library, with links to folders resolved."""

    @property
    def local_path(self) -> str | None:
        """The address, if the operating system can open it."""

    @property
    def stream_bytes(self) -> int:
        """How much one stream should cover, so that opening it is a small part of its cost."""

    def at(self, name: str) -> "Tree": ...

    def split(self) -> "tuple[Tree, str]":
        """The folder around this path, and its name there."""

    def entry(self, name: str) -> Entry | None: ...

    def children(self, name: str) -> Listing:
        """What a folder holds, by bare name and in order of name."""

    def walk(self, name: str) -> Listing:
        """All but folders, at any depth below a folder, by name from the top of the tree."""

    def bulk(self) -> Listing | None:
        """All below the tree, markers of folders included, if one listing can give that."""

    def stream(
        self, name: str, entry: Entry, offset: int, size: int
    ) -> AbstractContextManager[ReadInto]:
        """Reads a range of the version that `entry` lists, or raises `changed_meanwhile`."""

    def write(self, name: str, blocks: Blocks, exclusive: bool = False) -> None:
        """Makes the file appear whole, with any folders above it, or not at all.

        Raises:
            AlreadyExistsError: the write is `exclusive` and the name is taken.
        """

    def move(self, source: str, name: str) -> None:
        """Gives a file a new name without sending its bytes again. The old name may stay too."""

    def remove(self, name: str) -> None:
        """Removes a file, if it is there."""


@dataclass(frozen=True)
class RemoteTree:
    """What all trees at a URL have in common."""

    address: str = field(repr=False)

    @property
    def path(self) -> str:
        return shown_path(self.address)

    @property
    def local_path(self) -> None:
        return None

    def bulk(self) -> Listing | None:
        return None


def join(folder: str, name: str) -> str:
    """Joins names in a tree, or a URL and a name."""
    if not folder or not name or folder.endswith("/"):
        return folder + name
    return f"{folder}/{name}"


def walk_by_folder(tree: Tree, top: str) -> Listing:
    """`Tree.walk` for a storage that lists one folder at a time."""
    listing: Listing = {}
    start = tree.entry(top)
    pending = [(top, frozenset([start.identity]))] if start and start.kind == "folder" else []
    seen = 0
    while pending:
        folder, above = pending.pop()
        children = tree.children(folder)
        seen += len(children)
        check_file_count(seen, folder)
        for child, entry in children.items():
            name = join(folder, child)
            if entry.kind != "folder":
                listing[name] = entry
            elif entry.identity is not None and entry.identity in above:
                listing[name] = Entry("broken")
            else:
                pending.append((name, above | {entry.identity}))
    return dict(sorted(listing.items()))


def check_file_count(count: int, folder: str) -> None:
    if count > limits.FILES:
        raise ProblemError(LimitError("its file count", limits.FILES).problem(folder or "."))


def stays_inside(name: str) -> bool:
    """Whether a relative name from a file stays in its folder, on any platform."""
    if "\0" in name or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        return False
    return ".." not in re.split(r"[/\\]", name)


def temporary_name(name: str) -> str:
    """A hidden name beside `name`."""
    return temporary.random_name(temporary_prefix(name))


def temporary_prefix(name: str) -> str:
    folder, _, base = name.rpartition("/")
    return join(folder, f".{base[:48]}{TEMPORARY_MARK}")  # The whole must fit a file's name.


def changed_meanwhile(name: str) -> Problem:
    remedy = "Wait until nothing is writing to the model, then try again."
    return Problem(name, "unstable", "changed while it was being read", remedy)


def not_a_file(name: str) -> Problem:
    remedy = "Replace it with a regular file."
    return Problem(name, "special", "is a FIFO, socket or device, not a regular file", remedy)


def cannot(action: str, path: str, reason: object, remedy: str = "") -> StorageError:
    if not remedy:
        remedy = "Check the path and its permissions"
        if action == "write":
            remedy += ", and free space"
    return StorageError(
        printable(f"Cannot {action} {shown_path(path)}: {str(reason).rstrip('.')}. {remedy}.")
    )


def already_exists(path: str) -> AlreadyExistsError:
    return AlreadyExistsError(printable(f"{path} exists already. Choose another name."))
