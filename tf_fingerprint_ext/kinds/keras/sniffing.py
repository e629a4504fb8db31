"""Finds Keras files and folders by their content. A name decides only where that is damaged."""

import contextlib
import re
from collections.abc import Collection

from tf_fingerprint_ext.errors import MalformedError, Problem, ProblemError
from tf_fingerprint_ext.fingerprint import HDF5, KERAS
from tf_fingerprint_ext.formats import foreign, hdf5, keras_zip
from tf_fingerprint_ext.formats.keras_zip import CONFIG, METADATA, NPZ_WEIGHTS, WEIGHTS
from tf_fingerprint_ext.formats.window import Window, window_of_file, window_of_listed
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme.preset_pin import spelled
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree

SHARD_MAP = ".weights.json"
SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5", re.DOTALL)
PRESET_SHARDS = f"model{SHARD_MAP}"
_SUFFIXES = {".keras": KERAS, ".h5": HDF5, ".hdf5": HDF5, SHARD_MAP: HDF5}
_TELLING_KEYS = {CONFIG: b'"class_name"', METADATA: b'"keras_version"'}


def find_file(kind: str, tree: Tree, entry: Entry | None) -> Place | None:
    if entry is None or entry.kind != "file":
        return None
    folder, name = tree.split()
    if _kind_of_file(window_of_file(folder, name, entry), name) != kind:
        return None
    # Under such a name, TensorFlow and Keras 2 would load the checkpoint and not this file.
    if not name.endswith(tuple(_SUFFIXES)) and folder.entry(f"{name}.index") is not None:
        return None
    return Place(kind, folder, name)


def _kind_by_name(name: str) -> str | None:
    return next((kind for end, kind in _SUFFIXES.items() if name.lower().endswith(end)), None)


def _kind_of_file(window: Window, name: str) -> str | None:
    head, by_name = window.read(0, foreign.HEAD_BYTES), _kind_by_name(name)
    if head.startswith(hdf5.SIGNATURE):
        return HDF5
    if head.startswith(keras_zip.SIGNATURE):
        with contextlib.suppress(MalformedError):
            if by_name == KERAS or keras_zip.is_keras(window):
                return KERAS
    return None if by_name and foreign.what_it_is(window) else by_name


def is_keras_folder(folder: Tree, children: Listing) -> bool:
    """Many folders have a config.json, so with one of the three files missing the content tells."""
    present = [name for name in (CONFIG, METADATA, WEIGHTS) if name in children]
    if len(present) != 2:
        return len(present) == 3
    return any(
        key in window_of_file(folder, name, children[name]).read(0, foreign.HEAD_BYTES)
        for name, key in _TELLING_KEYS.items()
        if name in present and children[name].kind == "file"
    )


def has_shards(names: Collection[str]) -> bool:
    """Whether a folder's model has its weights in shards. A loader prefers a single file."""
    return PRESET_SHARDS in names and not (spelled(names, WEIGHTS) or spelled(names, NPZ_WEIGHTS))


def misnamed(place: Place) -> Problem | None:
    """Keras picks its loader by the name, so it cannot open a file whose name misleads it."""
    by_name = _kind_by_name(place.name)
    if (place.kind, by_name) == (HDF5, KERAS):
        cause = "is an HDF5 file under a .keras name, which Keras 3 cannot open"
        remedy = "Rename it to end in .h5. Keras wrote such files until version 2.12."
    elif (place.kind, by_name) == (KERAS, HDF5):
        cause = "is a .keras archive under an HDF5 name, which Keras cannot open"
        remedy = "Rename it to end in .keras."
    else:
        return None
    return Problem(place.name, "misnamed", cause, remedy)


def require_zip(snapshot: Snapshot, name: str) -> None:
    damage.require(snapshot, name)
    window = window_of_listed(snapshot, name)
    if keras_zip.find_ending(window) is not None:
        return
    if keras_zip.SIGNATURE.startswith(window.read(0, len(keras_zip.SIGNATURE))):
        cause = "is truncated: it begins as a zip archive, but the archive's end is missing"
        raise ProblemError(Problem(name, "truncated", cause))
    raise ProblemError(MalformedError("it is neither a zip archive nor an HDF5 file").problem(name))


def require_hdf5(window: Window, name: str) -> None:
    head = window.read(0, len(hdf5.SIGNATURE))
    stated = hdf5.stated_size(window)
    if stated is not None and stated > window.size:
        raise ProblemError(damage.too_short(name, window.size, stated))
    if stated is None and window.size < hdf5.HEADER_BYTES and hdf5.SIGNATURE.startswith(head):
        raise ProblemError(Problem(name, "truncated", "is truncated within its header"))
    if hdf5.find_signature(window) is not None:
        return
    if head.startswith(hdf5.SIGNATURE[:4]):
        remedy = "Copy it again as binary. In Git, mark the file `-text` in .gitattributes."
        raise ProblemError(Problem(name, "line-ends", "had its line ends converted", remedy))
    raise MalformedError("it does not begin as an HDF5 file does")
