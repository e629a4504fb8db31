"""What a SavedModel's loaders use and its ID leaves out. These rules are frozen too."""

import typing
from collections.abc import Mapping

from tf_fingerprint_ext.formats import layout, wire
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.encoding import digest

if typing.TYPE_CHECKING:  # It imports protobuf, which a TFLite file does not need.
    from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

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

_CALL_OPTIONS = b"config_proto"
_GRAPH_OPTIONS = 10  # The field of ConfigProto that tells Grappler and XLA how to rewrite a graph.

# Stands in for a link that leads nowhere, a FIFO or a folder.
NOT_A_FILE = FileDigest(0, b"")


def covers_file(name: str, size: int) -> bool:
    if name in PINNED_FILES:
        return True
    if not name.startswith(PINNED_FOLDERS) or name == layout.INDEX or layout.is_shard(name):
        return False
    return not layout.is_clutter(name) and not layout.is_placeholder(name, size)


def covers_graph(model: "view.SavedModel", serialized: bytes) -> bool:
    """Whether two graphs like this one can have one ID and behave differently."""
    may_have_op = any(hint in serialized for hint in _HINTS)
    may_have_options = _CALL_OPTIONS in serialized
    return any(
        meta.graph_def.versions.producer <= LAST_LENIENT_PRODUCER
        or any(obj.user_object.metadata for obj in meta.object_graph_def.nodes)
        or _shares_a_gradient(meta.graph_def.library)
        or (may_have_op and _has_listed_op(meta.graph_def))
        or (may_have_options and _has_tuned_call(meta.graph_def))
        for meta in model.meta_graphs
    )


def _shares_a_gradient(library: "view.FunctionDefLibrary") -> bool:
    """Python's loader then registers the function under only one of the op types."""
    pairs = {(g.gradient_func, g.registered_op_type) for g in library.registered_gradients}
    return len(pairs) > len({function for function, _ in pairs})


def _has_listed_op(graph: "view.GraphDef") -> bool:
    found = {node.op for node in walks.all_nodes(graph)}
    return not found.isdisjoint(KERNEL_STATE_OPS + STRING_HANDLE_OPS)


def _has_tuned_call(graph: "view.GraphDef") -> bool:
    """A call that is not inlined runs with the optimizer options of the process that traced it.

    The loader decides what it inlines, so every call counts.
    """
    from tf_fingerprint_ext.protos.saved_model_view_pb2 import AttrEntry

    calls = (node for node in walks.all_nodes(graph) if node.op in ops.CALLS)
    distinct = {raw for call in calls for raw in call.attr if _CALL_OPTIONS in raw}
    entries = (wire.parse(AttrEntry, raw) for raw in distinct)
    values = (entry.value for entry in entries if entry.key == _CALL_OPTIONS)
    return any(value.placeholder or _has_graph_options(value.s) for value in values)


def _has_graph_options(config: bytes) -> bool:
    """Only a program sets these. Devices and threads, which every export states, do not count."""
    end = 0
    while field := wire.next_delimited(config, end, len(config)):
        number, _, start, end = field
        if number == _GRAPH_OPTIONS and start < end:
            return True
    return False


def beyond_id(files: Mapping[str, FileDigest]) -> str:
    """What follows the "+" in a pin; nothing if there are no such files."""
    named = sorted((layout.to_bytes(name), file.digest) for name, file in files.items())
    return digest("pin", named).hex() if named else ""
