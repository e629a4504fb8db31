"""Writes the IDs of a scan to a lock file, and holds a later scan against it."""

import unicodedata
from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintError, LimitError, MalformedError
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.lockfile import decode_lock, encode_lock
from tf_fingerprint_ext.inventory.scanning import ScanResult
from tf_fingerprint_ext.storage.paths import file_at
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.text import printable


@dataclass(frozen=True)
class Drift:
    path: str
    kind: str  # "added", "removed" or "changed".
    locked: str | None
    found: str | None  # None if the model is gone, or too damaged to have an ID.


def _ids(results: list[ScanResult]) -> dict[str, str | None]:
    """By path, read as UTF-8 whatever the locale."""
    return {
        layout.to_bytes(r.path).decode("utf-8", "surrogateescape"): r.fingerprint.id
        if r.fingerprint
        else None
        for r in results
    }


def read_lock(path: str) -> dict[str, str]:
    folder, name = file_at(path)
    entry = folder.entry(name)
    try:
        if entry is None or entry.kind != "file":
            raise MalformedError("there is no such file")
        if entry.size > limits.LOCK_BYTES:
            raise LimitError("its size in bytes", limits.LOCK_BYTES)
        return decode_lock(Snapshot(folder, {name: entry}).read(name))
    except MalformedError as error:
        raise FingerprintError(
            f"Cannot use the lock file {printable(path)}: {error}. Restore it from version "
            "control, or write it with `tf-fingerprint scan ROOT --lock FILE`."
        ) from error


def write_lock(path: str, results: list[ScanResult]) -> None:
    folder, name = file_at(path)
    entry = folder.entry(name)
    if entry is not None and entry.kind != "file":
        raise cannot("write", path, "it is not a regular file")
    folder.write(name, [encode_lock({p: found for p, found in _ids(results).items() if found})])


def drift(locked: dict[str, str], results: list[ScanResult]) -> list[Drift]:
    found = _ids(results)
    # macOS and Git may spell one accented name with other code points.
    spellings = {unicodedata.normalize("NFC", p): p for p in found.keys() - locked.keys()}
    locked = {
        (
            path if path in found else spellings.pop(unicodedata.normalize("NFC", path), path)
        ): model_id
        for path, model_id in locked.items()
    }
    drifts = []
    for path in sorted(locked.keys() | found.keys()):
        kind = "added" if path not in locked else "removed" if path not in found else "changed"
        if kind != "changed" or locked[path] != found[path]:
            drifts.append(Drift(path, kind, locked.get(path), found.get(path)))
    return drifts
