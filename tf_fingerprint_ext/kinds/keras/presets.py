"""Lists and reads what a KerasHub preset has beyond the files of an unzipped Keras model."""

from collections.abc import Collection
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import LimitError, Problem, ProblemError, UnsupportedError
from tf_fingerprint_ext.fingerprint import HDF5
from tf_fingerprint_ext.formats import keras_json
from tf_fingerprint_ext.formats.layout import is_clutter
from tf_fingerprint_ext.graph.ops import PYTHON
from tf_fingerprint_ext.kinds.damage import blamed_on, require
from tf_fingerprint_ext.kinds.keras import sniffing
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.kinds.table import kind_named
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import hashing, preset_pin
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.keras_names import settings_of
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing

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
    folder = f"assets/{str(settings_of(config).get('config_file') or name).partition('.')[0]}"
    present = [n for n in snapshot.listing if n.startswith(f"{folder}/") and not is_clutter(n)]
    needed = [n for n in present if n.rpartition("/")[2].startswith(("vocab", "merges"))]
    pair = [f"{folder}/vocabulary.json", f"{folder}/merges.txt"]
    if pair[1] in present or (pair[0] in present and "add_prefix_space" in settings_of(config)):
        needed = pair  # A byte-pair tokenizer has both.
    faults = []
    for file in needed if present else [folder]:
        try:
            require(snapshot, file)
        except ProblemError as error:
            faults.append(error.problem)
    return faults
