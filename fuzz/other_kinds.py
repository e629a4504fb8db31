"""Entry points for what we parse ourselves in Keras files and checkpoints.

HDF5 itself is parsed by its own library, so the weights here are sound or fail their CRC.
"""

import functools
import io
import json
import zipfile

import tf_fingerprint_ext as tfe
from fuzz.memory import MemoryFolder
from tests.kind_files import KINDS, WEIGHTS, members
from tf_fingerprint_ext.comparison.configs import compare_configs
from tf_fingerprint_ext.effects import keras_code
from tf_fingerprint_ext.errors import MalformedError, ProblemError
from tf_fingerprint_ext.formats import foreign, keras_json, keras_weights, keras_zip
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.kinds import tensor_labels
from tf_fingerprint_ext.kinds.checkpoint import prefixes
from tf_fingerprint_ext.kinds.keras.keras_model import config_of
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme.keras_config import encode_form
from tf_fingerprint_ext.storage.tree import Entry
from tf_fingerprint_ext.verification.checking import check
from tf_fingerprint_ext.verification.policy import Level, Policy

ARCHIVES = ("keras3.keras", "keras2.keras", "recorded.keras")


def _config(text):
    model = keras_json.parse_object(text, "its config")
    training = model.pop("compile_config", None)
    return config_of(model, training, "its config")


@functools.cache
def _baseline():
    return [_config(seed) for seed in config_seeds()]


def fuzz_config(data):
    try:
        config = _config(data)
    except MalformedError:
        return False
    encode_form([config.model, config.training, config.interface])
    keras_code.effects(config)
    keras_code.notes(config)
    list(tensor_labels.layer_paths(config.model))
    assert not compare_configs(config, config)
    for other in _baseline():
        list(map(str, compare_configs(other, config)))
    return True


def config_seeds():
    return [members(KINDS / name)["config.json"] for name in ARCHIVES]


def fuzz_zip(data):
    window = Window.of(data)
    foreign.what_it_is(window)
    try:
        keras_zip.is_keras(window)
        archive = keras_zip.Archive(window)
        for name in archive.members:
            archive.check_crc(name)
    except MalformedError:
        return False
    return True


def zip_seeds():
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", method) as archive:
            archive.writestr("config.json", "{}")
            with archive.open(WEIGHTS, "w", force_zip64=True) as member:
                member.write(b"weights" * 9)
            archive.comment = b"a comment"
        yield buffer.getvalue()


@functools.cache
def _recorded():
    """The released file up to its comment, and the comment."""
    data = (KINDS / "recorded.keras").read_bytes()
    ending = keras_zip.find_ending(Window.of(data))
    return data[: ending.length_offset], ending.comment


def fuzz_comment(data):
    comment = data[: keras_zip.COMMENT_BYTES]
    whole = _recorded()[0] + keras_zip.length_field(comment) + comment
    report = check(
        Place("keras", MemoryFolder({"m.keras": whole}), "m.keras"), Policy(Level.STRICT)
    )
    assert not report.ok or report.fingerprint.id.encode() in _recorded()[1]
    return report.ok


def comment_seeds():
    return [_recorded()[1], b"A user's own words. " * 20 + _recorded()[1]]


def fuzz_shard_map(data):
    try:
        keras_weights.read_shard_map(data)
    except MalformedError:
        return False
    return True


def shard_map_seeds():
    text = (KINDS / "sharded/m.weights.json").read_bytes()
    return [text, json.dumps(json.loads(text)).encode()]


@functools.cache
def _checkpoints():
    return {path.name: path.read_bytes() for path in (KINDS / "tf2").iterdir()}


def fuzz_state(data):
    folder = MemoryFolder({**_checkpoints(), "checkpoint": data})
    try:
        place = prefixes.find(folder, Entry("folder"), folder.children(""))
        if place is None:
            return False
        read_model(place).notes()
    except (ProblemError, tfe.FingerprintMismatchError):
        return False
    return True


def state_seeds():
    return [_checkpoints()["checkpoint"], b'model_checkpoint_path: "/gone/\\303\\251/ckpt-1"\n']


TARGETS = {
    "config": (fuzz_config, config_seeds),
    "zip": (fuzz_zip, zip_seeds),
    "comment": (fuzz_comment, comment_seeds),
    "shard_map": (fuzz_shard_map, shard_map_seeds),
    "state": (fuzz_state, state_seeds),
}
