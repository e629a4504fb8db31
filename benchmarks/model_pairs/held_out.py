"""Pairs that were written after `diff --run` was finished. Do not tune to them."""

import keras
import numpy as np
import tensorflow as tf

from benchmarks.model_pairs import kit
from benchmarks.model_pairs.kit import Family, L, Pair, chain, export, functions, lite, lite_at

PEOPLE = kit.floats(kit.RANDOM.normal([40, 50_000, 2015], [12, 20_000, 5], (200, 3)))
CODES = kit.RANDOM.choice(np.arange(10_000, 10_400), (200, 1)).astype("int64")
COUNTS = kit.floats(kit.RANDOM.poisson(30, (200, 8)))


def _people(year=2015.0):
    normalize = L.Normalization(mean=[40.0, 50_000.0, year], variance=[144.0, 4e8, 25.0])
    return chain((3,), [normalize, L.Dense(16, "tanh"), L.Dense(1, "sigmoid", name="y")])


def _codes(last=10_399):
    lookup = L.IntegerLookup(vocabulary=[*range(10_000, 10_399), last])
    return chain((1,), [lookup, L.Embedding(401, 3), L.Flatten(), L.Dense(2, name="y")], "int64")


def _resizing(interpolation="bilinear"):
    layers = [L.Resizing(8, 8, interpolation), L.Rescaling(1 / 255), L.SeparableConv2D(4, 3)]
    return chain((None, None, 3), [*layers, L.Flatten(), L.Dense(3, "softmax", name="y")])


def _sequence(dilation=1, dtype=None):
    convolution = L.Conv1D(6, 3, padding="causal", dilation_rate=dilation, dtype=dtype)
    return chain((None, 4), [convolution, L.Bidirectional(L.LSTM(3)), L.Dense(2, name="y")])


def _capped(cap=900.0):
    x = keras.Input((8,), name="x")
    return keras.Model(x, L.Dense(2, name="y")(keras.ops.log1p(keras.ops.clip(x * 20, 0, cap))))


people, codes = Family(_people, PEOPLE, 15), Family(_codes, CODES)
resizing, sequence = Family(_resizing, kit.IMAGES), Family(_sequence, kit.SERIES, 2)
capped = Family(_capped, COUNTS)

DIFFERING = {
    "mean of a year moved": lambda: people.against(year=2016.0),
    "one integer code replaced": lambda: codes.against(last=10_500, witness=np.array([[10_399]])),
    "interpolation": lambda: resizing.against(interpolation="nearest"),
    "dilation": lambda: sequence.against(dilation=2),
    "clip moved, in TFLite": lambda: capped.saved_as(lite, cap=700.0),
    "round to floor": lambda: functions(lambda x, f: f(tf.round(x)), lambda x, f: f(tf.floor(x))),
    "statistics of the batch": lambda: functions(
        lambda x, f: f(x), lambda x, f: f(x - tf.reduce_mean(x, 0))
    ),
}

SOUND = {
    "normalized table to TFLite": lambda: people.saved_as(lite),
    "normalized table to float16": lambda: people.saved_as(lite_at("float16"), 0.05),
    "integer lookup, exported": lambda: codes.saved_as(export),
    "resizing to TFLite": lambda: resizing.saved_as(lite),
    "convolution in mixed float16": lambda: sequence.against(dtype="mixed_float16", rounding=0.01),
    "clip and logarithm, exported": lambda: Pair(capped(), export(capped()), COUNTS),
}
