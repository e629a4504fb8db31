"""A tree in a tar or zip archive. It is unpacked, with care, into a private folder."""

import contextlib
import os
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tf_fingerprint_ext.errors import LimitError, Problem, ProblemError
from tf_fingerprint_ext.storage import failed_downloads, private, tree
from tf_fingerprint_ext.storage.members import Member, refusal, too_large
from tf_fingerprint_ext.storage.private import PrivateTree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Blocks, Entry, Tree
from tf_fingerprint_ext.support import limits, workers
from tf_fingerprint_ext.text import printable

_SUFFIX = r"\.(tar|tgz|tbz2?|txz|zip|tar\.(gz|bz2|xz))"
_NAME = re.compile(_SUFFIX + "$", re.IGNORECASE)
_NAME_ON_THE_WAY = re.compile(_SUFFIX + r"($|[/\\])", re.IGNORECASE)
_HEAD_BYTES = 512
_NEVER_CHANGED = "Unpack it, record the model's folder, and pack it again"


def has_archive_name(name: str) -> bool:
    return _NAME.search(name) is not None


@dataclass(frozen=True)
class ArchiveTree(PrivateTree):
    source: tuple[Tree, str]  # The folder that holds the archive, and its name there.
    top: str  # The private folder.

    def write(self, name: str, blocks: Blocks, exclusive: bool = False) -> None:
        raise tree.cannot("write", self._shown(name), "it is in an archive", _NEVER_CHANGED)

    def remove(self, name: str) -> None:
        raise tree.cannot("remove", self._shown(name), "it is in an archive", _NEVER_CHANGED)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has no claim on our private folder, so it unpacks its own."""
        return _unpack_again, (*self.source, os.path.relpath(self.address, self.top))


def enter(path: Tree) -> tuple[Tree, Entry | None]:
    """The path and what is there. An archive on the way, or at its end, counts as a folder."""
    entry = path.entry("")
    folder, name = path.split()
    found, inner = entry, ""
    while found is None and name and _NAME_ON_THE_WAY.search(folder.address):
        inner = tree.join(name, inner)
        folder, name = folder.split()
        found = folder.entry(name)
    if found is None or found.kind != "file" or not has_archive_name(name):
        return path, entry
    if not tree.stays_inside(inner):
        return path, None
    inside = replace(unpack(folder, name, found).at(inner), path=path.path)
    return inside, inside.entry("")


def unpack_by_content(path: Tree, entry: Entry) -> ArchiveTree | None:
    """For a file whose name does not say that it is an archive."""
    folder, name = path.split()
    is_archive = _format_by_content(Snapshot(folder, {name: entry}), name)
    return unpack(folder, name, entry) if is_archive else None


def _format_by_content(files: Snapshot, name: str) -> str | None:
    return format_of(files.read(name, 0, min(files.listing[name].size, _HEAD_BYTES)))


def format_of(head: bytes) -> str | None:
    """The kind of archive that begins with these bytes, if any."""
    if head[257:262] == b"ustar" or head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")):
        return "tar"
    return "zip" if head.startswith(b"PK\3\4") else None


@contextlib.contextmanager
def read_members(files: Snapshot, name: str, most_bytes: int) -> Iterator[Iterator[Member]]:
    """One file can be both tar and zip. Its name decides, as it decides which tool people use."""
    from tf_fingerprint_ext.storage import tar_members, zip_members  # Start-up time counts.

    suffix = _NAME.search(name)
    is_zip = suffix[1].lower() == "zip" if suffix else _format_by_content(files, name) == "zip"
    members = (zip_members.read if is_zip else tar_members.read)(files, name, most_bytes)
    damage: tuple[type[Exception], ...] = (
        OSError,
        RecursionError,
        EOFError,
        ValueError,
        *tar_members.DAMAGE,
        *zip_members.DAMAGE,
        getattr(sys.modules.get("lzma"), "LZMAError", OSError),  # `zipfile` imports it, if it can.
    )
    try:
        with contextlib.closing(members):
            yield members
    except damage as error:
        if isinstance(error, OSError) and error.errno is not None:  # The disk, not the archive.
            raise
        head = files.read(name, 0, min(files.listing[name].size, failed_downloads.HEAD_BYTES))
        if problem := failed_downloads.lfs_pointer(name, head) or failed_downloads.web_page(
            name, head
        ):
            raise ProblemError(problem) from None
        is_cut = isinstance(error, EOFError) or "end of data" in str(error)
        doubt = "" if is_cut else f", corrupt or no {'zip' if is_zip else 'tar'} archive"
        cause = f"is truncated{doubt} ({printable(str(error))})"
        raise ProblemError(Problem(name, "truncated" if is_cut else "corrupt", cause)) from error


def _unpack_again(folder: Tree, name: str, inner: str) -> Tree:
    entry = folder.entry(name)
    if entry is None:
        raise ProblemError(tree.changed_meanwhile(name))
    return unpack(folder, name, entry).at("" if inner == "." else inner)


def unpack(folder: Tree, name: str, entry: Entry) -> ArchiveTree:
    """Raises ProblemError for an archive that is damaged, unsafe or past a limit."""
    most = limits.most_expanded(entry.size)
    with private.filling(folder.at(name).path) as target:
        writer = _Writer(target.address, name, most)
        with read_members(Snapshot(folder, {name: entry}), name, most) as members:
            for member in members:
                writer.add(member)
        writer.make_links()
        if not entry.is_same_version(folder.entry(name)):
            raise ProblemError(tree.changed_meanwhile(name))
    return ArchiveTree(target.path, target.address, target.lease, (folder, name), target.address)


class _Writer:
    """Makes links last, so that no file or folder is ever written through one."""

    def __init__(self, top: str, archive: str, most_bytes: int) -> None:
        self._top, self._archive, self._most_bytes = top, archive, most_bytes
        self._bytes = self._members = 0
        self._links: list[tuple[str, Member]] = []

    def _refusal(self, member: Member, what: str, kind: str = "unsafe-name") -> ProblemError:
        return refusal(self._archive, member.name, what, kind)

    def _path(self, name: str, member: Member) -> str:
        if not tree.stays_inside(name):
            raise self._refusal(member, "leads out of the archive")
        return os.path.normpath(os.path.join(self._top, posixpath.normpath(name)))

    def add(self, member: Member) -> None:
        self._members += 1
        if self._members > limits.FILES:
            raise ProblemError(LimitError("its file count", limits.FILES).problem(self._archive))
        path = self._path(member.name, member)
        if member.kind == "special":
            raise self._refusal(member, "is a FIFO or a device", "special")
        try:
            os.makedirs(path if member.kind == "folder" else os.path.dirname(path), exist_ok=True)
            if member.kind == "link":
                self._links.append((path, member))
            elif member.kind == "hard link":
                self._link_hard(path, member)
            elif member.kind == "file":
                self._write(path, member)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise self._refusal(member, "is in the archive twice") from None

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > self._most_bytes:
            raise too_large(self._archive, self._most_bytes)

    def _write(self, path: str, member: Member) -> None:
        self._spend(member.size)
        with open(path, "xb") as file:
            for block in member.blocks:
                workers.stop_if_asked()
                file.write(block)

    def _link_hard(self, path: str, member: Member) -> None:
        source = self._path(member.target, member)
        if not os.path.isfile(source):
            raise self._refusal(member, "is a hard link to no file in the archive")
        self._spend(os.path.getsize(source))
        os.link(source, path)

    def make_links(self) -> None:
        for path, member in self._links:
            if not member.target or "\0" in member.target or os.path.isabs(member.target):
                raise self._refusal(member, "is a link that leads out of the archive")
            try:
                os.symlink(member.target, path)
            except FileExistsError:
                raise self._refusal(member, "is in the archive twice") from None
        for path, member in self._links:
            if os.path.commonpath([self._top, os.path.realpath(path)]) != self._top:
                raise self._refusal(member, "is a link that leads out of the archive")
