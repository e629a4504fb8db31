"""The kind `tflite`."""

from tf_fingerprint_ext.errors import UnsupportedError
from tf_fingerprint_ext.fingerprint import TFLITE
from tf_fingerprint_ext.kinds.kind import Kind
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


class TfliteKind(Kind):
    name, title = TFLITE, "a TFLite model"
    lock_version = 3
    precedence = 2  # An archive that also holds an older kind still stands for that.

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        return None

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        raise UnsupportedError("it cannot be read yet")


KIND = TfliteKind()
