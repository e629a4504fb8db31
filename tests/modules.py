"""Small `tf.Module` models whose source gives the same ops in every supported TensorFlow.

Usage: python -m tests.modules OUT     Saves and records each of them under OUT.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import tf_fingerprint_ext as tfe

X = tf.TensorSpec([None, 2], tf.float32, name="x")


def affine(activation=tf.nn.relu, w=(1.0, 2.0)):
    module = tf.Module()
    module.w, module.b = tf.Variable(w), tf.Variable(0.5)
    module.f = tf.function(lambda x: activation(x * module.w + module.b), input_signature=[X])
    return module


def lookup(folder):
    vocabulary = Path(folder) / "vocab.txt"
    vocabulary.write_bytes(b"cat\ndog\nbird\n")
    index = tf.lookup.TextFileIndex
    source = tf.lookup.TextFileInitializer(
        str(vocabulary), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(source, 0)
    module.scores = tf.Variable([0.25, 0.5, 0.75])
    module.f = tf.function(
        lambda words: tf.gather(module.scores, module.table.lookup(words)),
        input_signature=[tf.TensorSpec([None], tf.string, name="words")],
    )
    return module


class Busy(tf.Module):
    """Control flow, a custom gradient, tf.data, an assertion, a seeded draw and a mutable table."""

    def __init__(self):
        super().__init__()
        self.calls = tf.Variable(0, trainable=False)
        self.parts = [tf.Variable([1.0, 2.0]), {"label": tf.Variable("busy")}]
        self.table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, -1.0)
        self.table.insert([1], [7.0])
        self.mean = tf.constant([0.5, 0.25])

    @tf.function(input_signature=[X])
    def f(self, x):
        @tf.custom_gradient
        def damped(v):
            return tf.identity(v), lambda dy: dy * v

        tf.debugging.assert_non_negative(x)
        x = damped(x - self.mean)
        for _ in tf.range(2):
            x = x * self.parts[0] if tf.reduce_sum(x) > 0 else -x
        rows = tf.data.Dataset.from_tensor_slices(x).map(lambda row: row * 2)
        total = rows.reduce(tf.zeros([2]), lambda a, b: a + b)
        return {
            "total": total + self.table.lookup(self.calls.assign_add(1)),
            "noise": tf.random.uniform([], seed=3),
        }


def save(module, path, **options):
    return tfe.save(module, path, signatures=module.f, **options)


def save_v1(path, partitions=2, **options):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 2])
        partitioner = v1.fixed_size_partitioner(partitions, axis=1)
        w = v1.get_variable(
            "w", [2, 4], initializer=v1.zeros_initializer(), partitioner=partitioner
        )
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x @ w})
        for part, value in zip(
            w, np.split(np.arange(8.0).reshape(2, 4), partitions, 1), strict=True
        ):
            part.load(value, session)
        builder = v1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
        builder.save(**options)
    return path


def save_all(out):
    with tempfile.TemporaryDirectory() as folder:
        for name, module in (("affine", affine()), ("lookup", lookup(folder)), ("busy", Busy())):
            save(module, out / name)


if __name__ == "__main__":
    with tfe.mode("strict"):
        save_all(Path(sys.argv[1]))
