"""Tells the format of a file from its content. A name decides only where that is not enough."""

import json
import re

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import (
    foreign,
    graph_bytes,
    keras_zip,
    manifests,
    onnx_file,
    pytorch_file,
    wire,
)
from tf_fingerprint_ext.formats.window import Window, window_of_file
from tf_fingerprint_ext.kinds.opaque import names
from tf_fingerprint_ext.kinds.opaque.names import Format
from tf_fingerprint_ext.storage import failed_downloads
from tf_fingerprint_ext.storage.tree import Entry, Tree
from tf_fingerprint_ext.support import limits

# The zeros make it invalid as protobuf, so that no such file can also name external data.
_ORT = re.compile(rb".\0\0\0ORTM", re.DOTALL)
_ALIGNED_ZIP = re.compile(rb"\0{1,3}PK\x03\x04")  # MediaPipe aligns the models in a task.
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
_JSON_KEYS = {
    manifests.TFJS_MANIFEST: Format.TFJS,
    manifests.TFJS_TOPOLOGY: Format.TFJS,
    manifests.WEIGHT_MAP: Format.INDEX,
}
_TELLING_JSON = re.compile(rb'"(modelTopology|weightsManifest|weight_map|(graph|layers)-model)"')
_TEXT_META_GRAPH = re.compile(rb"(\s|#[^\n]*\n)*(meta_info_def|graph_def)\s*[:{<]")
_LIST_OF_OPS = re.compile(rb"\x0a.{1,5}\x12.{1,5}\x0a.{1,3}\x0a.[A-Z_][A-Za-z]", re.DOTALL)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def may_be_opaque(head: bytes) -> bool:
    """Whether a file that begins so is worth a closer look, whatever its name."""
    if _JSON.match(head):
        return _TELLING_JSON.search(head) is not None
    patterns = (_ORT, _ALIGNED_ZIP, _TEXT_META_GRAPH, _LIST_OF_OPS)
    return (
        any(pattern.match(head) for pattern in patterns)
        or onnx_file.begins_as_onnx(head)
        or manifests.begins_as_safetensors(head)
        or pytorch_file.may_be_pytorch(head)
        or foreign.begins_as_v1_checkpoint(head)
    )


def format_of(folder: Tree, name: str, entry: Entry) -> Format | None:
    window = window_of_file(folder, name, entry)
    head = window.read(0, foreign.HEAD_BYTES)
    if found := _by_content(window, head):
        return found
    if names.V1_SHARD.fullmatch(name) and foreign.begins_as_v1_checkpoint(head):
        return Format.V1_CHECKPOINT
    named = names.format_by_name(name)
    if named and _fits_its_name(named, folder, name, window, head):
        return named
    return None


def is_text_meta_graph(head: bytes) -> bool:
    return _TEXT_META_GRAPH.match(head) is not None


def _by_content(window: Window, head: bytes) -> Format | None:
    if _ORT.match(head) and head[0] % 4 == 0:
        return Format.ORT
    # A file that can be read in two ways must count as ONNX, so that its external data is covered.
    if onnx_file.is_onnx(window):
        return Format.ONNX
    if pytorch_file.is_pytorch(window, head):
        return Format.PYTORCH
    if manifests.begins_as_safetensors(head):
        return Format.SAFETENSORS
    if _ALIGNED_ZIP.match(head):
        return Format.TASK
    if foreign.is_v1_checkpoint(window, head):
        return Format.V1_CHECKPOINT
    if is_text_meta_graph(head) or _is_binary_meta_graph(window, head):
        return Format.META_GRAPH
    return _json_format(window) if _JSON.match(head) else None


def _is_binary_meta_graph(window: Window, head: bytes) -> bool:
    """It has facts about the graph in field 1, if any, and then the graph in field 2."""
    try:
        at = 0
        if head.startswith(b"\x0a"):
            size, body = wire.read_varint(head, 1)
            at = body + size
        graph = window.read(at, graph_bytes.HEAD_BYTES)
        if not graph.startswith(b"\x12"):
            return False
        return bool(graph_bytes.first_ops(graph[wire.read_varint(graph, 1)[1] :]))
    except MalformedError:
        return False


def _json_format(window: Window) -> Format | None:
    if window.size > limits.CONFIG_BYTES:
        return None
    text = window.read(0, window.size)
    if not any(key.encode() in text for key in _JSON_KEYS):
        return None
    try:
        keys = manifests.parse(Window.of(text))
    except MalformedError:
        return None
    return next((found for key, found in _JSON_KEYS.items() if key in keys), None)


def _fits_its_name(named: Format, folder: Tree, name: str, window: Window, head: bytes) -> bool:
    """Whether a file is a model, or what is left of one, and no other file with such a name."""
    if named in (*names.BY_SUFFIX.values(), Format.INDEX) or name.lower().endswith(".bin"):
        return True  # Nothing else is called so, or `pytorch_model.bin`.
    if failed_downloads.lfs_pointer(name, head):
        return True
    is_binary = _is_binary(head)
    if named is Format.PYTORCH:
        if head.startswith(keras_zip.SIGNATURE):
            return not pytorch_file.is_other_zip(window)
        if pytorch_file.may_be_pickle(window):
            return True
        if name.lower().endswith(".ckpt"):  # Many tools use this suffix.
            return False
        if not head:  # Python's own .pth files may be empty.
            return not name.lower().endswith(".pth")
        if name.lower().endswith(".pt"):  # Page templates have this suffix, and are HTML.
            return is_binary
        return is_binary or bool(failed_downloads.web_page(name, head))
    if named is Format.TASK:
        return is_binary or not head
    if named is Format.META_GRAPH:
        if _LIST_OF_OPS.match(head):
            return True
        return (is_binary or not head) and folder.entry(f"{name[:-5]}.index") is not None
    if named is Format.TFJS:
        return _is_damaged_tfjs(folder, window, head)
    return foreign.begins_as_v1_checkpoint(head)


def _is_binary(head: bytes) -> bool:
    """Text in UTF-16 or UTF-32 has zero bytes too. Python's JSON reader can tell those apart."""
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8"):
        return _BINARY.search(head) is not None
    text = head.decode(encoding, "replace")
    has_mark = encoding in ("utf-16", "utf-32")
    if not has_mark and not text.isascii():
        return True
    return _BINARY.search(text.encode()) is not None


def _is_damaged_tfjs(folder: Tree, window: Window, head: bytes) -> bool:
    has_signs = _TELLING_JSON.search(head) or any(
        map(names.TFJS_SHARD.fullmatch, folder.children(""))
    )
    if not has_signs:
        return False
    try:
        manifests.parse(window)
    except MalformedError:
        return True
    return False
