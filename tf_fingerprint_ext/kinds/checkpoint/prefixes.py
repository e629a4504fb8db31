"""Finds a checkpoint from its prefix, from one of its files, or from its folder's state file."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tf_fingerprint_ext.errors import LimitError, MalformedError, Problem, ProblemError
from tf_fingerprint_ext.fingerprint import CHECKPOINT
from tf_fingerprint_ext.formats import foreign, layout
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.kinds.damage import blamed_on, require
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage.private import PrivateTree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, stays_inside
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

_FILE = re.compile(r"(.*)\.(index|meta|data-[0-9]{5,10}-of-[0-9]{5,10})", re.DOTALL)
STATE = "checkpoint"


def prefix_of(name: str) -> str | None:
    """The prefix, if this is named as a file of a checkpoint is."""
    match = _FILE.fullmatch(name)
    return match[1] if match else None


def prefixes_in(names: Iterable[str]) -> list[str]:
    """Of the checkpoints that have a shard among these names."""
    shards = (name for name in names if ".data-" in name and not name.endswith((".index", ".meta")))
    return sorted({prefix for prefix in map(prefix_of, shards) if prefix is not None})


def is_v1_shard(name: str, prefix: str) -> bool:
    return re.fullmatch(re.escape(prefix) + r"-[0-9]{5}-of-[0-9]{5}", name) is not None


def find(tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
    if entry is not None and entry.kind == "folder":
        return _in_folder(tree, children)
    folder, name = tree.split()
    if name == STATE and entry is not None:
        return _in_folder(folder, folder.children(""))
    is_graph = entry is not None and name.endswith(".meta")  # That is a model of its own.
    for prefix in (name, None if is_graph else prefix_of(name)):
        if (
            name
            and prefix is not None
            and _is_checkpoint(folder, prefix, search=entry is None or prefix != name)
        ):
            return Place(CHECKPOINT, folder, prefix)
    return None


def _is_checkpoint(folder: Tree, prefix: str, search: bool) -> bool:
    """Other tools name files `.index` too. With `search`, a shard tells where the index cannot."""
    name = f"{prefix}.index"
    index = folder.entry(name)
    if index and index.kind == "file" and foreign.is_table(window_of_file(folder, name, index)):
        return True
    around = folder.entry("") if search else None
    return bool(around and around.kind == "folder" and prefix in prefixes_in(folder.children("")))


def _in_folder(folder: Tree, children: Listing) -> Place | None:
    latest = _latest(folder, children)
    if ".index" not in children or not _is_checkpoint(folder, "", search=True):
        return latest
    if latest is None:  # `save_weights("folder/")` writes a checkpoint with an empty prefix.
        return Place(CHECKPOINT, folder)
    cause = "names one checkpoint, but `load_weights` on the folder would read `.index`"
    raise ProblemError(Problem(STATE, "unsupported", cause, "Give the prefix that you mean."))


def _latest(folder: Tree, children: Listing) -> Place | None:
    entry = children.get(STATE)
    if entry is None or entry.kind == "folder":
        return None
    try:
        path = _named_path(folder, entry)
    except ProblemError:
        if prefixes_in(children):
            raise
        return None  # Other tools name files `checkpoint` too.
    inner = _inside(folder, path)
    if path.startswith("../") and folder.local_path and not isinstance(folder, PrivateTree):
        inner = path  # It is relative, so a copy has not made it stale.
    if inner and "/" in inner and folder.entry(f"{inner}.index") is not None:
        return Place(CHECKPOINT, *folder.at(inner).split())
    name = _last_step(path).partition("-?????-of-")[0]
    has_v1_files = name in children or any(is_v1_shard(child, name) for child in children)
    is_v1 = has_v1_files and f"{name}.index" not in children
    if is_v1 or name in ("", ".", ".."):
        return None
    if inner is None and _leads_to_other_weights(path, folder, name):
        cause = f"sends `tf.train.latest_checkpoint` to {quoted(path)}, which holds other weights"
        remedy = f"Make its paths relative, or give and restore the prefix {folder.at(name).path}."
        raise ProblemError(Problem(STATE, "stale", cause, remedy))
    return Place(CHECKPOINT, folder, name)


def _leads_to_other_weights(path: str, folder: Tree, name: str) -> bool:
    """A copied state file still names the folder that it came from. An index has each CRC."""
    if folder.local_path is None or not os.path.isabs(path):
        return False
    try:
        ours, theirs = Path(folder.local_path, f"{name}.index"), Path(f"{path}.index")
        if not theirs.is_file():
            return False
        is_same_size = theirs.stat().st_size == ours.stat().st_size
        return not is_same_size or theirs.read_bytes() != ours.read_bytes()
    except OSError:
        return False


def _named_path(folder: Tree, entry: Entry) -> str:
    snapshot = Snapshot(folder, {STATE: entry})
    require(snapshot, STATE)
    with blamed_on(STATE):
        if entry.size > limits.STATE_BYTES:
            raise LimitError("its size in bytes", limits.STATE_BYTES)
        return layout.from_bytes(_latest_path(snapshot.read(STATE)))


def _inside(folder: Tree, path: str) -> str | None:
    """The path from the folder, if it leads into that."""
    if folder.local_path is not None and os.path.isabs(path):
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    inner = path.removeprefix(folder.address.rstrip("/") + "/").removeprefix("./")
    return inner if stays_inside(inner) and "://" not in inner else None


def _last_step(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def state_notes(place: Place) -> list[str]:
    """A copied folder's state file may still lead TensorFlow to the folder that it came from."""
    entry = place.tree.entry(STATE)
    with contextlib.suppress(ProblemError):
        path = _named_path(place.tree, entry) if entry else ""
        if path and _last_step(path) == place.name and _inside(place.tree, path) != place.name:
            return [
                f"The state file names {quoted(path)}, and `tf.train.latest_checkpoint` will look "
                "there. This is the checkpoint of that name beside it, so restore it by its prefix."
            ]
    return []


def _latest_path(data: bytes) -> bytes:
    from google.protobuf import text_format

    from tf_fingerprint_ext.protos.record_pb2 import CheckpointState

    try:
        path: bytes = text_format.Merge(data.decode(), CheckpointState()).model_checkpoint_path
    except (text_format.ParseError, ValueError):
        raise MalformedError("it is not the list of checkpoints that TensorFlow writes") from None
    if not path or b"\0" in path:
        raise MalformedError("it names no checkpoint")
    return path


def state_file_for(prefix: str) -> bytes:
    """A state file that names only this checkpoint, by a relative path."""
    from google.protobuf.text_encoding import CEscape

    path = CEscape(os.fsencode(prefix), False)
    return f'model_checkpoint_path: "{path}"\nall_model_checkpoint_paths: "{path}"\n'.encode()
