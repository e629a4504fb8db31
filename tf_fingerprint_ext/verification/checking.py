"""The verdict on a model: against its record, the expected pins, and the denied effects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem, problems_raised
from tf_fingerprint_ext.fingerprint import SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.models import reading
from tf_fingerprint_ext.models.effect import denied_kinds
from tf_fingerprint_ext.models.locating import locate
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification import audit, other_kinds
from tf_fingerprint_ext.verification.approved import Approved, parse_wanted
from tf_fingerprint_ext.verification.findings import Findings
from tf_fingerprint_ext.verification.pins import Expect, Expected, bare_id_warning


@dataclass(frozen=True)
class Report:
    """The outcome of `verify`. It is true only if there are no problems."""

    path: str
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    fingerprint: Fingerprint | None = None  # Of the content, if that could be read.
    partial: bool = False  # Whether a weaker check than our record was all there was.

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        found = self.fingerprint
        return {
            "path": self.path,
            "ok": self.ok,
            "partial": self.partial,
            **{name: found and getattr(found, name) for name in ("id", "pin", "kind")},
            "problems": [problem.to_dict() for problem in self.problems],
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Examination:
    """A report, with what a caller needs who goes on to use the model."""

    report: Report
    place: Place
    snapshot: Snapshot
    findings: Findings
    admitted: bool  # Whether `expected` and `deny` hold, whatever the record says.
    unpinned: tuple[str, ...] = ()  # If only a bare ID matched: the files that it leaves out.

    @property
    def model(self) -> Model | None:
        return self.findings.model

    def changed_files(self) -> list[str]:
        """The files that have changed since, of those that a loader may read."""
        return reading.changed_files(self.place, self.snapshot.listing, self.findings.files)


def verify(
    export_dir: PathLike,
    *,
    expect: Expect = ...,
    approved: Approved | EllipsisType = ...,
    strict: bool = False,
    deny: str | Iterable[str] | EllipsisType = ...,
) -> Report:
    """Checks every file against the model's record, and the content against `expect`.

    `expect` is an ID, a pin, or a list of them of which any one may match; `approved` is an
    approved list to use in its place. `deny` names the kinds of effect that the model must not
    have, or is "all". Without `strict`, a model with only TensorFlow's fingerprint can pass as
    `partial`, and one with none passes if it is expected.

    Raises:
        FingerprintError: the path is not a model or cannot be read, or an argument is wrong.
    """
    denied = frozenset() if deny is ... else denied_kinds(deny)
    return check_path(export_dir, parse_wanted(expect, approved), strict, denied)


def check_path(
    path: PathLike, expected: Expected | None, strict: bool, deny: frozenset[str] = frozenset()
) -> Report:
    try:
        place = locate(path)
    except FingerprintMismatchError as error:
        return Report(error.path, error.problems)
    return check(place, expected, strict, deny)


@collector.paused()
def check(
    place: Place, expected: Expected | None, strict: bool, deny: frozenset[str] = frozenset()
) -> Report:
    examined = examine(place, [expected] if expected else [], strict, deny)
    report = examined.report
    if examined.unpinned and report.fingerprint:
        warning = bare_id_warning(report.fingerprint, examined.unpinned)
        return replace(report, notes=(*report.notes, warning))
    return report


@collector.paused()
def examine(
    place: Place,
    expected: Sequence[Expected],
    strict: bool,
    deny: frozenset[str] = frozenset(),
    *,
    trust_record: bool = False,
    for_load: bool = False,
    snapshot: Snapshot | None = None,
) -> Examination:
    """Reads the model once and judges it. Every one of `expected` must admit it.

    With `trust_record` and nothing expected or denied, a record whose files all match gives the
    ID. With `for_load`, files that no loader reads are neither read nor held against the model.
    """
    trust = trust_record and not expected and not deny
    try:
        with problems_raised(place.path):
            snapshot = snapshot or reading.take_snapshot(place)
            if place.kind == SAVED_MODEL:
                findings = audit.inspect(place, snapshot, trust, for_load)
            else:
                findings = other_kinds.inspect(place, snapshot, trust)
            return _judge(place, snapshot, findings, expected, strict, deny)
    except FingerprintMismatchError as error:
        report, nothing = Report(place.path, error.problems), Findings(None, None, {})
        snapshot = snapshot or Snapshot(place.tree, {})
        return Examination(report, place, snapshot, nothing, not expected and not deny)


def _judge(
    place: Place,
    snapshot: Snapshot,
    findings: Findings,
    expected: Sequence[Expected],
    strict: bool,
    deny: frozenset[str],
) -> Examination:
    found, model = findings.fingerprint, findings.model
    matches = {wanted: _match(wanted, findings) for wanted in expected}
    unmet = [wanted for wanted in expected if matches[wanted] is None]
    match = matches[expected[0]] if expected and not unmet else None
    refusals = [unmet[0].refusal(found, findings.pinned)] if unmet and found else []
    refusals += _denied(model, deny) if model and deny else []
    problems, notes = [*findings.problems, *refusals], list(findings.notes)
    # A pin vouches for all of the content. The verdict on a SavedModel stays as it was released.
    vouched = match is not None and place.kind != SAVED_MODEL
    partial = bool(findings.partial) and not vouched
    if findings.lack and not (vouched and findings.partial):
        if strict or not (partial or match):
            problems.append(findings.lack)
        elif match:
            notes.append(f"The ID is the expected one, but {findings.lack}")
        else:
            notes.append(findings.partial)
    report = Report(place.path, tuple(problems), tuple(notes), match or found, partial)
    admitted = not (unmet or refusals) and (model is not None or not (expected or deny))
    bare = match and not any(m and m.pin in wanted.pins for wanted, m in matches.items())
    return Examination(
        report, place, snapshot, findings, admitted, tuple(findings.pinned) if bare else ()
    )


def _match(expected: Expected, findings: Findings) -> Fingerprint | None:
    if findings.fingerprint is None or findings.model is None:
        return None
    if expected.admits(findings.fingerprint):
        return findings.fingerprint
    candidates = [findings.model.fingerprint, *findings.model.alternatives()]
    return next(filter(expected.admits, candidates), None)


def _denied(model: Model, deny: frozenset[str]) -> list[Problem]:
    remedy = "Do not load it unless you trust it. If you do, leave this kind out of `deny`."
    return [
        Problem(".", "denied-effect", f"has the denied effect {effect}", remedy)
        for effect in model.effects()
        if effect.kind in deny
    ]
