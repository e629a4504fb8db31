"""Trains a small model, saves it, loads it pinned, and sets our ID beside TensorFlow's."""

import os
import tempfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf

import tf_fingerprint_ext as tfe


def build(activation, weights=None):
    x = keras.Input((2,), name="x")
    hidden = keras.layers.Dense(8, activation)(x)
    model = keras.Model(x, keras.layers.Dense(1, name="y")(hidden))
    if weights is not None:
        model.set_weights(weights)
    return model


def train():
    points = np.random.default_rng(0).normal(size=(256, 2))
    model = build("relu")
    model.compile(keras.optimizers.Adam(0.03), "mse")
    loss = model.fit(points, points[:, 0] * points[:, 1], epochs=20, verbose=0).history["loss"]
    print(f"Trained: loss {loss[0]:.2f} -> {loss[-1]:.2f}")
    return model.get_weights()


def main(folder):
    weights = train()
    keras.backend.clear_session()
    original = tfe.save(build("relu", weights), folder / "original")
    loaded = tfe.load(folder / "original", expect=original.id)
    print(f"Saved and loaded, pinned to {loaded.fingerprint}")
    (result,) = loaded.signatures["serving_default"](tf.constant([[1.0, 2.0]])).values()
    print(f"f(1, 2) = {result[0, 0]:.2f}\n")

    theirs = tf.saved_model.experimental.read_fingerprint(str(folder / "original"))
    row = "{:<18}{:<12}{:<12}{:<27}{}".format
    print(row("", "Truth", "Our ID", "TensorFlow's program hash", "and singleprint"))
    for name, activation in (("Built again", "relu"), ("ReLU to tanh", "tanh")):
        if activation == "tanh":  # As if the script were edited and run afresh.
            keras.backend.clear_session()
        ours = tfe.save(build(activation, weights), folder / activation)
        native = tf.saved_model.experimental.read_fingerprint(str(folder / activation))
        verdicts = (
            activation == "relu",
            ours == original,
            native.graph_def_program_hash == theirs.graph_def_program_hash,
            native.singleprint() == theirs.singleprint(),
        )
        print(row(name, *("same" if same else "different" for same in verdicts)))
    print(f"\n{tfe.diff(folder / 'original', folder / 'tanh')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, tfe.mode("strict"):
        main(Path(temporary))
