"""The record of a Keras model: one line in the zip comment, or a key in a folder's metadata.json.

A fourth member would make Keras unpack the whole archive at each load.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    MalformedError,
    Problem,
    ProblemError,
)
from tf_fingerprint_ext.fingerprint import KERAS, PARTS, SCHEME, Fingerprint, id_in, is_id
from tf_fingerprint_ext.formats import keras_json, keras_zip
from tf_fingerprint_ext.formats.keras_zip import METADATA, Ending
from tf_fingerprint_ext.formats.window import window_of_listed
from tf_fingerprint_ext.kinds import damage, reading
from tf_fingerprint_ext.kinds.keras.sniffing import misnamed
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Basis, Findings, NewerSchemeError, ParentsOf, Recorded
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import FileDigest, model_id
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.hashing import Span
from tf_fingerprint_ext.storage import paths, tree
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.snapshot import Snapshot

_KEY = "tf_fingerprint_ext"
_MARK = b"\n" + _KEY.encode() + b" "
_CHECKSUM = '"checksum":'
_REWRITE = "Copy the model again or, if you trust it, run `tf-fingerprint write --force`."


class _Sealed(NamedTuple):
    fingerprint: Fingerprint
    content: str | None  # The digest of the archive up to its comment. A folder has none.


def _line(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _sealed(fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "checksum": digest("keras record", _line(fields)).hex()}


def _encode(fingerprint: Fingerprint, **more: str) -> dict[str, Any]:
    fields = {name: getattr(fingerprint, name) for name in ("id", "kind", "parents", *PARTS)}
    if fingerprint.pin != fingerprint.id:
        fields["pin"] = fingerprint.pin
    return _sealed({"scheme": SCHEME, **fields, **more})


def _content_digest(snapshot: Snapshot, name: str, ending: Ending) -> str:
    return hashing.digest_spans(snapshot, [Span(name, 0, ending.length_offset)])[0].hex()


def _is_as_recorded(snapshot: Snapshot, name: str, record: _Sealed) -> bool:
    """Whether the archive has the very bytes that were recorded. Nothing in it is parsed."""
    ending = keras_zip.find_ending(window_of_listed(snapshot, name))
    return ending is not None and _content_digest(snapshot, name, ending) == record.content


def _decode(value: Any) -> _Sealed:
    fields = {k: v for k, v in value.items() if k != "checksum"} if type(value) is dict else {}
    if _sealed(fields) != value:
        raise MalformedError("the checksum of its record does not match")
    if fields.get("scheme") != SCHEME:
        raise NewerSchemeError(f"scheme {fields.get('scheme')!r}")
    parents, parts = fields.get("parents"), [fields.get(part) for part in PARTS]
    ids = [fields.get("id"), *(f"fp1:{part}" if type(part) is str else None for part in parts)]
    if type(parents) is not list or not all(type(i) is str and is_id(i) for i in ids + parents):
        raise MalformedError("an ID or a part in its record is malformed")
    named: dict[str, Any] = dict(zip(PARTS, parts, strict=True))
    if fields["id"] != model_id(named, KERAS):
        raise MalformedError("the ID in its record does not follow from its parts")
    pin = fields.get("pin", fields["id"])
    if type(pin) is not str or id_in(pin) != fields["id"]:
        raise MalformedError("the pin in its record is not one of its ID")
    named["_beyond_id"] = pin.partition("+")[2]
    fingerprint = Fingerprint(fields["id"], parents=tuple(parents), kind=KERAS, **named)
    return _Sealed(fingerprint, fields.get("content"))


def _read(place: Place, snapshot: Snapshot) -> _Sealed | None:
    """Raises MalformedError for a damaged record, and NewerSchemeError for a later release's."""
    if not place.name:
        metadata = _metadata(snapshot)
        return _decode(metadata[_KEY]) if _KEY in metadata else None
    window = window_of_listed(snapshot, place.name)
    ending = keras_zip.find_ending(window)
    if ending is None:
        raise MalformedError("the end of the archive is missing")
    if keras_zip.is_comment_cut(window, ending):
        raise MalformedError("its zip comment, where the record lies, is cut short")
    _, mark, text = ending.comment.partition(_MARK)
    if mark:
        return _decode(keras_json.parse_object(text.partition(b"\n")[0], "its record"))
    if _CHECKSUM.encode() in ending.comment and b'"scheme":' in ending.comment:
        raise MalformedError("the start of its record is damaged")
    return None


def _metadata(snapshot: Snapshot) -> dict[str, Any]:
    entry = snapshot.listing.get(METADATA)
    if entry is None or entry.kind != "file":
        return {}
    keras_json.check_size(entry.size, "its metadata")
    return keras_json.parse_object(snapshot.read(METADATA), "its metadata")


def _write(place: Place, listed: Snapshot, copy: Snapshot, fingerprint: Fingerprint) -> None:
    """`listed` is the model where it lies, and `copy` is the same bytes on a disk."""
    if not place.name:
        try:
            metadata = _metadata(copy)
        except MalformedError:
            metadata = {}
        place.tree.write(METADATA, [json.dumps({**metadata, _KEY: _encode(fingerprint)}).encode()])
        return
    window = window_of_listed(copy, place.name)
    ending = keras_zip.find_ending(window)
    assert ending is not None, "the archive has been read"
    record = _encode(fingerprint, content=_content_digest(copy, place.name, ending))
    before, _, old = ending.comment.partition(_MARK)
    kept = b"" if _CHECKSUM.encode() in before else before
    comment = kept + _MARK + _line(record) + b"".join(old.partition(b"\n")[1:])
    if not ending.can_hold(comment):
        reason = f"a zip comment holds {keras_zip.COMMENT_BYTES:,} bytes at most"
        raise tree.cannot("write", place.path, reason, "Give fewer parents, or shorten its comment")
    entry = listed.listing[place.name]
    is_whole = not keras_zip.is_comment_cut(window, ending)
    if not (is_whole and (comment == ending.comment or _append(place, entry, ending, comment))):
        _rewrite(place, entry, copy, ending, comment)


def _append(place: Place, entry: tree.Entry, ending: Ending, comment: bytes) -> bool:
    """Readers skip bytes after the comment, so the file loads at every moment of this."""
    folder = place.tree.local_path
    if folder is None or isinstance(place.tree, ArchiveTree) or ending.trailing:
        return False
    if not comment.startswith(ending.comment):
        return False
    try:
        with open(os.path.join(folder, place.name), "r+b") as file:
            now = os.fstat(file.fileno())
            if now.st_nlink > 1:  # The other name may be a cache's copy.
                return False
            if (now.st_size, now.st_mtime_ns) != (entry.size, entry.version):
                raise ProblemError(tree.changed_meanwhile(place.name))
            file.seek(entry.size)
            file.write(comment[len(ending.comment) :])
            file.flush()
            file.seek(ending.length_offset)
            file.write(keras_zip.length_field(comment))
    except OSError as error:
        raise tree.cannot("write", place.path, error.strerror) from error
    return True


def _rewrite(
    place: Place, entry: tree.Entry, copy: Snapshot, ending: Ending, comment: bytes
) -> None:
    """Writes a new file and puts it in the old one's place, unless that has changed meanwhile."""

    def blocks() -> Iterator[bytes]:
        yield from copy.blocks(place.name, 0, ending.length_offset)
        yield keras_zip.length_field(comment) + comment
        if not entry.is_same_version(place.tree.entry(place.name)):
            raise ProblemError(tree.changed_meanwhile(place.name))

    folder, name = place.tree, place.name
    if entry.is_link and not isinstance(folder, ArchiveTree):
        folder, name = paths.file_at(folder.at(name).address, through_link=True)
    folder.write(name, blocks())


def recorded(place: Place, snapshot: Snapshot) -> Fingerprint | None:
    """Raises ProblemError for a record that cannot be used."""
    try:
        record = _read(place, snapshot)
    except MalformedError as error:
        raise ProblemError(error.problem(place.name or METADATA, _REWRITE)) from None
    return record.fingerprint if record else None


def trusted(place: Place, snapshot: Snapshot) -> Findings | None:
    """What the record of a .keras file says, if the file is just as it was recorded."""
    entry = snapshot.listing.get(place.name)
    if entry is None or entry.kind != "file" or misnamed(place):
        return None
    try:
        record = _read(place, snapshot)
    except MalformedError:
        return None
    if record is None or not _is_as_recorded(snapshot, place.name, record):
        return None
    # With no digest to compare, even a chmod counts as a change from here on.
    return Findings(record.fingerprint, None, {place.name: FileDigest(entry.size, b"")})


def is_recorded(place: Place, snapshot: Snapshot) -> bool:
    try:
        return _read(place, snapshot) is not None
    except MalformedError:
        return False


def inspect(model: Model, lack: Problem) -> Findings:
    findings, wrong_name = Findings.of(model), misnamed(model.place)
    try:
        said = recorded(model.place, model.snapshot)
    except ProblemError as error:
        return replace(findings, problems=(error.problem, *findings.problems))
    if said is None:
        return replace(findings, basis=Basis.NOTHING, lack=wrong_name or lack)
    if said.id == model.fingerprint.id:
        findings = replace(findings, fingerprint=replace(model.fingerprint, parents=said.parents))
    if said.pin == said.id and model.pinned:
        unrecorded = damage.not_in_record(sorted(model.pinned))
        findings = replace(findings, basis=Basis.PART_OF_RECORD, lack=unrecorded)
    problems = filter(None, [_mismatch(model, said), wrong_name, *findings.problems])
    return replace(findings, problems=tuple(problems))


def record(place: Place, force: bool, parents_of: ParentsOf) -> Recorded:
    snapshot = reading.take_snapshot(place)
    return record_model(reading.read_model(place, snapshot), snapshot, force, parents_of)


def record_model(model: Model, listed: Snapshot, force: bool, parents_of: ParentsOf) -> Recorded:
    """Records a model that has been read already. `listed` is its files where they lie."""
    if faults := model.faults():
        raise FingerprintMismatchError(model.place.path, faults)
    parents = {*parents_of(model), *_earlier_parents(model, force)} - {model.fingerprint.id}
    fingerprint = replace(model.fingerprint, parents=tuple(sorted(parents)))
    _write(model.place, listed, model.snapshot, fingerprint)
    return Recorded(fingerprint, model, [])


def _mismatch(model: Model, said: Fingerprint) -> Problem | None:
    found = model.fingerprint
    parts = [part for part in PARTS if getattr(found, part) != getattr(said, part)]
    if found.id == said.id and not parts:
        if said.pin in (said.id, found.pin):  # A record without a pin says nothing of those files.
            return None
        parts = ["the files that only its pin covers"]
    cause = f"has changed in {', '.join(parts) or 'its ID'} since it was recorded as {said.pin}"
    return Problem(model.place.name or ".", "changed", cause, damage.RESTORE_OR_BLESS)


def _earlier_parents(model: Model, force: bool) -> tuple[str, ...]:
    """Unless `force` is set, it raises ProblemError if the old record is not of this model."""
    try:
        said = recorded(model.place, model.snapshot)
        if said is not None and (problem := _mismatch(model, said)):
            raise ProblemError(problem)
    except ProblemError as error:
        if not force or error.problem.kind == "unstable":
            raise
        return ()
    return said.parents if said else ()
