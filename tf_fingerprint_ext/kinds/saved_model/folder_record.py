"""Compares a SavedModel's files with its `fingerprint.pb`, and writes our record there."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    MalformedError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.native_hashes import NativeHashes
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.kinds import damage, reading
from tf_fingerprint_ext.kinds.saved_model import fingerprint_file, unused_files
from tf_fingerprint_ext.kinds.saved_model.contents import Contents, read_contents
from tf_fingerprint_ext.kinds.saved_model.faults import session_notes
from tf_fingerprint_ext.kinds.saved_model.fingerprint_file import (
    ABSENT,
    ONLY_NATIVE,
    ONLY_ZEROS,
    REWRITE,
    encode_head,
    encode_record,
)
from tf_fingerprint_ext.kinds.saved_model.folder_model import (
    KnownForms,
    SavedModel,
    identify,
    parse_graph,
)
from tf_fingerprint_ext.kinds.saved_model.saved_folder import is_unused_file, loader_reads
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.models.records import Basis, Findings, ParentsOf, Record, Recorded
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.text import printable, quoted, some


@dataclass(frozen=True)
class RecordCheck:
    """One reading of all that a loader may read in a folder, and of its record."""

    place: Place
    record: Record | None
    record_problem: Problem | None
    contents: Contents
    model: SavedModel | None = None

    @property
    def recorded(self) -> Fingerprint:
        """What `fingerprint.pb` says; nothing if it is absent or unusable."""
        return self.record.fingerprint if self.record else Fingerprint()

    @property
    def covered(self) -> Mapping[str, FileDigest]:
        return self.record.files if self.record else {}

    def identified(self, known: KnownForms | None = None) -> "RecordCheck":
        model, contents = identify(self.place, self.contents, known)
        return replace(self, model=model, contents=contents)

    @functools.cached_property
    def added_placeholders(self) -> frozenset[str]:
        if self.model is None or not self.recorded.id:
            return frozenset()
        return frozenset(self.model.placeholders()).difference(self.covered)

    def found(self) -> Fingerprint | None:
        """The fingerprint of the content, less any placeholders that came after the record."""
        if self.model is None:
            return None
        earlier = self.model.without(self.added_placeholders) if self.added_placeholders else None
        return earlier if earlier and earlier.id == self.recorded.id else self.model.fingerprint

    def has_recorded_id(self) -> bool:
        found = self.found()
        return found is not None and found.id == self.recorded.id

    def mismatches(self) -> list[Problem]:
        """All that is wrong with the files, one problem for each. The lack of a record is none."""
        contents = self.contents
        if self.recorded.id:
            found = [*self._changed_files(), *self._added_files()]
            found += [*self._stale(found), *contents.problems.values()]
        else:
            crcs = contents.checkpoint.crc_problems if contents.checkpoint else ()
            found = [*contents.problems.values(), *crcs, *self._native_problems()]
        if self.model and not found:
            found = self.model.faults()
        by_file: dict[str, Problem] = {}
        for problem in filter(None, [self.record_problem, *found]):
            by_file.setdefault(problem.file, problem)
        # What only the pin covers may be anything, unless a loader or the record needs it.
        return [
            problem
            for name, problem in by_file.items()
            if not pin.covers_file(name, 1) or layout.is_loaded(name) or name in self.covered
        ]

    def _changed_files(self) -> Iterator[Problem]:
        contents, snapshot = self.contents, self.contents.snapshot
        same_index = contents.files.get(layout.INDEX) == self.covered.get(layout.INDEX)
        for name, file in self.covered.items():
            if is_unused_file(name, file.size, contents.graph_name):
                continue
            known, found = contents.problems.get(name), contents.files.get(name)
            if known and known.kind in ("missing", "special", "lfs-pointer", "limit"):
                yield known
            elif known and known.kind == "truncated" and same_index:
                yield damage.too_short(name, snapshot.listing[name].size, file.size)
            elif found != file and (found or snapshot.listing[name].size != file.size):
                problem = damage.changed(snapshot, name, file)
                yield self._with_tensors(problem) if layout.is_shard(name) else problem

    def _added_files(self) -> Iterator[Problem]:
        cause = "was added after the fingerprint was written, and loading may use it"
        for name in self.contents.snapshot.listing:
            used = name in self.contents.in_id or layout.is_loaded(name)
            if used and name not in self.covered and name not in self.added_placeholders:
                yield Problem(name, "added", cause, f"Remove it. {damage.BLESS}")

    @functools.cached_property
    def _changed_tensors(self) -> dict[str, list[str]]:
        checkpoint, by_shard = self.contents.checkpoint, dict[str, list[str]]()
        if checkpoint is None or checkpoint.bundle is None or self.record is None:
            return by_shard
        found: Mapping[bytes, TensorDigest]
        found = self.model.tensors if self.model else checkpoint.digest_tensors()[0]
        for key, tensor in found.items():
            if key not in self.record.tensors or self.record.tensors[key].digest != tensor.digest:
                for shard in {piece.shard for piece in checkpoint.bundle.tensors[key].pieces}:
                    by_shard.setdefault(shard, []).append(quoted(key))
        return by_shard

    def _with_tensors(self, problem: Problem) -> Problem:
        keys = self._changed_tensors.get(problem.file)
        detail = f" in tensor {some(keys)}" if keys else ""
        return replace(problem, cause=problem.cause + detail)

    def _stale(self, problems: list[Problem]) -> list[Problem]:
        """A whole other model beside the record may mean that the record is what is wrong."""
        found = self.found()
        replaced = any(p.file in (self.contents.graph_name, layout.INDEX) for p in problems)
        if found is None or found.id == self.recorded.id or (problems and not replaced):
            return []
        cause = (
            f"is stale or another model's: it records {self.recorded}, but the files are {found}"
        )
        return [Problem(layout.RECORD, "stale", cause, REWRITE)]

    def _native_problems(self) -> list[Problem]:
        contents = self.contents
        if not has_native(self.recorded) or contents.graph_name in contents.problems:
            return []
        try:
            native = contents.native_hashes
        except MalformedError as error:
            return [error.problem(contents.graph_name)]
        wrong = native.mismatches(self.recorded) if native else list(NATIVE_FIELDS[:1])
        files = {
            layout.INDEX if name == "checkpoint_hash" else contents.graph_name for name in wrong
        }
        cause = "has changed, or fingerprint.pb is stale: TensorFlow's hash of it is a mismatch"
        return [Problem(name, "changed", cause, damage.RESTORE_OR_BLESS) for name in sorted(files)]

    def added_files(self) -> tuple[list[str], list[str]]:
        """The files added since the record that are no damage: those a loader reads, and others."""
        used: list[str] = []
        unused: list[str] = []
        if not self.covered:
            return used, unused
        for name, entry in self.contents.snapshot.listing.items():
            if name in self.covered or name == layout.RECORD or layout.is_clutter(name):
                continue
            if name in self.added_placeholders:
                unused.append(name)
            elif name not in self.contents.in_id and not layout.is_loaded(name):
                shown = f"{name}/" if entry.kind == "folder" else name
                if loader_reads(name, entry):
                    used.append(shown)
                else:
                    unused.append(shown)
        return used, unused


def has_native(fingerprint: Fingerprint) -> bool:
    return any(getattr(fingerprint, name) for name in NATIVE_FIELDS)


def begin(place: Place, snapshot: Snapshot, crcs: bool = True) -> RecordCheck:
    """Reads the files but not the graph. With `crcs`, CRCs stand in for a record that is absent."""
    record, problem = None, None
    try:
        record = fingerprint_file.load_record(place.tree, listing=snapshot.listing)
    except ProblemError as error:
        problem = error.problem
    covered = record.files if record else {}
    contents = read_contents(snapshot, crcs and not covered)
    # Even with no record, a file that a loader will open must be a real one.
    names = [name for name in snapshot.listing if layout.is_loaded(name)]
    graph = contents.graph_name
    names += [n for n, file in covered.items() if not is_unused_file(n, file.size, graph)]
    return RecordCheck(place, record, problem, contents.with_files(names))


def inspect(place: Place, snapshot: Snapshot, trust_record: bool, for_load: bool) -> Findings:
    check = begin(place, snapshot)
    trusted = _as_recorded(check) if trust_record else None
    found: Fingerprint | None
    if trusted:
        found, pinned, problems = *trusted, []
    else:
        check = check.identified()
        problems = check.mismatches()
        found, pinned = _of_content(check, problems), check.model.pinned if check.model else {}
    used, unused = check.added_files()
    notes = session_notes(check.model) if check.model else []
    if unused:
        notes.append(
            f"Not in the record, and not part of the model: {printable(some(unused, 20))}."
        )
    if for_load:
        notes += unused_files.resized(check.covered, check.contents)
    else:
        problems += unused_files.mismatches(check.covered, check.contents)
    findings = Findings(
        found, check.model, check.contents.files, pinned, tuple(problems), tuple(notes)
    )
    if used:
        return replace(findings, basis=Basis.PART_OF_RECORD, lack=damage.not_in_record(used))
    if check.recorded.id or check.record_problem:
        return findings
    if not has_native(check.recorded):
        return replace(findings, basis=Basis.NOTHING, lack=ONLY_ZEROS if check.record else ABSENT)
    if unchecked := _beyond_native(snapshot):
        cause = f"{ONLY_NATIVE.cause}, which does not cover {some(unchecked, 10)}"
        return replace(findings, basis=Basis.NOTHING, lack=replace(ONLY_NATIVE, cause=cause))
    return replace(findings, basis=Basis.NATIVE, lack=ONLY_NATIVE)


def _beyond_native(snapshot: Snapshot) -> list[str]:
    """The files that a loader reads, and that TensorFlow's fingerprint and CRCs do not cover."""
    return [
        name
        for name, entry in snapshot.listing.items()
        if loader_reads(name, entry) and name not in (layout.GRAPH, layout.INDEX)
    ]


def _as_recorded(check: RecordCheck) -> tuple[Fingerprint, Mapping[str, FileDigest]] | None:
    """The recorded fingerprint with today's pin, if the files are those that it describes."""
    if not check.recorded.id or check.mismatches():
        return None
    try:
        pinned = check.contents.pinned(with_graph=parse_graph(check.contents)[1])
    except MalformedError:
        return None
    return replace(check.recorded, _beyond_id=pin.beyond_id(pinned)), pinned


def _of_content(check: RecordCheck, problems: list[Problem]) -> Fingerprint | None:
    if check.model is None:
        return None
    if not check.has_recorded_id():
        return check.model.full_fingerprint()
    found = replace(check.recorded, _beyond_id=check.model.fingerprint._beyond_id)
    if problems:  # It is the recorded model in other bytes, so with other hashes of TensorFlow's.
        full = check.model.full_fingerprint()
        return replace(found, **{name: getattr(full, name) for name in NATIVE_FIELDS})
    return found


def record(
    place: Place,
    force: bool,
    parents_of: ParentsOf,
    native_is_fresh: bool = False,
    known: KnownForms | None = None,
) -> Recorded:
    with problems_raised(place.path, layout.GRAPH):
        read = begin(place, reading.take_snapshot(place), crcs=not force).identified(known)
        model, names = _sound_model(read, force)
        fingerprint, head = _with_native(model, read.record, native_is_fresh)
        same = read.record if read.has_recorded_id() else None
        if same:  # Placeholders that came later stay out, so that the ID stays.
            names -= read.added_placeholders
            fingerprint = dataclasses.replace(
                fingerprint, id=same.fingerprint.id, assets=same.fingerprint.assets
            )
        parents = {*parents_of(model), *(same.fingerprint.parents if same else ())}
        fingerprint = dataclasses.replace(
            fingerprint, parents=tuple(sorted(parents - {fingerprint.id}))
        )
        files, notes = unused_files.to_record(read.contents)
        files |= {name: read.contents.files[name] for name in names}
        reading.require_unchanged(place, read.contents.snapshot.listing, read.contents.files)
    covers_graph = read.contents.graph_name in model.pinned
    fresh = Record(
        fingerprint, files, model.tensors, head, covers_graph, same.body if same else b""
    )
    place.tree.write(layout.RECORD, [encode_record(fresh)])
    return Recorded(fingerprint, model, notes)


def _sound_model(read: RecordCheck, force: bool) -> tuple[SavedModel, frozenset[str]]:
    """The model, and the names of its files that a loader may read."""
    contents = read.contents
    loaded = filter(layout.is_loaded, contents.snapshot.listing)
    names = contents.in_id.union(loaded, contents.pinned(with_graph=False))
    problems = {}
    if not force:
        found = [*read.mismatches(), *unused_files.mismatches(read.covered, contents)]
        problems = {problem.file: problem for problem in found}
    for name in sorted(names.intersection(contents.problems)):
        problems.setdefault(name, contents.problems[name])
    if read.model:
        for fault in read.model.faults():
            problems.setdefault(fault.file, fault)
    if problems or read.model is None:
        raise FingerprintMismatchError(read.place.path, problems.values())
    return read.model, names


def _with_native(
    model: SavedModel, old: Record | None, is_fresh: bool
) -> tuple[Fingerprint, bytes]:
    """Keeps TensorFlow's fields as they are, unless they describe other files."""
    is_tf2 = walks.has_objects([form.meta for form in model.forms])
    # `is_tf2_saved_model` reads a zero in this hash as "no", once there is a file to read.
    misleads = old and is_tf2 and not has_native(old.fingerprint)
    if old and not misleads and (is_fresh or _holds(old.fingerprint, model.contents.native_hashes)):
        kept = {name: getattr(old.fingerprint, name) for name in (*NATIVE_FIELDS, "version")}
        return dataclasses.replace(model.fingerprint, **kept), old.head
    fingerprint = model.full_fingerprint()
    if is_tf2 and not fingerprint.saved_object_graph_hash:
        fingerprint = dataclasses.replace(fingerprint, saved_object_graph_hash=1)
    return fingerprint, encode_head(fingerprint)


def _holds(recorded: Fingerprint, native: NativeHashes | None) -> bool:
    if not has_native(recorded):  # TensorFlow's zeros come with a version; garbage does not.
        return recorded.version.producer > 0
    return native is not None and not native.mismatches(recorded)
