"""The kind `saved_model`: a folder with a graph, a checkpoint, assets and `fingerprint.pb`."""

from collections.abc import Iterator

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.kind import Kind, ModelCandidate
from tf_fingerprint_ext.kinds.saved_model import saved_folder
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Findings, ParentsOf, Record, Recorded
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


class SavedModelKind(Kind):
    name, title = SAVED_MODEL, "a SavedModel"
    list_files = staticmethod(saved_folder.list_files)
    loader_reads = staticmethod(saved_folder.loader_reads)

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        if entry and entry.kind == "folder":
            return Place(self.name, tree) if saved_folder.holds_model(tree, children) else None
        folder, name = tree.split()
        is_ours = entry and name in (*layout.GRAPHS, layout.RECORD)
        return Place(self.name, folder) if is_ours else None

    def find_candidates(self, folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
        if saved_folder.holds_model(folder, children):
            yield ModelCandidate("", self.title, list(filter(layout.is_fixed_name, children)))

    def may_own(self, name: str, head: bytes) -> bool:
        return layout.is_fixed_name(name.lower())

    def needs(self, name: str, entry: Entry) -> bool:
        is_idle = saved_folder.is_unused_file(name, entry.size, layout.TEXT_GRAPH)
        return name == layout.RECORD or not is_idle

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.saved_model import folder_model

        saved_folder.refuse_chunked(place.tree, snapshot.listing)
        return folder_model.read(place, snapshot)

    def lack_of_record(self, place: Place) -> Problem:
        from tf_fingerprint_ext.kinds.saved_model import fingerprint_file

        return fingerprint_file.ABSENT

    def read_record(self, place: Place, snapshot: Snapshot | None = None) -> Record | None:
        from tf_fingerprint_ext.kinds.saved_model import fingerprint_file

        listing = snapshot.listing if snapshot else None
        return fingerprint_file.load_record(place.tree, listing=listing)

    def write_record(
        self, place: Place, force: bool, parents_of: ParentsOf, is_fresh: bool = False
    ) -> Recorded:
        from tf_fingerprint_ext.kinds.saved_model import folder_record

        return folder_record.record(place, force, parents_of, is_fresh)

    def inspect(
        self, place: Place, snapshot: Snapshot, trust_record: bool, for_load: bool
    ) -> Findings:
        from tf_fingerprint_ext.kinds.saved_model import folder_record

        saved_folder.refuse_chunked(place.tree, snapshot.listing)
        return folder_record.inspect(place, snapshot, trust_record, for_load)

    def entry_files(self, place: Place) -> list[str]:
        return [*layout.GRAPHS, layout.TFLITE]


KIND = SavedModelKind()
