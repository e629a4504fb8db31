"""Writes our record into a model."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintMismatchError, problems_raised
from tf_fingerprint_ext.fingerprint import (
    NATIVE_FIELDS,
    SAVED_MODEL,
    Fingerprint,
    Parents,
    parse_parents,
)
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.native_hashes import NativeHashes
from tf_fingerprint_ext.models import reading
from tf_fingerprint_ext.models.locating import locate
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.saved_model import KnownForms, SavedModel
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification import audit, bystanders, other_kinds
from tf_fingerprint_ext.verification.audit import Audit, has_native
from tf_fingerprint_ext.verification.record import Record, encode_head, encode_record


class Recorded(NamedTuple):
    fingerprint: Fingerprint
    model: Model
    notes: list[str]  # On the files that were recorded although no loader reads them.


def write_fingerprint(
    export_dir: PathLike, *, force: bool = False, parents: Parents = ()
) -> Fingerprint:
    """Records the fingerprint in a SavedModel or a .keras file, atomically, and returns it.

    `parents` are added to those that the record already holds for this model.

    Raises:
        FingerprintMismatchError: the model is incomplete or, unless `force` is set, it does not
            match the fingerprint or the CRCs that it already has.
        FingerprintError: the path is not a model that can hold a record, or cannot be written.
    """
    given = parse_parents(parents)
    return record(locate(export_dir), force, lambda _: given).fingerprint


@collector.paused()
def record(
    place: Place,
    force: bool,
    parents_of: Callable[[Model], Iterable[str]],
    native_is_fresh: bool = False,
    known: KnownForms | None = None,
) -> Recorded:
    """`native_is_fresh` says that TensorFlow has just hashed these files, so we need not."""
    if place.kind != SAVED_MODEL:
        return Recorded(*other_kinds.record(place, force, parents_of), [])
    with problems_raised(place.path, layout.GRAPH):
        read = audit.begin(place, reading.take_snapshot(place), crcs=not force).identified(known)
        model, names = _sound_model(read, force)
        fingerprint, head = _with_native(model, read.record, native_is_fresh)
        same = read.record if read.found() == read.stated else None
        if same:  # Placeholders that came later stay out, so that the ID stays.
            names -= read.added_placeholders
            fingerprint = dataclasses.replace(
                fingerprint, id=same.fingerprint.id, assets=same.fingerprint.assets
            )
        parents = {*parents_of(model), *(same.fingerprint.parents if same else ())}
        fingerprint = dataclasses.replace(
            fingerprint, parents=tuple(sorted(parents - {fingerprint.id}))
        )
        files, notes = bystanders.to_record(read.contents)
        files |= {name: read.contents.files[name] for name in names}
        read.require_unchanged()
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
        found = [*read.mismatches(), *bystanders.mismatches(read.covered, contents)]
        problems = {problem.file: problem for problem in found}
    for name in sorted(names.intersection(contents.problems)):
        problems.setdefault(name, contents.problems[name])
    if problems or read.model is None:
        raise FingerprintMismatchError(read.place.path, problems.values())
    return read.model, names


def _with_native(
    model: SavedModel, old: Record | None, is_fresh: bool
) -> tuple[Fingerprint, bytes]:
    """Keeps TensorFlow's fields as they are, unless they describe other files."""
    is_tf2 = len(model.forms) == 1 and model.forms[0].meta.HasField("object_graph_def")
    # `is_tf2_saved_model` reads a zero in this hash as "no", once there is a file to read.
    misleads = old and is_tf2 and not has_native(old.fingerprint)
    if old and not misleads and (is_fresh or _holds(old.fingerprint, model.contents.native_hashes)):
        kept = {name: getattr(old.fingerprint, name) for name in (*NATIVE_FIELDS, "version")}
        return dataclasses.replace(model.fingerprint, **kept), old.head
    fingerprint = model.full_fingerprint()
    if is_tf2 and not fingerprint.saved_object_graph_hash:
        fingerprint = dataclasses.replace(fingerprint, saved_object_graph_hash=1)
    return fingerprint, encode_head(fingerprint)


def _holds(stated: Fingerprint, native: NativeHashes | None) -> bool:
    if not has_native(stated):  # TensorFlow's zeros come with a version; garbage does not.
        return stated.version.producer > 0
    return native is not None and not native.mismatches(stated)
