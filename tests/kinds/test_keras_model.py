"""What a Keras model or a checkpoint tells of its tensors and of the code that it runs."""

import h5py
import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS, copied, edited_config, model_at

KERNEL = (np.arange(6, dtype="<f4") / 8).tobytes()


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("keras3.keras", b"layers/dense/vars/0"),
        ("sharded/m.weights.json", b"layers/dense/vars/0"),
        ("keras2.h5", b"/layer/0/0"),
        ("tf1", b"dense/kernel"),
    ],
)
def test_equal_values_have_one_digest_in_every_kind(name, key):
    model = model_at(KINDS / name)
    assert b"".join(model.values(key)) == KERNEL
    in_bundle = model_at(KINDS / "tf2/ckpt-1").tensors[b"kernel/.ATTRIBUTES/VARIABLE_VALUE"]
    assert model.tensors[key] == in_bundle
    assert model.tensor_names()[key] == "dense/kernel"


def test_strings_too(tmp_path):
    path = copied("keras3.weights.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file["vars/0"] = np.array([b"cat", b"dog"], object)
    in_bundle = model_at(KINDS / "tf2").tensors[b"words/.ATTRIBUTES/VARIABLE_VALUE"]
    assert model_at(path).tensors[b"vars/0"] == in_bundle


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_a_keras_file_and_its_export_hold_the_same_digests(keras3, tmp_path, dtype):
    import tensorflow as tf

    model = keras3.Sequential([keras3.Input((3,)), keras3.layers.Dense(2, dtype=dtype)])
    model.save(tmp_path / "m.keras")
    module = tf.Module()
    module.weights = [tf.Variable(tf.convert_to_tensor(weight)) for weight in model.weights]
    tf.saved_model.save(module, tmp_path / "export")
    stored = set(model_at(tmp_path / "m.keras").tensors.values())
    assert len(stored) == 2 and stored < set(model_at(tmp_path / "export").tensors.values())


@pytest.mark.parametrize("name", ["keras3.keras", "keras2.keras", "keras3.h5", "keras2.h5"])
def test_optimizer_state_is_not_computed_with(name):
    model = model_at(KINDS / name)
    used = {model.tensor_names()[key] for key in model.computes_with()}
    assert used == {"dense/kernel", "dense/bias", "score/kernel", "score/bias"}
    assert len(model.tensors) > 4 and not model.effects() and not model.notes()


def test_counters_are_not_computed_with():
    assert model_at(KINDS / "tf1").computes_with() == [b"dense/kernel"]
    model = model_at(KINDS / "tf2")
    assert [model.tensor_names()[key] for key in model.computes_with()] == ["kernel", "words"]


def test_assets_are_read_from_the_archive():
    model = model_at(KINDS / "recorded.keras")
    (name,) = model.assets
    assert name == "assets/layers/string_lookup/vocabulary.txt"
    assert b"".join(model.asset_blocks(name)) == b"[UNK]\ncat\ndog"


def function(module, name):
    return {"module": module, "class_name": "function", "config": name, "registered_name": name}


@pytest.mark.parametrize(
    ("layer", "settings", "effect"),
    [
        ({"class_name": "Lambda"}, {}, "python: Lambda in score"),
        ({"class_name": "Mine", "module": "mine"}, {}, "python: Mine in score"),
        ({"class_name": "Unheard"}, {}, "python: Unheard in score"),
        ({"registered_name": "Custom>Dense"}, {}, "python: Dense in score"),
        ({"module": "keras_evil"}, {}, "python: Dense in score"),
        ({}, {"activation": function("keras.utils", "get_file")}, "python: get_file in score"),
        ({}, {"activation": function("builtins", "eval")}, "python: eval in score"),
        ({"class_name": "StringLookup"}, {"vocabulary": "/a"}, "file-read: StringLookup in score"),
    ],
)
def test_effects(tmp_path, layer, settings, effect):
    path = copied("keras3.keras", tmp_path)
    with edited_config(path) as config:
        config["config"]["layers"][-1].update(layer)
        config["config"]["layers"][-1]["config"].update(settings)
    assert list(map(str, model_at(path).effects())) == [effect]
    assert "denied-effect" in [problem.kind for problem in tfe.verify(path, deny="all").problems]


def test_custom_code_gets_a_note(tmp_path):
    path = copied("keras3.keras", tmp_path)
    with edited_config(path) as config:
        config["config"]["layers"][-1].update(class_name="Mine\x1b", module="mine")
    assert model_at(path).notes() == [
        "The code of Mine\\x1b is not in the file, so the ID covers only its settings and weights."
    ]
