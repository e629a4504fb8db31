"""`origin`, on released files, on public ones, and on a training run."""

import os
import shutil

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, place_checkpoint, touch
from tests.kind_files import PUBLIC as FILES
from tests.support import RELEASE, SHARD, cli, flip

DAMPER = "Duchanoy__DeepDamper__my-net"
KEYPOINT = "Miltiadis-Kon__hand-gesture-recognition-mediapipe__keypoint"
RELU = "IDAES__idaes-pse__pt-relu/PT_data_2_10_10_2_relu"
LSTM = "deeplearning4j__dl4j-test-resources__keras1-lstm/simple_lstm_tf_keras_1"
FOQUS = "CCSI-Toolset__FOQUS__savedmodel-zip/mea_column_model_customnormform_savedmodel"
ONNX = "onnx__tensorflow-onnx__regression"


def holders(found):
    """Less the conversions, which hold a weight only where the converter left it alone."""
    whole = (c for c in found.candidates if c.held == found.weights)
    return [c.path for c in whole if c.fingerprint.kind not in ("tflite", "graph_def")]


def test_candidates_are_ranked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    place(tmp_path, "model")
    (tmp_path / "latest").symlink_to("model")
    place(tmp_path, "copy")
    flip(place(tmp_path, "half") / SHARD)
    place(tmp_path, "another", "lookup")
    (place(tmp_path, "broken") / SHARD).unlink()
    place_checkpoint(tmp_path, "run/ckpt-7")
    run = cli("origin", "model", ".", "--json")
    assert (run.code, run.json["best"], run.json["weights"]) == (0, "./run/ckpt-7", 2)
    assert [(c["path"], c["held"], bool(c["problems"])) for c in run.json["candidates"]] == [
        ("./run/ckpt-7", 2, False),
        ("./copy", 2, False),
        ("./half", 1, False),
        ("./another", 0, False),
        ("./broken", 0, True),
    ]
    assert "run/ckpt-7 holds all of the 2 weights" in cli("origin", "model", "run", "broken").out
    assert tfe.origin("model", ["half", tmp_path / "run/ckpt-7.index"]).ok

    run = cli("origin", "model", "another", "half", "--json")
    assert (run.code, run.json["ok"], run.json["best"]) == (1, False, "half")
    found = tfe.origin("model", "another")
    assert not found and found.best is None


def test_rows_that_hold_nothing_are_only_counted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in (("model", "affine"), ("copy", "affine"), ("another", "lookup")):
        place(tmp_path, name, source)
    lines = cli("origin", "model", "copy", "another").out.splitlines()
    assert [line.split() for line in lines[:2]] == [
        ["HOLDS", "KIND", "PATH"],
        ["2", "of", "2", "saved_model", "copy"],
    ]
    assert lines[2] == "1 other model holds none of the weights."
    assert cli("origin", "model", "another").out.splitlines() == [
        "1 model holds none of the weights.",
        "No candidate holds all of the 2 weights of model.",
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["model", "model2", "absent"], 2, "does not exist"),
        (["model", "notes"], 2, "no other model"),
        (["model", "notes/a.txt"], 2, "no other model"),
        (["weightless", "model"], 2, "no stored weights"),
        (["broken", "model"], 1, "is missing"),
    ],
)
def test_what_cannot_be_answered(tmp_path, arguments, code, words):
    place(tmp_path, "model")
    place(tmp_path, "model2")
    touch(tmp_path, "notes/a.txt")
    (place(tmp_path, "broken") / SHARD).unlink()
    shutil.copytree(RELEASE / "exports/sparse", tmp_path / "weightless")
    run = cli("origin", *(tmp_path / name for name in arguments))
    assert run.code == code and words in run.err


@pytest.mark.skipif(not FILES.is_dir(), reason="the public files are not beside the checkout")
@pytest.mark.parametrize(
    ("model", "family"),
    [
        (f"{DAMPER}/my_net", [f"{DAMPER}/training_1/cp.ckpt"]),
        (f"{DAMPER}/training_1", [f"{DAMPER}/my_net"]),
        (f"{DAMPER}/my_net.h5", []),
        (f"{KEYPOINT}/saved_model", [f"{KEYPOINT}/keypoint_classifier.keras"]),
        (f"{KEYPOINT}/keypoint_classifier.keras", [f"{KEYPOINT}/saved_model"]),
        (f"{ONNX}/saved_model", [f"{ONNX}/checkpoint/model"]),
        (f"{ONNX}/checkpoint", [f"{ONNX}/saved_model"]),
        (f"{RELU}.keras", [f"{RELU}.weights.h5"]),
        (f"{RELU}.weights.h5", [f"{RELU}.keras"]),
        (f"{LSTM}_model.h5", [f"{LSTM}_weights.h5"]),
        (f"{LSTM}_weights.h5", [f"{LSTM}_model.h5"]),
        (FOQUS, [f"{FOQUS}.zip"]),
        (f"{FOQUS}.zip", [FOQUS]),
    ],
)
def test_the_public_families(model, family):
    # Other files of that repository hold the same values, so its folder is searched alone.
    searched = (FILES / model).parent if "FOQUS" in model else FILES
    assert holders(tfe.origin(FILES / model, searched)) == [f"{FILES}/{path}" for path in family]


def trained(keras, save):
    """Dropout, an optimizer and a metric each keep state that is no weight."""
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((3,)), layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.5)]
    )
    model.compile("adam", "mse", metrics=["mae"], run_eagerly=True)
    x = np.random.default_rng(0).normal(size=(8, 3)).astype("float32")
    for step in range(10):
        model.train_on_batch(x, np.ones((8, 4), "float32"))
        save(model, step)
    return model


def test_the_exported_one_of_ten_keras_3_checkpoints(keras3, tmp_path):
    os.mkdir(run := tmp_path / "run")
    trained(keras3, lambda model, step: model.save(run / f"{step}.keras"))
    keras3.saving.load_model(run / "6.keras").export(str(tmp_path / "export"))
    found = tfe.origin(tmp_path / "export", run)
    assert (found.weights, holders(found)) == (6, [f"{run}/6.keras"])
    back = tfe.origin(run / "6.keras", tmp_path / "export")
    assert (back.weights, back.ok) == (6, True)


def test_the_exported_one_of_ten_keras_2_checkpoints(keras2, tmp_path):
    tf = pytest.importorskip("tensorflow")

    def save(model, step):
        tf.train.Checkpoint(net=model, adam=model.optimizer).write(f"{tmp_path}/run/ckpt-{step}")

    model = trained(keras2, save)
    tf.train.Checkpoint(net=model).read(f"{tmp_path}/run/ckpt-3").expect_partial()
    model.optimizer.iterations.assign(99)
    model.save(tmp_path / "export")
    found = tfe.origin(tmp_path / "export", tmp_path / "run")
    assert (found.weights, holders(found)) == (6, [f"{tmp_path}/run/ckpt-3"])


def test_the_state_of_a_lookup_is_no_weight(keras3, tmp_path):
    words = keras3.layers.TextVectorization(output_mode="tf_idf")
    words.adapt(["a b c", "b c d", "a a"])
    model = keras3.Sequential([keras3.Input((1,), dtype="string"), words, keras3.layers.Dense(2)])
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "export")
    found = tfe.origin(tmp_path / "model.keras", tmp_path / "export")
    assert found and found.weights == 2
