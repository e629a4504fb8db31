"""The kind `graph_def`."""

from tf_fingerprint_ext.errors import UnsupportedError
from tf_fingerprint_ext.fingerprint import GRAPH_DEF
from tf_fingerprint_ext.kinds.kind import Kind
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


class GraphDefKind(Kind):
    name, title = GRAPH_DEF, "a frozen graph"
    lock_version = 3
    precedence = 2  # An archive that also holds an older kind still stands for that.

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        return None

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        raise UnsupportedError("it cannot be read yet")


KIND = GraphDefKind()
