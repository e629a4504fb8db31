"""Reads an opaque model: hashes its files, and says what little is known of it."""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintMismatchError, problems_raised
from tf_fingerprint_ext.formats.window import window_of_listed
from tf_fingerprint_ext.graph.ops import EFFECT_KINDS, PYTHON, UNKNOWN_OP
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.opaque import completeness, names, onnx_effects
from tf_fingerprint_ext.kinds.opaque.members import Members, members_of
from tf_fingerprint_ext.kinds.opaque.names import Format
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model, Place, Summary
from tf_fingerprint_ext.scheme import hashing
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.hashing import Span
from tf_fingerprint_ext.scheme.opaque_id import MAIN_FILE, opaque_fingerprint
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.text import count, printable

_DIGEST_BYTES = 8
_WEIGHTS_ONLY = (Format.SAFETENSORS, Format.INDEX, Format.V1_CHECKPOINT)


@dataclass(frozen=True, eq=False, kw_only=True)
class OpaqueModel(Model):
    format: Format
    by_role: Mapping[str, FileDigest]

    def values(self, key: bytes) -> Iterator[bytes]:
        raise KeyError(key)

    def summary(self) -> Summary:
        return Summary(None, weights_only=self.format in _WEIGHTS_ONLY)

    def details(self) -> Iterator[str]:
        for role, file in sorted(self.by_role.items()):
            name = "(main)" if role == MAIN_FILE else printable(role)
            yield f"file {name} {count(file.size, 'byte')} {file.digest[:_DIGEST_BYTES].hex()}"

    def notes(self) -> list[str]:
        notes = [
            f"This is {self.format.value}. Its fingerprint covers the bytes of "
            f"{count(len(self.files), 'file')}, so a new export gets a new one."
        ]
        if self.unseen_effects():
            notes.append("Its program is not read, so it may have effects that are not listed.")
        return notes

    @functools.cached_property
    def _is_pickled(self) -> bool:
        """`torch.load` unpickles what it is given, so a PyTorch name counts whatever it holds."""
        if self.format is Format.INDEX:
            shards = self.by_role.keys() - {MAIN_FILE}
            return Format.PYTORCH in map(completeness.shard_format, shards)
        if self.format is Format.V1_CHECKPOINT:  # No pickle begins as it does.
            return False
        return Format.PYTORCH in (self.format, names.format_by_name(self.place.name))

    def stored_code(self) -> list[Effect]:
        return [Effect(PYTHON, "a pickle", "a PyTorch file")] if self._is_pickled else []

    def effects(self) -> list[Effect]:
        if self.format is not Format.ONNX:
            return self.stored_code()
        with problems_raised(self.place.path, self.place.name):
            window = window_of_listed(self.snapshot, self.place.name)
            return [*self.stored_code(), *onnx_effects.effects(window)]

    def outside_reads(self, by_keras: bool = True) -> list[Effect]:
        if self.format is not Format.ONNX:
            return []
        with problems_raised(self.place.path, self.place.name):
            return onnx_effects.outside_reads(window_of_listed(self.snapshot, self.place.name))

    def unseen_effects(self) -> Collection[str]:
        if self._is_pickled:
            return EFFECT_KINDS
        if self.format is Format.ONNX or self.format in _WEIGHTS_ONLY:
            return ()
        if self.format is Format.TFJS:  # It has no op for files or the network, and stores no code.
            return (UNKNOWN_OP,)
        if self.format is Format.ORBAX and not any(map(_may_hold_a_config, self.files)):
            return ()
        return EFFECT_KINDS


def _may_hold_a_config(name: str) -> bool:
    """Keras stores its config, which can hold code, as a string of an Orbax checkpoint."""
    return "model_config" in name or name.endswith("_strings.json")


def read(place: Place, snapshot: Snapshot) -> OpaqueModel:
    if place.name:
        damage.require(snapshot, place.name)
        members = members_of(place, snapshot.listing[place.name])
    else:
        members = Members(Format.ORBAX, {name: name for name in snapshot.listing})
    if problems := completeness.problems(members, snapshot, place.name):
        raise FingerprintMismatchError(place.path, problems)
    spans = [Span(n, 0, snapshot.listing[n].size) for n in sorted(set(members.by_role.values()))]
    files = {}
    for span, digest in zip(spans, hashing.digest_spans(snapshot, spans), strict=True):
        files[span.file] = FileDigest(span.size, digest)
    by_role = {role: files[name] for role, name in members.by_role.items()}
    return OpaqueModel(
        place=place,
        snapshot=snapshot,
        fingerprint=opaque_fingerprint(by_role),
        files=files,
        tensors={},
        format=members.format,
        by_role=by_role,
    )
