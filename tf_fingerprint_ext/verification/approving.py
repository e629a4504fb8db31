"""Adds models to an approved list, and takes them off it."""

import contextlib
import os
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple

from tf_fingerprint_ext.errors import (
    AlreadyExistsError,
    FingerprintMismatchError,
    Problem,
    UsageError,
)
from tf_fingerprint_ext.fingerprint import id_in, parse_pin
from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.records import Findings
from tf_fingerprint_ext.storage import local, paths
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.storage.whole_file import read_whole
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, some
from tf_fingerprint_ext.verification.approved_lists import unusable_list
from tf_fingerprint_ext.verification.checking import examine
from tf_fingerprint_ext.verification.event_log import log_event
from tf_fingerprint_ext.verification.policy import Policy

_PLAIN = (
    "The list is a plain one, so a bare ID on it admits any pin of that ID, and it does not gate "
    f"newer kinds of model. To end both, make `{lockfile.LIST_HEADER}` its first line."
)


class ListChange(NamedTuple):
    pins: list[str]  # The entries that were added or removed, or the one that was there already.
    changed: bool
    notes: list[str]


def approve(model: str, list_path: str, by: str, reason: str) -> ListChange:
    """Raises FingerprintMismatchError for a model that is damaged or fails its record."""
    findings = examine(locate(model), Policy()).findings
    if findings.problems or findings.fingerprint is None:
        raise FingerprintMismatchError(model, findings.problems)
    pin, today = str(findings.fingerprint.pin), datetime.now(timezone.utc).date()
    remark = printable(f"{model}, approved {today} by {by}" + (f": {reason}" if reason else ""))
    with _editing(list_path, create=True) as (data, listed):
        is_new = pin not in listed.remarks
        if is_new:
            _write(list_path, lockfile.with_entry(data, pin, remark))
            log_event("approved", model, pin, remark)
    return ListChange([pin], is_new, [] if listed.exact else [_PLAIN])


def revoke(model_or_pin: str, list_path: str) -> ListChange:
    """Removes every entry that admits the model. Raises FingerprintMismatchError if none does."""
    is_pin = lockfile.begins_as_pin(model_or_pin)
    if is_pin:
        pins = [parse_pin(model_or_pin, "The pin to revoke")]
    else:
        pins = [
            str(found.pin) for found in Findings.of(read_model(locate(model_or_pin))).fingerprints()
        ]
    ids = set(map(id_in, pins))
    with _editing(list_path, create=False) as (data, listed):
        of_this_id = [entry for entry in listed.remarks if id_in(entry) in ids]
        # On a plain list a bare ID stands for all of its pins, on either side.
        stands_for_all = is_pin and not listed.exact and pins[0] in ids
        gone = [
            e for e in of_this_id if stands_for_all or e in pins or (e in ids and not listed.exact)
        ]
        if gone:
            _write(list_path, lockfile.without_entries(data, gone))
        for entry in gone:
            log_event("revoked", model_or_pin, entry, listed.remarks[entry], model_or_pin * is_pin)
    others = [entry for entry in of_this_id if entry not in gone]
    notes = [f"The list still has the same ID as {some(others)}."] if others else []
    if not gone:
        remedy = "".join(notes) or "Check the pin and the list. Nothing was changed."
        problem = Problem(".", "unexpected-id", f"is not on the approved list {list_path}", remedy)
        raise FingerprintMismatchError(model_or_pin, [problem])
    return ListChange(gone, True, notes)


def _write(path: str, data: bytes, exclusive: bool = False) -> None:
    folder, name = paths.file_at(path, through_link=True)
    folder.write(name, [data], exclusive)


@contextlib.contextmanager
def _editing(path: str, create: bool) -> Iterator[tuple[bytes, lockfile.ApprovedList]]:
    """Keeps rival runs out. The list is replaced whole, so a kill leaves the old or the new one."""
    if paths.scheme_of(path):
        remedy = "Keep the list in version control, change it there, and upload it"
        raise cannot("change", path, "a store cannot keep two runs apart", remedy)
    if create and not os.path.exists(path):
        with contextlib.suppress(AlreadyExistsError):
            _write(path, lockfile.with_header(b""), exclusive=True)
    with local.exclusively(path), unusable_list(path):
        data = lockfile.with_header(read_whole(path, limits.LOCK_BYTES) or b"")
        listed = lockfile.decode_list(data)
        if listed.is_lock:
            raise UsageError(
                f"{printable(path)} is a lock file, which says what lies where. Update it with "
                "`tf-fingerprint scan ROOT --all --lock FILE`, or give --list another name."
            )
        yield data, listed
