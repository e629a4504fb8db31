"""Checks and records the kinds of model that have no `fingerprint.pb` beside them."""

from collections.abc import Callable, Iterable

from tf_fingerprint_ext.errors import FingerprintError, FingerprintMismatchError, Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.reading import read_model
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support.text import printable
from tf_fingerprint_ext.verification.findings import Findings
from tf_fingerprint_ext.verification.record import Record

_PARTIAL = (
    "This kind of model holds no record, so only its structure and CRCs were checked. Pass the "
    "expected ID to check it in full."
)


def _no_record(place: Place) -> Problem:
    cause = "is of a kind that holds no record"
    return Problem(place.name or ".", "no-fingerprint", cause, "Check it against a pin.")


def stated_record(place: Place) -> Record:
    raise FingerprintMismatchError(place.path, [_no_record(place)])


def inspect(place: Place, snapshot: Snapshot) -> Findings:
    model = read_model(place, snapshot)
    return Findings(model.fingerprint, model, model.files, lack=_no_record(place), partial=_PARTIAL)


def record(
    place: Place, force: bool, parents_of: Callable[[Model], Iterable[str]]
) -> tuple[Fingerprint, Model]:
    raise FingerprintError(f"{printable(place.path)} is of a kind that holds no record.")
