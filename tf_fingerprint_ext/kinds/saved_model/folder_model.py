"""Turns the contents of a SavedModel's folder into a model: its canonical form, parts and ID."""

import dataclasses
import itertools
import math
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tf_fingerprint_ext.effects.graph_effects import find_effects, find_outside_reads
from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    MalformedError,
    Problem,
    ProblemError,
    UsageError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import PARTS, Fingerprint, GraphFingerprint
from tf_fingerprint_ext.formats import dtypes, layout, saved_model, wire
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.graph.ops import FILE_READ
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.saved_model import faults
from tf_fingerprint_ext.kinds.saved_model.contents import (
    Contents,
    is_named,
    read_contents,
    with_named_assets,
)
from tf_fingerprint_ext.kinds.saved_model.faults import session_notes
from tf_fingerprint_ext.kinds.saved_model.live_weights import live_weights
from tf_fingerprint_ext.kinds.saved_model.notes import stability_notes
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model, Place, Summary, TensorSpec
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import digests, meta_graph, pin, weights
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.object_tree import concrete_functions
from tf_fingerprint_ext.scheme.roles import tensor_roles
from tf_fingerprint_ext.scheme.signatures import callable_signatures
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.text import printable

_DEFAULT_SIGNATURE = b"serving_default"
_VARIABLE = b"/.ATTRIBUTES/VARIABLE_VALUE"
# Other strings hold names and paths, which a rebuild changes.
_TELLING_STRINGS = (b"data_format", b"equation", b"padding")
_MOST_PLACEHOLDERS_TRIED = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedModel(Model):
    states_outputs = True
    contents: Contents
    named_assets: frozenset[str]

    def values(self, key: bytes) -> Iterator[bytes]:
        if self.contents.checkpoint is None:
            raise KeyError(key)
        return self.contents.checkpoint.values(key)

    def tensor_names(self) -> dict[bytes, str]:
        names = {}
        for form in self.forms:
            for obj, binding in form.checkpoint.bindings.items():
                name = obj.proto.variable.name.decode("utf-8", "backslashreplace")
                for attribute in binding.attributes:
                    names[attribute.checkpoint_key] = name
        return names

    def effects(self) -> list[Effect]:
        with problems_raised(self.place.path, self.contents.graph_name):
            return sorted([*find_effects(self.forms), *self._metadata_effects()])

    def outside_reads(self, by_keras: bool = True) -> list[Effect]:
        with problems_raised(self.place.path, self.contents.graph_name):
            found = find_outside_reads(self.forms)
            if by_keras:
                found += (e for e in self._metadata_effects() if e.kind == FILE_READ)
            return sorted(found)

    def _metadata_effects(self) -> list[Effect]:
        objects = (obj for form in self.forms for obj in form.meta.object_graph_def.nodes)
        has_metadata = any(obj.user_object.metadata for obj in objects)
        if layout.KERAS_METADATA not in self.files and not has_metadata:
            return []
        from tf_fingerprint_ext.effects.keras_metadata import metadata_effects

        return metadata_effects(self.forms, self.snapshot, self.files)

    def faults(self) -> list[Problem]:
        checkpoint = self.contents.checkpoint
        if checkpoint is None or checkpoint.bundle is None:
            return []
        return faults.contradictions(self.forms[0], checkpoint.bundle.tensors)

    def notes(self) -> list[str]:
        return [*session_notes(self), *stability_notes(self, self.named_assets)]

    def summary(self) -> Summary:
        return summarize(self)

    def details(self) -> list[str]:
        with problems_raised(self.place.path, self.contents.graph_name):
            return [line for form in self.forms for line in graph_lines(form)]

    def computes_with(self) -> list[bytes]:
        return live_weights(self.forms, self.tensors)

    def full_fingerprint(self) -> Fingerprint:
        with problems_raised(self.place.path, self.contents.graph_name):
            native = self.contents.native_hashes
        values: dict[str, Any] = native.values if native else {}
        return dataclasses.replace(self.fingerprint, **values)

    def placeholders(self) -> list[str]:
        """The empty files such as `.gitkeep` among the assets, which the model cannot read."""
        return [
            name
            for name, file in self.assets.items()
            if layout.is_placeholder(name, file.size) and not is_named(name, self.named_assets)
        ]

    def without(self, placeholders: Collection[str]) -> Fingerprint:
        assets = {n: f for n, f in self.assets.items() if n not in placeholders}
        parts = {part: getattr(self.fingerprint, part) for part in PARTS}
        parts["assets"] = digests.assets_digest(assets).hex()
        return dataclasses.replace(self.fingerprint, id=digests.model_id(parts), **parts)

    def alternatives(self) -> list[Fingerprint]:
        names = self.placeholders()
        sizes = range(1, len(names) + 1) if len(names) <= _MOST_PLACEHOLDERS_TRIED else [len(names)]
        return [self.without(set(c)) for n in sizes for c in itertools.combinations(names, n)]


class KnownForms(NamedTuple):
    """Canonical forms that the caller has already, and the two things that decide them."""

    graph: bytes
    stored: view.TrackableObjectGraph | None
    forms: list[CanonicalForm]


def parse_graph(contents: Contents) -> tuple[view.SavedModel, bool]:
    """The graph, and whether the pin covers its file. Raises MalformedError."""
    as_text = contents.graph_name == layout.TEXT_GRAPH
    serialized = saved_model.to_binary(contents.graph) if as_text else contents.graph
    proto = saved_model.read_saved_model(serialized)
    return proto, pin.covers_graph(proto, serialized)


def identify(
    place: Place, contents: Contents, known: KnownForms | None = None
) -> tuple[SavedModel | None, Contents]:
    """The model, unless a file that the ID needs has a problem; and the contents with them all."""
    if not contents.graph:
        return None, contents
    try:
        proto, pin_covers_graph = parse_graph(contents)
        if any(map(saved_model.needs_checkpoint, proto.meta_graphs)):
            contents = contents.with_needed([layout.INDEX])
        contents, named_assets = with_named_assets(contents, proto)
        try:
            stored = _stored_object_graph(contents, proto)
        except ProblemError as error:
            stored, contents = None, contents.with_problems([error.problem])
        if known and (known.graph, known.stored) == (contents.graph, stored):
            forms = known.forms
        else:
            forms = meta_graph.canonical_forms(proto.meta_graphs, stored)
        roles = {} if stored is None else tensor_roles(forms[0].code, forms[0].checkpoint)
    except MalformedError as error:
        name = contents.graph_name
        problem = damage.wrong_content(Window.of(contents.graph), name) or error.problem(name)
        return None, contents.with_problems([problem])
    checkpoint = contents.checkpoint
    found, problems = checkpoint.digest_tensors() if checkpoint else ({}, [])
    contents = contents.with_problems(problems)
    if not contents.in_id.isdisjoint(contents.problems):
        return None, contents
    tensors = {k: t._replace(role=roles[k]) if k in roles else t for k, t in found.items()}
    parts: dict[str, Any] = {
        **dataclasses.asdict(meta_graph.graph_parts(forms, wire.unknown(proto))),
        "weights": weights.weights_digest(tensors).hex(),
        "assets": digests.assets_digest(contents.assets()).hex(),
    }
    pinned = contents.pinned(pin_covers_graph)
    model = SavedModel(
        place=place,
        snapshot=contents.snapshot,
        fingerprint=Fingerprint(digests.model_id(parts), **parts, _beyond_id=pin.beyond_id(pinned)),
        files=contents.files,
        tensors=tensors,
        assets=contents.assets(),
        pinned=pinned,
        big_endian=bool(checkpoint and checkpoint.bundle and checkpoint.bundle.big_endian),
        contents=contents,
        forms=forms,
        named_assets=named_assets,
    )
    return model, contents


def _stored_object_graph(
    contents: Contents, proto: view.SavedModel
) -> view.TrackableObjectGraph | None:
    """The checkpoint's object graph, if Python's loader restores through it."""
    checkpoint = contents.checkpoint
    return checkpoint.object_graph() if checkpoint and walks.restores_objects(proto) else None


def read(place: Place, snapshot: Snapshot) -> SavedModel:
    model, contents = identify(place, read_contents(snapshot))
    if model is None:
        raise FingerprintMismatchError(place.path, contents.problems.values())
    return model


@garbage.gc_disabled()
def fingerprint_meta_graph(proto: Any) -> GraphFingerprint:
    """Fingerprints a MetaGraphDef without the files around it.

    Args:
        proto: The MetaGraphDef, as a message or as bytes.

    Returns:
        The `program`, `signatures` and `objects` of a SavedModel that TensorFlow wrote with this
        one MetaGraph.

    Raises:
        FingerprintError: it cannot be parsed.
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


def summarize(model: Model) -> Summary:
    """The inputs and outputs are those of the default signature, or else of the first."""
    served = (form for form in model.forms if b"serve" in saved_model.tags(form.meta))
    form = next(served, model.forms[0])
    signatures = callable_signatures(form.meta)
    first = next(iter(signatures.values()), view.SignatureDef())
    signature = signatures.get(_DEFAULT_SIGNATURE, first)
    # The contents of a table are weights, but no library counts them as parameters.
    keys = (k for k in model.computes_with() if _VARIABLE in k or b"/.ATTRIBUTES/" not in k)
    return Summary(
        sum(math.prod(model.tensors[key].shape) for key in keys),
        "TensorFlow",
        printable(form.meta.meta_info_def.tensorflow_version) or None,
        _specs(signature.inputs),
        _specs(signature.outputs),
    )


def _specs(entries: Sequence[view.TensorInfoEntry]) -> tuple[TensorSpec, ...]:
    specs = []
    for key, info in wire.as_map(entries).items():
        is_composite = info.HasField("composite_tensor")  # Only its components have these.
        dims = None if is_composite else saved_model.dims(info.tensor_shape)
        shape = None if dims is None else tuple(None if size < 0 else size for size in dims)
        dtype = dtypes.name(info.dtype) if info.dtype else None
        specs.append(TensorSpec(key.decode("utf-8", "backslashreplace"), dtype, shape))
    return tuple(specs)


def graph_lines(form: CanonicalForm) -> Iterator[str]:
    yield f"graph {printable(b','.join(saved_model.tags(form.meta)))}"
    for key, signature in callable_signatures(form.meta).items():
        sides = (", ".join(map(str, _specs(s))) for s in (signature.inputs, signature.outputs))
        yield f"signature {printable(key)} ({') -> ('.join(sides)})"
    for node in _working_nodes(form):
        yield f"op {printable(node.op)} {' '.join(_options(node))}".rstrip()


def _working_nodes(form: CanonicalForm) -> Iterator[Node]:
    """Roughly from the inputs to the outputs, with each function's nodes at its first call."""
    main, functions = form.code.main, form.code.library.described
    pending = [n for n in main.order if main.by_name or n in main.served or n in main.started]
    seen: set[bytes] = set()

    def call(names: Sequence[bytes]) -> None:
        for name in reversed(names):
            if name in functions and name not in seen:
                seen.add(name)
                pending.extend(functions[name].nodes)

    if not main.served:  # With no signature, only Python can call the model.
        objects = (obj for obj in form.code.tree.order if not obj.serves_saver)
        call([name for obj in objects for name in concrete_functions(obj)])
    while pending:
        node = pending.pop()
        if node.op == b"Const":
            continue
        if node.op not in ops.IDLE and node.op not in ops.CALLS:
            yield node
        values = [attribute.value for _, attribute in sorted(node.label.attributes.items())]
        call([function.name for value in values for function in (value.func, *value.list.func)])


def _options(node: Node) -> Iterator[str]:
    for key, attribute in sorted(node.label.attributes.items()):
        if key.startswith(b"_") or key.startswith(b"seed") or attribute.symbols:
            continue
        value, name = attribute.value, printable(key)
        held = value.WhichOneof("value")
        if held in ("i", "b"):
            yield f"{name}={getattr(value, held)}"
        elif held == "f":
            yield f"{name}={struct.unpack('<f', struct.pack('<I', value.f))[0]:.7g}"
        elif held == "type":
            yield f"{name}={dtypes.name(value.type)}"
        elif value.list.i:
            yield f"{name}={','.join(map(str, value.list.i))}"
        elif key in _TELLING_STRINGS:
            yield f"{name}={printable(value.s)}"
