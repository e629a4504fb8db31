"""Exports the zoo, and more models that TensorFlow names by chance, as one of two builds.

`python -m tests.publishing.builds FOLDER SIDE [NAME...]`. Side 1 does other work first and exports
in the opposite order, so that every counter in the process has another value.
"""

import contextlib
import functools
import gc
import io
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import zoo
from tests.pairs import kit
from tests.zoo import graphs, layers, modules

v1 = tf.compat.v1
MODELS = dict(zoo.MODELS)


def model(export):
    MODELS[export.__name__] = export
    return export


def loaded(name, path):
    MODELS[name](f"{path}.source/inner")
    return tf.saved_model.load(f"{path}.source/inner")


@model
def with_debug_info(path):
    m, scale = kit.module(w=2.0), tf.constant([1.0, 2.0])
    options = tf.saved_model.SaveOptions(save_debug_info=True)
    kit.serve(
        m, lambda x: tf.cond(x[0, 0] > 0, lambda: x * m.w, lambda: x * scale), path, options=options
    )


@model
def with_aliases(path):
    m = kit.module(w=2.0)
    inner = modules.traced(lambda x: x * m.w)
    options = tf.saved_model.SaveOptions(function_aliases={"inner": inner})
    kit.serve(m, lambda x: inner(x) + 1, path, options=options)


@model
def gradient_through_calls(path):
    m = kit.module(w=[1.0, 2.0])

    @tf.function
    def inner(x):
        for _ in tf.range(2):
            x = x * m.w if x[0, 0] > 0 else -x
        return x

    def f(x):
        with tf.GradientTape() as tape:
            y = inner(x)
        return tape.gradient(y, m.w)

    kit.serve(m, f, path)


@model
def table_saved_again(path):
    inner = loaded("table_from_file", path)
    tf.saved_model.save(inner, path, signatures=dict(inner.signatures))


@model
def reused_branch(path):
    m = kit.module(b=1.0)
    m.inner = loaded("branch", path)
    kit.serve(m, lambda x: m.inner.f(x) + m.b, path)


@model
def reused_v1_table(path):
    m = kit.module()
    m.inner = loaded("v1_table_from_file", path)
    kit.serve(m, lambda x: m.inner.signatures["serving_default"](x), path)


@model
def three_tables(path):
    m = kit.module()
    m.tables = [kit.table(["a"]), kit.table(["b", "a"]), kit.table(["c", "b", "a"])]
    kit.serve(m, lambda words: [table.lookup(words) for table in m.tables], path, kit.WORDS)


@model
def v1_old_loop(path):
    def build(x):
        w = v1.get_variable("w", [2], use_resource=False, initializer=v1.constant_initializer(2))
        step = lambda i, h: (i + 1, tf.cond(i > 0, lambda: h * w, lambda: h + w))  # noqa: E731
        return tf.while_loop(lambda i, _: i < 3, step, (0, x))[1]

    v1.disable_control_flow_v2()
    try:
        kit.v1_export(path, ("serve", build), ("other", build))
    finally:
        v1.enable_control_flow_v2()


@model
def v1_as_text(path):
    def build(x, _):
        words = kit.file_table(Path(f"{path}.source/words.txt"), ["2", "1"])
        return words.lookup(graphs.as_words(x)) * v1.Variable(3, dtype=tf.int64)

    graphs.exporter(build, as_text=True)(path)


@model
def v1_trained(path):
    def build(x):
        y = tf.function(lambda h: tf.tanh(h))(x) @ v1.Variable([[1.0], [2.0]])
        rows = tf.data.Dataset.from_tensor_slices(y).map(lambda row: row + 1).batch(9)
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y), v1.train.get_or_create_global_step())
        return rows.get_single_element()

    kit.v1_export(path, ("serve", build))


@model
def dataset_attribute(path):
    m = kit.module()
    m.rows = tf.data.Dataset.range(4).map(lambda i: tf.cast(i, tf.float32) * 2)
    kit.serve(m, lambda x: x + m.rows.reduce(0.0, lambda a, b: a + b), path)


@model
def mirrored(path):
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        m = kit.module(w=[1.0, 2.0], b=3.0)
    kit.serve(m, lambda x: x * m.w + m.b, path)


@model
def many_traces(path):
    m, offsets = kit.module(w=2.0), {name: tf.constant([float(len(name))]) for name in ("a", "bb")}
    m.any = tf.function(lambda x, key="a", **_: x * m.w + offsets[key])
    for key in offsets:
        m.any(tf.ones([1]), key=key, unused={"p": 1, "q": [2]})
    kit.serve(m, lambda x: {key: m.any(x, key) for key in offsets}, path)


def subclassed(k):
    class Residual(k.Model):
        def __init__(self):
            super().__init__()
            self.inner, self.noise = k.layers.Dense(2), k.layers.GaussianNoise(0.1)

        def call(self, x):
            return x + self.inner(self.noise(x))

    return layers.chain(k, (2,), Residual(), k.layers.Lambda(lambda x: x * 2))


def save_archive(line, path):
    k = layers.LINES[line]
    k.utils.set_random_seed(1)
    first, second = sequential(k), subclassed(k)
    archive = k.export.ExportArchive()
    for name, built in (("first", first), ("second", second)):
        archive.track(built)
        archive.add_endpoint(name, built.call, input_signature=[kit.X])
    archive.write_out(path)


def stacked(k):
    both = k.layers.Bidirectional(k.layers.LSTM(1, return_sequences=True))
    return layers.chain(k, (3, 2), both, k.layers.GRU(2))


def lookup_from_file(k, path):
    words = Path(f"{path}.source/words.txt")
    words.parent.mkdir(exist_ok=True)
    words.write_text("a\nb\n")
    lookup = k.layers.StringLookup(vocabulary=str(words), output_mode="multi_hot")
    return layers.chain(k, (1,), lookup, dtype="string")


def adapted(k):
    scale, lookup = k.layers.Normalization(), k.layers.IntegerLookup(output_mode="multi_hot")
    scale.adapt(np.arange(12, dtype="float32").reshape(3, 4))
    lookup.adapt(np.array([[1], [2], [2], [3], [3], [3]]))
    return layers.chain(k, (1,), lookup, scale, dtype="int64")


def sequential(k):
    steps = k.layers.Dense(3), k.layers.BatchNormalization(), k.layers.Dense(1)
    return k.Sequential([k.Input((2,), name="x"), *steps])


def save(line, build, path):
    k = layers.LINES[line]
    k.utils.set_random_seed(1)
    built = build(k, path) if build is lookup_from_file else build(k)
    if line == "keras2" or path.endswith(".keras"):
        built.save(path)
    else:
        built.export(path)


for line in layers.LINES:
    MODELS[f"{line}_archive"] = functools.partial(save_archive, line)
    for build in (stacked, adapted, sequential, subclassed, lookup_from_file):
        MODELS[f"{line}_{build.__name__}"] = functools.partial(save, line, build)
    for build in (layers.mlp, layers.text, layers.two_towers, layers.trained, stacked, sequential):
        MODELS[f"{line}_{build.__name__}.keras"] = functools.partial(save, line, build)


def export_all(folder, side, names):
    tfe.install()  # It puts the variables of a Keras archive in a fixed order.
    gc.freeze()  # `clear_session` collects garbage, and need not go through TensorFlow each time.
    names = names or list(MODELS)
    Path(folder).mkdir(parents=True, exist_ok=True)
    if side:
        kit.use_up_uids(13)
    for name in reversed(names) if side else names:
        for k in layers.LINES.values():
            k.backend.clear_session()  # Layer names count up, and they are the user's to fix.
        tf.random.set_seed(1)
        with contextlib.redirect_stdout(io.StringIO()):
            MODELS[name](str(Path(folder, name)))


if __name__ == "__main__":
    export_all(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
