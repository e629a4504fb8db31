"""Reads and writes `fingerprint.pb`: TensorFlow's fields, then ours in field 1000."""

import dataclasses
from typing import Any

from tf_fingerprint_ext.errors import (
    LimitError,
    MalformedError,
    Problem,
    ProblemError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import (
    NATIVE_FIELDS,
    PARTS,
    SAVED_MODEL,
    SCHEME,
    Fingerprint,
    Version,
    is_id,
)
from tf_fingerprint_ext.formats import layout, wire
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.models.records import NewerSchemeError, Record
from tf_fingerprint_ext.protos import record_pb2 as pb
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.scheme.digests import FileDigest, Role, TensorDigest, model_id
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.storage import archives, paths
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, stays_inside
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

REWRITE = (
    "Copy the model again from its source or, if you trust the other files, run "
    "`tf-fingerprint write --force`."
)

_WRITER = b"tf_fingerprint_ext"
_DIGEST_BYTES = 32
_ATTEMPTS = 20
_HEAD_BYTES = 1024
# The tags of TensorFlow's five hashes and of its version. A graph's first field is a message.
_FIRST_TAGS = b"\x08\x10\x18\x20\x28\x32"


def begins_as_record(data: bytes) -> bool:
    """Tells a record, even a damaged one, from a graph that also ends in `.pb`."""
    is_saved_model = data.startswith(b"\x08\x01\x12")
    return _WRITER in data or (data[:1] in _FIRST_TAGS and not is_saved_model)


def encode_head(fingerprint: Fingerprint) -> bytes:
    values = {name: getattr(fingerprint, name) for name in NATIVE_FIELDS}
    version = pb.Version(**dataclasses.asdict(fingerprint.version))
    return pb.FingerprintFile(**values, version=version).SerializeToString()


def encode_record(record: Record) -> bytes:
    fingerprint, old = record.fingerprint, wire.parse(pb.Record, record.body)
    body = pb.Record(
        scheme=SCHEME,
        id=fingerprint.id,
        parents=fingerprint.parents,
        kind="" if fingerprint.kind == SAVED_MODEL else fingerprint.kind,
        pin_covers_graph=record.pin_covers_graph,
    )
    for part in PARTS:
        setattr(body, part, bytes.fromhex(getattr(fingerprint, part)))
    for name, file in sorted((layout.to_bytes(name), file) for name, file in record.files.items()):
        body.files.add(name=name, size=file.size, digest=file.digest)
    for key, t in sorted(record.tensors.items()):
        body.tensors.add(key=key, dtype=t.dtype, shape=t.shape, digest=t.digest, role=t.role.name)
    body.MergeFromString(wire.unknown(old))
    _keep_unknown(old.files, body.files, "name")
    _keep_unknown(old.tensors, body.tensors, "key")
    return _seal(record.head, body.SerializeToString())


def _keep_unknown(old: Any, new: Any, key: str) -> None:
    unknown = {(getattr(e, key), e.digest): wire.unknown(e) for e in old if wire.has_unknown(e)}
    if not unknown:
        return
    for entry in new:
        entry.MergeFromString(unknown.get((getattr(entry, key), entry.digest), b""))


def _seal(head: bytes, body: bytes) -> bytes:
    envelope = pb.Envelope(writer=_WRITER, record=body, checksum=digest("record", head, body))
    return head + pb.FingerprintFile(envelope=envelope.SerializeToString()).SerializeToString()


def open_record(data: bytes, file: str) -> Record:
    """As `decode_record`, but it raises a ProblemError that names `file`."""
    try:
        return decode_record(data)
    except MalformedError as error:
        raise ProblemError(error.problem(file, REWRITE)) from error


def leads_out(name: str) -> str:
    return f"it lists {quoted(name)}, which leads out of the model's folder"


def decode_record(data: bytes) -> Record:
    file = wire.parse(pb.FingerprintFile, data)
    head = wire.rest(file, "envelope")
    version = file.version
    native = Fingerprint(
        **{name: getattr(file, name) for name in NATIVE_FIELDS},
        version=Version(version.producer, version.min_consumer, tuple(version.bad_consumers)),
    )
    if not file.envelope and _WRITER not in data:
        return Record(native, head=head)
    raw_body = wire.parse(pb.Envelope, file.envelope).record
    if _seal(head, raw_body) != data:
        raise MalformedError("its checksum does not match")
    body = wire.parse(pb.Record, raw_body)
    if body.scheme != SCHEME:
        raise NewerSchemeError(f"scheme {body.scheme}")
    kind, parts = body.kind or SAVED_MODEL, {part: getattr(body, part).hex() for part in PARTS}
    sizes = {len(getattr(body, part)) for part in PARTS}
    if not all(map(is_id, [body.id, *body.parents])) or sizes != {_DIGEST_BYTES}:
        raise MalformedError("an ID or a part in it is malformed")
    files = {layout.from_bytes(f.name): FileDigest(f.size, f.digest) for f in body.files}
    for name in files:
        if "\0" in name or name.startswith("/") or ".." in name.split("/"):
            raise MalformedError(leads_out(name))
    if any(not 0 <= tensor.role < len(Role) for tensor in body.tensors):
        raise MalformedError("a tensor has an unknown role")
    if body.id != model_id(parts, kind):
        raise MalformedError("its ID does not follow from its parts")
    tensors = {
        t.key: TensorDigest(t.dtype, tuple(t.shape), t.digest, Role(t.role)) for t in body.tensors
    }
    fingerprint = dataclasses.replace(
        native, id=body.id, parents=tuple(body.parents), kind=kind, **parts
    )
    record = Record(fingerprint, files, tensors, head, body.pin_covers_graph, raw_body)
    fingerprint = dataclasses.replace(fingerprint, _beyond_id=pin.beyond_id(pinned_files(record)))
    return dataclasses.replace(record, fingerprint=fingerprint)


def pinned_files(record: Record) -> dict[str, FileDigest]:
    """The recorded files that only the pin covers."""
    if record.fingerprint.kind != SAVED_MODEL:
        return {}
    graph = layout.GRAPH if layout.GRAPH in record.files else layout.TEXT_GRAPH
    return {
        name: file
        for name, file in record.files.items()
        if pin.covers_file(name, file.size) or (name == graph and record.pin_covers_graph)
    }


def no_fingerprint(cause: str) -> Problem:
    remedy = "Run `tf-fingerprint write` on a copy that you trust, or save with `tfe.save`."
    return Problem(layout.RECORD, "no-fingerprint", cause, remedy)


ABSENT = no_fingerprint("is missing, so the model has no fingerprint")
ONLY_ZEROS = no_fingerprint("holds only zeros, so the model has no fingerprint")
ONLY_NATIVE = no_fingerprint("holds only TensorFlow's own fingerprint, which misses many changes")


def load_record(
    folder: Tree, name: str = layout.RECORD, listing: Listing | None = None
) -> Record | None:
    """None if there is no such file. Raises ProblemError if there is one that cannot be used.

    Give the folder's `listing` if it is at hand.
    """
    data = _read_latest(folder, name, folder.entry(name) if listing is None else listing.get(name))
    if data is None:
        return None
    record = open_record(data, name)
    if listing is not None:
        for file in record.files:
            if not stays_inside(file) and file not in listing:
                raise ProblemError(
                    Problem(name, "corrupt", f"is corrupt: {leads_out(file)}", REWRITE)
                )
    return record


def _read_latest(folder: Tree, name: str, entry: Entry | None) -> bytes | None:
    """Another `write` may replace the file at any moment, and that is no fault."""
    attempts = 0
    while entry is not None:
        try:
            return _read(Snapshot(folder, {name: entry}), name)
        except ProblemError as error:
            attempts += 1
            if error.problem.kind != "unstable" or attempts == _ATTEMPTS:
                raise
        entry = folder.entry(name)
    return None


def _read(files: Snapshot, name: str) -> bytes:
    if problem := damage.unusable(files, name):
        raise ProblemError(problem)
    if not files.listing[name].size:
        raise ProblemError(Problem(name, "empty", "is empty", REWRITE))
    if files.listing[name].size > limits.RECORD_BYTES:
        raise ProblemError(LimitError("its size in bytes", limits.RECORD_BYTES).problem(name))
    return files.read(name)


def record_file(path: PathLike) -> tuple[Tree, str] | None:
    """The folder and name if `path` is a lone record, whatever it was renamed to."""
    file = paths.tree_at(path)
    name = file.split()[1]
    if not name.endswith(".pb") or name in (layout.GRAPH, layout.KERAS_METADATA):
        return None
    with problems_raised(file.path):
        file, entry = archives.enter(file)
        if entry is None or entry.kind != "file":
            return None
        folder = file.split()[0]
        head = Snapshot(folder, {name: entry}).read(name, 0, min(entry.size, _HEAD_BYTES))
    return (folder, name) if name == layout.RECORD or begins_as_record(head) else None


def require_record(folder: Tree, name: str = layout.RECORD) -> Record:
    with problems_raised(folder.path):
        record = load_record(folder, name)
        if record is None:
            raise ProblemError(ABSENT)
    return record
