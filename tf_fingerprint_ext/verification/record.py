"""Reads and writes the bytes of `fingerprint.pb`: TensorFlow's fields, then ours in field 1000."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError, MalformedError, Problem, ProblemError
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
from tf_fingerprint_ext.protos import record_pb2 as pb
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.scheme.digests import FileDigest, Role, TensorDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.identity import model_id
from tf_fingerprint_ext.support.text import quoted

REWRITE = (
    "Copy the model again from its source or, if you trust the other files, run "
    "`tf-fingerprint write --force`."
)

_WRITER = b"tf_fingerprint_ext"
_DIGEST_BYTES = 32
# The tags of TensorFlow's five hashes and of its version. A graph's first field is a message.
_FIRST_TAGS = b"\x08\x10\x18\x20\x28\x32"


@dataclass(frozen=True)
class Record:
    """`fingerprint.id` is None, and there are no digests, if only TensorFlow wrote the file."""

    fingerprint: Fingerprint
    files: Mapping[str, FileDigest] = field(default_factory=dict)
    tensors: Mapping[bytes, TensorDigest] = field(default_factory=dict)
    head: bytes = b""  # TensorFlow's fields as serialized, those newer than us included.
    pin_covers_graph: bool = False
    body: bytes = b""  # Our fields as they were read. Those newer than us are written back.


class NewerSchemeError(FingerprintError):
    """The record is whole, but a later release wrote it."""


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
    for entry in new if unknown else ():
        entry.MergeFromString(unknown.get((getattr(entry, key), entry.digest), b""))


def _seal(head: bytes, body: bytes) -> bytes:
    envelope = pb.Envelope(writer=_WRITER, record=body, checksum=digest("record", head, body))
    return head + pb.FingerprintFile(envelope=envelope.SerializeToString()).SerializeToString()


def open_record(data: bytes, file: str) -> Record:
    """As `decode_record`, but it raises a ProblemError that names `file`."""
    try:
        return decode_record(data)
    except MalformedError as error:
        raise ProblemError(Problem(file, error.kind, f"is corrupt: {error}", REWRITE)) from error
    except NewerSchemeError as error:
        cause = f"has {error}, which this release does not know"
        remedy = "Upgrade tf_fingerprint_ext."
        raise ProblemError(Problem(file, "newer-scheme", cause, remedy)) from error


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
