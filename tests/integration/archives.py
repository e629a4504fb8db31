"""Seeded Keras exports whose variables Keras lists in the order of their memory addresses.

Usage: python -m tests.integration.archives OUT SEED     Exports them all under `tfe.install()`.
"""

import importlib
import random
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_fingerprint_ext as tfe

keras2 = keras if keras.__version__.startswith("2.") else importlib.import_module("tf_keras")
X = tf.TensorSpec([None, 4], name="x")


def dense(k=keras):
    keras.utils.set_random_seed(0)  # It seeds `random`, from which Keras 2 draws its seeds too.
    return k.Sequential([k.Input((4,), name="x"), *(k.layers.Dense(4) for _ in range(4))])


def functional(body, shape=(4,), dtype="float32"):
    keras.utils.set_random_seed(0)
    x = keras.Input(shape, name="x", dtype=dtype)
    return keras.Model(x, body(keras.layers, x))


def shared(layers, x):
    twice = layers.Dense(4)
    return twice(layers.Dense(4)(twice(x)))


def frozen(layers, x):
    return layers.Dense(2)(layers.Dense(3, trainable=False)(layers.Dense(3, trainable=False)(x)))


def normalized(layers, x):
    return layers.BatchNormalization()(layers.BatchNormalization()(layers.Dense(3)(x)))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [keras.layers.Dense(4) for _ in range(3)]

    def call(self, x):
        for block in reversed(self.blocks):
            x = x + block(x)
        return x


def subclassed():
    keras.utils.set_random_seed(0)
    model = Subclassed()
    model(np.zeros((1, 4), "float32"))
    return model


def mirrored():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        return dense()


MODELS = {
    "dense": dense,
    "shared": lambda: functional(shared),
    "frozen": lambda: functional(frozen),
    "batch_norm": lambda: functional(normalized),
    "two_outputs": lambda: functional(lambda L, x: {"b": L.Dense(1)(x), "a": L.Dense(2)(x)}),
    "conv": lambda: functional(lambda L, x: L.Conv1D(2, 1)(L.Conv1D(2, 2)(x)), shape=(4, 1)),
    "embedding": lambda: functional(lambda L, x: L.Dense(1)(L.Embedding(5, 2)(x)), dtype="int32"),
    "attention": lambda: functional(lambda L, x: L.MultiHeadAttention(1, 2)(x, x), shape=(2, 2)),
    "rnn": lambda: functional(lambda L, x: L.Dense(1)(L.SimpleRNN(2)(x)), shape=(2, 2)),
    "dropout": lambda: functional(lambda L, x: L.Dense(1)(L.Dropout(0.5)(L.Dense(3)(x)))),
    "nested_model": lambda: functional(lambda L, x: L.Dense(1)(dense()(x))),
    "subclassed": subclassed,
    "mirrored": mirrored,
    "keras2": lambda: dense(keras2),
}


def calling(model):
    return lambda x: model(x)


def untracked(k, **models):
    """An archive with an endpoint for each model. Only `_all_variables` holds their weights."""
    archive = k.export.ExportArchive()
    for name, model in models.items():
        archive.add_endpoint(name, calling(model), [X])
    return archive


def with_traced_endpoint(path):
    model, archive = dense(), keras.export.ExportArchive()
    endpoint = tf.function(lambda x: model(x))
    endpoint.get_concrete_function(X)
    archive.add_endpoint("serve", endpoint)
    archive.write_out(path)


def inside_a_module(path):
    archive = untracked(keras2, serve=dense(keras2))
    with tfe.mode("off"):
        archive.write_out(f"{path}.inner")
    outer = tf.Module()
    outer.parts = {"inner": [archive]}
    tfe.save(outer, path)


EXPORTS = {
    **{name: lambda path, build=build: build().export(path) for name, build in MODELS.items()},
    "endpoints": lambda path: untracked(keras, z=dense(), a=functional(normalized)).write_out(path),
    "keras2_archive": lambda path: untracked(keras2, serve=dense(keras2)).write_out(path),
    "traced_endpoint": with_traced_endpoint,
    "inside_a_module": inside_a_module,
}


def export_all(out, seed):
    """The seed scatters memory addresses, even where the system does not."""
    rng = random.Random(seed)
    clutter = [tf.Variable(0) for _ in range(200)]
    tfe.install()
    for name, export in EXPORTS.items():
        for _ in range(10):
            clutter.pop(rng.randrange(len(clutter)))
        export(str(out / name))


if __name__ == "__main__":
    export_all(Path(sys.argv[1]), sys.argv[2])
