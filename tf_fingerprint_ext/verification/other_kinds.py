"""Checks and records the kinds of model that have no `fingerprint.pb` beside them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    MalformedError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import CHECKPOINT, HDF5, KERAS, PARTS, Fingerprint
from tf_fingerprint_ext.formats.keras_zip import METADATA
from tf_fingerprint_ext.models import damage, prefixes, reading, wrong_content
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.sniffing import misnamed
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification import keras_record
from tf_fingerprint_ext.verification.findings import Findings
from tf_fingerprint_ext.verification.record import NewerSchemeError, Record

_PIN_IT = "Check it with `--expect` against the pin that `tf-fingerprint show` gives."
_REWRITE = "Copy the model again or, if you trust it, run `tf-fingerprint write --force`."
_CHECKED = {
    HDF5: "An HDF5 file holds no record and no checksum, so only its structure was checked.",
    CHECKPOINT: "A checkpoint holds no record, so only its structure and CRCs were checked.",
}


def _no_record(place: Place) -> Problem:
    if place.kind == KERAS:
        cause = "has no fingerprint recorded in it"
        remedy = "Run `tf-fingerprint write` on a copy that you trust, or use `tfe.save_model`."
    else:
        what = "a checkpoint" if place.kind == CHECKPOINT else "an HDF5 file"
        cause, remedy = f"is {what}, which cannot hold a record", _PIN_IT
    return Problem(place.name or ".", "no-fingerprint", cause, remedy)


def _stated(place: Place, snapshot: Snapshot) -> Fingerprint | None:
    """Raises ProblemError for a record that cannot be used."""
    file = place.name or METADATA
    try:
        stated = keras_record.read_record(place, snapshot) if place.kind == KERAS else None
    except MalformedError as error:
        raise ProblemError(replace(error.problem(file), remedy=_REWRITE)) from None
    except NewerSchemeError as error:
        cause = f"has {error}, which this release does not know"
        problem = Problem(file, "newer-scheme", cause, "Upgrade tf_fingerprint_ext.")
        raise ProblemError(problem) from None
    return stated.fingerprint if stated else None


def stated_record(place: Place) -> Record:
    with problems_raised(place.path):
        snapshot = reading.take_snapshot(place)
        if place.kind == KERAS and place.name:
            wrong_content.require_zip(snapshot, place.name)
        stated = _stated(place, snapshot)
    if stated is None:
        raise FingerprintMismatchError(place.path, [_no_record(place)])
    return Record(stated)


def _trusted(place: Place, snapshot: Snapshot) -> Findings | None:
    """What the record of a .keras file says, if the file is just as it was recorded."""
    entry = snapshot.listing.get(place.name)
    if place.kind != KERAS or entry is None or entry.kind != "file" or misnamed(place):
        return None
    try:
        stated = keras_record.read_record(place, snapshot)
    except (MalformedError, NewerSchemeError):
        return None
    if stated is None or not keras_record.is_as_recorded(snapshot, place.name, stated):
        return None
    # With no digest to compare, even a chmod counts as a change from here on.
    files = {place.name: FileDigest(entry.size, b"")}
    reading.require_unchanged(place, snapshot.listing, files)
    return Findings(stated.fingerprint, None, files)


def inspect(place: Place, snapshot: Snapshot, trust_record: bool = False) -> Findings:
    if trust_record and (trusted := _trusted(place, snapshot)):
        return trusted
    model = reading.read_model(place, snapshot)
    found = Findings(model.fingerprint, model, model.files, model.pinned)
    try:
        stated = _stated(place, model.snapshot)
    except ProblemError as error:
        return replace(found, problems=(error.problem,))
    wrong_name = misnamed(place)
    if stated is None:
        # A wrong name fails the check, unless the ID is the expected one: Keras 2 loads the file.
        partial = "" if wrong_name or place.kind == KERAS else f"{_CHECKED[place.kind]} {_PIN_IT}"
        notes = prefixes.state_notes(place) if place.kind == CHECKPOINT else []
        lack = wrong_name or _no_record(place)
        return replace(found, notes=tuple(notes), lack=lack, partial=partial)
    problems = tuple(filter(None, [_mismatch(model, stated), wrong_name]))
    if stated == model.fingerprint:
        found = replace(found, fingerprint=replace(model.fingerprint, parents=stated.parents))
    return replace(found, problems=problems)


def _mismatch(model: Model, stated: Fingerprint) -> Problem | None:
    found = model.fingerprint
    parts = [part for part in PARTS if getattr(found, part) != getattr(stated, part)]
    if found == stated and not parts:
        return None
    cause = f"has changed in {', '.join(parts) or 'its ID'} since it was recorded as {stated.id}"
    return Problem(model.place.name or ".", "changed", cause, damage.RESTORE_OR_BLESS)


def record(
    place: Place, force: bool, parents_of: Callable[[Model], Iterable[str]]
) -> tuple[Fingerprint, Model]:
    snapshot = reading.take_snapshot(place)
    model = reading.read_model(place, snapshot)
    if place.kind != KERAS:
        raise FingerprintError(
            f"{printable(place.path)} {_no_record(place).cause}. Keep its pin "
            f"elsewhere, and check it with `--expect {model.fingerprint.pin}`."
        )
    with problems_raised(place.path):
        parents = {*parents_of(model), *_earlier_parents(model, force)} - {model.fingerprint.id}
        fingerprint = replace(model.fingerprint, parents=tuple(sorted(parents)))
        keras_record.write_record(place, snapshot, model.snapshot, fingerprint)
    return fingerprint, model


def _earlier_parents(model: Model, force: bool) -> tuple[str, ...]:
    """Unless `force` is set, it raises ProblemError if the old record is not of this model."""
    try:
        stated = _stated(model.place, model.snapshot)
        if stated is not None and (problem := _mismatch(model, stated)):
            raise ProblemError(problem)
    except ProblemError as error:
        if not force or error.problem.kind == "unstable":
            raise
        return ()
    return stated.parents if stated else ()
