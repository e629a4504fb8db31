"""Adds models to an approved list, and takes them off it."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple

from tf_fingerprint_ext.errors import (
    AlreadyExistsError,
    FingerprintMismatchError,
    MalformedError,
    Problem,
    UsageError,
)
from tf_fingerprint_ext.fingerprint import id_in, parse_pin
from tf_fingerprint_ext.formats import layout, lockfile, ssh_blobs
from tf_fingerprint_ext.formats.lockfile import Entry
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.effect import outside_read_problem
from tf_fingerprint_ext.models.records import Findings
from tf_fingerprint_ext.storage import local, paths
from tf_fingerprint_ext.storage.paths import read_whole
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, quoted, shown_path, some, without_secrets
from tf_fingerprint_ext.verification import ssh_keygen
from tf_fingerprint_ext.verification.checking import check_files
from tf_fingerprint_ext.verification.event_log import log_event
from tf_fingerprint_ext.verification.expectations import unusable_list
from tf_fingerprint_ext.verification.policy import Level, Policy


class ListChange(NamedTuple):
    pins: list[str]  # The entries that were added or removed, or the one that was there already.
    changed: bool
    notes: list[str]


class SigningKey(NamedTuple):
    file: str
    scope: str


def parse_signing_key(file: str | None, scope: str | None) -> SigningKey | None:
    """Takes `--sign` and `--scope`. An empty value, as from an unset variable, is an error."""
    if file is None:
        if scope is not None:
            raise UsageError("--scope is a part of the signature. Add --sign KEY.")
        return None
    if not file:
        raise UsageError("--sign is empty. Give the file of an SSH key.")
    if scope is None:
        return SigningKey(file, ssh_blobs.DEFAULT_SCOPE)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", scope):
        raise UsageError(
            f"--scope is {quoted(scope)}. Give a name of letters, digits, '.', '_' and '-'."
        )
    return SigningKey(file, scope)


def approve(
    model: str,
    list_path: str,
    by: str,
    reason: str,
    trust: bool = False,
    key: SigningKey | None = None,
) -> ListChange:
    """Adds a line for a model to a list, unless this approver has one there.

    An unsigned entry that has only the model's ID is upgraded in place.

    Raises:
        FingerprintMismatchError: the model is damaged or contradicts its record. Without `trust`,
            also if it has NaN weights or reads a fixed path outside itself.
    """
    findings = _fit_to_approve(model, trust)
    pin = str(findings.fingerprint)
    entry = Entry(lockfile.as_remark(f"{shown_path(model)}, {_remark('approved', by, reason)}"))
    if key:  # A passphrase may take its time, so this comes before the list is locked.
        message = lockfile.signed_message(pin, entry.remark)
        signature = ssh_keygen.sign(message, key.file, ssh_blobs.namespace_of(key.scope))
        entry = Entry(entry.remark, signature.text)

    notes = []
    with _editing(list_path, create=True) as (data, listed):
        if key and not listed.has_header:
            # A header would let the entries that nobody checked read outside their models.
            raise UsageError(
                f"{printable(list_path)} is a plain list, which cannot hold a signature. Give "
                "--list a new name, and approve each model there."
            )
        if _has_approved(pin, listed.entries.get(pin, []), entry, by):
            return ListChange([pin], False, [])
        edited = data
        is_upgrade = _has_short_entry(listed, findings)
        if is_upgrade:
            edited = lockfile.with_entry_replaced(edited, id_in(pin), pin)
            notes.append("The list had only this model's ID. That entry is upgraded.")
        if key or not is_upgrade:
            edited = lockfile.with_entry(edited, pin, entry)
        if len(edited) > limits.LOCK_BYTES:
            cause = f"no reader takes a list of more than {limits.LOCK_BYTES:,} bytes"
            raise cannot("change", list_path, cause, "Revoke the models that no longer run")
        _write(list_path, edited)
        key_id = _key_id(pin, entry)
        log_event("approved", model, pin, entry.remark, by=without_secrets(by), key=key_id)
    return ListChange([pin], True, notes)


def _fit_to_approve(model: str, trust: bool) -> Findings:
    from tf_fingerprint_ext.comparison.weights import nonfinite  # Late, as it imports numpy.

    findings = check_files(locate(model), Policy(Level.ON)).findings
    problems = list(findings.problems)
    if findings.model and not problems and not trust:
        problems += nonfinite.nan_weights(findings.model)
        problems += map(outside_read_problem, findings.model.outside_reads())
    if problems or findings.fingerprint is None:
        raise FingerprintMismatchError(model, problems)
    return findings


def _remark(verb: str, by: str, reason: str) -> str:
    remark = f"{verb} {datetime.now(timezone.utc).date()} by {by}"
    return f"{remark}: {reason}" if reason else remark


def _has_approved(pin: str, entries: list[Entry], new: Entry, by: str) -> bool:
    """A signer is known by key and scope, and anyone else by the name in the remark."""
    if new.signature is None:
        name = re.escape(lockfile.as_remark(by))
        return any(re.search(rf", approved \S+ by +{name} *(:|$)", e.remark) for e in entries)
    ours = ssh_blobs.decode_signature(new.signature)
    for entry in entries:
        with contextlib.suppress(MalformedError):  # As for an entry with no signature.
            theirs = ssh_blobs.decode_signature(entry.signature or "")
            if (theirs.key, theirs.namespace) == (ours.key, ours.namespace) and _key_id(pin, entry):
                return True
    return False


def _key_id(pin: str, entry: Entry) -> str | None:
    """None unless the entry has a signature that fits it."""
    if entry.signature is None:
        return None
    signature = ssh_blobs.decode_signature(entry.signature)
    message = lockfile.signed_message(pin, entry.remark)
    return ssh_keygen.verify_for_anyone(signature, message).key_id


def _has_short_entry(listed: lockfile.ApprovedList, findings: Findings) -> bool:
    """Whether an entry has only this model's ID. A signed one is always a whole fingerprint."""
    pin = str(findings.fingerprint)
    # On a list that `approve` made, a short entry is the same model without these add-ons.
    is_another_model = listed.has_header and all(map(_is_add_on, findings.pinned))
    if pin in listed.entries or is_another_model:
        return False
    return any(entry.signature is None for entry in listed.entries.get(id_in(pin), []))


def _is_add_on(name: str) -> bool:
    """Whether people add this file to a finished SavedModel, for a server's sake."""
    return name.startswith(layout.EXTRA_ASSETS) or name in (layout.BATCHING, layout.TFLITE)


def revoke(model_or_pin: str, list_path: str, by: str, reason: str) -> ListChange:
    """Removes every entry that admits the model. Raises FingerprintMismatchError if none does."""
    if lockfile.begins_as_pin(model_or_pin):
        pins, resolved = [parse_pin(model_or_pin, "The fingerprint to revoke")], model_or_pin
    else:
        model = read_model(locate(model_or_pin))
        pins, resolved = [str(found) for found in Findings.of(model).fingerprints()], ""
    ids = set(map(id_in, pins))
    with _editing(list_path, create=False) as (data, listed):
        gone = [entry for entry in listed.entries if entry in pins]
        others = [entry for entry in listed.entries if entry not in pins and id_in(entry) in ids]
        if gone:
            _write(list_path, lockfile.without_entries(data, gone))
        remark = printable(_remark("revoked", by, reason))
        for entry in gone:
            log_event("revoked", model_or_pin, entry, remark, resolved, by=without_secrets(by))
    notes = [f"The list still has the same ID as {some(others)}."] if others else []
    if not gone:
        remedy = "".join(notes) or "Check the fingerprint and the list. Nothing was changed."
        problem = Problem(".", "unexpected-id", f"is not on the approved list {list_path}", remedy)
        raise FingerprintMismatchError(model_or_pin, [problem])
    for pin in gone:
        if any(entry.signature for entry in listed.entries[pin]):
            notes.append(
                "Whoever can write the list can put a signed line back. To stop that, add this "
                f"line to the signers file: # tf-fingerprint: revoked {pin}"
            )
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
