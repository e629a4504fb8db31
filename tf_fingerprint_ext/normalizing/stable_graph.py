"""Makes the stable form of a SavedModel's graph, and shows that it has the same ID."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tf_fingerprint_ext.errors import IdMovedError, MalformedError
from tf_fingerprint_ext.fingerprint import GraphFingerprint
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.map_order import sort_maps
from tf_fingerprint_ext.formats.saved_model import read_saved_model
from tf_fingerprint_ext.graph import walks
from tf_fingerprint_ext.kinds.saved_model.folder_model import KnownForms
from tf_fingerprint_ext.normalizing import renaming, tf1_edits
from tf_fingerprint_ext.normalizing.renaming import Numbers, SharedNames
from tf_fingerprint_ext.normalizing.variable_order import (
    StoredGraphs,
    order_variables,
)
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.digests import Role
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm, canonical_forms, graph_parts
from tf_fingerprint_ext.scheme.roles import tensor_roles


class Renamed(NamedTuple):
    """The new names in a MetaGraph, by the old ones."""

    functions: Mapping[bytes, bytes]
    nodes: Mapping[bytes, Mapping[bytes, bytes]]  # For each function.

    def key(self, old: bytes) -> bytes:
        node, at, function = old.partition(b"@")
        nodes = self.nodes.get(function, {})
        if node in nodes:
            node = nodes[node]
        elif function:  # A capture, which has another name here than as an argument.
            node = renaming.NODE_COUNTER.sub(b"0", node)
        return node + at + self.functions.get(function, function)


def stable_debug_info(old: view.GraphDebugInfo, renamed: Renamed) -> view.GraphDebugInfo:
    """The same traces, with files, frames and traces numbered by first use."""
    new = view.GraphDebugInfo()
    old_frames, old_traces = wire.as_map(old.frames_by_id), wire.as_map(old.traces_by_id)
    files: dict[bytes, int] = {}
    frames: dict[bytes, int] = {}
    traces: dict[bytes, int] = {}

    def moved_frame(frame: view.FileLineCol) -> view.FileLineCol:
        frame = wire.copy(frame)
        if 0 <= frame.file_index < len(old.files):
            frame.file_index = files.setdefault(old.files[frame.file_index], len(files))
        return frame

    def moved_trace(trace: view.StackTrace) -> view.StackTrace:
        used = [moved_frame(old_frames[i]) for i in trace.frame_id if i in old_frames]
        return view.StackTrace(
            file_line_cols=[moved_frame(frame) for frame in trace.file_line_cols],
            frame_id=[frames.setdefault(f.SerializeToString(), len(frames) + 1) for f in used],
        )

    def contents(trace: view.StackTrace) -> list[tuple[int, bytes]]:
        used = [*trace.file_line_cols, *(old_frames[i] for i in trace.frame_id if i in old_frames)]
        return [(frame.line, frame.func) for frame in used]

    def by_new_key(found: Mapping[bytes, view.StackTrace]) -> dict[bytes, view.StackTrace]:
        rows = [(renamed.key(key), trace) for key, trace in found.items()]
        return dict(sorted(rows, key=lambda row: (row[0], contents(row[1]))))

    for key, trace in by_new_key(wire.as_map(old.traces)).items():
        new.traces.add(key=key, value=moved_trace(trace))
    named = {e.key: old_traces[e.value] for e in old.name_to_trace_id if e.value in old_traces}
    for key, trace in by_new_key(named).items():
        number = traces.setdefault(moved_trace(trace).SerializeToString(), len(traces) + 1)
        new.name_to_trace_id.add(key=key, value=number)
    new.files.extend(files)
    for raw, number in frames.items():
        new.frames_by_id.add(key=number, value=view.FileLineCol.FromString(raw))
    for raw, number in traces.items():
        new.traces_by_id.add(key=number, value=view.StackTrace.FromString(raw))
    return new


# Each costs a pass over the graph. A model with more edits that move its ID keeps them all undone.
_MOST_SINGLE_TRIALS = 64


@dataclass(frozen=True)
class StableGraph:
    graph: bytes
    stored: StoredGraphs | None  # None if the checkpoint stays as it is.
    debug_info: bytes | None
    old_forms: list[CanonicalForm]
    new_forms: KnownForms


def stable_graph(
    graph: bytes, stored: bytes | None, debug_info: bytes | None, tables: bytes
) -> StableGraph:
    """`stored` is the checkpoint's object graph, and `tables` a digest of what fills the tables.

    Raises:
        MalformedError: the graph cannot be read.
        IdMovedError: the result would have another ID.
    """
    model = read_saved_model(graph)
    if not walks.restores_objects(model):
        stored = None  # Loaders restore by name.
    old_forms = _forms(model, stored)
    before = _identity_of(old_forms, model, stored)
    model = read_saved_model(graph)  # The old forms keep the first reading.
    sort_maps(model)
    _edit_constants(model, stored, before)
    moved = None if stored is None else order_variables(model.meta_graphs[0], stored)
    numbers = Numbers(_seed(model) + tables)
    renamed = [rewrite_names(meta, numbers) for meta in model.meta_graphs]
    result = model.SerializeToString()
    new_stored = moved.final if moved else stored
    try:
        model = read_saved_model(result)
        parsed = _parsed(new_stored)
        new_forms = KnownForms(result, parsed, canonical_forms(model.meta_graphs, parsed))
        after = _identity_of(new_forms.forms, model, new_stored)
    except MalformedError as error:
        raise IdMovedError(f"its graph would be corrupt: {error}") from error
    if after != before:
        raise IdMovedError("its ID would change")
    if debug_info is not None:
        try:
            traces = wire.parse(view.GraphDebugInfo, debug_info)
            debug_info = stable_debug_info(traces, renamed[0]).SerializeToString()
        except MalformedError:
            pass  # It is no part of the model, so it is no reason to refuse.
    return StableGraph(result, moved, debug_info, old_forms, new_forms)


def _seed(model: view.SavedModel) -> bytes:
    """A digest of all in the graph but the names that TensorFlow chose by chance.

    The ID will not do, as it ignores the names of layers. A graph refuses two functions that have
    one name and differ in any way, so two such models could not be loaded into it.
    """
    draft, numbers = wire.copy(model), Numbers(b"")
    for meta in draft.meta_graphs:
        rewrite_names(meta, numbers)
    return digest("graph", draft.SerializeToString())


# All that the graph adds to the ID: three parts, and which tensors count as weights.
_Identity = tuple[GraphFingerprint, dict[bytes, Role]]


def _parsed(stored: bytes | None) -> view.TrackableObjectGraph | None:
    return None if stored is None else wire.parse(view.TrackableObjectGraph, stored)


def _forms(model: view.SavedModel, stored: bytes | None) -> list[CanonicalForm]:
    return canonical_forms(model.meta_graphs, _parsed(stored))


def _identity(model: view.SavedModel, stored: bytes | None) -> _Identity:
    return _identity_of(_forms(model, stored), model, stored)


def _identity_of(
    forms: list[CanonicalForm], model: view.SavedModel, stored: bytes | None
) -> _Identity:
    roles = {} if stored is None else tensor_roles(forms[0].code, forms[0].checkpoint)
    return graph_parts(forms, wire.unknown(model)), roles


def _edit_constants(model: view.SavedModel, stored: bytes | None, before: _Identity) -> None:
    def attempt(edits: list[tf1_edits.Edit]) -> bool:
        for edit in edits:
            edit.part.CopyFrom(edit.new)
        if _identity(model, stored) == before:
            return True
        for edit in edits:
            edit.part.CopyFrom(edit.old)
        return False

    edits = [edit for meta in model.meta_graphs for edit in tf1_edits.edits(meta)]
    if edits and not attempt(edits) and 1 < len(edits) <= _MOST_SINGLE_TRIALS:
        for edit in edits:
            attempt([edit])


def rewrite_names(meta: view.MetaGraphDef, numbers: renaming.Numbers) -> Renamed:
    """Rewrites `meta`, whose maps must be sorted, and keeps them so."""
    shared = SharedNames(meta, numbers)
    objects, library = meta.object_graph_def, meta.graph_def.library
    captured = [(o.captured_tensor, o.captured_tensor.concrete_function) for o in objects.nodes]
    for obj in objects.nodes:
        _rewrite_object(obj, shared)
    for node in meta.graph_def.node:
        renaming.rewrite_node(node, shared, {})

    # A library may hold one function twice.
    functions: dict[bytes, list[view.FunctionDef]] = {}
    for function in library.function:
        functions.setdefault(function.signature.name, []).append(function)
    captures = {entry.key: len(entry.value.bound_inputs) for entry in objects.concrete_functions}
    nodes = {}
    for name in shared.in_order_of_use():
        function, *copies = functions[name]
        explicit = len(function.signature.input_arg) - captures[name] if name in captures else 0
        nodes[name] = renaming.rewrite_function(function, shared, explicit)
        for copy in copies:
            copy.CopyFrom(function)
    for tensor, owner in captured:
        if owner in nodes:
            tensor.name = renaming.renamed(tensor.name, nodes[owner])

    _rewrite_tables(meta, shared)
    renamed = Renamed(shared.functions, nodes)
    if meta.graph_def.HasField("debug_info"):
        meta.graph_def.debug_info.CopyFrom(stable_debug_info(meta.graph_def.debug_info, renamed))
    return renamed


def _rewrite_object(obj: view.SavedObject, shared: SharedNames) -> None:
    if obj.HasField("function"):
        traces = obj.function.concrete_functions
        traces[:] = [shared.function(name) for name in traces]
    elif obj.HasField("bare_concrete_function"):
        bare = obj.bare_concrete_function
        bare.concrete_function_name = shared.function(bare.concrete_function_name)
    elif obj.HasField("captured_tensor"):
        tensor = obj.captured_tensor
        tensor.concrete_function = shared.function(tensor.concrete_function)


def _rewrite_tables(meta: view.MetaGraphDef, shared: SharedNames) -> None:
    """Renames and sorts the lists that have a row for a function. Their order means nothing."""
    library = meta.graph_def.library
    library.function.sort(key=lambda function: function.signature.name)
    for pair in library.gradient:
        pair.function_name = shared.function(pair.function_name)
        pair.gradient_func = shared.function(pair.gradient_func)
    library.gradient.sort(key=lambda pair: pair.function_name)

    for row in library.registered_gradients:
        row.gradient_func = shared.function(row.gradient_func)
    for row in sorted(library.registered_gradients, key=lambda row: row.gradient_func):
        row.registered_op_type = shared.value(rules.GRADIENT_ATTRIBUTE, row.registered_op_type)
    library.registered_gradients.sort(key=lambda row: row.registered_op_type)

    for entries in (meta.object_graph_def.concrete_functions, meta.meta_info_def.function_aliases):
        for entry in entries:
            entry.key = shared.traced(entry.key)
        if entries:
            entries.sort(key=lambda entry: entry.key)
