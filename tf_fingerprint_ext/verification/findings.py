"""What holding a model's files against its own record shows, whatever the kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import FileDigest


@dataclass(frozen=True)
class Findings:
    fingerprint: Fingerprint | None  # Of the content; None if that is too damaged to have one.
    model: Model | None  # Also None if the record was trusted.
    files: Mapping[str, FileDigest]  # Those that were hashed and that a loader may read.
    pinned: Mapping[str, FileDigest] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    lack: Problem | None = None  # Set if there is no record of ours, not even a damaged one.
    partial: str = ""  # If a weaker check stood in for the record: a note on what it misses.
