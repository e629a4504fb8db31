"""Follows docs/walkthrough.md from training to an audit, then sets our ID beside TensorFlow's."""

import contextlib
import io
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf

import tf_fingerprint_ext as tfe

SERVER = """
import tensorflow as tf
model = tf.saved_model.load("serving/1")
print(f"f(1, 2) = {model.serve(tf.constant([[1.0, 2.0]]))[0, 0]:.2f}")
try:
    tf.saved_model.load("diverged")
except Exception as error:
    print("The diverged model was not loaded:", type(error).__name__)
"""


def build(activation, weights=None):
    x = keras.Input((2,), name="x")
    hidden = keras.layers.Dense(8, activation, name="hidden")(x)
    model = keras.Model(x, keras.layers.Dense(1, name="y")(hidden))
    if weights is not None:
        model.set_weights(weights)
    return model


def train(model, epochs, rate=0.03):
    points = np.random.default_rng(0).normal(size=(256, 2))
    model.compile(keras.optimizers.SGD(rate), "mse")
    loss = model.fit(points, points[:, 0] * points[:, 1], epochs=epochs, verbose=0).history["loss"]
    print(f"Trained: loss {loss[0]:.2f} -> {loss[-1]:.2f}")


def step(title):
    print(f"\n== {title}")


def run(command):
    print(f"$ tf-fingerprint {command}", flush=True)
    done = subprocess.run([sys.executable, "-m", "tf_fingerprint_ext", *shlex.split(command)])
    print(f"(exit code {done.returncode})")


def export(model, path):
    with tfe.install(), contextlib.redirect_stdout(io.StringIO()):  # Keras describes each export.
        model.export(path)


def from_training_to_serving():
    step("Train")
    keras.utils.set_random_seed(0)
    model = build("relu")
    train(model, 20)
    trained = tfe.save_model(model, "v1.keras")
    print(f"Saved v1.keras, with the fingerprint {trained}")

    step("Export and approve")
    model = tfe.load_model("v1.keras", expect=trained)
    export(model, "v1")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True)
    Path("allowed_signers").write_text(f"release-bot {Path('key.pub').read_text()}")
    os.environ["TF_FINGERPRINT_LOG"] = os.path.abspath("events.jsonl")
    run("approve v1 --list approved.txt --sign key --by release-bot --reason 'The first release'")

    step("Review a retrain, and one that diverged")
    train(model, 3)
    export(model, "v2")
    np.save("holdout.npy", np.random.default_rng(1).normal(size=(64, 2)))
    run("diff v1 v2 --allow weights --run --inputs holdout.npy --tolerance 0.5")
    train(model, 3, rate=1000.0)
    export(model, "diverged")
    run("diff v1 diverged --allow weights")
    run("approve v2 --list approved.txt --sign key --by release-bot --reason 'Agrees with v1'")

    step("Promote")
    run("promote v2 serving --next --approved approved.txt")
    run("promote diverged serving --next --approved approved.txt")

    step("Serve behind the gate, with a server that knows nothing of it")
    sys.stdout.flush()
    gated = {**os.environ, "TF_FINGERPRINT_APPROVED": os.path.abspath("approved.txt")}
    gated["TF_FINGERPRINT_SIGNERS"] = os.path.abspath("allowed_signers")
    done = subprocess.run([sys.executable, "-c", SERVER], env=gated, stderr=subprocess.STDOUT)
    print(f"(exit code {done.returncode})")

    step("Which model served, and who approved it?")
    run("audit events.jsonl")


def beside_tensorflow():
    step("Our ID beside TensorFlow's fingerprint")
    keras.backend.clear_session()
    model = build("relu")
    original, weights = tfe.save(model, "original"), model.get_weights()
    theirs = tf.saved_model.experimental.read_fingerprint("original")
    row = "{:<18}{:<12}{:<12}{:<27}{}".format
    print(row("", "Truth", "Our ID", "TensorFlow's program hash", "and singleprint"))
    for name, activation in (("Built again", "relu"), ("ReLU to tanh", "tanh")):
        if activation == "tanh":  # As if the script were edited and run afresh.
            keras.backend.clear_session()
        ours = tfe.save(build(activation, weights), activation)
        native = tf.saved_model.experimental.read_fingerprint(activation)
        verdicts = (
            activation == "relu",
            ours.id == original.id,
            native.graph_def_program_hash == theirs.graph_def_program_hash,
            native.singleprint() == theirs.singleprint(),
        )
        print(row(name, *("same" if same else "different" for same in verdicts)))
    print(f"\n{tfe.diff('original', 'tanh')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tfe.mode("strict"):
        os.chdir(folder)
        from_training_to_serving()
        beside_tensorflow()
