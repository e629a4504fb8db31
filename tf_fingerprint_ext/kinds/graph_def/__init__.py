"""The kind `graph_def`: a plain GraphDef in one file, as binary or as text."""

import contextlib
from collections.abc import Iterator

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import GRAPH_DEF
from tf_fingerprint_ext.formats import graph_bytes, layout
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.kind import Kind, ModelCandidate, Precedence
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.storage import archives
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree

# Any protobuf message may have these, so they only say which files are worth a look.
_SUFFIXES = (".pb", ".pbtxt")
_OF_A_TRAINING_RUN = "graph.pbtxt"
_FIRST_TAGS = (b"\x0a", b"\x12")  # Of a node and of the library.


class GraphDefKind(Kind):
    name, title = GRAPH_DEF, "a frozen graph"

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        if entry is None or entry.kind != "file":
            return None
        folder, name = tree.split()
        head = _head(folder, name, entry)
        is_ours = (
            graph_bytes.first_ops(head)
            # A graph can be a tar archive too, and must not pass for a model that is packed in it.
            or (head.startswith(_FIRST_TAGS) and archives.format_of(head))
            or (_is_named_so(name) and _is_failed_download(Snapshot(folder, {name: entry}), name))
        )
        return Place(self.name, folder, name) if is_ours else None

    def find_candidates(self, folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
        for name in filter(_is_named_so, children):
            with contextlib.suppress(FingerprintError):  # The scan then lists it as skipped.
                if self.is_whole(Place(self.name, folder, name)):
                    yield ModelCandidate(name, self.title, [name])

    def may_own(self, name: str, head: bytes) -> bool:
        return _is_named_so(name) or _begins_with_known_ops(head)

    def is_whole(self, place: Place) -> bool:
        """TF1 writes the graph that it trains beside the checkpoints, for TensorBoard."""
        folder, name = place.tree, place.name
        if name == _OF_A_TRAINING_RUN and any(map(_is_of_training, folder.children(""))):
            return False
        entry = folder.entry(name)
        if entry is None or entry.kind != "file":
            return False
        return _begins_with_known_ops(_head(folder, name, entry))

    def precedence(self, place: Place) -> Precedence:
        return Precedence.DERIVED

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.graph_def import frozen_graph

        return frozen_graph.read(place, snapshot)


def _head(folder: Tree, name: str, entry: Entry) -> bytes:
    return window_of_file(folder, name, entry).read(0, graph_bytes.HEAD_BYTES)


def _is_named_so(name: str) -> bool:
    folded = name.lower()
    return folded.endswith(_SUFFIXES) and not (
        layout.is_fixed_name(folded) or layout.is_clutter(name)
    )


def _is_failed_download(snapshot: Snapshot, name: str) -> bool:
    is_empty = not snapshot.listing[name].size
    return is_empty or bool(damage.unusable(snapshot, name) or damage.web_page(snapshot, name))


def _is_of_training(name: str) -> bool:
    return name == "checkpoint" or name.endswith(".index") or ".tfevents." in name


def _begins_with_known_ops(head: bytes) -> bool:
    """Other messages begin with two strings too, so a file that nobody named needs more."""
    ops = graph_bytes.first_ops(head)
    if not ops:
        return False
    from tf_fingerprint_ext.effects.op_table import OPS

    return any(op in OPS for op in ops)


KIND = GraphDefKind()
