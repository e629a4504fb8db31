"""The pairs that `diff --run` was developed against."""

import numpy as np
import tensorflow as tf

from benchmarks.model_pairs import kit
from benchmarks.model_pairs.kit import (
    IDS,
    TABLE,
    WORDS,
    L,
    Pair,
    attention,
    bag,
    buckets,
    cnn,
    export,
    functions,
    h5,
    lite,
    lite_at,
    lookup,
    mlp,
    plain,
    rnn,
    scaled,
    served,
    swapped,
    text,
    towers,
)

WITH_NANS = np.where(kit.RANDOM.uniform(size=TABLE.shape) < 0.05, np.nan, TABLE).astype("float32")
WITH_ZEROS = np.where(kit.RANDOM.uniform(size=TABLE.shape) < 0.2, 0, kit.POSITIVE).astype("float32")
WITH_SENTINEL = np.concatenate([TABLE[:199], np.full((1, 8), 999999, "float32")])
PRICES = kit.POSITIVE * 50_000
RARE_ID = np.full((1, 3), 4321, "int32")


def masked(logits, x, mask=-1e9):
    return logits + tf.where(x[:, :3] > 0, mask, 0.0)


def with_price(x, scores):
    return tf.concat([1e6 * (2 + tf.tanh(x[:, :1])), scores], 1)


def imputed(x, value=0.0):
    return tf.where(tf.math.is_nan(x), value, x)


def permute_units(weights):
    order = kit.RANDOM.permutation(64)
    weights[:3] = weights[0][:, order], weights[1][order], weights[2][order]


def swap_classes(weights):
    weights[2:] = weights[2][:, [1, 0, 2]], weights[3][[1, 0, 2]]


def swap_rows(weights):
    weights[0][[8, 501]] = weights[0][[501, 8]]


def flip_channels(weights):
    weights[0] = weights[0][:, :, ::-1]


def miscalibrated(factor):
    return Pair(mlp(), lite(mlp(), TABLE * factor, "int8"), TABLE)


def exports(family, edit=None, witness=None, **settings):
    return Pair(export(family()), export(family(edit, **settings)), family.rows, witness)


def second_signature(old, new):
    return Pair(served(plain, old), served(plain, new), TABLE, signature="other")


def twice(family, form):
    return Pair(form(family(), family.rows), form(family(), family.rows), family.rows)


DIFFERING = {
    "ReLU to ReLU6": lambda: mlp.against(activation="relu6", witness=TABLE * 20),
    "ReLU to leaky ReLU": lambda: mlp.against(activation="leaky_relu"),
    "ReLU to GELU": lambda: mlp.against(activation="gelu"),
    "softmax lost": lambda: mlp.against(last=None),
    "softmax to sigmoid": lambda: mlp.against(last="sigmoid"),
    "inputs rescaled": lambda: mlp.against(first=L.Rescaling(1.1)),
    "unit norm added": lambda: mlp.against(first=L.UnitNormalization()),
    "bias lost": lambda: mlp.against(scaled(1, 0)),
    "one feature lost": lambda: mlp.against(scaled(0, 0, 5)),
    "NaN in the head": lambda: mlp.against(scaled(3, np.nan)),
    "classes swapped": lambda: mlp.against(swap_classes),
    "pixel scale": lambda: cnn.against(scale=1 / 127.5),
    "pixel offset": lambda: cnn.against(offset=-0.5),
    "padding": lambda: cnn.against(padding="valid"),
    "pooling": lambda: cnn.against(pool=L.AveragePooling2D),
    "epsilon": lambda: cnn.against(epsilon=0.1),
    "RGB to BGR": lambda: cnn.against(flip_channels),
    "moving mean lost": lambda: cnn.against(scaled(4, 0)),
    "crop added": lambda: cnn.against(first=L.Cropping2D(1)),
    "pixels clipped": lambda: cnn.against(first=L.ReLU(127.0)),
    "Masking lost": lambda: rnn.against(mask=None),
    "mask value": lambda: rnn.against(mask=-1.0),
    "backwards": lambda: rnn.against(go_backwards=True),
    "recurrent activation": lambda: rnn.against(recurrent_activation="hard_sigmoid"),
    "mask_zero lost": lambda: bag.against(mask_zero=False),
    "embedding row": lambda: bag.against(scaled(0, -3, 4321), RARE_ID),
    "embedding row, exported": lambda: exports(bag, scaled(0, -3, 4321), RARE_ID),
    "embedding row, to HDF5": lambda: Pair(bag(), h5(bag(scaled(0, -3, IDS[0, 0]))), IDS),
    "text cut to 25": lambda: text.against(length=25),
    "text cut to 25, exported": lambda: exports(text, length=25),
    "lowercasing lost": lambda: text.against(standardize="strip_punctuation"),
    "punctuation kept": lambda: text.against(standardize="lower"),
    "two words swapped": lambda: text.against(words=swapped(WORDS, 7, 500)),
    "category renamed": lambda: lookup.against(
        words=[*WORDS[:-1], "other"], witness=np.array([WORDS[-1:]], object)
    ),
    "row of a category": lambda: lookup.against(
        scaled(0, -3, 501), np.array([[WORDS[500]]], object)
    ),
    "lookup to hashing": lambda: lookup.against(salt=1),
    "boundary 65 to 60": lambda: buckets.against(last=60.0),
    "boundary 65 to 64.5, exported": lambda: exports(
        buckets, witness=kit.floats([[64.7]]), last=64.5
    ),
    "inputs listed in another order": lambda: towers.against(inputs="ba"),
    "outputs listed in another order": lambda: towers.against(outputs="qp"),
    "inputs joined in another order": lambda: towers.against(joined="ba"),
    "outputs exported in another order": lambda: towers.saved_as(export, outputs="qp"),
    "causal mask lost": lambda: attention.against(causal=False),
    "mask of -1e9": lambda: functions(lambda x, f: masked(f(x), x), lambda x, f: masked(f(-x), x)),
    "mask of -1e4, small change": lambda: functions(
        lambda x, f: masked(f(x), x, -1e4), lambda x, f: masked(f(x) * 1.02, x, -1e4)
    ),
    "sentinel": lambda: functions(plain, lambda x, f: f(x) + 0.1, WITH_SENTINEL, TABLE),
    "large column": lambda: functions(
        lambda x, f: with_price(x, tf.sigmoid(f(x))), lambda x, f: with_price(x, tf.sigmoid(-f(x)))
    ),
    "batch of one": lambda: functions(plain, lambda x, f: tf.squeeze(f(x)), witness=TABLE[:1]),
    "NaNs not filled": lambda: functions(lambda x, f: f(imputed(x)), plain, WITH_NANS),
    "NaNs filled otherwise": lambda: functions(
        lambda x, f: f(imputed(x)), lambda x, f: f(imputed(x, -1.0)), WITH_NANS
    ),
    "zeros not handled": lambda: functions(
        lambda x, f: f(tf.math.divide_no_nan(1.0, x)), lambda x, f: f(1 / x), WITH_ZEROS
    ),
    "cap moved": lambda: functions(
        lambda x, f: f(tf.minimum(x, 40_000.0) / 1e4),
        lambda x, f: f(tf.minimum(x, 30_000.0) / 1e4),
        PRICES,
    ),
    "more than, or at least": lambda: functions(
        lambda x, f: f(tf.cast(x > 18, "float32")),
        lambda x, f: f(tf.cast(x >= 18, "float32")),
        np.round(kit.POSITIVE * 40),
    ),
    "threshold of a decision": lambda: functions(
        lambda x, f: tf.nn.softmax(f(x)) > 0.5,
        lambda x, f: tf.nn.softmax(f(x)) > 0.7,
        witness=TABLE / 10,
    ),
    "second signature": lambda: second_signature(lambda x, f: f(2 * x), lambda x, f: f(3 * x)),
    "int8, range too narrow": lambda: miscalibrated(0.05),
    "int8, range too wide": lambda: miscalibrated(255),
    "int8 of other weights": lambda: Pair(mlp(), lite(mlp(swap_classes), TABLE, "int8"), TABLE),
    "float16 of other weights": lambda: Pair(
        mlp(), lite(mlp(scaled(0, 0, 0)), TABLE, "float16"), TABLE
    ),
    "TFLite with ReLU6": lambda: Pair(mlp(), lite(mlp(activation="relu6"), TABLE), TABLE * 10),
    "Keras int8 of other weights": lambda: Pair(mlp(), kit.quantized(mlp(swap_classes)), TABLE),
}

SOUND = {
    "dropout added": lambda: mlp.against(middle=L.Dropout(0.5)),
    "dropout rate": lambda: Pair(mlp(middle=L.Dropout(0.1)), mlp(middle=L.Dropout(0.5)), TABLE),
    "noise for training": lambda: mlp.against(first=L.GaussianNoise(0.1)),
    "activation as a layer": lambda: mlp.against(activation=None, middle=L.ReLU()),
    "units permuted": lambda: mlp.against(permute_units),
    "mixed float16": lambda: mlp.against(dtype="mixed_float16", rounding=0.01),
    "mixed bfloat16": lambda: mlp.against(dtype="mixed_bfloat16", rounding=0.1),
    "mixed float16, exported": lambda: exports(mlp, dtype="mixed_float16")._replace(rounding=0.01),
    "Keras int8": lambda: Pair(mlp(), kit.quantized(mlp()), TABLE, rounding=0.1),
    "augmentation added": lambda: cnn.against(first=L.RandomFlip()),
    "GRU implementation": lambda: rnn.against(implementation=1),
    "vocabulary reordered with its table": lambda: lookup.against(
        swap_rows, words=swapped(WORDS, 7, 500)
    ),
    "division as a product": lambda: functions(lambda x, f: f(x / 3), lambda x, f: f(x * (1 / 3))),
    "softmax by hand": lambda: functions(
        lambda x, f: tf.nn.softmax(f(x)), lambda x, f: tf.exp(tf.nn.log_softmax(f(x)))
    ),
    "log-softmax by hand": lambda: functions(
        lambda x, f: tf.nn.log_softmax(f(x)),
        lambda x, f: f(x) - tf.reduce_logsumexp(f(x), 1, keepdims=True),
    ),
    "mask, rewritten": lambda: functions(
        lambda x, f: masked(f(x), x), lambda x, f: masked(f(x * 3 / 3), x)
    ),
    "large column, rewritten": lambda: functions(
        lambda x, f: with_price(x, f(x)), lambda x, f: with_price(x * 3 / 3, f(x * 3 / 3))
    ),
    "sentinel, rewritten": lambda: functions(plain, lambda x, f: f(x * 3 / 3), WITH_SENTINEL),
    "NaNs filled, rewritten": lambda: functions(
        lambda x, f: f(imputed(x)), lambda x, f: f(tf.where(x == x, x, 0.0)), WITH_NANS
    ),
    "XLA": lambda: Pair(served(plain), served(plain, jit_compile=True), TABLE),
    "two signatures": lambda: second_signature(lambda x, f: f(2 * x), lambda x, f: f(x + x)),
    "MLP to float16": lambda: mlp.saved_as(lite_at("float16"), 0.01),
    "CNN to float16": lambda: cnn.saved_as(lite_at("float16"), 0.01),
    "embedding to float16": lambda: Pair(
        bag(mask_zero=False), lite(bag(mask_zero=False), IDS, "float16"), IDS, rounding=0.01
    ),
    "MLP to int8": lambda: mlp.saved_as(lite_at("int8"), 0.15),
    "CNN to int8": lambda: cnn.saved_as(lite_at("int8"), 0.15),
    "embedding to dynamic range": lambda: Pair(
        bag(mask_zero=False), lite(bag(mask_zero=False), IDS, "dynamic"), IDS, rounding=0.1
    ),
    "int8, converted twice": lambda: twice(mlp, lite_at("int8")),
    "text, exported twice": lambda: twice(text, export),
}
for name in ("mlp", "cnn", "rnn", "bag", "text", "lookup", "buckets", "towers", "attention"):
    SOUND[f"{name}, exported"] = lambda name=name: getattr(kit, name).saved_as(export)
for name in ("mlp", "cnn", "rnn", "bag", "towers"):
    SOUND[f"{name}, rebuilt"] = lambda name=name: getattr(kit, name).against()
for name in ("mlp", "cnn", "bag", "towers"):
    SOUND[f"{name} to HDF5"] = lambda name=name: getattr(kit, name).saved_as(h5)
for name in ("mlp", "cnn", "towers", "attention"):
    SOUND[f"{name} to TFLite"] = lambda name=name: getattr(kit, name).saved_as(lite)
