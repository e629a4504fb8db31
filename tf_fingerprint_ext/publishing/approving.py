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
from tf_fingerprint_ext.formats import layout, lockfile
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.effect import outside_read_problem
from tf_fingerprint_ext.models.records import Findings
from tf_fingerprint_ext.storage import local, paths
from tf_fingerprint_ext.storage.paths import read_whole
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, shown_path, some
from tf_fingerprint_ext.verification.checking import check_files
from tf_fingerprint_ext.verification.event_log import log_event
from tf_fingerprint_ext.verification.expectations import unusable_list
from tf_fingerprint_ext.verification.policy import Level, Policy


class ListChange(NamedTuple):
    pins: list[str]  # The entries that were added or removed, or the one that was there already.
    changed: bool
    notes: list[str]


def approve(model: str, list_path: str, by: str, reason: str, trust: bool = False) -> ListChange:
    """Adds a model's fingerprint to a list. An entry that has only its ID is upgraded in place.

    Raises:
        FingerprintMismatchError: the model is damaged or contradicts its record. Without `trust`,
            also if it has NaN weights or reads a fixed path outside itself.
    """
    from tf_fingerprint_ext.comparison.weights import nonfinite  # Late, as it imports numpy.

    checked = check_files(locate(model), Policy(Level.ON))
    findings = checked.findings
    problems = list(findings.problems)
    if findings.model and not problems and not trust:
        problems += nonfinite.nan_weights(findings.model)
        problems += map(outside_read_problem, findings.model.outside_reads())
    if problems or findings.fingerprint is None:
        raise FingerprintMismatchError(model, problems)

    pin, short = str(findings.fingerprint), str(findings.fingerprint.id)
    today = datetime.now(timezone.utc).date()
    remark = printable(
        f"{shown_path(model)}, approved {today} by {by}" + (f": {reason}" if reason else "")
    )
    notes = []
    with _editing(list_path, create=True) as (data, listed):
        if pin in listed.remarks:
            return ListChange([pin], False, [])
        # On a list that `approve` made, a short entry is the same model without these add-ons.
        is_another_model = listed.has_header and all(map(_is_add_on, findings.pinned))
        if short in listed.remarks and not is_another_model:
            _write(list_path, lockfile.with_entry_replaced(data, short, pin))
            notes.append("The list had only this model's ID. That entry is upgraded.")
        else:
            _write(list_path, lockfile.with_entry(data, pin, remark))
        log_event("approved", model, pin, remark)
    return ListChange([pin], True, notes)


def _is_add_on(name: str) -> bool:
    """Whether people add this file to a finished SavedModel, for a server's sake."""
    return name.startswith(layout.EXTRA_ASSETS) or name in (layout.BATCHING, layout.TFLITE)


def revoke(model_or_pin: str, list_path: str) -> ListChange:
    """Removes every entry that admits the model. Raises FingerprintMismatchError if none does."""
    if lockfile.begins_as_pin(model_or_pin):
        pins, resolved = [parse_pin(model_or_pin, "The fingerprint to revoke")], model_or_pin
    else:
        model = read_model(locate(model_or_pin))
        pins, resolved = [str(found) for found in Findings.of(model).fingerprints()], ""
    ids = set(map(id_in, pins))
    with _editing(list_path, create=False) as (data, listed):
        gone = [entry for entry in listed.remarks if entry in pins]
        others = [entry for entry in listed.remarks if entry not in pins and id_in(entry) in ids]
        if gone:
            _write(list_path, lockfile.without_entries(data, gone))
        for entry in gone:
            log_event("revoked", model_or_pin, entry, listed.remarks[entry], resolved)
    notes = [f"The list still has the same ID as {some(others)}."] if others else []
    if not gone:
        remedy = "".join(notes) or "Check the fingerprint and the list. Nothing was changed."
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
                "`tf-fingerprint scan ROOT --lock FILE`, or give --list another name."
            )
        yield data, listed
