"""What a scan finds: models, files that it passes over, and things to tell the user."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    ProblemError,
    StorageError,
)
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.text import printable


@dataclass(frozen=True)
class ScanResult:
    """One model under the root, or one folder that could not be searched.

    Attributes:
        path: Relative to the root, with "/" between names; "." if the root is the model.
        fingerprint: None if the model could not be read.
        source: "content", or "record" if it was taken from fingerprint.pb and not checked.
        size: The size of the model's files, in bytes.
        problems: What is wrong with it.
        partial: As in `Report`.
        storage_failed: Whether the storage failed or memory ran out. Then the problems say nothing
            of the model.
    """

    path: str
    fingerprint: Fingerprint | None = None
    source: str = "content"
    size: int = 0
    problems: tuple[Problem, ...] = ()
    partial: bool = False
    # The size of each file by its identity on disk, so that links do not count as waste.
    _files: dict[Hashable, int] = field(default_factory=dict, repr=False, compare=False)
    storage_failed: bool = False
    # What the record of a failed model says, which is how its children know it.
    _recorded: Fingerprint | None = field(default=None, repr=False, compare=False)
    # What the model is without its empty placeholders, such as assets/.gitkeep.
    _aliases: tuple[Fingerprint, ...] = field(default=(), repr=False, compare=False)

    # Each file's name and SHA-256, if a bill of materials is to be made.
    _sha256: tuple[tuple[str, str], ...] = field(default=(), repr=False, compare=False)

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        values = (self.fingerprint or Fingerprint()).to_dict()
        return {
            "path": self.path,
            "ok": self.ok,
            "partial": self.partial,
            "source": self.source,
            "size": self.size,
            **values,
            "problems": [problem.to_dict() for problem in self.problems],
            "storage_failed": self.storage_failed,
        }


@dataclass(frozen=True)
class Skipped:
    """Something that may be a model, and was not checked."""

    path: str
    reason: str
    may_be_model: bool = True  # False if it was opened, and holds other data.


@dataclass(frozen=True)
class Note:
    text: str


Finding = ScanResult | Skipped | Note


def is_sound(result: ScanResult) -> bool:
    """Whether it has no problem, or only lacks a record."""
    return all(problem.kind == "no-fingerprint" for problem in result.problems)


def failure(path: str, error: Exception) -> ScanResult:
    if isinstance(error, FingerprintMismatchError):
        return ScanResult(path, problems=error.problems)
    if isinstance(error, ProblemError):
        return ScanResult(path, problems=(error.problem,))
    reason = str(error) if isinstance(error, FingerprintError) else printable(repr(error))
    cause = f"could not be read: {reason.rstrip('.')}"
    problem = Problem(".", "unreadable", cause, "Fix it, and scan again.")
    not_the_models_fault = isinstance(error, (StorageError, MemoryError))
    return ScanResult(path, problems=(problem,), storage_failed=not_the_models_fault)
