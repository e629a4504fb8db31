"""Reads an HDF5 file that Keras wrote, or the shards of one."""

from dataclasses import replace

from tf_fingerprint_ext.errors import (
    LimitError,
    NoModelError,
    Problem,
    ProblemError,
    UnsupportedError,
)
from tf_fingerprint_ext.fingerprint import HDF5
from tf_fingerprint_ext.formats import hdf5, keras_json, keras_weights, keras_zip
from tf_fingerprint_ext.formats.hdf5 import Hierarchy
from tf_fingerprint_ext.formats.keras_weights import Legacy
from tf_fingerprint_ext.kinds.damage import blamed_on, require
from tf_fingerprint_ext.kinds.keras.datasets import Hdf5File, hash_file
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel, config_of
from tf_fingerprint_ext.kinds.keras.listing import list_datasets
from tf_fingerprint_ext.kinds.keras.sniffing import SHARD_MAP, require_hdf5
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import hashing, other_ids
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.keras_config import Config
from tf_fingerprint_ext.storage import tree
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable


def list_files(place: Place) -> tree.Listing:
    entry = place.tree.entry(place.name)
    if entry is None:
        return {}
    listing = {place.name: entry}
    if place.name.endswith(SHARD_MAP):
        groups = _read_shard_map(Snapshot(place.tree, listing), place.name)
        wanted = _shard_names(place.name, groups)
        listing |= {name: found for name in wanted if (found := place.tree.entry(name))}
    return listing


def _read_shard_map(snapshot: Snapshot, name: str) -> dict[bytes, list[str]]:
    require(snapshot, name)
    with blamed_on(name):
        keras_json.check_size(snapshot.listing[name].size, "the list of shards")
        return keras_weights.read_shard_map(snapshot.read(name))


def _shard_names(name: str, groups: dict[bytes, list[str]]) -> list[str]:
    names = {keras_weights.first_shard(name)}.union(*groups.values())
    if len(names) > limits.MEMBERS:
        raise ProblemError(LimitError("the number of its shards", limits.MEMBERS).problem(name))
    return sorted(names)


def read(place: Place, snapshot: Snapshot) -> KerasModel:
    snapshot = snapshot.nearby()
    if place.name.endswith(SHARD_MAP):
        return _read_shards(place, snapshot)
    require(snapshot, place.name)
    store = Hdf5File.whole(snapshot, place.name)
    with blamed_on(place.name):
        require_hdf5(store.window, place.name)
        if keras_zip.is_keras(store.window):
            raise UnsupportedError("it is both an HDF5 file and a .keras archive")
        with hdf5.opened(store.window) as file:
            if not keras_weights.is_keras(file):
                raise _not_keras(place)
            listing = list_datasets(store, file, store.span.size)
            legacy = keras_weights.read_legacy(file, listing)
        if legacy is None and not keras_weights.has_paths(listing):
            raise _not_keras(place)
        config = _config(legacy)
    return _assemble(place, snapshot, {place.name: listing}, legacy, config)


def _not_keras(place: Place) -> NoModelError:
    what = (
        "an HDF5 file, but Keras did not write it: it holds no model and no weights that Keras "
        "could load"
    )
    return NoModelError(place.path, what, "Give the file that Keras saved.")


def _config(legacy: Legacy | None) -> Config | None:
    if legacy is None or legacy.model_config is None:
        return None
    model = keras_json.parse_object(legacy.model_config, "its model_config")
    text = legacy.training_config
    training = None if text is None else keras_json.parse_object(text, "its training_config")
    return config_of(model, training, "its model_config")


def _version(legacy: Legacy | None) -> str | None:
    return printable(legacy.keras_version) if legacy and legacy.keras_version else None


def _read_shards(place: Place, snapshot: Snapshot) -> KerasModel:
    groups = _read_shard_map(snapshot, place.name)
    listings, names = {}, 0
    for shard in _shard_names(place.name, groups):
        require(snapshot, shard)
        store = Hdf5File.whole(snapshot, shard)
        with blamed_on(shard):
            require_hdf5(store.window, shard)
            with hdf5.opened(store.window) as file:
                listings[shard] = hdf5.list_file(file, store.span.size, store.span.size)
            names += len(listings[shard].datasets) + len(listings[shard].groups)
            hdf5.check_count(names)
    for shard, cause in keras_weights.misplaced(groups, listings):
        remedy = "The shards may be of different saves: copy them all again from their source."
        raise ProblemError(Problem(shard, "changed", cause, remedy))
    model = _assemble(place, snapshot, listings, None, None)
    text = snapshot.read(place.name)
    index = FileDigest(len(text), hashing.digest_data(text))
    return replace(model, files={place.name: index, **model.files})


def _assemble(
    place: Place,
    snapshot: Snapshot,
    listings: dict[str, Hierarchy],
    legacy: Legacy | None,
    config: Config | None,
) -> KerasModel:
    whole = Hierarchy(
        {path: d for listing in listings.values() for path, d in listing.datasets.items()},
        frozenset().union(*(listing.groups for listing in listings.values())),
    )
    with blamed_on(place.name):
        paths = keras_weights.bound_paths(whole, legacy)
    files, digests, stores = {}, {}, {}
    for name, listing in listings.items():
        store = Hdf5File.whole(snapshot, name)
        with blamed_on(name):
            hashed = hash_file(store, listing)
        files[name] = FileDigest(store.span.size, hashed.digest)
        digests.update(hashed.tensors)
        stores.update(dict.fromkeys(listing.datasets, store))
    tensors = {key: digests[path] for key, path in paths.items()}
    layout = other_ids.layout_of(whole, legacy, config, paths)
    fingerprint = other_ids.keras_fingerprint(HDF5, config, layout, tensors, {})
    pinned = other_ids.pinned_layer_names(legacy, config)
    return KerasModel(
        place=place,
        snapshot=snapshot,
        fingerprint=other_ids.with_pin(fingerprint, pinned),
        files=files,
        tensors=tensors,
        pinned=pinned,
        config=config,
        layout=layout,
        legacy=legacy,
        datasets={key: (stores[path], whole.datasets[path]) for key, path in paths.items()},
        assets={},
        read_asset=snapshot.blocks,
        remarks=(),
        writer=("KerasHub" if keras_weights.LORA_RANK in tensors else "Keras", _version(legacy)),
    )
