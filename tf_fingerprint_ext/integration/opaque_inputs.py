"""Finds the files that a library would read for an opaque model, as that library finds them."""

import os
import posixpath
from dataclasses import replace
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.formats.onnx_file import is_onnx
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.integration.loader_inputs import LoaderInput
from tf_fingerprint_ext.kinds.opaque.members import members_of, named_groups
from tf_fingerprint_ext.kinds.opaque.names import Format
from tf_fingerprint_ext.kinds.opaque.sniffing import format_of
from tf_fingerprint_ext.kinds.reading import read_model, take_snapshot
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage import paths, private
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.text import printable

_BYTES = "<model bytes>"


def onnx_file(path: Any) -> LoaderInput:
    return _input(Place(OPAQUE, *paths.file_at(path)), Format.ONNX, Format.ORT)


def onnx_bytes(data: bytes, data_folder: str) -> LoaderInput:
    """The bytes are checked in a private folder, beside links to the files that they name."""
    window = Window.of(data)
    groups = named_groups(Format.ONNX, window, ".") if is_onnx(window) else []
    linked = {group.names[0].partition("/")[0] for group in groups}
    name = "model.onnx"
    while name in linked:
        name = f"_{name}"
    with private.filling(_BYTES) as copy:
        copy.write(name, [data])
        for link in linked:
            target = os.path.join(os.path.realpath(data_folder), link)
            if os.path.exists(target):
                os.symlink(target, os.path.join(copy.address, link))
    return _input(Place(OPAQUE, copy, name), Format.ONNX, Format.ORT)


def meta_graph(path: Any) -> LoaderInput:
    return _input(Place(OPAQUE, *paths.tree_at(path).split()), Format.META_GRAPH)


def v1_checkpoint(pattern: str) -> LoaderInput:
    """TensorFlow reads every file that matches the pattern, so those must be one checkpoint."""
    matches = sorted(tensorflow("A checkpoint").io.gfile.glob(pattern))
    place = Place(OPAQUE, *paths.tree_at(matches[0] if matches else pattern).split())
    snapshot = take_snapshot(place)
    _require_format(place, (Format.V1_CHECKPOINT,))
    folder = posixpath.dirname(matches[0].replace(os.sep, "/"))
    own = {join(folder, name) for name in snapshot.listing}
    if {match.replace(os.sep, "/") for match in matches} != own:
        raise FingerprintError(
            f"{printable(pattern)} does not match just the files of one checkpoint. For one with "
            "shards, give a pattern such as `model.ckpt-?????-of-00002`."
        )
    return LoaderInput(place, snapshot, pattern)


def orbax_step(path: str, in_a_run: bool) -> LoaderInput:
    """With `in_a_run`, the loader gets a folder with just this step, so it can pick no other."""
    step = paths.tree_at(path)
    place = _on_a_disk(Place(OPAQUE, step))
    if not in_a_run:
        return LoaderInput(place, take_snapshot(place), place.tree.address)
    run = private.link_to(place.tree.address, os.path.basename(path), step.path)
    return LoaderInput(place, take_snapshot(place), run.address, keeps=run)


def _input(found: Place, *formats: Format) -> LoaderInput:
    place = _on_a_disk(found)
    snapshot = take_snapshot(place)
    _require_format(place, formats)
    return LoaderInput(place, snapshot, join(place.tree.address, place.name))


def _on_a_disk(place: Place) -> Place:
    if place.tree.local_path is not None:
        return place
    return replace(place, tree=take_snapshot(place).nearby().tree)


def _require_format(place: Place, formats: tuple[Format, ...]) -> None:
    """Otherwise the loader may read files that the fingerprint leaves out."""
    entry = place.tree.entry(place.name)
    found = format_of(place.tree, place.name, entry) if entry and entry.kind == "file" else None
    if found not in formats:
        read_model(place)  # Damage is the likelier cause, and this names it.
        what = members_of(place, entry).format.value
        raise FingerprintError(
            f"{printable(place.path)} is {what}, but this loader would read it as "
            f"{formats[0].value}. Use the loader that is meant for it."
        )
