"""Puts the stable form of each file of a SavedModel in place, so that the model always loads."""

import importlib
import json
import os
import os.path
import posixpath
import re
import struct
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from tf_fingerprint_ext.effects.keras_metadata import METADATA, NODES, WIRED_MODELS
from tf_fingerprint_ext.errors import IdMovedError, MalformedError, ProblemError
from tf_fingerprint_ext.formats import layout, pieces, saved_model, wire
from tf_fingerprint_ext.formats.bundle import (
    OBJECT_GRAPH_KEY,
    Piece,
    Tensor,
    extend_crc,
    mask_crc,
    read_bundle,
    read_table,
)
from tf_fingerprint_ext.formats.wire import varint
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.kinds.saved_model import folder_record
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import ParentsOf, Recorded
from tf_fingerprint_ext.normalizing.fields import edit_field
from tf_fingerprint_ext.normalizing.stable_graph import StableGraph, stable_graph
from tf_fingerprint_ext.normalizing.variable_order import StoredGraphs
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme.hashing import Span, digest_spans
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import limits

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_HANDLES_BYTES = 40
_BLOCK_BYTES = 2**18
_RESTART_INTERVAL = 16


def store_string(index: bytes, key: bytes, text: bytes, offset: int) -> tuple[bytes, bytes]:
    """The index with `text` as the scalar `key`, and the bytes that go at `offset` in its shard."""
    length_crc = extend_crc(0, struct.pack("<I", len(text)))
    checked = struct.pack("<I", mask_crc(length_crc)) + text
    stored = varint(len(text)) + checked
    table = read_table(index)
    entry = wire.parse(view.BundleEntryProto, table[key])
    entry.offset, entry.size = offset, len(stored)
    entry.crc32c = mask_crc(extend_crc(length_crc, checked))
    return write_table({**table, key: entry.SerializeToString()}), stored


def _shared(first: bytes, second: bytes) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


class _Block:
    def __init__(self, restart_interval: int) -> None:
        self._interval = restart_interval
        self._data, self._restarts = bytearray(), [0]
        self._last = b""
        self.count = 0

    def add(self, key: bytes, value: bytes) -> None:
        if self.count and self.count % self._interval == 0:
            self._restarts.append(len(self._data))
            self._last = b""
        shared = _shared(self._last, key)
        self._data += varint(shared) + varint(len(key) - shared) + varint(len(value))
        self._data += key[shared:] + value
        self._last, self.count = key, self.count + 1

    def size(self) -> int:
        return len(self._data) + 4 * (len(self._restarts) + 1)

    def append_to(self, file: bytearray) -> bytes:
        """Returns the handle by which the table finds this block."""
        handle = varint(len(file)) + varint(self.size())
        numbers = [*self._restarts, len(self._restarts)]
        block = bytes(self._data) + struct.pack(f"<{len(numbers)}I", *numbers) + b"\0"
        file += block + struct.pack("<I", mask_crc(extend_crc(0, block)))
        return handle


def write_table(table: Mapping[bytes, bytes]) -> bytes:
    file = bytearray()
    bounds, block = _Block(1), _Block(_RESTART_INTERVAL)
    keys = sorted(table)
    for key, following in zip(keys, [*keys[1:], None], strict=True):
        block.add(key, table[key])
        if following is None or block.size() >= _BLOCK_BYTES:
            bounds.add(_bound(key, following), block.append_to(file))
            block = _Block(_RESTART_INTERVAL)
    handles = _Block(1).append_to(file) + bounds.append_to(file)
    return bytes(file) + handles.ljust(_HANDLES_BYTES, b"\0") + _MAGIC


def _bound(key: bytes, following: bytes | None) -> bytes:
    """A short key that is no less than `key`, and less than `following`."""
    if following is None:
        at = len(key) - len(key.lstrip(b"\xff"))
        fits = at < len(key)
    else:
        at = _shared(key, following)
        fits = at < len(key) and key[at] + 1 < following[at]
    return key[:at] + bytes([key[at] + 1]) if fits else key


_DEBUG_INFO = "debug/saved_model_debug_info.pb"
_ATTRIBUTE, _VARIABLE = b"/.ATTRIBUTES/", b"/VARIABLE_VALUE"
_VOCABULARY = re.compile(rb'([{,] ?"vocabulary": ?)("(?:[^"\\]|\\.)*")')


def normalize(place: Place) -> Callable[[ParentsOf], Recorded]:
    stable = _rewrite(place)

    def record(parents_of: ParentsOf) -> Recorded:
        def as_saved(model: Model) -> Iterable[str]:
            """A parent can be known only by the old name of a function that came from it."""
            return parents_of(replace(model, forms=stable.old_forms))

        return folder_record.record(place, True, as_saved, known=stable.new_forms)

    return record


def _rewrite(place: Place) -> StableGraph:
    """Also removes `fingerprint.pb`, whose hashes are of the old bytes."""
    files, folder = take_snapshot(place), place.tree
    as_text = layout.GRAPH not in files.listing and layout.TEXT_GRAPH in files.listing
    graph_name = layout.TEXT_GRAPH if as_text else layout.GRAPH
    graph = _read(files, graph_name)
    index = _read(files, layout.INDEX) if layout.INDEX in files.listing else b""
    tensors = read_bundle(index).tensors if index else {}
    tensor = tensors.get(OBJECT_GRAPH_KEY)
    piece = tensor.pieces[0] if tensor else None
    if piece and (problem := damage.unusable(files, piece.shard)):
        raise ProblemError(problem)
    stable = stable_graph(
        saved_model.to_binary(graph) if as_text else graph,
        pieces.read_scalar_string(files, piece) if piece else None,
        _optional(files, _DEBUG_INFO),
        _assets_digest(files) + _saved_tables_digest(tensors),
    )
    new_graph = _as_text(stable.graph) if as_text else stable.graph
    others = {_DEBUG_INFO: stable.debug_info, layout.KERAS_METADATA: _keras_metadata(files)}

    folder.remove(layout.RECORD)
    if stable.stored and piece:
        _switch_both(files, graph_name, new_graph, index, piece, stable.stored)
    else:
        folder.write(graph_name, [new_graph])
    for name, content in others.items():
        if content is not None and content != files.read(name):
            folder.write(name, [content])
    return stable


def _read(files: Snapshot, name: str) -> bytes:
    content, _, problem = damage.read_whole(files, name, limits.GRAPH_BYTES)
    if problem:
        raise ProblemError(problem)
    return content


def _optional(files: Snapshot, name: str) -> bytes | None:
    entry = files.listing.get(name)
    return _read(files, name) if entry and entry.size else None


def _assets_digest(files: Snapshot) -> bytes:
    """Two models that differ only in a vocabulary must not get one name for their tables."""
    spans = [
        Span(name, 0, entry.size)
        for name, entry in files.listing.items()
        if name.startswith(layout.ASSETS) and entry.size and not layout.is_clutter(name)
    ]
    return b"".join(digest_spans(files, spans))


def _saved_tables_digest(tensors: dict[bytes, Tensor]) -> bytes:
    """The same for mutable tables. Variables stay out, so a retrained model keeps its graph."""
    saved = [key for key in tensors if _ATTRIBUTE in key and not key.endswith(_VARIABLE)]
    return b"".join(b"%08x" % piece.crc for key in sorted(saved) for piece in tensors[key].pieces)


def _keras_metadata(files: Snapshot) -> bytes | None:
    metadata = _optional(files, layout.KERAS_METADATA)
    assets = {posixpath.basename(n) for n in files.listing if n.startswith(layout.ASSETS)}
    return stable_keras_metadata(metadata, assets) if metadata and assets else None


def _as_text(graph: bytes) -> bytes:
    from google.protobuf import text_format

    schema = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2")
    model = schema.SavedModel.FromString(graph)
    text = text_format.MessageToString(model, as_utf8=False).encode()
    if saved_model.to_binary(text) != model.SerializeToString(deterministic=True):
        raise IdMovedError("its graph has values that the text form cannot hold")
    return text


def _switch_both(
    files: Snapshot, name: str, graph: bytes, index: bytes, piece: Piece, stored: StoredGraphs
) -> None:
    """Changes the graph and the checkpoint's object graph, without copying the weights.

    The new form of one with the old form of the other would restore values into the wrong
    variables. So the index points at an interim form, which fits both, while they change.
    """
    folder, end = files.tree, files.listing[piece.shard].size
    interim_index, interim = store_string(index, OBJECT_GRAPH_KEY, stored.interim, end)
    final_index, final = store_string(index, OBJECT_GRAPH_KEY, stored.final, piece.offset)
    with open(os.path.join(folder.address, piece.shard), "r+b") as shard:

        def store(offset: int, content: bytes, new_index: bytes) -> None:
            shard.seek(offset)
            shard.write(content)
            shard.flush()
            folder.write(layout.INDEX, [new_index])

        store(end, interim, interim_index)
        folder.write(name, [graph])
        store(piece.offset, final, final_index)
        shard.truncate(end)


def stable_keras_metadata(metadata: bytes, assets: Collection[str]) -> bytes:
    """Takes the folders out of the paths of vocabularies that became these assets.

    Keras clears such a path from the layer's own entry. It leaves a copy in the entry of the model
    around the layer, of which its loader reads only the wiring.
    """

    def without_folder(match: re.Match[bytes]) -> bytes:
        name = re.split(r"[/\\]", json.loads(match[2]))[-1]
        return match[1] + json.dumps(name).encode() if name in assets else match[0]

    def stable_text(text: bytes) -> bytes:
        if not _VOCABULARY.search(text):
            return text
        entry = json.loads(text)
        is_wired = isinstance(entry, dict) and entry.get("class_name") in WIRED_MODELS
        return _VOCABULARY.sub(without_folder, text) if is_wired else text

    try:
        return edit_field(metadata, NODES, lambda node: edit_field(node, METADATA, stable_text))
    except (MalformedError, ValueError, RecursionError):  # Only Keras needs to make sense of it.
        return metadata
