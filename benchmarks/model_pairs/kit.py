"""The data, the trained models and the ways of saving them that the pairs are made from."""

import contextlib
import functools
import io
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

L = keras.layers
RANDOM = np.random.RandomState(0)
WORDS = [f"w{number}" for number in range(600)]


class Pair(NamedTuple):
    """A side is a Keras model, or a function that saves a model and returns its path."""

    old: object
    new: object
    rows: object  # A holdout: an array, or a tuple of them.
    witness: object = None  # Rows on which the two differ, if the holdout need not show it.
    signature: str = "serving_default"  # The one in which they differ.
    rounding: float = 1e-4  # What a sound pair may differ by, relative to its largest output.


def floats(values):
    return np.asarray(values, "float32")


def padded(values, padding=0):
    for row, length in enumerate(RANDOM.randint(2, values.shape[1] + 1, len(values))):
        values[row, length:] = padding
    return values


TABLE = floats(RANDOM.normal(size=(200, 8)))
POSITIVE = floats(RANDOM.uniform(size=(200, 8)))
AGES = floats(RANDOM.uniform(18, 90, (200, 1)))
IMAGES = floats(RANDOM.uniform(0, 255, (100, 12, 12, 3)))
SERIES = padded(floats(RANDOM.normal(size=(100, 12, 4))))
IDS = padded(RANDOM.randint(1, 5000, (100, 40)).astype("int32"))
TEXTS = np.array([[" ".join(RANDOM.choice(WORDS, 60)).title() + "!"] for _ in range(64)], object)
CATEGORIES = RANDOM.choice(WORDS, (200, 1)).astype(object)


def train(model, rows, steps=25):
    """Teaches it a rule. Eager steps are quicker than tracing `fit` for a model this small."""
    given = tf.nest.map_structure(tf.constant, list(rows) if isinstance(rows, tuple) else rows)
    first = np.asarray(rows[0] if isinstance(rows, tuple) else rows)
    values = first.reshape(len(first), -1)[:, 0]
    ranks = np.argsort(np.argsort(values)) / len(values)
    optimizer = keras.optimizers.Adam(0.03)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = 0
            for output in tf.nest.flatten(model(given, training=True)):
                width = output.shape[-1]
                target = np.eye(width)[(ranks * width).astype(int)] if width > 1 else ranks[:, None]
                loss += tf.reduce_mean((output - floats(target)) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    return model


def chain(shape, layers, dtype="float32"):
    layers = [layer for layer in layers if layer is not None]
    return keras.Sequential([keras.Input(shape, dtype=dtype, name="x"), *layers])


class Family:
    """Models that one function builds. Each variant has the weights of the trained default."""

    def __init__(self, build, rows, steps=6):
        self.build, self.rows, self._steps = build, rows, steps

    @functools.cached_property
    def _trained(self):
        keras.utils.set_random_seed(0)
        return train(self.build(), self.rows, self._steps)

    def __call__(self, edit=None, **settings):
        model, weights = self.build(**settings), self._trained.get_weights()
        if edit:
            edit(weights)
        model.set_weights(weights)
        return model

    def against(self, edit=None, witness=None, rounding=1e-4, **settings):
        return Pair(self(), self(edit, **settings), self.rows, witness, rounding=rounding)

    def saved_as(self, form, rounding=1e-4, **settings):
        return Pair(self(), form(self(**settings), self.rows), self.rows, rounding=rounding)


def _mlp(activation="relu", first=None, middle=None, last="softmax", dtype=None):
    hidden = L.Dense(64, activation, dtype=dtype, name="hidden")
    return chain((8,), [first, hidden, middle, L.Dense(3, last, name="y")])


def _cnn(scale=1 / 255, offset=0.0, padding="same", pool=L.MaxPooling2D, epsilon=1e-3, first=None):
    layers = [first, L.Rescaling(scale, offset), L.Conv2D(6, 3, padding=padding, activation="relu")]
    layers += [L.BatchNormalization(epsilon=epsilon, momentum=0.5), pool(2)]
    return chain((None, None, 3), [*layers, L.GlobalAveragePooling2D(), L.Dense(3, name="y")])


def _rnn(mask=0.0, length=None, **settings):
    masking = None if mask is None else L.Masking(mask)
    return chain((length, 4), [masking, L.GRU(6, **settings), L.Dense(2, name="y")])


def _bag(mask_zero=True, pool=L.GlobalAveragePooling1D):
    layers = [L.Embedding(5000, 4, mask_zero=mask_zero), pool(), L.Dense(2, name="y")]
    return chain((None,), layers, "int32")


def _text(length=250, words=WORDS, **settings):
    vectorize = L.TextVectorization(vocabulary=words, output_sequence_length=length, **settings)
    layers = [vectorize, L.Embedding(602, 4, mask_zero=True), L.GlobalAveragePooling1D()]
    return chain((1,), [*layers, L.Dense(2, name="y")], "string")


def _lookup(words=WORDS, salt=None):
    index = L.StringLookup(vocabulary=words) if salt is None else L.Hashing(601, salt=salt)
    return chain((1,), [index, L.Embedding(601, 4), L.Flatten(), L.Dense(2, name="y")], "string")


def _buckets(last=65.0):
    layers = [L.Discretization([25.0, 45.0, last]), L.Embedding(4, 3), L.Flatten()]
    return chain((1,), [*layers, L.Dense(1, name="y")])


def _towers(inputs="ab", outputs="pq", joined="ab"):
    given = {name: keras.Input((4,), name=name) for name in "ab"}
    hidden = L.Dense(8, "tanh")(L.Concatenate()([given[name] for name in joined]))
    heads = {name: L.Dense(2, name=name)(hidden) for name in "pq"}
    model = keras.Model([given[name] for name in inputs], [heads[name] for name in outputs])
    if outputs != "pq":  # Keras lists the weights in the order of the outputs.
        model.set_weights = functools.partial(_set_with_heads_swapped, model)
    return model


def _set_with_heads_swapped(model, weights):
    keras.Model.set_weights(model, [*weights[:2], *weights[4:], *weights[2:4]])


def _attention(causal=True):
    x = keras.Input((12, 4), name="x")
    attended = L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=causal)
    pooled = L.GlobalAveragePooling1D()(L.LayerNormalization()(x + attended))
    return keras.Model(x, L.Dense(2, name="y")(pooled))


mlp = Family(_mlp, TABLE, 25)
cnn = Family(_cnn, IMAGES)
rnn = Family(_rnn, SERIES, 3)
bag = Family(_bag, IDS)
text = Family(_text, TEXTS)
lookup = Family(_lookup, CATEGORIES)
buckets = Family(_buckets, AGES)
towers = Family(_towers, (TABLE[:, :4], TABLE[:, 4:]))
attention = Family(_attention, SERIES, 3)


def h5(model, _rows=None):
    def save(path):
        model.save(f"{path}.h5")
        return f"{path}.h5"

    return save


def export(model, _rows=None):
    def save(path):
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(str(path))
        return str(path)

    return save


def lite(model, rows, precision="float32"):
    def save(path):
        converter = tf.lite.TFLiteConverter.from_saved_model(
            export(model)(path), ["serving_default"]
        )
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = lambda: ([row[None]] for row in rows)
        with open(f"{path}.tflite", "wb") as file:
            file.write(converter.convert())
        return f"{path}.tflite"

    return save


def lite_at(precision):
    return functools.partial(lite, precision=precision)


def quantized(model):
    with contextlib.redirect_stdout(io.StringIO()):
        model.quantize("int8")
    return model


def served(*functions, shape=(None, 8), **options):
    """A SavedModel. Each function gets its input and the trained network, and is a signature."""

    def save(path):
        module = tf.Module()
        module.weights = [tf.Variable(weight) for weight in mlp().get_weights()]

        def network(x):
            kernel, bias, last_kernel, last_bias = module.weights
            return tf.nn.relu(x @ kernel + bias) @ last_kernel + last_bias

        signatures = {}
        for key, function in zip(("serving_default", "other"), functions, strict=False):
            traced = tf.function(_bound(function, network), autograph=False, **options)
            signatures[key] = traced.get_concrete_function(tf.TensorSpec(shape, name="x"))
        tf.saved_model.save(module, str(path), signatures)
        return str(path)

    return save


def _bound(function, network):
    return lambda x: function(x, network)


def functions(old, new, rows=TABLE, witness=None):
    shape = (None, *rows.shape[1:])
    return Pair(served(old, shape=shape), served(new, shape=shape), rows, witness)


def plain(x, network):
    return network(x)


def scaled(index, factor, rows=...):
    """An edit of one weight."""

    def edit(weights):
        weights[index][rows] *= factor

    return edit


def swapped(items, first, second):
    result = list(items)
    result[first], result[second] = result[second], result[first]
    return result
