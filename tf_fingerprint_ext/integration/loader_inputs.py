"""Finds the files that a library's loader would read, and what to hand it so that it reads those.

A loader is given the resolved address of what was checked, never the user's path, which a switched
link could lead elsewhere. What it cannot open is copied to a private folder first.
"""

import contextlib
import importlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError, StorageError, problems_raised
from tf_fingerprint_ext.fingerprint import CHECKPOINT, HDF5, KERAS
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.locating import locate, place_at
from tf_fingerprint_ext.kinds.reading import read_model, take_snapshot
from tf_fingerprint_ext.kinds.table import OPENED_BY_TENSORFLOW, kind_named, kind_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.storage import archives, failures, mlflow_uris, paths, private
from tf_fingerprint_ext.storage.private import PrivateTree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Tree, join
from tf_fingerprint_ext.text import printable

_HUB_REPOSITORY = re.compile(r"hf://([\w.-]+/[\w.-]+)")


@dataclass(frozen=True)
class LoaderInput:
    place: Place
    snapshot: Snapshot
    argument: Any  # What the loader is given.
    keeps: Tree | None = None  # A private folder that `argument` leads through.


@dataclass(frozen=True)
class Deferred:
    """A model whose hook knows how to find its files. An error in that is logged as a refusal."""

    name: str
    find: Callable[[], LoaderInput]


@dataclass(frozen=True)
class GivenBytes:
    """The bytes of a model's one file, which a loader was given in place of a path."""

    name: str
    data: bytes


def name_of(given: Any) -> str:
    """The path of what a loader was given, which may be an open file."""
    if isinstance(given, (GivenBytes, Deferred)):
        return given.name
    if _is_hdf5_handle(given):
        return str(given.file.filename)
    if hasattr(given, "read"):
        name = getattr(given, "name", None)
        return name if isinstance(name, str) else "<stream>"
    return os.fsdecode(given) if isinstance(given, (str, bytes, os.PathLike)) else repr(given)


def needs_copy(given: Any) -> bool:
    """Whether the library has no way to open this without us."""
    if not isinstance(given, (str, bytes, os.PathLike)):
        return False
    text = os.fsdecode(given)
    if mlflow_uris.is_uri(text):
        return True
    if paths.scheme_of(text) in ("", "file", "hf"):  # Keras has its own client for the last.
        on_the_way = map(str, (PurePath(text), *PurePath(text).parents))
        return any(archives.has_archive_name(path) and os.path.isfile(path) for path in on_the_way)
    return not (sys.modules.get("tensorflow") and paths.tensorflow_opens(text))


def find(given: Any, kind: str, file_kind_by_suffix: bool = False) -> LoaderInput:
    """`kind` and `file_kind_by_suffix` are as in `Loader`."""
    with problems_raised(name_of(given)):
        if isinstance(given, Deferred):
            return given.find()
        if isinstance(given, GivenBytes):
            return _from_content(given, kind)
        if _is_hdf5_handle(given):
            return _from_hdf5_handle(given)
        if type(given).__name__ == "GFile":  # How Keras 2 opens an HDF5 file.
            given = paths.tree_at(given.name).address
        elif hasattr(given, "read"):
            return _from_stream(given)
        if kind == KERAS and (repository := _HUB_REPOSITORY.fullmatch(name_of(given))):
            given = _from_hub(repository[1])
        place = locate(given) if file_kind_by_suffix else _place(paths.path_text(given), kind)
        place = _where_it_loads(place)
        _require_kind(
            place, _kind_by_name(_address(place)) if file_kind_by_suffix and place.name else kind
        )
        return LoaderInput(place, take_snapshot(place), _argument(place))


def _from_hub(repository: str) -> str:
    """Downloads as Keras does: into the Hub's cache, which also serves when offline."""
    try:
        return str(importlib.import_module("huggingface_hub").snapshot_download(repository))
    except Exception as error:  # Its errors have no common base.
        raise failures.explain("read", f"hf://{repository}", error) from error


def _kind_by_name(path: str) -> str:
    """What `load_model` takes a file for. One file can be both a zip archive and HDF5."""
    import zipfile

    return KERAS if path.endswith(".keras") and zipfile.is_zipfile(path) else HDF5


def _place(text: str, kind: str) -> Place:
    if kind in OPENED_BY_TENSORFLOW:
        # A file or a folder can have the same name as a checkpoint's prefix.
        return place_at(paths.tree_at(f"{text}.index" if kind == CHECKPOINT else text))
    folder, name = paths.file_at(text)
    return place_at(folder.at(name))


def _require_kind(place: Place, kind: str) -> None:
    if place.kind != kind:
        read_model(place)  # Damage is the likelier cause, and this names it.
        raise FingerprintError(
            f"{printable(place.path)} holds {kind_of(place).title}, but this loader would read "
            f"it as {kind_named(kind).title}. Use the loader and the file name meant for it."
        )


def _address(place: Place) -> str:
    return join(place.tree.address, place.name)


def _where_it_loads(place: Place) -> Place:
    of_keras = place.kind not in OPENED_BY_TENSORFLOW
    if place.tree.local_path is not None:
        return _past_its_link(place) if of_keras else place
    if not of_keras and paths.tensorflow_opens(place.tree.address):
        return place  # A cluster's workers read it themselves.
    remote = take_snapshot(place)
    wanted = [name for name, entry in remote.listing.items() if kind_of(place).needs(name, entry)]
    return replace(place, tree=remote.nearby(wanted).tree)


def _past_its_link(place: Place) -> Place:
    """Swaps a link to a file for one that nobody will switch. Keras needs the name to stay."""
    address = _address(place)
    has_shards = place.name.endswith(".json")
    # An archive's files go when its tree does, and nothing switches a link in there.
    if not place.name or has_shards or isinstance(place.tree, PrivateTree):
        return place
    # A descriptor under /proc is a link too, but to a file that may have no name.
    with contextlib.suppress(OSError, StorageError):  # A switch is still noticed after the load.
        target = os.path.realpath(address)
        if os.path.islink(address) and os.path.samefile(address, target):
            return replace(place, tree=private.link_to(target, place.name, place.tree.path))
    return place


def _argument(place: Place) -> str:
    if place.kind in OPENED_BY_TENSORFLOW:
        return join(private.address_for_tensorflow(place.tree), place.name)
    return _address(place)


def _is_hdf5_handle(given: Any) -> bool:
    return type(given).__module__.startswith("h5py.")


def _from_hdf5_handle(handle: Any) -> LoaderInput:
    file = handle.file
    if file.driver != "sec2" or not _is_still_at(file.id.get_vfd_handle(), file.filename):
        image = GivenBytes(name_of(handle), file.id.get_file_image())
        return replace(_from_content(image, HDF5), argument=handle)
    folder, name = paths.file_at(file.filename)
    place = place_at(folder.at(name))
    _require_kind(place, HDF5)
    return LoaderInput(place, take_snapshot(place), handle)


def _from_content(content: GivenBytes, kind: str) -> LoaderInput:
    name = "model" + next(iter(kind_named(kind).suffixes), "")
    with private.filling(content.name) as copy:
        copy.write(name, [content.data])
    place = place_at(copy.at(name))
    _require_kind(place, kind)
    return LoaderInput(place, take_snapshot(place), content)


def _is_still_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def _from_stream(stream: Any) -> LoaderInput:
    with private.filling(name_of(stream)) as copy:
        stream.seek(0)
        with open(os.path.join(copy.address, "model.keras"), "wb") as file:
            shutil.copyfileobj(stream, file)
    place = place_at(copy.at("model.keras"))
    _require_kind(place, KERAS)
    return LoaderInput(place, take_snapshot(place), _address(place))


def keep_what_is_needed(source: LoaderInput, weights_too: bool) -> None:
    """After a load from a private folder, keeps the files that the model may open later.

    A function can outlive the object that it came from, so they stay until the process ends.
    """
    place, listing = source.place, source.snapshot.listing
    if not isinstance(place.tree, PrivateTree) or place.kind not in OPENED_BY_TENSORFLOW:
        return
    if weights_too:
        private.keep(place.tree)
    elif any(n.startswith(layout.ASSETS) or pin.covers_file(n, e.size) for n, e in listing.items()):
        for name in filter(layout.is_shard, listing):
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(place.tree.address, name))
        private.keep(place.tree)
