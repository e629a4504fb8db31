"""The kind `tflite`: one flatbuffer, which a zip of labels or accelerator code may follow."""

from types import MappingProxyType

from tf_fingerprint_ext.fingerprint import TFLITE
from tf_fingerprint_ext.formats import foreign
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.kinds.kind import Kind, Precedence
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.storage import archives
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree

_SUFFIX = ".tflite"


class TfliteKind(Kind):
    name, title = TFLITE, "a TFLite model"
    suffixes = MappingProxyType(dict.fromkeys((_SUFFIX, ".lite", ".tfl"), title))

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        if entry is None or entry.kind != "file":
            return None
        folder, name = tree.split()
        window = window_of_file(folder, name, entry)
        head = window.read(0, foreign.HEAD_BYTES)
        # A name decides only where the content is damaged.
        is_named = name.lower().endswith(_SUFFIX) and not foreign.what_it_is(window)
        is_ours = foreign.is_tflite(head) or is_named
        if archives.format_of(head):
            # A member's name can spell the identifier too. Only a root in the file makes it run.
            is_ours = foreign.is_tflite(head) and int.from_bytes(head[:4], "little") < window.size
        return Place(TFLITE, folder, name) if is_ours else None

    def may_own(self, name: str, head: bytes) -> bool:
        return foreign.is_tflite(head)

    def precedence(self, place: Place) -> Precedence:
        return Precedence.DERIVED

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.tflite import tflite_model

        return tflite_model.read(place, snapshot)


KIND = TfliteKind()
