"""What a SavedModel's loaders use and its ID leaves out. These rules are frozen too."""

from collections.abc import Mapping

from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.encoding import digest

PINNED_FILES = (layout.KERAS_METADATA, layout.HUB_MODULE, layout.TFLITE, layout.BATCHING)
PINNED_FOLDERS = (layout.VARIABLES, layout.EXTRA_ASSETS)

# Up to this version of the graph format, a scalar Placeholder accepts any shape.
LAST_LENIENT_PRODUCER = 21

# Each node of these keeps state in its kernel, so one function used twice differs from two twins.
KERNEL_STATE_OPS = (
    b"FractionalAvgPool",
    b"FractionalMaxPool",
    b"LearnedUnigramCandidateSampler",
    b"RecordInput",
    b"Skipgram",
    b"ThreadUnsafeUnigramCandidateSampler",
)

# These turn a resource's name into a value, or back, and the ID only numbers such names.
STRING_HANDLE_OPS = (
    b"IteratorFromStringHandle",
    b"IteratorFromStringHandleV2",
    b"IteratorToStringHandle",
    b"MultiDeviceIteratorFromStringHandle",
    b"MultiDeviceIteratorToStringHandle",
)

# Every name above holds one of these, and a search for them costs less than a walk over the nodes.
_HINTS = (b"Fractional", b"UnigramCandidate", b"RecordInput", b"Skipgram", b"StringHandle")

# Stands in for a link that leads nowhere, a FIFO or a folder.
NOT_A_FILE = FileDigest(0, b"")


def covers_file(name: str, size: int) -> bool:
    if name in PINNED_FILES:
        return True
    if not name.startswith(PINNED_FOLDERS) or name == layout.INDEX or layout.is_shard(name):
        return False
    return not layout.is_clutter(name) and not layout.is_placeholder(name, size)


def covers_graph(model: view.SavedModel, serialized: bytes) -> bool:
    """Whether two graphs like this one can have one ID and behave differently."""
    may_have_op = any(hint in serialized for hint in _HINTS)
    return any(
        meta.graph_def.versions.producer <= LAST_LENIENT_PRODUCER
        or any(obj.user_object.metadata for obj in meta.object_graph_def.nodes)
        or _shares_a_gradient(meta.graph_def.library)
        or (may_have_op and _has_listed_op(meta.graph_def))
        for meta in model.meta_graphs
    )


def _shares_a_gradient(library: view.FunctionDefLibrary) -> bool:
    """Python's loader then registers the function under only one of the op types."""
    pairs = {(g.gradient_func, g.registered_op_type) for g in library.registered_gradients}
    return len(pairs) > len({function for function, _ in pairs})


def _has_listed_op(graph: view.GraphDef) -> bool:
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    ops = {node.op for nodes in bodies for node in nodes}
    return not ops.isdisjoint(KERNEL_STATE_OPS + STRING_HANDLE_OPS)


def beyond_id(files: Mapping[str, FileDigest]) -> str:
    """What follows the "+" in a pin; nothing if there are no such files."""
    named = sorted((layout.to_bytes(name), file.digest) for name, file in files.items())
    return digest("pin", named).hex() if named else ""
