"""Holds a folder's files against what `fingerprint.pb` says of them."""

import dataclasses

from tf_fingerprint_ext.errors import (
    MalformedError,
    Problem,
    ProblemError,
)
from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models import damage
from tf_fingerprint_ext.models.contents import Contents
from tf_fingerprint_ext.models.saved_model import Model
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.storage.local import Entry, Folder
from tf_fingerprint_ext.support.text import printable, quoted, some
from tf_fingerprint_ext.verification import stated as recorded
from tf_fingerprint_ext.verification.record import Record


class Audit:
    """One reading of a folder, held against its record."""

    def __init__(self, folder: Folder, companions: bool = False) -> None:
        """With `companions`, it also hashes the files that only a new record would cover."""
        self.folder = folder
        self.listing = storage.list_model(folder)
        self.record: Record | None = None
        self.record_problems: list[Problem] = []
        try:
            self.record = recorded.load_record(folder)
        except ProblemError as error:
            self.record_problems.append(error.problem)
        self.covered = self.record.files if self.record else {}
        self.companions = [name for name, e in self.listing.items() if _is_companion(name, e)]
        # Even with no record, a file that a loader will open must be a real one.
        extra = self.companions if companions else filter(layout.is_loaded, self.listing)
        self.contents = Contents(folder, self.listing, [*extra, *self.covered])

    @property
    def stated(self) -> Fingerprint:
        """What `fingerprint.pb` says; nothing if it is absent or unusable."""
        return self.record.fingerprint if self.record else Fingerprint()

    def files_match(self) -> bool:
        """Whether there is a record of ours, and the files are exactly those that it describes."""
        return bool(self.stated.id) and not self._file_problems() and not self.contents.problems

    def mismatches(self, model: Model | None) -> list[Problem]:
        """All that is wrong with the files, one problem for each. The lack of a record is none."""
        if self.stated.id:
            found = self._file_problems()
            found += self._stale(model, found)
            found += self.contents.problems.values()
        else:
            found = [*self.contents.problems.values(), *self.contents.crc_problems()]
            found += self._native_problems()
        by_file: dict[str, Problem] = {}
        for problem in self.record_problems + found:
            by_file.setdefault(problem.file, problem)
        return list(by_file.values())

    def _file_problems(self) -> list[Problem]:
        contents, problems = self.contents, []
        same_index = contents.files.get(layout.INDEX) == self.covered.get(layout.INDEX)
        for name, stated in self.covered.items():
            known, found = contents.problems.get(name), contents.files.get(name)
            if known and known.kind in ("missing", "special", "lfs-pointer", "limit"):
                problems.append(known)
            elif known and known.kind == "truncated" and same_index:
                problems.append(damage.too_short(name, self.listing[name].size, stated.size))
            elif found != stated and (found or self.listing[name].size != stated.size):
                problem = damage.changed(self.folder, name, self.listing[name].size, stated)
                problems.append(self._with_tensors(problem) if layout.is_shard(name) else problem)
        for name in self.listing:
            if name not in self.covered and (name in contents.in_id or layout.is_loaded(name)):
                cause = "was added after the fingerprint was written, and loading would use it"
                problems.append(Problem(name, "added", cause, f"Remove it. {damage.BLESS}"))
        return problems

    def _with_tensors(self, problem: Problem) -> Problem:
        bundle, stated = self.contents.bundle, self.record.tensors if self.record else {}
        keys = [
            quoted(key)
            for key, tensor in self.contents.tensors().items()
            if (key not in stated or stated[key].digest != tensor.digest)
            and bundle
            and any(piece.shard == problem.file for piece in bundle.tensors[key].pieces)
        ]
        detail = f" in tensor {some(keys)}" if keys else ""
        return dataclasses.replace(problem, cause=problem.cause + detail)

    def _stale(self, model: Model | None, found: list[Problem]) -> list[Problem]:
        """A whole other model beside the record may mean that the record is what is wrong."""
        stated = self.stated
        replaced = any(p.file in (self.contents.graph_name, layout.INDEX) for p in found)
        if model is None or model.digests == stated or (found and not replaced):
            return []
        cause = (
            f"is stale or another model's: it records {stated}, but the files are {model.digests}"
        )
        return [Problem(layout.RECORD, "stale", cause, recorded.REWRITE)]

    def _native_problems(self) -> list[Problem]:
        contents = self.contents
        if not has_native(self.stated) or contents.graph_name in contents.problems:
            return []
        try:
            native = contents.native_hashes()
        except MalformedError as error:
            return [error.problem(contents.graph_name)]
        wrong = native.mismatches(self.stated) if native else list(NATIVE_FIELDS[:1])
        files = {
            layout.INDEX if name == "checkpoint_hash" else contents.graph_name for name in wrong
        }
        cause = "has changed, or fingerprint.pb is stale: TensorFlow's hash of it is a mismatch"
        return [Problem(name, "changed", cause, damage.RESTORE_OR_BLESS) for name in sorted(files)]

    def notes(self) -> tuple[str, ...]:
        if not self.covered:
            return ()
        extra = [
            name + "/" * (entry.kind == "folder")
            for name, entry in self.listing.items()
            if name not in self.covered
            and name != layout.RECORD
            and name not in self.contents.in_id
            if not layout.is_clutter(name) and not layout.is_loaded(name)
        ]
        note = f"Not in the record, and not part of the model: {printable(some(extra, 20))}."
        return (note,) if extra else ()


def has_native(fingerprint: Fingerprint) -> bool:
    return any(getattr(fingerprint, name) for name in NATIVE_FIELDS)


def _is_companion(name: str, entry: Entry) -> bool:
    """A subfolder, pipe or dangling link beside the model is none of its business."""
    ours = entry.kind == "file" or "/" in name or layout.is_loaded(name)
    return ours and layout.is_companion(name)
