"""Writes our record into a SavedModel."""

import dataclasses

from tf_fingerprint_ext.errors import FingerprintMismatchError, problems_raised
from tf_fingerprint_ext.fingerprint import (
    NATIVE_FIELDS,
    Fingerprint,
)
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.native_hashes import NativeHashes
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.kinds import reading
from tf_fingerprint_ext.kinds.saved_model import record_check, unused_files
from tf_fingerprint_ext.kinds.saved_model.fingerprint_file import encode_head, encode_record
from tf_fingerprint_ext.kinds.saved_model.folder_model import KnownForms, SavedModel
from tf_fingerprint_ext.kinds.saved_model.record_check import Audit, has_native
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.models.records import ParentsOf, Record, Recorded


def record(
    place: Place,
    force: bool,
    parents_of: ParentsOf,
    native_is_fresh: bool = False,
    known: KnownForms | None = None,
) -> Recorded:
    with problems_raised(place.path, layout.GRAPH):
        read = record_check.begin(place, reading.take_snapshot(place), crcs=not force).identified(
            known
        )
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


def _sound_model(read: Audit, force: bool) -> tuple[SavedModel, frozenset[str]]:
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
    for fault in read.model.faults() if read.model else ():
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
