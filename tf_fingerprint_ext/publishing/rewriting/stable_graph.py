"""Makes the stable form of a SavedModel's graph, and shows that it has the same ID."""

from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintError, MalformedError
from tf_fingerprint_ext.fingerprint import GraphFingerprint
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.formats.map_order import sort_maps
from tf_fingerprint_ext.formats.saved_model import read_saved_model
from tf_fingerprint_ext.models.saved_model import KnownForms
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.publishing.rewriting import constants
from tf_fingerprint_ext.publishing.rewriting.debug_info import stable_debug_info
from tf_fingerprint_ext.publishing.rewriting.generated import Numbers
from tf_fingerprint_ext.publishing.rewriting.meta_graph import rewrite_names
from tf_fingerprint_ext.publishing.rewriting.variable_order import StoredGraphs, order_variables
from tf_fingerprint_ext.scheme.digests import Role
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm, canonical_forms, graph_parts
from tf_fingerprint_ext.scheme.roles import tensor_roles

# Each costs a pass over the graph. A model with more edits that move its ID keeps them all undone.
_MOST_SINGLE_TRIALS = 64


class IdMovedError(FingerprintError):
    """The stable form would be another model."""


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
    if len(model.meta_graphs) > 1 or not model.meta_graphs[0].object_graph_def.nodes:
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
        new_forms = KnownForms(result, _parsed(new_stored), _forms(model, new_stored))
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
    def attempt(edits: list[constants.Edit]) -> bool:
        for edit in edits:
            edit.part.CopyFrom(edit.new)
        if _identity(model, stored) == before:
            return True
        for edit in edits:
            edit.part.CopyFrom(edit.old)
        return False

    edits = [edit for meta in model.meta_graphs for edit in constants.edits(meta)]
    if edits and not attempt(edits) and 1 < len(edits) <= _MOST_SINGLE_TRIALS:
        for edit in edits:
            attempt([edit])
