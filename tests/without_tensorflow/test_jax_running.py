"""Running Keras models where there is no TensorFlow. It passes on the torch backend too."""

import os
import sys

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.support import RELEASE, cli

if os.environ.get("KERAS_BACKEND") not in ("jax", "torch"):
    pytest.skip("Keras has no other backend here", allow_module_level=True)
keras = pytest.importorskip("keras")
ROWS = np.random.RandomState(0).normal(size=(100, 4)).astype("float32")


def net(activation="relu"):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(8, activation), keras.layers.Dense(2)]
    return keras.Sequential([keras.Input((4,), name="x"), *layers])


def test_a_model_agrees_with_its_file_and_its_probe(tmp_path):
    tfe.save_model(net(), tmp_path / "old.keras")
    tfe.save_model(net("relu6"), tmp_path / "new.keras")
    tfe.probe(net(), tmp_path / "p.npz")
    assert tfe.load_model(tmp_path / "old.keras", probe=tmp_path / "p.npz").fingerprint
    assert tfe.compare_outputs(net(), tmp_path / "old.keras", inputs=ROWS)
    assert cli("diff", tmp_path / "old.keras", tmp_path / "new.keras", "--run").code == 1
    assert "tensorflow" not in sys.modules


def test_a_probe_from_the_tensorflow_backend():
    probes = RELEASE.parent / "2.0/probes"
    found = tfe.compare_outputs(probes / "towers.npz", probes / "towers.keras")
    assert found, str(found)


def test_ids_stay_within_their_table():
    layers = [keras.layers.Embedding(30, 2), keras.layers.Flatten()]
    model = keras.Sequential([keras.Input((3,), dtype="int32"), *layers])
    assert tfe.compare_outputs(model, model).notes == ()


def test_state_is_put_back():
    x, rnn = keras.Input((3, 1), batch_size=2), keras.layers.SimpleRNN(2, stateful=True)
    model = keras.Model(x, rnn(x))
    assert tfe.compare_outputs(model, model).verdict == "undecided"
    assert not rnn.states[0].numpy().any()
