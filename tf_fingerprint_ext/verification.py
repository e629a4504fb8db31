"""Checks a model against its record and, if there is one, against a pinned ID."""

import dataclasses
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext import collector, damage, recorded
from tf_fingerprint_ext.contents import Contents
from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    MalformedError,
    Problem,
    ProblemError,
)
from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, Fingerprint, parse_id
from tf_fingerprint_ext.formats import layout, storage
from tf_fingerprint_ext.formats.record import Record
from tf_fingerprint_ext.formats.storage import Entry, Folder
from tf_fingerprint_ext.locating import PathLike, find_model
from tf_fingerprint_ext.model import Model, identify, native_hashes
from tf_fingerprint_ext.text import printable, quoted, some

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
        return Audit(folder).report(pin, strict, trust_record)
    except ProblemError as error:
        return Report(folder.path, (error.problem,))
    except FingerprintMismatchError as error:
        return Report(folder.path, error.problems)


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

    def report(self, pin: str | None, strict: bool, trust_record: bool) -> Report:
        stated = self.record.fingerprint if self.record else Fingerprint()
        if (
            trust_record
            and not pin
            and stated.id
            and not self._file_problems()
            and not self.contents.problems
        ):
            return Report(self.folder.path, (), self._notes(), stated)
        model = identify(self.contents)
        problems = self.mismatches(model)
        notes = list(self._notes())
        fingerprint = None
        if model:
            fingerprint = stated if model.digests == stated else model.fingerprint()
            if problems and fingerprint is stated:  # The same model, but not the recorded bytes.
                fingerprint = dataclasses.replace(model.fingerprint(), parents=stated.parents)
        pinned = fingerprint is not None and fingerprint.id == pin
        if pin and fingerprint and not pinned:
            remedy = (
                "Deploy the expected model, or update the pin; `tf-fingerprint diff` compares two."
            )
            problems.append(
                Problem(
                    ".", "unexpected-id", f"is {fingerprint.id}, not the expected {pin}", remedy
                )
            )
        partial = not stated.id and _has_native(stated)
        if not stated.id and not self.record_problems:
            lack = (
                recorded.ONLY_NATIVE
                if partial
                else _EMPTY_NATIVE
                if self.record
                else recorded.ABSENT
            )
            if strict or not (partial or pinned):
                problems.append(lack)
            else:
                notes.append(_PARTIAL if partial else f"The ID is the expected one, but {lack}")
        return Report(self.folder.path, tuple(problems), tuple(notes), fingerprint, partial)

    def mismatches(self, model: Model | None) -> list[Problem]:
        """All that is wrong with the files, one problem for each. The lack of a record is none."""
        if self.record and self.record.fingerprint.id:
            found = self._file_problems()
            found += self._stale(model, self.record.fingerprint, found)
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
        for name, stated in self.covered.items():
            known, found = contents.problems.get(name), contents.files.get(name)
            if known and known.kind in ("missing", "special", "lfs-pointer", "limit"):
                problems.append(known)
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

    def _stale(
        self, model: Model | None, stated: Fingerprint, found: list[Problem]
    ) -> list[Problem]:
        """A whole other model beside the record may mean that the record is what is wrong."""
        replaced = any(p.file in (self.contents.graph_name, layout.INDEX) for p in found)
        if model is None or model.digests == stated or (found and not replaced):
            return []
        cause = (
            f"is stale or another model's: it records {stated}, but the files are {model.digests}"
        )
        return [Problem(layout.RECORD, "stale", cause, recorded.REWRITE)]

    def _native_problems(self) -> list[Problem]:
        contents = self.contents
        if not self.record or not _has_native(self.record.fingerprint):
            return []
        if contents.graph_name in contents.problems:
            return []
        try:
            native = native_hashes(contents)
        except MalformedError as error:
            return [error.problem(contents.graph_name)]
        wrong = native.mismatches(self.record.fingerprint) if native else list(NATIVE_FIELDS[:1])
        files = {
            layout.INDEX if name == "checkpoint_hash" else contents.graph_name for name in wrong
        }
        cause = "has changed, or fingerprint.pb is stale: TensorFlow's hash of it is a mismatch"
        return [Problem(name, "changed", cause, damage.RESTORE_OR_BLESS) for name in sorted(files)]

    def _notes(self) -> tuple[str, ...]:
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


_EMPTY_NATIVE = recorded.no_fingerprint("holds only zeros, so the model has no fingerprint")


def _has_native(fingerprint: Fingerprint) -> bool:
    return any(getattr(fingerprint, name) for name in NATIVE_FIELDS)


def _is_companion(name: str, entry: Entry) -> bool:
    """A subfolder, pipe or dangling link beside the model is none of its business."""
    ours = entry.kind == "file" or "/" in name or layout.is_loaded(name)
    return ours and layout.is_companion(name)
