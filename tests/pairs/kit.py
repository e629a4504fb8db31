"""What every pair needs: the registry and a few model builders."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

X = tf.TensorSpec([None, 2], tf.float32, name="x")
WORDS = tf.TensorSpec([None], tf.string, name="words")


@dataclass(frozen=True)
class Pair:
    """Two exports. `changed` parts must differ, `free` parts may, all others must not."""

    export: Callable[[int, str], None]
    changed: tuple[str, ...]
    free: tuple[str, ...]


PAIRS: dict[str, Pair] = {}


def pair(*changed, free=()):
    """Registers `export(side, path)`; each side (0, 1) runs in a process of its own."""

    def register(export):
        PAIRS[export.__name__] = Pair(export, changed, tuple(free))
        return export

    return register


def module(**values):
    m = tf.Module()
    for name, value in values.items():
        setattr(m, name, tf.Variable(value))
    return m


def serve(m, fn, path, spec=X, options=None):
    m.f = tf.function(fn, input_signature=[spec])
    tf.saved_model.save(m, path, signatures=m.f, options=options)


def nth_build(side, build):
    """Side 1 builds the model twice, as rerunning a notebook cell does."""
    return [build() for _ in range(side + 1)][-1]


def sharded(max_bytes):
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=max_bytes)
    return tf.saved_model.SaveOptions(experimental_sharding_callback=policy)


def use_up_uids(count=7):
    """Advances TensorFlow's name counters, as any earlier work in a process does."""
    for i in range(count):
        tf.function(lambda x, i=i: x + i)(tf.constant(1))


def table(words, default=-1):
    values = tf.range(len(words), dtype=tf.int64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words, values), default)


def file_table(vocab_path, words):
    vocab_path.parent.mkdir(parents=True, exist_ok=True)
    vocab_path.write_text("\n".join(words) + "\n")
    index = tf.lookup.TextFileIndex
    init = tf.lookup.TextFileInitializer(
        str(vocab_path), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    return tf.lookup.StaticHashTable(init, -1)


def fixed_weights(model, seed=0):
    """Gives a Keras model the same float weights however it was initialised."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        if "float" in str(weight.dtype):
            weight.assign(rng.uniform(0.1, 1, tuple(weight.shape)).astype("float32"))
    return model


def keras_export(model, path):
    with contextlib.redirect_stdout(io.StringIO()):
        fixed_weights(model).export(path)


def v1_export(path, *graphs, as_text=False):
    """Saves one MetaGraph for each `(tag, build)`; `build(x)` returns the output tensor."""
    v1 = tf.compat.v1
    builder = v1.saved_model.Builder(path)
    for i, (tag, build) in enumerate(graphs):
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 2])
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": build(x)})
            signatures = {"serving_default": signature}
            session.run(v1.global_variables_initializer())
            if i == 0:
                builder.add_meta_graph_and_variables(session, [tag], signatures)
            else:
                builder.add_meta_graph([tag], signatures)
    builder.save(as_text=as_text)
