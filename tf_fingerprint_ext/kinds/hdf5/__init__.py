"""The kind `hdf5`: a whole model or weights alone, in one HDF5 file or in shards."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.fingerprint import HDF5
from tf_fingerprint_ext.formats import hdf5, keras_weights
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.kinds.keras import sniffing
from tf_fingerprint_ext.kinds.kind import Kind, ModelCandidate, Precedence
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Basis, Findings
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree

_SHARDED = "sharded Keras weights"


def _ask(place: Place, question: Callable[[Any], bool], if_damaged: bool) -> bool:
    entry = place.tree.entry(place.name) or Entry("file")
    try:
        with hdf5.opened(window_of_file(place.tree, place.name, entry)) as file:
            return question(file)
    except MalformedError:
        return if_damaged


class Hdf5Kind(Kind):
    name, title = HDF5, "an HDF5 file"
    suffixes = MappingProxyType(
        {**dict.fromkeys((".h5", ".hdf5", ".hdf", ".hd5"), title), sniffing.SHARD_MAP: _SHARDED}
    )

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        return sniffing.find_file(HDF5, tree, entry)

    def find_candidates(self, folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
        shards: dict[str, list[str]] = {}
        for match in filter(None, map(sniffing.SHARD.fullmatch, children)):
            shards.setdefault(match[1] + sniffing.SHARD_MAP, []).append(match[0])
        if sniffing.has_shards(children) and sniffing.is_keras_folder(folder, folder.children("")):
            shards.pop(sniffing.PRESET_SHARDS, None)  # They belong to the folder's model.
        return (
            ModelCandidate(name, _SHARDED, own) for name, own in shards.items() if name in children
        )

    def may_own(self, name: str, head: bytes) -> bool:
        return head.startswith(hdf5.SIGNATURE)

    def is_whole(self, place: Place) -> bool:
        return _ask(place, keras_weights.is_keras, if_damaged=True)

    def precedence(self, place: Place) -> Precedence:
        is_adapter = _ask(place, keras_weights.is_adapter, if_damaged=False)
        return Precedence.DERIVED if is_adapter else Precedence.MODEL

    def list_files(self, place: Place) -> Listing:
        from tf_fingerprint_ext.kinds.hdf5 import hdf5_file

        return hdf5_file.list_files(place)

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.hdf5 import hdf5_file

        return hdf5_file.read(place, snapshot)

    def inspect(
        self, place: Place, snapshot: Snapshot, trust_record: bool, for_load: bool
    ) -> Findings:
        findings = super().inspect(place, snapshot, trust_record, for_load)
        # A wrong name fails the check, unless the ID is the expected one: Keras 2 loads the file.
        wrong_name = sniffing.misnamed(place)
        return replace(findings, basis=Basis.NOTHING, lack=wrong_name) if wrong_name else findings


KIND = Hdf5Kind()
