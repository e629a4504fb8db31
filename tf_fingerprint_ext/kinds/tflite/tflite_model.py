"""Reads a TFLite file into a model."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tf_fingerprint_ext.effects import op_table
from tf_fingerprint_ext.errors import MalformedError, Problem, ProblemError, UnsupportedError
from tf_fingerprint_ext.formats import dtypes, foreign, hdf5, keras_zip, layout, tflite_file
from tf_fingerprint_ext.formats.flatbuffer import Extent, FlatTable
from tf_fingerprint_ext.formats.keras_zip import Archive
from tf_fingerprint_ext.formats.tflite_file import TfliteFile, read_tflite
from tf_fingerprint_ext.formats.window import Window, window_of_listed
from tf_fingerprint_ext.graph.ops import UNKNOWN_OP
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.tflite import stored_weights
from tf_fingerprint_ext.kinds.tflite.tflite_outline import outline, scoped, unordered_ops
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Item, Model, Place, Quantization, Summary, TensorSpec
from tf_fingerprint_ext.scheme import hashing, tflite_id
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.tflite_id import Surroundings, TensorAt, TfliteForm
from tf_fingerprint_ext.storage import archives
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.text import printable, quoted, some

# For the ops that have a kernel, its position among their inputs and that of the bias.
_KERNELS = {
    **dict.fromkeys(("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), ((1, 2),)),
    **dict.fromkeys(("CONV_3D_TRANSPOSE", "TRANSPOSE_CONV"), ((1, 3),)),
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), ((1, 12), (2, 13), (3, 14), (4, 15))),
}
_HIDING_CODE = ("BUILTIN_", "CUSTOM", "DELEGATE", "STABLEHLO_CUSTOM_CALL")
# The custom ops that hold a part of the model, weights and all, for an accelerator.
_COMPILED = (b"edgetpu-custom-op", b"ethos-u", b"DISPATCH_OP")
_GENERATED = re.compile(r"(keras_tensor|input_layer)(_[0-9]+)?|input_[0-9]+|.+_[0-9]+_input")


@dataclass(frozen=True, eq=False, kw_only=True)
class TfliteModel(Model):
    states_outputs = True
    is_conversion = True

    form: TfliteForm
    around: Surroundings
    archive: Archive | None

    @property
    def file(self) -> TfliteFile:
        return self.form.file

    @cached_property
    def _places(self) -> dict[bytes, TensorAt]:
        return {key: at for at, key in self.form.keys.items()}

    def _weight(self, key: bytes) -> tuple[FlatTable, FlatTable]:
        number, index = self._places[key]
        graph = self.file.subgraphs[number]
        return graph, graph["tensors"][index]

    def blocks(self, extent: Extent) -> Iterator[bytes]:
        return self.snapshot.blocks(self.place.name, *extent)

    def values(self, key: bytes) -> Iterator[bytes]:
        return stored_weights.dense_values(self.file, self._weight(key)[1], self.blocks)

    def quantization(self, key: bytes) -> Quantization | None:
        return stored_weights.quantization_of(self.file, *self._weight(key), self.blocks)

    def asset_blocks(self, name: str) -> Iterator[bytes]:
        assert self.archive is not None
        return self.archive.blocks(name)

    def _kernels(self) -> Iterator[tuple[bytes, bytes | None]]:
        for number, graph in enumerate(self.file.subgraphs):
            for _, op, inputs in tflite_id.operands(self.file, graph):
                keys = {at: self.form.keys.get((number, i)) for at, i in enumerate(inputs)}
                for kernel, bias in _KERNELS.get(self.file.builtin(op), ()):
                    if key := keys.get(kernel):
                        yield key, keys.get(bias)

    def biases(self) -> Mapping[bytes, bytes]:
        return {kernel: bias for kernel, bias in self._kernels() if bias}

    def tensor_names(self) -> Mapping[bytes, str]:
        """The file's own names are mostly such as `arith.constant3`, so a weight goes by its op."""
        roles = {}
        for key in self.tensors:
            op, _, position = key.decode().partition("/")[2].rpartition("/")
            pairs = _KERNELS.get(op.partition("#")[0], ())
            named = dict(zip(pairs[0], ("kernel", "bias"), strict=True)) if len(pairs) == 1 else {}
            role = named.get(int(position), f"input_{position}")
            name = f"{op}/{role}" if op else f"tensor {position}"
            roles[key] = scoped(self._places[key][0], name)
        return roles

    def summary(self) -> Summary:
        graph, signatures = self.file.subgraphs[0], self.file.root["signature_defs"] or ()
        first = next((s for s in signatures if s["subgraph_index"] == 0), None)

        def specs(side: str) -> tuple[TensorSpec, ...]:
            names = {end["tensor_index"]: end["name"] for end in (first and first[side]) or ()}
            tensors = ((i, graph["tensors"][i]) for i in graph[side] or () if i >= 0)
            return tuple(_spec(names.get(i, tensor["name"]), tensor) for i, tensor in tensors)

        parameters = sum(math.prod(tensor.shape) for tensor in self.tensors.values())
        if any(self.file.custom_name(op) in _COMPILED for op in self.file.operators()):
            return Summary(None, inputs=specs("inputs"), outputs=specs("outputs"))
        return Summary(parameters, inputs=specs("inputs"), outputs=specs("outputs"))

    def outline(self) -> Iterator[Item]:
        return outline(self.form, self.around, self.blocks)

    def has_the_same_ops_as(self, other: "TfliteModel") -> bool:
        """Whether the two differ at most in the order of ops that do not depend on each other."""
        return unordered_ops(self.form) == unordered_ops(other.form)

    def effects(self) -> list[Effect]:
        effects = []
        for number, graph in enumerate(self.file.subgraphs):
            for label, op in tflite_id.labelled_ops(self.file, graph):
                where, names = f"op {label} of subgraph {number}", (label, str(number))
                for kind, name in self._effects_of(op):
                    effects.append(Effect(kind, printable(name[:200]), where, names))
        return sorted(effects)

    def _effects_of(self, op: FlatTable) -> set[tuple[str, bytes]]:
        builtin, custom = self.file.builtin(op), self.file.custom_name(op)
        if custom is None or (node := self.file.flex_node(op)) is None:
            name = custom or builtin.encode()
            return {(UNKNOWN_OP, name)} if builtin.startswith(_HIDING_CODE) else set()
        return {
            (kind, name)
            for name in (node.op, node.label, custom.removeprefix(tflite_file.FLEX))
            if name not in op_table.HARMLESS_ATTRIBUTES
            or not op_table.has_harmless_attributes(name, node.attributes)
            for kind in op_table.OPS.get(name, op_table.UNLISTED).kinds
        }

    def notes(self) -> list[str]:
        notes = []
        if self.around.all_bytes:
            unknown = f"fields of {some(sorted(self.file.unknown))} that LiteRT 2.4 lacks"
            what = unknown if self.file.unknown else "accelerator code or other bytes of its own"
            notes.append(
                f"The file has {what}, so its ID covers all its bytes, and another conversion of "
                "the same model may get another ID."
            )
        names = [spec.name for spec in self.summary().inputs]
        if generated := [quoted(name) for name in names if _GENERATED.fullmatch(name)]:
            notes.append(
                f"The ID covers the names of inputs, and Keras seems to have made up "
                f"{some(generated)}, so the next conversion may get another ID. Name each input."
            )
        return notes


def _spec(name: bytes | None, tensor: FlatTable) -> TensorSpec:
    sizes = tensor["shape_signature"] or tensor["shape"] or ()
    dtype = dtypes.name(tflite_file.element_type(tensor)[0])
    return TensorSpec(printable(name or b""), dtype, tuple(None if n < 0 else n for n in sizes))


class TwoFormatsError(UnsupportedError):
    remedy = "No converter writes such a file, so do not load it."


def read(place: Place, snapshot: Snapshot) -> TfliteModel:
    name = place.name
    damage.require(snapshot, name)
    snapshot = snapshot.nearby()
    window = window_of_listed(snapshot, name)
    head = window.read(0, foreign.HEAD_BYTES)
    if not foreign.is_tflite(head):
        raise MalformedError("it does not begin as a TFLite file does")
    if _opens_as_another(window, head):
        raise TwoFormatsError("it is a TFLite model and a file of another format at once")
    file = read_tflite(window)
    extents = sorted({*file.extents, *_gaps(file.extents, 0, window.size)})
    spans = [hashing.Span(name, *extent) for extent in extents]
    digests = dict(zip(extents, hashing.digest_spans(snapshot, spans), strict=True))
    archive, around = _surroundings(snapshot, name, file)
    form = TfliteForm(file, digests)
    tensors = form.weights()
    fingerprint = tflite_id.tflite_fingerprint(form, tensors, around)
    # With the ID in it, this also shows a write between the parsing and the hashing.
    whole = digest("tflite file", str(fingerprint).encode(), list(digests.values()))
    return TfliteModel(
        place=place,
        snapshot=snapshot,
        fingerprint=fingerprint,
        files={name: FileDigest(window.size, whole)},
        tensors=tensors,
        assets=around.assets,
        form=form,
        around=around,
        archive=archive,
    )


def _opens_as_another(window: Window, head: bytes) -> bool:
    """Some formats need not begin at the first byte, and this ID would not cover them."""
    if archives.format_of(head) or foreign.is_table(window):
        return True
    return hdf5.find_signature(window) is not None or keras_zip.is_keras(window)


def _gaps(extents: Iterable[Extent], start: int, end: int) -> Iterator[Extent]:
    """The runs of bytes from `start` to `end` that no extent covers. None reaches past `end`."""
    for offset, size in (*sorted(extents), (end, 0)):
        if offset > start:
            yield Extent(start, offset - start)
        start = max(start, offset + size)


def _surroundings(
    snapshot: Snapshot, name: str, file: TfliteFile
) -> tuple[keras_zip.Archive | None, Surroundings]:
    window = window_of_listed(snapshot, name)
    used = max([file.end, *(offset + size for offset, size in file.extents)])
    ending = keras_zip.find_ending(window)
    archive = _appended_zip(window, name, used, ending)
    members = archive.members if archive else {}
    end = min((member.header_offset for member in members.values()), default=window.size)
    gaps = _gaps(file.extents, file.end, max(used, end))
    is_opaque = (
        tflite_id.needs_all_bytes(file)
        or (ending is not None and (archive is None or end < used or bool(ending.trailing)))
        or any(block.strip(b"\0") for gap in gaps for block in snapshot.blocks(name, *gap))
    )
    all_bytes = b""
    if is_opaque:
        (all_bytes,) = hashing.digest_spans(snapshot, [hashing.Span(name, 0, window.size)])
    if archive is None:
        return None, Surroundings({}, [], all_bytes)
    assets = {
        member: FileDigest(info.file_size, hashing.digest_stream(archive.blocks(member)))
        for member, info in members.items()
    }
    compressed = sorted(layout.to_bytes(member) for member in members if archive.is_packed(member))
    return archive, Surroundings(assets, compressed, all_bytes)


def _appended_zip(
    window: Window, name: str, used: int, ending: keras_zip.Ending | None
) -> keras_zip.Archive | None:
    """None also for a zip that readers could take in two ways."""
    if ending is None or ending.offset < used:
        if window.read(used, foreign.HEAD_BYTES).lstrip(b"\0").startswith(keras_zip.SIGNATURE):
            cause = "is truncated: the zip of labels that follows the model has no end"
            raise ProblemError(Problem(name, "truncated", cause))
        return None
    try:
        return keras_zip.Archive(window)
    except UnsupportedError:
        return None
