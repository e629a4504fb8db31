"""The kind `keras`: a config, weights and assets, in a zip archive or in a folder."""

from collections.abc import Iterator
from dataclasses import replace
from types import MappingProxyType

from tf_fingerprint_ext.errors import Problem, ProblemError
from tf_fingerprint_ext.fingerprint import KERAS
from tf_fingerprint_ext.formats import keras_zip
from tf_fingerprint_ext.kinds.keras import sniffing
from tf_fingerprint_ext.kinds.kind import Kind, ModelCandidate
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Findings, ParentsOf, Record, Recorded
from tf_fingerprint_ext.scheme.preset_pin import covered_weights
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


class KerasKind(Kind):
    name, title = KERAS, "a .keras model"
    suffixes = MappingProxyType({".keras": "a Keras file"})

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        if entry and entry.kind == "folder":
            return Place(KERAS, tree) if sniffing.is_keras_folder(tree, children) else None
        return sniffing.find_file(KERAS, tree, entry)

    def find_candidates(self, folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
        may_be = keras_zip.CONFIG in children or keras_zip.WEIGHTS in children
        if may_be and sniffing.is_keras_folder(folder, folder.children("")):
            own = ["assets", keras_zip.WEIGHTS, *covered_weights(children)]
            if sniffing.has_shards(children):
                shards = filter(None, map(sniffing.SHARD.fullmatch, children))
                own += [sniffing.PRESET_SHARDS, *(s[0] for s in shards if s[1] == "model")]
            yield ModelCandidate("", "an unzipped Keras model", own)

    def may_own(self, name: str, head: bytes) -> bool:
        return head.startswith(keras_zip.SIGNATURE)

    def list_files(self, place: Place) -> Listing:
        from tf_fingerprint_ext.kinds.keras import keras_file

        return super().list_files(place) if place.name else keras_file.list_folder(place)

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.keras import keras_file

        return keras_file.read(place, snapshot)

    def lack_of_record(self, place: Place) -> Problem:
        cause = "has no fingerprint recorded in it"
        remedy = "Run `tf-fingerprint write` on a copy that you trust, or use `tfe.save_model`."
        return Problem(place.name or ".", "no-fingerprint", cause, remedy)

    def read_record(self, place: Place, snapshot: Snapshot | None = None) -> Record | None:
        from tf_fingerprint_ext.kinds.keras import keras_record

        snapshot = snapshot or Snapshot(place.tree, self.list_files(place))
        if place.name:
            sniffing.require_zip(snapshot, place.name)
        fingerprint = keras_record.recorded(place, snapshot)
        return Record(fingerprint) if fingerprint else None

    def write_record(
        self, place: Place, force: bool, parents_of: ParentsOf, is_fresh: bool = False
    ) -> Recorded:
        from tf_fingerprint_ext.kinds.keras import keras_record

        return keras_record.record(place, force, parents_of)

    def inspect(
        self, place: Place, snapshot: Snapshot, trust_record: bool, for_load: bool
    ) -> Findings:
        from tf_fingerprint_ext.kinds.keras import keras_record

        if trust_record and (findings := keras_record.trusted(place, snapshot)):
            return findings
        try:
            model = self.read(place, snapshot)
        except ProblemError as error:
            # What we cannot read may be sound, unless we could read it when we recorded it.
            if error.problem.kind == "unsupported" and keras_record.is_recorded(place, snapshot):
                raise ProblemError(replace(error.problem, kind="changed")) from None
            raise
        return keras_record.inspect(model, self.lack_of_record(place))

    def entry_files(self, place: Place) -> list[str]:
        return [place.name or keras_zip.CONFIG]


KIND = KerasKind()
