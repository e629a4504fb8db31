"""A model's own record, and what a comparison of its files with that record shows."""

import enum
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError, Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest

ParentsOf = Callable[[Model], Iterable[str]]


@dataclass(frozen=True)
class Record:
    """`fingerprint.id` is None if only TensorFlow wrote it. Only a SavedModel's has the rest."""

    fingerprint: Fingerprint
    files: Mapping[str, FileDigest] = field(default_factory=dict)
    tensors: Mapping[bytes, TensorDigest] = field(default_factory=dict)
    head: bytes = b""  # TensorFlow's fields as serialized, those newer than us included.
    pin_covers_graph: bool = False
    body: bytes = b""  # Our fields as they were read. Those newer than us are written back.


class Recorded(NamedTuple):
    """The outcome of writing a record."""

    fingerprint: Fingerprint
    model: Model
    notes: list[str]  # On the files that were recorded although no loader reads them.


class NewerSchemeError(MalformedError):
    """The record is whole, but a later release wrote it."""

    kind = "newer-scheme"

    def problem(self, file: str, remedy: str = "") -> Problem:
        cause = f"has {self}, which this release does not know"
        return Problem(file, self.kind, cause, "Upgrade tf_fingerprint_ext.")


class Basis(enum.Enum):
    """What is stored with a model to check it against."""

    RECORD = "our record, even a damaged one"
    PART_OF_RECORD = "our record, which leaves out a file that a loader reads"
    NATIVE = "only TensorFlow's fingerprint, which covers each file that a loader reads"
    NOTHING = "no fingerprint, or only TensorFlow's, which leaves out such a file"
    NO_ROOM = "no room for a record"


@dataclass(frozen=True)
class Findings:
    fingerprint: Fingerprint | None = None  # Of the content; None if that is too damaged.
    model: Model | None = None  # Also None if the record was trusted.
    files: Mapping[str, FileDigest] = field(default_factory=dict)  # Those hashed for a loader.
    pinned: Mapping[str, FileDigest] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    basis: Basis = Basis.RECORD
    lack: Problem | None = None  # On any other basis, what is missing.

    @classmethod
    def of(cls, model: Model) -> "Findings":
        return cls(model.fingerprint, model, model.files, model.pinned, tuple(model.faults()))

    def fingerprints(self) -> list[Fingerprint]:
        """All that the content may be known by. A trusted record proves none of them."""
        if self.fingerprint is None or self.model is None:
            return []
        return [self.fingerprint, self.model.fingerprint, *self.model.alternatives()]
