"""The kind `checkpoint`: an index and its shards, which share a prefix."""

import bisect
from collections.abc import Iterator
from dataclasses import replace
from types import MappingProxyType

from tf_fingerprint_ext.fingerprint import CHECKPOINT
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.checkpoint import prefixes
from tf_fingerprint_ext.kinds.kind import Kind, ModelCandidate, Precedence
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Findings
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing, Tree


class CheckpointKind(Kind):
    name, title = CHECKPOINT, "a checkpoint"
    suffixes = MappingProxyType({".index": "an index, perhaps of a checkpoint"})
    find = staticmethod(prefixes.find)

    def find_candidates(self, folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
        found = prefixes.prefixes_in(n for n, entry in children.items() if entry.kind != "folder")
        names = sorted(children) if found else []
        for prefix in found:
            if not prefix or layout.is_clutter(prefix):
                continue
            # These begin with the prefix and "-" or ".", which sort just before "/".
            first = bisect.bisect_left(names, prefix + "-")
            end = bisect.bisect_left(names, prefix + "/")
            candidates = tuple(names[first:end])
            yield ModelCandidate(prefix, self.title, [f"{prefix}.index"], candidates)

    def may_own(self, name: str, head: bytes) -> bool:
        return bool(prefixes.prefixes_in([name]))

    def precedence(self, place: Place) -> Precedence:
        return Precedence.CHECKPOINT

    def list_files(self, place: Place) -> Listing:
        from tf_fingerprint_ext.kinds.checkpoint import checkpoint_model

        return checkpoint_model.list_files(place)

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.checkpoint import checkpoint_model

        return checkpoint_model.read(place, snapshot)

    def inspect(
        self, place: Place, snapshot: Snapshot, trust_record: bool, for_load: bool
    ) -> Findings:
        findings = super().inspect(place, snapshot, trust_record, for_load)
        return replace(findings, notes=tuple(prefixes.state_notes(place)))

    def entry_files(self, place: Place) -> list[str]:
        return [f"{place.name}.index", prefixes.STATE]


KIND = CheckpointKind()
