"""Reads a `.keras` file, the folder that is its unzipped form, or a KerasHub preset."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import (
    LimitError,
    MalformedError,
    Problem,
    ProblemError,
    UnsupportedError,
)
from tf_fingerprint_ext.fingerprint import HDF5, KERAS
from tf_fingerprint_ext.formats import hdf5, keras_json, keras_weights, keras_zip, layout
from tf_fingerprint_ext.formats.hdf5 import Dataset, Hierarchy
from tf_fingerprint_ext.formats.keras_zip import CONFIG, METADATA, WEIGHTS, Archive
from tf_fingerprint_ext.formats.layout import is_clutter
from tf_fingerprint_ext.formats.window import Window, window_of_listed
from tf_fingerprint_ext.graph.ops import PYTHON
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.damage import blamed_on, require
from tf_fingerprint_ext.kinds.keras import sniffing
from tf_fingerprint_ext.kinds.keras.datasets import Hdf5Digests, Hdf5File, hash_file
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel, config_of
from tf_fingerprint_ext.kinds.keras.listing import list_datasets
from tf_fingerprint_ext.kinds.keras.sniffing import require_hdf5, require_zip
from tf_fingerprint_ext.kinds.table import kind_named
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import hashing, other_ids, preset_pin, weights
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.scheme.hashing import Span
from tf_fingerprint_ext.scheme.keras_config import Config
from tf_fingerprint_ext.scheme.keras_names import settings_of
from tf_fingerprint_ext.scheme.other_ids import Layout
from tf_fingerprint_ext.storage import private, tree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing
from tf_fingerprint_ext.text import printable, quoted, some

_WITHOUT_VOCABULARY = ("ByteTokenizer", "UnicodeCodepointTokenizer")


class PresetFiles(NamedTuple):
    files: dict[str, FileDigest]
    pinned: dict[str, FileDigest]
    effects: tuple[Effect, ...]
    heads: tuple[KerasModel, ...]  # The weights of its task.
    faults: tuple[Problem, ...]


def list_preset(place: Place, top: Listing) -> Listing:
    names = [*preset_pin.covered_configs(top), *preset_pin.covered_weights(top)]
    listing = {name: top[name] for name in names}
    if sniffing.has_shards(top):
        listing |= kind_named(HDF5).list_files(Place(HDF5, place.tree, sniffing.PRESET_SHARDS))
    return listing


def read_weights(place: Place, snapshot: Snapshot, name: str) -> KerasModel:
    """Reads some of the preset's files as the model of the kind `hdf5` that they are alone."""
    model = kind_named(HDF5).read(Place(HDF5, place.tree, name), snapshot)
    assert isinstance(model, KerasModel)
    return model


def read_pinned(place: Place, snapshot: Snapshot, names: Collection[str]) -> PresetFiles:
    files, effects, faults = {}, [], []
    for name in preset_pin.covered_configs(names):
        require(snapshot, name)
        size = snapshot.listing[name].size
        files[name] = FileDigest(size, hashing.digest_stream(snapshot.blocks(name)))
        config = _config_in(snapshot, name)
        effects.append(Effect(PYTHON, str(config.get("class_name", "any class")), name))
        if name.endswith("tokenizer.json"):
            faults += _vocabulary_faults(snapshot, name, config)
    pinned, heads = dict(files), []
    for name in preset_pin.covered_weights(names):
        # Its bytes alone would not do: an HDF5 file can link to another, which the reader refuses.
        weights = read_weights(place, snapshot, name)
        heads.append(weights)
        files[name] = weights.files[name]
        digest = preset_pin.task_weights_digest(str(weights.fingerprint.pin))
        pinned[name] = FileDigest(files[name].size, digest)
    return PresetFiles(files, pinned, tuple(effects), tuple(heads), tuple(faults))


def _config_in(snapshot: Snapshot, name: str) -> dict[str, Any]:
    with blamed_on(name):
        try:
            keras_json.check_size(snapshot.listing[name].size, "its config")
            config = keras_json.parse_object(snapshot.read(name), "its config")
        except (LimitError, UnsupportedError):  # It may be another library's vocabulary.
            config = {}
    return config


def _vocabulary_faults(snapshot: Snapshot, name: str, config: dict[str, Any]) -> list[Problem]:
    """KerasHub's own tokenizers keep their files in a folder that is named after their config."""
    is_known = str(config.get("module")).startswith(("keras_hub.", "keras_nlp."))
    if not is_known or config.get("class_name") in _WITHOUT_VOCABULARY:
        return []
    config_file = str(settings_of(config).get("config_file") or name)
    if os.path.isabs(config_file):  # The vocabulary is elsewhere, which the gate refuses.
        return []
    folder = f"assets/{config_file.partition('.')[0]}"
    present = [n for n in snapshot.listing if n.startswith(f"{folder}/") and not is_clutter(n)]
    needed = [n for n in present if n.rpartition("/")[2].startswith(("vocab", "merges"))]
    pair = [f"{folder}/vocabulary.json", f"{folder}/merges.txt"]
    if pair[1] in present or (pair[0] in present and "add_prefix_space" in settings_of(config)):
        needed = pair  # A byte-pair tokenizer has both.
    if not present:
        needed = [folder]
    faults = []
    for file in needed:
        try:
            require(snapshot, file)
        except ProblemError as error:
            faults.append(error.problem)
    return faults


_ASSETS = "assets"
_METADATA_BYTES = 2**20
_WRITERS = {
    "keras_hub_version": "KerasHub",
    "keras_nlp_version": "KerasNLP",
    "keras_version": "Keras",
}
_PLAIN_ENTRIES = 3  # Keras reads assets only if there are more entries than these.


class _BoundWeights(NamedTuple):
    tensors: dict[bytes, TensorDigest]
    layout: Layout
    datasets: dict[bytes, tuple[Hdf5File, Dataset]]


@dataclass(frozen=True)
class _Unwrapped:
    config: Config
    weights: _BoundWeights
    assets: dict[str, FileDigest]
    asset_blocks: Callable[[str], Iterator[bytes]]
    files: dict[str, FileDigest]
    metadata: bytes


def list_folder(place: Place) -> tree.Listing:
    top = place.tree.children("")
    listing = {name: top[name] for name in (CONFIG, METADATA, WEIGHTS) if name in top}
    for name in filter(_is_asset_folder, top):
        listing |= place.tree.walk(name)
    return listing | list_preset(place, top)


def read(place: Place, snapshot: Snapshot) -> KerasModel:
    snapshot = snapshot.nearby()
    with blamed_on(place.name or WEIGHTS):
        if place.name:
            return _model(place, snapshot, _unzip(snapshot, place.name))
        return _read_folder(place, snapshot)


def _model(place: Place, snapshot: Snapshot, found: _Unwrapped) -> KerasModel:
    tensors, groups, datasets = found.weights
    return KerasModel(
        place=place,
        snapshot=snapshot,
        fingerprint=other_ids.keras_fingerprint(KERAS, found.config, groups, tensors, found.assets),
        files=found.files,
        tensors=tensors,
        config=found.config,
        layout=groups,
        legacy=None,
        datasets=datasets,
        assets=found.assets,
        read_asset=found.asset_blocks,
        remarks=(),
        writer=_writer(found.metadata),
    )


def _writer(metadata: bytes) -> tuple[str, str | None]:
    """No loader needs the metadata, so whatever it holds is no damage."""
    with contextlib.suppress(MalformedError):
        fields = keras_json.parse_object(metadata, "its metadata")
        for key, library in _WRITERS.items():
            if type(fields.get(key)) is str:
                return library, fields[key]
    return "Keras", None


def _bound(store: Hdf5File, listing: Hierarchy, hashed: Hdf5Digests) -> _BoundWeights:
    paths = keras_weights.bound_paths(listing, None)
    return _BoundWeights(
        {key: hashed.tensors[path] for key, path in paths.items()},
        other_ids.layout_of(listing, None, None, paths),
        {key: (store, listing.datasets[path]) for key, path in paths.items()},
    )


def _is_asset_folder(name: str) -> bool:
    """In any spelling that macOS or Windows takes for this name."""
    return name.casefold().rstrip(". ") == _ASSETS


def _asset_names(names: Collection[str], entries: int) -> list[str]:
    inside = (name for name in names if "/" in name and _is_asset_folder(name.partition("/")[0]))
    assets = [name for name in inside if not layout.is_clutter(name)]
    if assets and entries <= _PLAIN_ENTRIES:
        cause = "is missing, and without it Keras skips the model's assets"
        raise ProblemError(Problem(METADATA, "missing", cause))
    return assets


def _parse_config(text: bytes) -> Config:
    model = keras_json.parse_object(text, "its config")
    training = model.pop("compile_config", None)
    return config_of(model, training, "its config")


def _list_weights(store: Hdf5File, stored: int) -> Hierarchy:
    with hdf5.opened(store.window) as file:
        return list_datasets(store, file, stored)


def _read_folder(place: Place, snapshot: Snapshot) -> KerasModel:
    require(snapshot, CONFIG)
    is_sharded = sniffing.has_shards(snapshot.listing)
    if not is_sharded:
        require(snapshot, WEIGHTS)
    with blamed_on(CONFIG):
        keras_json.check_size(snapshot.listing[CONFIG].size, "its config")
        text = snapshot.read(CONFIG)
        config = _parse_config(text)
    is_preset = preset_pin.is_preset(config.model, snapshot.listing)
    stored, files = _folder_weights(place, snapshot, is_sharded and is_preset)
    files[CONFIG] = FileDigest(len(text), hashing.digest_data(text))
    top = place.tree.children("")
    names = _asset_names(snapshot.listing, len(top))
    others = [*names, METADATA] if METADATA in snapshot.listing else names
    for name in others:
        if problem := damage.unusable(snapshot, name):
            raise ProblemError(problem)
    spans = [Span(name, 0, snapshot.listing[name].size) for name in others]
    digests = zip(spans, hashing.digest_spans(snapshot, spans), strict=True)
    files |= {span.file: FileDigest(span.size, digest) for span, digest in digests}
    assets = {name: files[name] for name in names}
    has_metadata = METADATA in files and files[METADATA].size <= _METADATA_BYTES
    metadata = snapshot.read(METADATA) if has_metadata else b""
    more = read_pinned(place, snapshot, snapshot.listing if is_preset else ())
    files |= more.files
    model = _model(
        place, snapshot, _Unwrapped(config, stored, assets, snapshot.blocks, files, metadata)
    )
    return replace(
        model,
        fingerprint=other_ids.with_pin(model.fingerprint, more.pinned),
        pinned=more.pinned,
        parts=more.heads,
        pinned_effects=more.effects,
        preset_faults=more.faults,
        remarks=_uncovered([n for n in top if n not in files and n.endswith((".json", ".h5"))]),
    )


def _folder_weights(
    place: Place, snapshot: Snapshot, in_shards: bool
) -> tuple[_BoundWeights, dict[str, FileDigest]]:
    if in_shards:
        shards = read_weights(place, snapshot, sniffing.PRESET_SHARDS)
        return _BoundWeights(dict(shards.tensors), shards.layout, shards.datasets), dict(
            shards.files
        )
    require(snapshot, WEIGHTS)
    store = Hdf5File.whole(snapshot, WEIGHTS)
    require_hdf5(store.window, WEIGHTS)
    listing = _list_weights(store, store.span.size)
    hashed = hash_file(store, listing)
    return _bound(store, listing, hashed), {WEIGHTS: FileDigest(store.span.size, hashed.digest)}


def _uncovered(names: list[str]) -> tuple[str, ...]:
    shown = some([printable(name) for name in names])
    return (f"The ID does not cover {shown}, which `load_model` does not read.",) if names else ()


def _unzip(snapshot: Snapshot, name: str) -> _Unwrapped:
    require_zip(snapshot, name)
    window = window_of_listed(snapshot, name)
    archive = _open_archive(window, name)
    keras_json.check_size(archive.members[CONFIG].file_size, "its config")
    config = _parse_config(b"".join(archive.blocks(CONFIG)))
    members = {_on_disk(member): member for member in _asset_names(archive.members, archive.count)}
    assets = {
        asset: FileDigest(archive.members[m].file_size, hashing.digest_stream(archive.blocks(m)))
        for asset, m in members.items()
    }
    metadata = b""
    if METADATA in archive.members:
        for block in archive.blocks(METADATA):
            metadata += block[: _METADATA_BYTES - len(metadata)]  # The CRC needs all of it read.
    store = _weights_in(archive, snapshot, name)
    try:
        listing = _list_weights(store, window.size)
        hashed = hash_file(store, listing)
    except MalformedError:
        archive.check_crc(WEIGHTS)  # It is the better explanation.
        raise
    if hashed.crc != archive.members[WEIGHTS].CRC:
        raise keras_zip.failed_crc(WEIGHTS)
    files = {name: _file_digest(snapshot, name, store, hashed)}
    stored = _bound(store, listing, hashed)
    return _Unwrapped(config, stored, assets, lambda a: archive.blocks(members[a]), files, metadata)


def _on_disk(member: str) -> str:
    """The name of the member's file in an unzipped folder, whatever the locale."""
    return os.fsdecode(member.encode())


def _open_archive(window: Window, name: str) -> Archive:
    archive = Archive(window)
    for member in (CONFIG, WEIGHTS):
        if member not in archive.members:
            raise ProblemError(_lacks(name, member, archive.members))
    if hdf5.find_signature(window) not in (None, archive.stored(WEIGHTS).start):
        raise UnsupportedError("it is both an HDF5 file and a .keras archive")
    return archive


def _lacks(name: str, member: str, members: Collection[str]) -> Problem:
    if deeper := next((m for m in members if m.endswith("/" + member)), None):
        cause = f"has {quoted(deeper)}, but Keras looks for {member} at the top of the archive"
        return Problem(name, "missing", cause, "Zip the folder's contents, not the folder.")
    if member == WEIGHTS and keras_zip.NPZ_WEIGHTS in members:
        return UnsupportedError("its weights are an .npz file, which can hold pickles").problem(
            name
        )
    return Problem(name, "missing", f"is a zip archive without {member}, so Keras cannot load it")


def _weights_in(archive: Archive, snapshot: Snapshot, name: str) -> Hdf5File:
    if not archive.is_packed(WEIGHTS):
        stored = archive.stored(WEIGHTS)
        return Hdf5File(snapshot, Span(name, stored.start, stored.size))
    with private.filling(snapshot.tree.at(name).path) as copy:
        with open(os.path.join(copy.address, WEIGHTS), "xb") as file:
            file.writelines(archive.blocks(WEIGHTS))
        return Hdf5File.whole(Snapshot(copy, copy.children("")), WEIGHTS)


def _file_digest(snapshot: Snapshot, name: str, store: Hdf5File, hashed: Hdf5Digests) -> FileDigest:
    """Covers every byte of the archive, without reading stored weights again."""
    size = snapshot.listing[name].size
    _, start, length = store.span if store.snapshot is snapshot else Span(name, 0, 0)
    around = [Span(name, 0, start), Span(name, start + length, size - start - length)]
    digests = [hashed.digest, *hashing.digest_spans(snapshot, around)]
    return FileDigest(size, weights.shard_digest(digests))
