"""`verify`: reads a model once, and has the policy judge what that shows."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem, problems_raised
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.kinds import reading
from tf_fingerprint_ext.kinds.locating import locate, named_as_tflite
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.effect import denied_kinds
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Findings
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.replacing import interrupted_save
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.verification.expectations import Approved, Expect
from tf_fingerprint_ext.verification.policy import Level, Policy, Verdict, judge, level_of_a_check
from tf_fingerprint_ext.verification.requirements import parse_wanted

FurtherCheck = Callable[[Model], Iterable[Problem]]  # Of the same reading as the verdict.


@dataclass(frozen=True)
class Report:
    """The outcome of `verify`. It is true only if there are no problems.

    Attributes:
        path: The model.
        problems: What is wrong with it.
        notes: What is worth knowing, but is no problem.
        fingerprint: That of the content, if the content could be read.
        partial: Whether it passed on less than our record or an expected fingerprint.
    """

    path: str
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    fingerprint: Fingerprint | None = None
    partial: bool = False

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
            "id": found.id if found else None,
            "pin": found.pin if found else None,
            "kind": found.kind if found else None,
            "problems": [problem.to_dict() for problem in self.problems],
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class CheckedFiles:
    """One reading of a model's files: what was found, and what was decided."""

    place: Place
    snapshot: Snapshot
    findings: Findings
    verdict: Verdict
    tensors: Mapping[bytes, TensorDigest] | None  # None if a record was trusted, or after damage.

    @property
    def name(self) -> str:
        return self.place.name or "."

    @functools.cached_property
    def model(self) -> Model:
        """The files are parsed now if the check did not need to, or did not keep the result."""
        return self.findings.model or reading.read_model(self.place, self.snapshot)

    def stored_tensors(self) -> Mapping[bytes, TensorDigest]:
        if self.tensors is not None:
            return self.tensors
        record = kind_of(self.place).read_record(self.place, self.snapshot)
        if record and record.tensors:
            return record.tensors
        return self.model.tensors

    def changed_files(self) -> list[str]:
        """The files that have changed since, of those that a loader may read."""
        return reading.changed_files(self.place, self.snapshot.listing, self.findings.files)


def verify(
    export_dir: PathLike,
    *,
    expect: Expect = ...,
    approved: Approved | EllipsisType = ...,
    signers: PathLike | EllipsisType = ...,
    strict: bool = False,
    allow_unrecorded: bool = False,
    deny: str | Iterable[str] | EllipsisType = ...,
    trust: bool = False,
) -> Report:
    """Checks a stored model of any kind.

    It passes only if each file that a loader reads was compared with our record, with an expected
    fingerprint, or with TensorFlow's fingerprint and CRCs.

    Args:
        export_dir: The model's folder, file, archive or URL.
        expect: A fingerprint, or several of which any one may match.
        approved: An approved list, in place of `expect`.
        signers: An `allowed_signers` file. Only the entries that it accepts then count.
        strict: Also requires our record, if this kind of model can hold one.
        allow_unrecorded: Passes a sound model that nothing was compared with, as `partial`.
        deny: The kinds of effect that the model must not have, or "all".
        trust: Lets `expect` match a model that reads a fixed path outside itself.

    Returns:
        A report, which is true if the model passed.

    Raises:
        FingerprintError: the path is not a model or cannot be read, or an argument is wrong.
    """
    return check_path(
        export_dir, parse_policy(expect, approved, signers, strict, allow_unrecorded, deny, trust)
    )


def parse_policy(
    expect: Expect,
    approved: Approved | EllipsisType,
    signers: PathLike | EllipsisType,
    strict: bool,
    allow_unrecorded: bool,
    deny: str | Iterable[str] | EllipsisType,
    trust: bool,
) -> Policy:
    """Takes the arguments of `verify`."""
    denied = frozenset() if deny is ... else denied_kinds(deny)
    expected = parse_wanted(expect, approved, signers, trust)
    level = level_of_a_check(strict, allow_unrecorded)
    return Policy(level, (expected,) if expected else (), denied)


def check_path(path: PathLike, policy: Policy, further: FurtherCheck | None = None) -> Report:
    try:
        place = locate(path)
    except FingerprintMismatchError as error:
        return Report(error.path, error.problems)
    report = check(place, policy, further)
    if isinstance(place.found_in, ArchiveTree) and report.fingerprint:
        return _with_other_models(report, place, place.found_in, policy)
    return report


def _with_other_models(report: Report, place: Place, archive: Tree, policy: Policy) -> Report:
    """An archive has the fingerprint of one model, and a server may load another from it."""
    from tf_fingerprint_ext.kinds.other_models import other_models

    with problems_raised(archive.path):
        others = other_models(archive, place)
    cause = "is another model in the archive, which the fingerprint does not cover"
    remedy = "Check each model with `tf-fingerprint scan`, or pack them apart."
    problems = [Problem(name, "unapproved-model", cause, remedy) for name in others]
    if policy.level is Level.STRICT:
        return replace(report, problems=(*report.problems, *problems))
    return replace(report, notes=(*report.notes, *map(str, problems)))


@garbage.gc_disabled()
def check(place: Place, policy: Policy, further: FurtherCheck | None = None) -> Report:
    checked = check_files(place, policy)
    verdict, model = checked.verdict, checked.findings.model
    found, problems, notes = verdict.fingerprint, verdict.problems, verdict.notes
    if further and model:
        problems += tuple(further(model))
    return Report(place.path, problems, notes, found, verdict.partial)


@garbage.gc_disabled()
def check_files(
    place: Place,
    policy: Policy,
    snapshot: Snapshot | None = None,
    *,
    for_load: bool = False,
    trust_record: bool = False,
) -> CheckedFiles:
    """Reads the files, and has the policy judge them. The options are as in `Kind.inspect`."""
    try:
        with problems_raised(place.path, place.name or "."):
            snapshot = snapshot or reading.take_snapshot(place)
            findings = kind_of(place).inspect(place, snapshot, trust_record, for_load)
            reading.require_unchanged(place, snapshot.listing, findings.files)
    except FingerprintMismatchError as error:
        findings = Findings(problems=error.problems)
        snapshot = snapshot or Snapshot(place.tree, {})
    if misnamed := named_as_tflite(place):
        findings = replace(findings, problems=(*findings.problems, misnamed))
    if findings.problems and (interrupted := interrupted_save(place.tree.at(place.name))):
        findings = replace(findings, problems=(interrupted, *findings.problems))
    with problems_raised(place.path, place.name or "."):
        verdict = judge(findings, policy)
    tensors = findings.model.tensors if findings.model else None
    return CheckedFiles(place, snapshot, findings, verdict, tensors)
