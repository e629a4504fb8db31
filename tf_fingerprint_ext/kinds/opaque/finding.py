"""Finds the opaque models that have several files, from a folder or from one of those files."""

import contextlib
from collections.abc import Iterator

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.kind import ModelCandidate
from tf_fingerprint_ext.kinds.opaque import members, names
from tf_fingerprint_ext.kinds.opaque.names import Format
from tf_fingerprint_ext.kinds.opaque.sniffing import format_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


def find(tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
    if entry is not None and entry.kind == "folder":
        return _in_folder(tree, children)
    folder, name = tree.split()
    if entry is None:
        return _v1_checkpoint_by_prefix(folder, name)
    found = format_of(folder, name, entry) if entry.kind == "file" else None
    if found is Format.V1_CHECKPOINT:
        return Place(OPAQUE, folder, names.v1_shards(name)[0])
    return Place(OPAQUE, folder, name) if found else None


def _format_at(folder: Tree, name: str) -> Format | None:
    entry = folder.entry(name)
    return format_of(folder, name, entry) if entry and entry.kind == "file" else None


def _in_folder(folder: Tree, children: Listing) -> Place | None:
    if names.is_orbax_folder(children):
        return Place(OPAQUE, folder)
    manifests = [name for name in children if names.format_by_name(name) is Format.INDEX]
    if names.TFJS_MODEL in children and _format_at(folder, names.TFJS_MODEL):
        manifests.append(names.TFJS_MODEL)
    if len(manifests) == 1:
        return Place(OPAQUE, folder, manifests[0])
    # Orbax and Keras load the latest step of a run.
    steps = [n for n, e in children.items() if e.kind == "folder" and n.isascii() and n.isdigit()]
    if steps:
        latest = folder.at(max(steps, key=int))
        if names.is_orbax_folder(latest.children("")):
            return Place(OPAQUE, latest)
    return None


def steps_of_run(run: Tree, children: Listing) -> list[str]:
    """The folders in which Orbax keeps a run's steps, with those that it is still writing."""
    steps = []
    for name, entry in children.items():
        number, unfinished, _ = name.partition(names.ORBAX_UNFINISHED)
        is_numbered = entry.kind == "folder" and number.isdigit()
        if is_numbered and (unfinished or names.is_orbax_folder(run.at(name).children(""))):
            steps.append(name)
    return steps


def _v1_checkpoint_by_prefix(folder: Tree, prefix: str) -> Place | None:
    around = folder.entry("") if prefix else None
    if around is None or around.kind != "folder":
        return None
    groups = [g for key, g in _shard_groups(folder.children("")).items() if key[0] == prefix]
    if len(groups) == 1 and _is_v1_checkpoint(folder, groups[0]):
        return Place(OPAQUE, folder, names.v1_shards(groups[0][0])[0])
    return None


def _shard_groups(children: Listing) -> dict[tuple[str, str], list[str]]:
    """The files that are named as the shards of a V1 checkpoint, by their prefix and count."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, entry in children.items():
        match = names.V1_SHARD.fullmatch(name) if "-of-" in name else None
        if match and entry.kind != "folder" and not layout.is_clutter(name):
            groups.setdefault((match["prefix"], match["count"]), []).append(name)
    return groups


def _is_v1_checkpoint(folder: Tree, shards: list[str]) -> bool:
    """Data sets have such names too, and thousands of shards, so only two are opened."""
    ends = {shards[0], shards[-1]}
    return any(_format_at(folder, name) is Format.V1_CHECKPOINT for name in ends)


def find_candidates(folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
    if names.is_orbax_folder(children):
        yield ModelCandidate("", Format.ORBAX.value)
    yield from _v1_checkpoints(folder, children)
    files = [n for n, e in children.items() if e.kind != "folder" and not n.startswith("._")]
    yield from _indexes(folder, files)
    yield from _onnx_with_protobuf_names(folder, files)
    yield from _tfjs_models(folder, files)


def _v1_checkpoints(folder: Tree, children: Listing) -> Iterator[ModelCandidate]:
    what = Format.V1_CHECKPOINT.value
    for present in _shard_groups(children).values():
        try:
            if _is_v1_checkpoint(folder, present):
                shards = names.v1_shards(present[0])
                yield ModelCandidate(shards[0], what, shards)
        except FingerprintError:  # The scan meets this error again, and reports it.
            yield ModelCandidate(present[0], what, opened_as="maybe")


def _listed(folder: Tree, name: str) -> list[str]:
    with contextlib.suppress(FingerprintError):  # Reading the model meets this error again.
        return list(members.list_files(Place(OPAQUE, folder, name)))
    return []


def _indexes(folder: Tree, files: list[str]) -> Iterator[ModelCandidate]:
    """A shard is no model by itself. An index cannot hide a model of another kind in that way."""
    for name in files:
        if ".index" in name and names.format_by_name(name) is Format.INDEX:
            listed = _listed(folder, name)
            shards = [n for n in listed if n.endswith((".safetensors", ".bin"))]
            yield ModelCandidate(name, Format.INDEX.value, shards, opened_as="model")


def _onnx_with_protobuf_names(folder: Tree, files: list[str]) -> Iterator[ModelCandidate]:
    """External data is often called `weights.pb`, and a scan would take that for a stray model."""
    if not any(name.endswith(".pb") for name in files):
        return
    for name in files:
        if name.endswith(".onnx"):
            data = [n for n in _listed(folder, name) if n.endswith(".pb")]
            yield ModelCandidate(name, Format.ONNX.value, data, opened_as="model")


def _tfjs_models(folder: Tree, files: list[str]) -> Iterator[ModelCandidate]:
    """Weights show that there is a model, even if its JSON has another name or is gone."""
    shards = [name for name in files if names.TFJS_SHARD.fullmatch(name)]
    binaries = {name for name in files if name.endswith(".bin") and names.is_worth_opening(name)}
    if not shards and not binaries:
        return
    has_weights = bool(shards) or any(name.endswith("weights.bin") for name in binaries)
    models = []
    for name in files:
        if name.endswith(".json") and (has_weights or f"{name[:-5]}.bin" in binaries):
            with contextlib.suppress(FingerprintError):  # The weights are then named as skipped.
                if _format_at(folder, name) is Format.TFJS:
                    models.append(name)
    for name in models:
        yield ModelCandidate(name, Format.TFJS.value)
    if shards and not models:
        yield ModelCandidate(shards[0], "a TF.js shard without its model.json", opened_as=None)

    strays = {name for name in binaries if name.endswith(names.BROWSER_WEIGHTS)}
    if strays:
        for owner in (*models, *(name for name in files if name.endswith(".onnx"))):
            strays.difference_update(_listed(folder, owner))
    for name in sorted(strays):
        if not _format_at(folder, name):
            yield ModelCandidate(name, "a file of TF.js weights without its JSON", opened_as=None)
