"""Lists and reads what a KerasHub preset has beyond the files of an unzipped Keras model."""

from collections.abc import Collection
from typing import NamedTuple

from tf_fingerprint_ext.errors import LimitError, UnsupportedError
from tf_fingerprint_ext.fingerprint import HDF5
from tf_fingerprint_ext.formats import keras_json
from tf_fingerprint_ext.graph.ops import PYTHON
from tf_fingerprint_ext.kinds.damage import blamed_on, require
from tf_fingerprint_ext.kinds.keras import sniffing
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.kinds.table import kind_named
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import hashing, preset_pin
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing


class PresetFiles(NamedTuple):
    files: dict[str, FileDigest]
    pinned: dict[str, FileDigest]
    effects: tuple[Effect, ...]
    heads: tuple[KerasModel, ...]  # The weights of its task.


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
    files, effects = {}, []
    for name in preset_pin.covered_configs(names):
        require(snapshot, name)
        size = snapshot.listing[name].size
        files[name] = FileDigest(size, hashing.digest_stream(snapshot.blocks(name)))
        effects.append(Effect(PYTHON, _class_in(snapshot, name), name))
    pinned, heads = dict(files), []
    for name in preset_pin.covered_weights(names):
        # Its bytes alone would not do: an HDF5 file can link to another, which the reader refuses.
        weights = read_weights(place, snapshot, name)
        heads.append(weights)
        files[name] = weights.files[name]
        digest = preset_pin.task_weights_digest(str(weights.fingerprint.pin))
        pinned[name] = FileDigest(files[name].size, digest)
    return PresetFiles(files, pinned, tuple(effects), tuple(heads))


def _class_in(snapshot: Snapshot, name: str) -> str:
    with blamed_on(name):
        try:
            keras_json.check_size(snapshot.listing[name].size, "its config")
            config = keras_json.parse_object(snapshot.read(name), "its config")
        except (LimitError, UnsupportedError):  # It may be another library's vocabulary.
            config = {}
    return str(config.get("class_name", "any class"))
