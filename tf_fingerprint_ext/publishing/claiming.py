"""Fills a folder that cannot be renamed into place, such as one on an object store.

The file that loaders look for goes last, after the others have been read back. No file is ever
overwritten. Two small markers, written only if absent, settle who may write at all:

- The claim names the exact files. A run with other files must go elsewhere. A run with the same
  files may join in, which is how the work of a killed run gets finished.
- The verdict is written either by the first run that joins, or by the claimant when it fails. Only
  in the second case may the claimant remove its files, as nobody else is counting on them.

A server gives up on a numbered folder that stays incomplete. So large files are sent and read back
under hidden names beside it, before it exists, and are then moved within the store.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from tf_fingerprint_ext.errors import (
    AlreadyExistsError,
    FingerprintError,
    ProblemError,
    StorageError,
)
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.hashing import digest_stream
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Blocks, Tree, cannot, temporary_name, temporary_prefix
from tf_fingerprint_ext.support import workers

# These are the names of temporary files, which no reader takes for a part of a model.
_CLAIM, _VERDICT = (temporary_prefix("promotion") + end for end in "cd")
_JOINED, _ABANDONED = b"joined\n", b"abandoned\n"
_MOST_MARKER_BYTES = 128
_LARGE_BYTES = 2**22


def file_digests(files: Snapshot) -> dict[str, bytes]:
    digests = workers.run_all([partial(_digest, files, name) for name in files.listing])
    return dict(zip(files.listing, digests, strict=True))


def is_claimed(folder: Tree) -> bool:
    """Whether a run is filling the folder, or was killed while it did."""
    return folder.entry(_CLAIM) is not None


def is_vacant(folder: Tree) -> bool:
    entry = folder.entry("")
    if entry is None or entry.kind != "folder":
        return entry is None
    return all(map(layout.is_clutter, folder.walk("")))


def fill_folder(files: Snapshot, folder: Tree, last: Sequence[str]) -> bool:
    """Returns False, with nothing of ours left, if something else is there or on its way.

    `last` has the file that makes the model visible, and then any that must not be seen before it.
    """
    digests = file_digests(files)
    if not is_vacant(folder) and _marker(folder, _CLAIM) != _ticket(digests):
        return False
    with _sent_ahead(files, folder, digests) as ahead:
        return _fill(files, folder, last, digests, ahead)


@contextlib.contextmanager
def _sent_ahead(
    files: Snapshot, folder: Tree, digests: Mapping[str, bytes]
) -> Iterator[dict[str, str]]:
    """Yields the hidden name of each file that now lies beside the folder."""
    base, version = folder.split()
    is_new_version = version.isdigit() and folder.entry("") is None
    large = [n for n, e in files.listing.items() if is_new_version and e.size >= _LARGE_BYTES]
    hidden, arrived = {name: temporary_name(version) for name in large}, {}
    try:
        with contextlib.suppress(StorageError):  # A writer may have rights in the folder alone.
            for name in large:
                base.write(hidden[name], files.blocks(name))
                _read_back(base, hidden[name], digests[name])
                arrived[name] = hidden[name]
        yield arrived
    finally:
        for name in hidden.values():
            with contextlib.suppress(FingerprintError):
                base.remove(name)


def _fill(
    files: Snapshot,
    folder: Tree,
    last: Sequence[str],
    digests: Mapping[str, bytes],
    ahead: Mapping[str, str],
) -> bool:
    def put(name: str) -> None:
        if is_claimant or folder.entry(name) is None:
            ours.append(name)  # A write that fails may still have arrived.
            if name in ahead:
                base.move(ahead[name], f"{version}/{name}")
                if (moved := folder.entry(name)) and moved.size == files.listing[name].size:
                    return
            elif not _create(folder, name, files.blocks(name)):
                ours.pop()
        _read_back(folder, name, digests[name])

    base, version = folder.split()
    ticket = _ticket(digests)
    is_claimant = _create(folder, _CLAIM, [ticket])
    if not is_claimant and not _join(folder, ticket):
        return False
    ours: list[str] = []
    try:
        # A rival may have finished, and given up its claim, since we looked.
        if is_claimant and not is_vacant(folder) and _release(folder, ours):
            return False
        for name in digests:
            if name not in last:
                put(name)
    except BaseException:
        if is_claimant:
            with contextlib.suppress(FingerprintError):
                _release(folder, ours)
        raise
    for name in last:  # From here on a server may be reading, so the rest is not taken back.
        put(name)
    _clear_markers(folder)
    return True


def add_file(files: Snapshot, folder: Tree, name: str) -> bool:
    """One file needs no claim, as it appears whole. Returns False if its name is taken."""
    if folder.entry(name) is not None or not _create(folder, name, files.blocks(name)):
        return False
    _read_back(folder, name, _digest(files, name))
    return True


def _digest(files: Snapshot, name: str) -> bytes:
    return digest_stream(files.blocks(name))


def _ticket(digests: Mapping[str, bytes]) -> bytes:
    files = sorted((layout.to_bytes(name), found) for name, found in digests.items())
    return digest("claim", files).hex().encode() + b"\n"


def _create(folder: Tree, name: str, blocks: Blocks) -> bool:
    try:
        folder.write(name, blocks, exclusive=True)
    except AlreadyExistsError:
        return False
    return True


def _marker(folder: Tree, name: str) -> bytes | None:
    entry = folder.entry(name)
    if entry is None or entry.kind != "file" or entry.size > _MOST_MARKER_BYTES:
        return None
    try:
        return Snapshot(folder, {name: entry}).read(name)
    except ProblemError:  # It went while we were reading it.
        return None


def _join(folder: Tree, ticket: bytes) -> bool:
    if _marker(folder, _CLAIM) != ticket:
        return False
    _create(folder, _VERDICT, [_JOINED])
    if _marker(folder, _VERDICT) != _JOINED:
        return False
    claim = _marker(folder, _CLAIM)
    if claim is None:  # The claimant has finished or given up, so our verdict is about nothing.
        folder.remove(_VERDICT)
    return claim == ticket


def _read_back(folder: Tree, name: str, written: bytes) -> None:
    entry = folder.entry(name)
    if entry is None or _digest(Snapshot(folder, {name: entry}), name) != written:
        remedy = "Make sure that nothing else writes there, delete what is left, and try again"
        reason = "it does not read back as it was written"
        raise cannot("write", folder.at(name).path, reason, remedy)


def _release(folder: Tree, ours: Sequence[str]) -> bool:
    """Takes back our files and the claim, unless another run has joined."""
    if not _create(folder, _VERDICT, [_ABANDONED]):
        return False
    for name in reversed(ours):
        folder.remove(name)
    _clear_markers(folder)
    return True


def _clear_markers(folder: Tree) -> None:
    with contextlib.suppress(FingerprintError):  # A writer need not have the right to delete.
        folder.remove(_CLAIM)
        folder.remove(_VERDICT)
