"""Models made of TF1 graphs."""

from pathlib import Path

import tensorflow as tf

from tests.pairs.kit import file_table, table

v1 = tf.compat.v1
MODELS = {}


def exporter(build, as_text=False):
    """`build(x, path)` returns the output tensor."""

    def export(path):
        with tf.Graph().as_default(), v1.Session() as session:
            v1.set_random_seed(1)
            x = v1.placeholder(tf.float32, [None, 2], name="x")
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": build(x, path)})
            session.run(v1.global_variables_initializer())
            builder = v1.saved_model.Builder(path)
            builder.add_meta_graph_and_variables(
                session,
                ["serve"],
                {"serving_default": signature},
                assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
                main_op=v1.tables_initializer(),
            )
            builder.save(as_text)

    export.__name__ = build.__name__
    return export


def model(build):
    MODELS[build.__name__] = exporter(build)
    return build


def as_words(x):
    return tf.as_string(tf.cast(x, tf.int32))


@model
def v1_dense(x, path):
    w = v1.get_variable("w", [2, 3], use_resource=True)
    return tf.nn.softmax(x @ w + v1.get_variable("b", [3], use_resource=True))


@model
def v1_branch(x, path):
    w = v1.get_variable("w", [2], use_resource=True)
    return tf.cond(tf.reduce_sum(x) > 0, lambda: x * w, lambda: -x)


@model
def v1_table(x, path):
    return table(["1", "2"]).lookup(as_words(x))


@model
def v1_table_from_file(x, path):
    return file_table(Path(f"{path}.source") / "numbers.txt", ["2", "1"]).lookup(as_words(x))
