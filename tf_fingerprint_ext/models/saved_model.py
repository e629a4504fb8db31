"""Turns the contents of a folder into a model: its canonical form, its parts and its ID."""

import dataclasses
import posixpath
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    LimitError,
    MalformedError,
    Problem,
    UsageError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import Fingerprint, GraphFingerprint
from tf_fingerprint_ext.formats import dtypes, layout, pieces, saved_model, text_graph, wire
from tf_fingerprint_ext.formats.bundle import OBJECT_GRAPH_KEY
from tf_fingerprint_ext.models.contents import Contents
from tf_fingerprint_ext.models.locating import PathLike, find_model
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import identity, meta_graph, weights
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.roles import tensor_roles
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.support import collector, limits
from tf_fingerprint_ext.support.text import quoted


@dataclass(frozen=True)
class Model:
    contents: Contents
    forms: list[CanonicalForm]
    tensors: dict[bytes, TensorDigest]
    named_assets: set[str]
    digests: Fingerprint  # Without TensorFlow's hashes, which cost a second pass over the graph.

    def fingerprint(self) -> Fingerprint:
        with problems_raised(self.contents.folder.path, self.contents.graph_name):
            native = self.contents.native_hashes()
        values: dict[str, Any] = native.values if native else {}
        return dataclasses.replace(self.digests, **values)


def identify(contents: Contents) -> Model | None:
    """None if a file that the ID needs has a problem; `contents.problems` then has them all."""
    if contents.graph is None:
        return None
    try:
        as_text = contents.graph_name == layout.TEXT_GRAPH
        proto = saved_model.read_saved_model(
            text_graph.to_binary(contents.graph) if as_text else contents.graph
        )
        named_assets = _require_files(contents, proto)
        stored = _stored_object_graph(contents, proto)
        forms = meta_graph.canonical_forms(proto.meta_graphs, stored)
        roles = {} if stored is None else tensor_roles(forms[0].code, forms[0].checkpoint)
    except MalformedError as error:
        contents.blame(error.problem(contents.graph_name))
        return None
    tensors = {
        k: t._replace(role=roles[k]) if k in roles else t for k, t in contents.tensors().items()
    }
    if not contents.in_id.isdisjoint(contents.problems):
        return None
    parts: dict[str, Any] = {
        **dataclasses.asdict(meta_graph.graph_parts(forms, wire.unknown(proto))),
        "weights": weights.weights_digest(tensors).hex(),
        "assets": identity.assets_digest(contents.assets()).hex(),
    }
    return Model(
        contents, forms, tensors, named_assets, Fingerprint(identity.model_id(parts), **parts)
    )


def _require_files(contents: Contents, proto: view.SavedModel) -> set[str]:
    """Checks that the files which the graph needs are there, and returns its assets' names."""
    if any(map(saved_model.needs_checkpoint, proto.meta_graphs)):
        contents.require([layout.INDEX])
    named = set()
    for asset in (asset for meta in proto.meta_graphs for asset in saved_model.asset_files(meta)):
        name = layout.from_bytes(asset.filename)
        if layout.stays_inside(name):
            named.add(posixpath.normpath(layout.ASSETS + name))
        else:
            cause = f"names the asset {quoted(name)}, which leads out of the model's folder"
            remedy = "Do not load it. Export the model again with its assets inside."
            contents.blame(Problem(contents.graph_name, "unsafe-name", cause, remedy))
    # An unlisted name may be a folder, or a file in another letter case; the listing has its bytes.
    contents.require(
        [n for n in sorted(named) if n in contents.listing or not _has_files(contents, n)]
    )
    return named


def _has_files(contents: Contents, name: str) -> bool:
    entry = contents.folder.entry(name)
    if entry is not None and entry.kind == "folder":
        return any(listed.startswith(f"{name}/") for listed in contents.listing)
    return entry is not None


def _stored_object_graph(
    contents: Contents, proto: view.SavedModel
) -> view.TrackableObjectGraph | None:
    """The checkpoint's object graph, if Python's loader restores through it."""
    tensor = contents.bundle.tensors.get(OBJECT_GRAPH_KEY) if contents.bundle else None
    is_tf2 = len(proto.meta_graphs) == 1 and proto.meta_graphs[0].object_graph_def.nodes
    if tensor is None or not is_tf2 or tensor.pieces[0].shard not in contents.files:
        return None
    piece = tensor.pieces[0]
    try:
        if tensor.dtype != dtypes.STRING or tensor.shape:
            raise MalformedError("it is not one string")
        if piece.size > limits.CHECKPOINT_GRAPH_BYTES:
            raise LimitError("its size in bytes", limits.CHECKPOINT_GRAPH_BYTES)
        return wire.parse(
            view.TrackableObjectGraph, pieces.read_scalar_string(contents.folder, piece)
        )
    except MalformedError as error:
        cause = f"is corrupt in tensor {quoted(OBJECT_GRAPH_KEY)}: {error}"
        contents.blame(Problem(piece.shard, error.kind, cause))
        return None


@collector.paused()
def read_model(folder: storage.Folder) -> Model:
    """Reads only the files that the ID covers."""
    with problems_raised(folder.path):
        return require_model(Contents(folder, storage.list_model(folder)))


def require_model(contents: Contents) -> Model:
    model = identify(contents)
    if model is None or contents.problems:
        raise FingerprintMismatchError(contents.folder.path, contents.problems.values())
    return model


@collector.paused()
def compute_fingerprint(export_dir: PathLike) -> Fingerprint:
    """Computes a model's fingerprint from its content. It never reads `fingerprint.pb`.

    Raises:
        FingerprintMismatchError: the model is incomplete or cannot be parsed.
        FingerprintError: the path is not a SavedModel, or cannot be read.
    """
    return read_model(find_model(export_dir)).fingerprint()


@collector.paused()
def fingerprint_meta_graph(proto: Any) -> GraphFingerprint:
    """The `program`, `signatures` and `objects` of a MetaGraphDef, given as a message or bytes.

    They equal those of a SavedModel that TensorFlow wrote with this one MetaGraph.
    """
    if getattr(getattr(proto, "DESCRIPTOR", None), "name", None) == "MetaGraphDef":
        proto = proto.SerializeToString()
    if not isinstance(proto, bytes):
        raise UsageError(
            f"Expected a MetaGraphDef, not {type(proto).__name__}. Pass one of a SavedModel's "
            "`meta_graphs`, or give a folder to `compute_fingerprint`."
        )
    try:
        meta = wire.parse(view.MetaGraphDef, proto)
        raw = saved_model.embedded_checkpoint_graph(meta) if meta.object_graph_def.nodes else None
        stored = None if raw is None else wire.parse(view.TrackableObjectGraph, raw)
        return meta_graph.graph_parts([CanonicalForm(meta, stored)])
    except MalformedError as error:
        raise FingerprintError(f"The MetaGraphDef is corrupt: {error}. Export it again.") from error
