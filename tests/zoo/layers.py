"""Keras models, each in the Keras lines that are installed."""

import contextlib
import functools
import io

import keras
import numpy as np

from tests.pairs.kit import fixed_weights


def _lines():
    if keras.__version__.startswith("2."):
        return {"keras2": keras}
    try:
        import tf_keras
    except ImportError:
        return {"keras3": keras}
    return {"keras2": tf_keras, "keras3": keras}


def chain(k, shape, *layers, dtype="float32"):
    h = x = k.Input(shape, name="x", dtype=dtype)
    for layer in layers:
        h = layer(h)
    return k.Model(x, k.layers.Dense(2, name="y")(h))


def mlp(k):
    return chain(k, (4,), k.layers.Dense(3, activation="relu"), k.layers.Dropout(0.5, seed=1))


def convnet(k):
    layers = k.layers
    steps = layers.Conv2D(2, 3), layers.BatchNormalization(), layers.GlobalAveragePooling2D()
    return chain(k, (5, 5, 1), *steps)


def lstm(k):
    return chain(k, (3, 2), k.layers.LSTM(2))


def gru(k):
    return chain(k, (3, 2), k.layers.GRU(2))


def attention(k):
    x = k.Input((3, 4), name="x")
    h = k.layers.LayerNormalization()(k.layers.MultiHeadAttention(2, 2)(x, x))
    return k.Model(x, k.layers.Dense(2, name="y")(h))


def text(k):
    words = k.layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=3)
    steps = words, k.layers.Embedding(4, 2), k.layers.GlobalAveragePooling1D()
    return chain(k, (1,), *steps, dtype="string")


def two_towers(k):
    a, b = k.Input((2,), name="a"), k.Input((2,), name="b")
    shared = k.layers.Dense(2)
    return k.Model([a, b], k.layers.Dot(1, name="y")([shared(a), shared(b)]))


def tabular(k):
    """Tables with two types of key, as any `FeatureSpace` has."""
    word, number = (
        k.Input((1,), name="word", dtype="string"),
        k.Input((1,), name="n", dtype="int64"),
    )
    age = k.Input((1,), name="age")
    features = [
        k.layers.StringLookup(vocabulary=["u", "v"], output_mode="one_hot")(word),
        k.layers.IntegerLookup(vocabulary=[1, 2], output_mode="one_hot")(number),
        k.layers.Discretization([0.0, 0.5])(age),
    ]
    features = [k.layers.Flatten(dtype="float32")(k.layers.Rescaling(1.0)(f)) for f in features]
    return k.Model(
        [word, number, age], k.layers.Dense(2, name="y")(k.layers.Concatenate()(features))
    )


def trained(k):
    model = chain(k, (2,))
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(np.ones((1, 2), "float32"), np.zeros((1, 2), "float32"))
    return model


def export(line, build, path):
    k = LINES[line]
    k.utils.set_random_seed(1)
    model = fixed_weights(build(k))
    if line == "keras2":
        model.save(path, save_format="tf")
    else:
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(path)


LINES = _lines()
_BUILDS = {
    "keras2": (mlp, convnet, lstm, attention, text, two_towers, tabular, trained),
    "keras3": (mlp, convnet, lstm, gru, attention, text, two_towers, tabular),
}
MODELS = {
    f"{line}_{build.__name__}": functools.partial(export, line, build)
    for line in LINES
    for build in _BUILDS[line]
}
