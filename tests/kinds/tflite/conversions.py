"""Converts varied models: `python -m tests.kinds.tflite.conversions OUT [--after-others]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

keras = tf.keras
layers = keras.layers
FLEX = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]


def stack(shape, *parts):
    model = keras.Sequential([keras.Input(shape, batch_size=1, name="x"), *parts])
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.1, 1, w.shape) for w in model.get_weights()])
    return tf.lite.TFLiteConverter.from_keras_model(model)


def traced(function, dtype=tf.float32, **held):
    module = tf.Module()
    module.held = held
    module.call = tf.function(function, input_signature=[tf.TensorSpec([4], dtype, "x")])
    folder = tempfile.TemporaryDirectory()
    tf.saved_model.save(module, folder.name, module.call)
    converter = tf.lite.TFLiteConverter.from_saved_model(folder.name)
    converter.folder = folder  # It lasts as long as the converter.
    return converter


def dense():
    return stack([32], layers.Dense(32, "relu"), layers.Dense(2))


def convolution():
    parts = layers.Conv2D(2, 3), layers.BatchNormalization(), layers.DepthwiseConv2D(2)
    return stack([6, 6, 1], *parts, layers.Flatten(), layers.Dense(2, "softmax"))


def optimized(converter, types=(), calibration=None):
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = types
    if calibration:
        rows = np.random.default_rng(0).uniform(-1, 1, (8, 1, *calibration)).astype("float32")
        converter.representative_dataset = lambda: ([row] for row in rows)
    return converter


def with_flex(converter):
    converter.target_spec.supported_ops = FLEX
    return converter


def loop(x):
    return tf.while_loop(lambda v: tf.reduce_sum(v) < 100, lambda v: [tf.abs(v) * 2 + 1], [x])[0]


def branch(x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(x), lambda: x * 3)


def variable():
    total = tf.Variable(tf.zeros(4), name=layers.Dense(4).name)  # The name has a counter in it.
    return traced(lambda x: total.assign_add(x) + 1, total=total)


def table():
    words = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64))
    lookup = tf.lookup.StaticHashTable(words, -1)
    return traced(lambda x: lookup.lookup(x), tf.string, lookup=lookup)


def outside():
    converter = dense()
    converter._experimental_use_buffer_offset = True
    return converter


CONVERSIONS = {
    "dense": dense,
    "float16": lambda: optimized(dense(), [tf.float16]),
    "dynamic": lambda: optimized(dense()),
    "int8": lambda: optimized(convolution(), calibration=(6, 6, 1)),
    "convolution": convolution,
    "lstm": lambda: with_flex(stack([3, 2], layers.LSTM(2))),
    "embedding": lambda: stack([4], layers.Embedding(5, 4), layers.LayerNormalization()),
    "loop": lambda: traced(loop),
    "branch": lambda: traced(branch),
    "variable": variable,
    "table": table,
    "flex": lambda: with_flex(traced(lambda x: tf.math.erf(tf.roll(x, 1, 0)))),
    "flex_reader": lambda: with_flex(traced(lambda x: tf.io.read_file(x[0]), tf.string)),
    "outside": outside,
}


def main(out, *flags):
    for name in reversed(CONVERSIONS) if flags else CONVERSIONS:
        if flags:
            CONVERSIONS[name]()
        Path(out, f"{name}.tflite").write_bytes(CONVERSIONS[name]().convert())


if __name__ == "__main__":
    main(*sys.argv[1:])
