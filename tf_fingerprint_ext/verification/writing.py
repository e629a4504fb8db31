"""Writes our record into `fingerprint.pb`."""

import dataclasses
from collections.abc import Callable, Iterable

from tf_fingerprint_ext.errors import FingerprintMismatchError, ProblemError, problems_raised
from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, Fingerprint, Parents, parse_parents
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.formats.native_hashes import NativeHashes
from tf_fingerprint_ext.models.locating import PathLike, find_model
from tf_fingerprint_ext.models.saved_model import Model, identify
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.verification.audit import Audit, has_native
from tf_fingerprint_ext.verification.record import Record, encode_head, encode_record


def write_fingerprint(
    export_dir: PathLike, *, force: bool = False, parents: Parents = ()
) -> Fingerprint:
    """Records the model's fingerprint in `fingerprint.pb`, atomically, and returns it.

    `parents` are added to those that the file already holds for this model.

    Raises:
        FingerprintMismatchError: the model is incomplete or, unless `force` is set, it does not
            match the fingerprint or the CRCs that it already has.
        FingerprintError: the path is not a SavedModel, or cannot be written.
    """
    given = parse_parents(parents)
    return record(find_model(export_dir), force, lambda _: given)[0]


@collector.paused()
def record(
    folder: storage.Folder,
    force: bool,
    parents_of: Callable[[Model], Iterable[str]],
    native_is_fresh: bool = False,
) -> tuple[Fingerprint, Model]:
    """`native_is_fresh` says that TensorFlow has just hashed these files, so we need not."""
    with problems_raised(folder.path, layout.GRAPH):
        audit = Audit(folder, companions=True)
        contents = audit.contents
        model = identify(contents)
        names = contents.in_id.union(audit.companions)
        if force:
            problems = [problem for problem in contents.problems.values() if problem.file in names]
        else:
            problems = audit.mismatches(model)
        if problems or model is None:
            raise FingerprintMismatchError(folder.path, problems)
        fingerprint, head = _with_native(model, audit.record, native_is_fresh)
        parents = set(parents_of(model))
        if audit.stated == fingerprint:
            parents.update(audit.stated.parents)
        fingerprint = dataclasses.replace(
            fingerprint, parents=tuple(sorted(parents - {fingerprint.id}))
        )
        if changed := storage.changes(audit.listing, storage.list_model(folder), contents.in_id):
            raise ProblemError(storage.changed_meanwhile(changed[0]))
    files = {name: contents.files[name] for name in names}
    folder.replace(layout.RECORD, encode_record(Record(fingerprint, files, model.tensors, head)))
    return fingerprint, model


def _with_native(model: Model, old: Record | None, is_fresh: bool) -> tuple[Fingerprint, bytes]:
    """Keeps TensorFlow's fields as they are, unless they describe other files."""
    if old and (is_fresh or _still_holds(old.fingerprint, model.contents.native_hashes())):
        kept = {name: getattr(old.fingerprint, name) for name in (*NATIVE_FIELDS, "version")}
        return dataclasses.replace(model.digests, **kept), old.head
    fingerprint = model.fingerprint()
    return fingerprint, encode_head(fingerprint)


def _still_holds(stated: Fingerprint, native: NativeHashes | None) -> bool:
    if not has_native(stated):  # TensorFlow's zeros come with a version; garbage does not.
        return stated.version.producer > 0
    return native is not None and not native.mismatches(stated)
