"""Writes the IDs of a scan to a lock file, and holds a later scan against it."""

import os
import posixpath
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintError, MalformedError
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.lockfile import Lock, decode_lock, encode_lock, stated_version
from tf_fingerprint_ext.inventory.results import ScanResult
from tf_fingerprint_ext.kinds.table import kind_named
from tf_fingerprint_ext.storage.paths import file_at
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Tree, cannot
from tf_fingerprint_ext.storage.whole_file import read_whole
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.pins import Expected, first_exact_version

_HEAD_BYTES = 2**16
_ANOTHER_NAME = "Choose another name, such as models.lock"


@dataclass(frozen=True)
class Drift:
    path: str
    kind: str  # "added", "removed" or "changed".
    locked: str | None
    found: str | None  # None if the model is gone, or too damaged to have an ID.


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


def version_to_replace(path: str) -> str | None:
    """Of the lock file at `path`, if any. Refuses to overwrite another file or add to a model."""
    folder, name = file_at(path)
    entry = folder.entry(name)
    if entry is not None and entry.kind in ("folder", "special"):
        raise cannot("write", path, "it is not a regular file", _ANOTHER_NAME)
    if entry is None or not entry.size:
        if _belongs_to_a_model(*file_at(path, through_link=True)):
            raise cannot("write", path, "it would become part of a model", _ANOTHER_NAME)
        return None
    head = Snapshot(folder, {name: entry}).read(name, 0, min(entry.size, _HEAD_BYTES))
    version = stated_version(head)
    if version is None:
        remedy = f"{_ANOTHER_NAME}, or remove that file first"
        raise cannot("write", path, "it exists and is not a lock file", remedy)
    return version


def _belongs_to_a_model(folder: Tree, name: str) -> bool:
    if name in (layout.RECORD, layout.TEXT_GRAPH) or layout.is_loaded(name):
        return True
    while name:
        above, name = folder.split()
        if name in layout.FOLDERS and any(map(above.entry, layout.GRAPHS)):
            return True
        folder = above
    return False


def covered(results: list[ScanResult], version: int) -> list[ScanResult]:
    """Those of the kinds that a lock file of this version is about, and those of no known kind."""
    return [result for result in results if _first_version(result) <= version]


def _first_version(result: ScanResult) -> int:
    found = result.fingerprint
    return max(kind_named(found.kind).lock_version, result._lock_version) if found else 0


def write_lock(path: str, results: list[ScanResult], exact: bool) -> None:
    models = {_key(r): _entry(r.fingerprint, exact) for r in results if r.fingerprint}
    # An older release must still read the file, unless it has a kind that such a release lacks.
    version = max([1 + exact, *map(_first_version, results)])
    if exact:
        version = max(
            [version, *(first_exact_version(r.fingerprint) for r in results if r.fingerprint)]
        )
    version_to_replace(path)
    folder, name = file_at(path, through_link=True)
    folder.write(name, [encode_lock(Lock(models, version))])


def drift(lock: Lock, results: list[ScanResult]) -> list[Drift]:
    """Leaves out what the storage did not let us read, of which nothing is known."""
    found = {_key(result): result for result in results}
    unread = {path for path, result in found.items() if result.storage_failed}
    spellings = {_plainly(path): path for path in found if path not in lock.models}
    drifts, added = [], set(found)
    for spelled, pin in lock.models.items():
        plain = _plainly(spelled)
        path = spelled if spelled in found else spellings.get(plain, plain)
        added.discard(path)
        if path not in found:
            drifts.append(Drift(path, "removed", pin, None))
        elif not _matches(found[path], pin, lock):
            drifts.append(
                Drift(path, "changed", pin, _shown(found[path], lock.exact or "+" in pin))
            )
    drifts += [Drift(path, "added", None, _shown(found[path], lock.exact)) for path in added]
    known = (drift for drift in drifts if not _is_unknown(drift, unread))
    return sorted(known, key=lambda drift: drift.path)


def _matches(result: ScanResult, pin: str, lock: Lock) -> bool:
    exact = bool(result.fingerprint and lock.version >= first_exact_version(result.fingerprint))
    expected = Expected(frozenset([pin]), exact)
    return expected.match(filter(None, (result.fingerprint, *result._aliases))) is not None


def _is_unknown(drift: Drift, unread: Collection[str]) -> bool:
    path = drift.path
    while drift.found is None and path not in unread and path != ".":
        path = path.rpartition("/")[0] or "."
    return path in unread


def _entry(fingerprint: Fingerprint, exact: bool) -> str:
    return str(fingerprint.pin if exact else fingerprint.id)


def _shown(result: ScanResult, exact: bool) -> str | None:
    return _entry(result.fingerprint, exact) if result.fingerprint else None


def _key(result: ScanResult) -> str:
    """The path read as UTF-8, whatever the locale."""
    try:
        return os.fsencode(result.path).decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # A name from a bucket is text already.
        return result.path


def _plainly(path: str) -> str:
    """One spelling for `./x/1`, `x/1/` and `x\\1`, and for accents as macOS and Git write them."""
    return unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")))
