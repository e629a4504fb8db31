"""Writes the fingerprints of a scan to a lock file, and compares a later scan with it."""

import os
import posixpath
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintError, MalformedError
from tf_fingerprint_ext.fingerprint import id_in
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.lockfile import Lock, decode_lock, encode_lock, is_lock
from tf_fingerprint_ext.inventory.results import ScanResult
from tf_fingerprint_ext.storage.paths import file_at, read_whole
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Tree, cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable

_HEAD_BYTES = 2**16
_ANOTHER_NAME = "Choose another name, such as models.lock"


@dataclass(frozen=True)
class Drift:
    path: str
    kind: str  # "added", "removed" or "changed".
    locked: str | None
    found: str | None  # None if the model is gone, or too damaged to have a fingerprint.

    @property
    def has_short_entry(self) -> bool:
        """Whether the lock file has only the ID of a model with a longer fingerprint."""
        return self.found is not None and self.locked == id_in(self.found)


def read_lock(path: str) -> Lock:
    try:
        data = read_whole(path, limits.LOCK_BYTES)
        if data is None:
            raise MalformedError("there is no such file")
        return decode_lock(data)
    except MalformedError as error:
        raise FingerprintError(
            f"Cannot use the lock file {printable(path)}: {error}. Restore it from version "
            "control, or write it with `tf-fingerprint scan ROOT --lock FILE`."
        ) from error


def lock_to_replace(path: str) -> Lock:
    """The entries at `path`, if any. Refuses to overwrite another file, or to add to a model."""
    folder, name = file_at(path)
    entry = folder.entry(name)
    if entry is not None and entry.kind in ("folder", "special"):
        raise cannot("write", path, "it is not a regular file", _ANOTHER_NAME)
    if entry is None or not entry.size:
        if _belongs_to_a_model(*file_at(path, through_link=True)):
            raise cannot("write", path, "it would become part of a model", _ANOTHER_NAME)
        return {}
    head = Snapshot(folder, {name: entry}).read(name, 0, min(entry.size, _HEAD_BYTES))
    if not is_lock(head):
        remedy = f"{_ANOTHER_NAME}, or remove that file first"
        raise cannot("write", path, "it exists and is not a lock file", remedy)
    try:
        return read_lock(path)
    except FingerprintError:  # As after a merge. To write it again is the remedy.
        return {}


def _belongs_to_a_model(folder: Tree, name: str) -> bool:
    if name in (layout.RECORD, layout.TEXT_GRAPH) or layout.is_loaded(name):
        return True
    while name:
        above, name = folder.split()
        if name in layout.FOLDERS and any(map(above.entry, layout.GRAPHS)):
            return True
        folder = above
    return False


def write_lock(path: str, results: list[ScanResult]) -> None:
    lock = {_key(result): str(result.fingerprint) for result in results}
    lock_to_replace(path)  # The scan may have taken long, so look again.
    folder, name = file_at(path, through_link=True)
    folder.write(name, [encode_lock(lock)])


def drift(lock: Lock, results: list[ScanResult]) -> list[Drift]:
    """Leaves out what the storage did not let us read, of which nothing is known."""
    found = {_key(result): result for result in results}
    unread = {path for path, result in found.items() if result.storage_failed}
    spellings = {_plainly(path): path for path in found if path not in lock}
    drifts, added = [], set(found)
    for spelled, pin in lock.items():
        plain = _plainly(spelled)
        path = spelled if spelled in found else spellings.get(plain, plain)
        added.discard(path)
        if path not in found:
            drifts.append(Drift(path, "removed", pin, None))
        elif pin not in (found[path].fingerprint, *found[path]._aliases):
            drifts.append(Drift(path, "changed", pin, _pin(found[path])))
    drifts += [Drift(path, "added", None, _pin(found[path])) for path in added]
    known = (drift for drift in drifts if not _is_unknown(drift, unread))
    return sorted(known, key=lambda drift: drift.path)


def _is_unknown(drift: Drift, unread: Collection[str]) -> bool:
    path = drift.path
    while drift.found is None and path not in unread and path != ".":
        path = path.rpartition("/")[0] or "."
    return path in unread


def _pin(result: ScanResult) -> str | None:
    return result.fingerprint.pin if result.fingerprint else None


def _key(result: ScanResult) -> str:
    """The path read as UTF-8, whatever the locale."""
    try:
        return os.fsencode(result.path).decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # A name from a bucket is text already.
        return result.path


def _plainly(path: str) -> str:
    """One spelling for `./x/1`, `x/1/` and `x\\1`, and for accents as macOS and Git write them."""
    return unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")))
