"""Checks a model against its record and, if there is one, against a pinned ID."""

from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    Problem,
    ProblemError,
)
from tf_fingerprint_ext.fingerprint import Fingerprint, parse_id
from tf_fingerprint_ext.models.locating import PathLike, find_model
from tf_fingerprint_ext.models.saved_model import identify
from tf_fingerprint_ext.storage.local import Folder
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification import stated as recorded
from tf_fingerprint_ext.verification.audit import Audit, has_native

Pin = str | Fingerprint | EllipsisType

_PARTIAL = (
    "Only TensorFlow's own fingerprint was there, so the check is partial. Not checked: the "
    "content of assets, keras_metadata.pb and other files, and changes to weights that keep their "
    "CRC. Run `tf-fingerprint write` to record them."
)


@dataclass(frozen=True)
class Report:
    """The outcome of `verify`. It is true only if there are no problems."""

    path: str
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    fingerprint: Fingerprint | None = None  # Of the content, if that could be read.
    partial: bool = False  # Whether TensorFlow's own fingerprint was all there was to check.

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "ok": self.ok,
            "partial": self.partial,
            "id": self.fingerprint.id if self.fingerprint else None,
            "problems": [problem.to_dict() for problem in self.problems],
            "notes": list(self.notes),
        }


def parse_pin(expect: Pin) -> str | None:
    """Only the default means "no pin": a None from an unset variable must not switch it off."""
    return None if expect is ... else parse_id(expect, "The expected ID")


def verify(export_dir: PathLike, *, expect: Pin = ..., strict: bool = False) -> Report:
    """Checks every file against `fingerprint.pb`, and the content against the ID `expect`.

    Without `strict`, a model with only TensorFlow's fingerprint can pass as `partial`, and one
    with none passes if it has the expected ID.

    Raises:
        FingerprintError: the path is not a SavedModel, or `expect` is not an ID.
    """
    pin = parse_pin(expect)
    return check(find_model(export_dir), pin, strict)


@collector.paused()
def check(folder: Folder, pin: str | None, strict: bool, trust_record: bool = False) -> Report:
    """With `trust_record`, a record whose files all match gives the ID; the graph is not parsed."""
    try:
        audit = Audit(folder)
        if trust_record and not pin and audit.files_match():
            return Report(folder.path, (), audit.notes(), audit.stated)
        return _report(audit, pin, strict)
    except ProblemError as error:
        return Report(folder.path, (error.problem,))
    except FingerprintMismatchError as error:
        return Report(folder.path, error.problems)


def _report(audit: Audit, pin: str | None, strict: bool) -> Report:
    model = identify(audit.contents)
    problems, notes = audit.mismatches(model), list(audit.notes())
    stated, found = audit.stated, None
    if model and model.digests != stated:
        found = model.fingerprint()
    elif model:  # With problems, it is the recorded model in other bytes, so with other hashes.
        found = replace(model.fingerprint(), parents=stated.parents) if problems else stated
    pinned = found is not None and found.id == pin
    if pin and found and not pinned:
        cause = f"is {found.id}, not the expected {pin}"
        remedy = "Deploy the expected model, or update the pin; `tf-fingerprint diff` compares two."
        problems.append(Problem(".", "unexpected-id", cause, remedy))
    partial = not stated.id and has_native(stated)
    if not stated.id and not audit.record_problems:
        nothing = recorded.ONLY_ZEROS if audit.record else recorded.ABSENT
        lack = recorded.ONLY_NATIVE if partial else nothing
        if strict or not (partial or pinned):
            problems.append(lack)
        else:
            notes.append(_PARTIAL if partial else f"The ID is the expected one, but {lack}")
    return Report(audit.folder.path, tuple(problems), tuple(notes), found, partial)
