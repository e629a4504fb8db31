"""Reads and writes `fingerprint.pb`: TensorFlow's fields, then our record in field 1000."""

import dataclasses
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import FingerprintError, MalformedError
from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS, PARTS, SCHEME, Fingerprint, Version, is_id
from tf_fingerprint_ext.formats import layout, wire
from tf_fingerprint_ext.protos import record_pb2 as pb
from tf_fingerprint_ext.scheme.digests import FileDigest, Role, TensorDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.support.text import quoted

_WRITER = b"tf_fingerprint_ext"
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Record:
    """`fingerprint.id` is None, and there are no digests, if only TensorFlow wrote the file."""

    fingerprint: Fingerprint
    files: dict[str, FileDigest] = field(default_factory=dict)
    tensors: dict[bytes, TensorDigest] = field(default_factory=dict)
    head: bytes = b""  # TensorFlow's fields as serialized, those newer than us included.


class NewerSchemeError(FingerprintError):
    """The record is whole, but a later release wrote it."""


def encode_head(fingerprint: Fingerprint) -> bytes:
    values = {name: getattr(fingerprint, name) for name in NATIVE_FIELDS}
    version = pb.Version(**dataclasses.asdict(fingerprint.version))
    return pb.FingerprintFile(**values, version=version).SerializeToString()


def encode_record(record: Record) -> bytes:
    fingerprint = record.fingerprint
    body = pb.Record(scheme=SCHEME, id=fingerprint.id, parents=fingerprint.parents)
    for part in PARTS:
        setattr(body, part, bytes.fromhex(getattr(fingerprint, part)))
    for name, file in sorted((layout.to_bytes(name), file) for name, file in record.files.items()):
        body.files.add(name=name, size=file.size, digest=file.digest)
    for key, t in sorted(record.tensors.items()):
        body.tensors.add(key=key, dtype=t.dtype, shape=t.shape, digest=t.digest, role=t.role.name)
    return _seal(record.head, body.SerializeToString())


def _seal(head: bytes, body: bytes) -> bytes:
    envelope = pb.Envelope(writer=_WRITER, record=body, checksum=digest("record", head, body))
    return head + pb.FingerprintFile(envelope=envelope.SerializeToString()).SerializeToString()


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
    parts = {part: getattr(body, part).hex() for part in PARTS}
    if not all(map(is_id, [body.id, *body.parents])) or {len(p) for p in parts.values()} != {
        2 * _DIGEST_BYTES
    }:
        raise MalformedError("an ID or a part in it is malformed")
    files = {layout.from_bytes(f.name): FileDigest(f.size, f.digest) for f in body.files}
    for name in files:
        if not layout.stays_inside(name):
            raise MalformedError(f"it lists {quoted(name)}, which leads out of the model's folder")
    if any(not 0 <= tensor.role < len(Role) for tensor in body.tensors):
        raise MalformedError("a tensor has an unknown role")
    tensors = {
        t.key: TensorDigest(t.dtype, tuple(t.shape), t.digest, Role(t.role)) for t in body.tensors
    }
    fingerprint = dataclasses.replace(native, id=body.id, parents=tuple(body.parents), **parts)
    return Record(fingerprint, files, tensors, head)
