"""Pairs made from the kinds of model that people ship."""

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.distribute.sharded_variable import ShardedVariable

from tests.pairs.kit import (
    WORDS,
    X,
    fixed_weights,
    keras_export,
    module,
    nth_build,
    pair,
    serve,
    sharded,
    use_up_uids,
    v1_export,
)

v1 = tf.compat.v1
RAGGED = tf.RaggedTensorSpec([None, None], tf.float32)
SPARSE = tf.SparseTensorSpec([None, 2], tf.float32)


def keras2_save(model, path):
    model.save(path, save_format="tf")


# Attention.


def encoder(k, causal=False, epsilon=1e-3, norm_first=False, swap_heads=False):
    x = k.Input((6, 8), name="x")
    attention = k.layers.MultiHeadAttention(*((4, 2) if swap_heads else (2, 4)))
    norm = k.layers.LayerNormalization(epsilon=epsilon)
    h = norm(x) if norm_first else x
    h = k.layers.Add()([x, attention(h, h, use_causal_mask=causal)])
    h = h if norm_first else norm(h)
    return fixed_weights(k.Model(x, k.layers.Dense(3, name="y")(h)))


@pair()
def attention_second_build(side, path):
    keras_export(nth_build(side, lambda: encoder(keras)), path)


@pair()
def attention_saved_without_export_second_build(side, path):
    tf.saved_model.save(nth_build(side, lambda: encoder(keras)), path)


@pair()
def keras2_attention_second_build(side, path):
    keras2_save(nth_build(side, lambda: encoder(tf_keras)), path)


@pair("program")
def attention_causal_mask(side, path):
    keras_export(encoder(keras, causal=bool(side)), path)


@pair("program")
def attention_norm_epsilon(side, path):
    keras_export(encoder(keras, epsilon=(1e-3, 1e-1)[side]), path)


@pair("program", "objects", "weights")
def attention_norm_first(side, path):
    keras_export(encoder(keras, norm_first=bool(side)), path)


@pair("program", "objects", "weights")
def attention_heads(side, path):
    keras_export(encoder(keras, swap_heads=bool(side)), path)


# Preprocessing layers.


def text_model(k, vocabulary=("a", "b", "c"), standardize="lower"):
    words = k.Input((1,), dtype="string", name="words")
    vectorize = k.layers.TextVectorization(
        vocabulary=list(vocabulary), standardize=standardize, output_sequence_length=3
    )
    h = k.layers.GlobalAveragePooling1D()(k.layers.Embedding(5, 4)(vectorize(words)))
    return fixed_weights(k.Model(words, k.layers.Dense(2, name="y")(h)))


def preprocessing(k, layer, dtype="float32"):
    x = k.Input((2,), dtype=dtype, name="x")
    return k.Model(x, k.layers.Identity(name="y")(layer(x)))


@pair()
def text_vectorization_second_build(side, path):
    keras_export(nth_build(side, lambda: text_model(keras)), path)


@pair()
def keras2_text_vectorization_second_build(side, path):
    keras2_save(nth_build(side, lambda: text_model(tf_keras)), path)


@pair("program")
def text_vectorization_vocabulary(side, path):
    keras_export(text_model(keras, vocabulary=("abc", "cba")[side]), path)


@pair("program")
def keras2_text_vectorization_standardize(side, path):
    keras2_save(text_model(tf_keras, standardize=("lower", None)[side]), path)


@pair("program", "weights")
def keras2_normalization_adapted(side, path):
    layer = tf_keras.layers.Normalization()
    layer.adapt(np.float32([[1, 2], [3, 4 + side]]))
    keras2_save(preprocessing(tf_keras, layer), path)


@pair("program")
def discretization_boundaries(side, path):
    layer = keras.layers.Discretization(bin_boundaries=[(0.0, 5.0)[side], 9.0])
    keras_export(preprocessing(keras, layer), path)


@pair("program")
def hashing_salt(side, path):
    keras_export(preprocessing(keras, keras.layers.Hashing(1000, salt=7 + side), "string"), path)


@pair("program")
def rescaling_offset(side, path):
    keras_export(preprocessing(keras, keras.layers.Rescaling(1 / 127.5, offset=-side - 1.0)), path)


# Compiled models with optimizers.


def trained(optimizer, steps=1):
    x = tf_keras.Input((2,), name="x")
    hidden = tf_keras.layers.Dense(3, activation="tanh")(x)
    model = fixed_weights(tf_keras.Model(x, tf_keras.layers.Dense(1, name="y")(hidden)))
    model.compile(optimizer, "mse", metrics=["mae"])
    for _ in range(steps):
        model.train_on_batch(np.ones((1, 2), "float32"), np.zeros((1, 1), "float32"))
    return model


@pair()
def adam_second_build(side, path):
    keras2_save(nth_build(side, lambda: trained(tf_keras.optimizers.Adam())), path)


@pair()
def optimizer_slots_second_build(side, path):
    keras2_save(nth_build(side, lambda: trained(tf_keras.optimizers.legacy.Adam())), path)


@pair("weights")
def adam_one_more_step(side, path):
    keras2_save(trained(tf_keras.optimizers.Adam(), steps=1 + side), path)


@pair("weights")
def optimizer_slot_value(side, path):
    model = trained(tf_keras.optimizers.legacy.Adam())
    model.optimizer.get_slot(model.weights[1], "v").assign_add([0.0, 0.0, float(side)])
    keras2_save(model, path)


@pair("program", "objects", "weights")
def optimizer_left_out(side, path):
    model = trained(tf_keras.optimizers.legacy.SGD(momentum=0.9))
    model.save(path, save_format="tf", include_optimizer=not side)


@pair("program")
def training_step_rate(side, path):
    m = module(w=[1.0, 2.0])

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((x * m.w) ** 2)
        m.w.assign_sub((0.1, 0.01)[side] * tape.gradient(loss, m.w))
        return loss

    serve(m, step, path)


# Ragged, sparse and parsed inputs.


@pair()
def ragged_after_other_work(side, path):
    use_up_uids(side * 7)
    serve(module(), lambda x: tf.reduce_sum(x, axis=1), path, RAGGED)


@pair("program")
def ragged_reduction(side, path):
    serve(module(), lambda x: (tf.reduce_sum, tf.reduce_max)[side](x, axis=1), path, RAGGED)


@pair()
def sparse_after_other_work(side, path):
    use_up_uids(side * 7)
    m = module(w=[[1.0], [2.0]])
    serve(m, lambda x: tf.sparse.sparse_dense_matmul(x, m.w), path, SPARSE)


@pair("program")
def sparse_default_value(side, path):
    serve(module(), lambda x: tf.sparse.to_dense(x, default_value=-1.0 - side), path, SPARSE)


@pair("program")
def v1_sparse_signature(side, path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32, [None, 2])
        y = tf.SparseTensor(x.indices, x.values * (2.0, 3.0)[side], x.dense_shape)
        v1.saved_model.simple_save(session, path, {"x": x}, {"y": y})


@pair("program")
def example_default(side, path):
    features = {"age": tf.io.FixedLenFeature([], tf.float32, (18.0, 21.0)[side])}
    spec = tf.TensorSpec([None], tf.string, name="examples")
    serve(module(), lambda examples: tf.io.parse_example(examples, features), path, spec)


@pair("program", "signatures", "objects")
def batch_size_fixed(side, path):
    serve(module(), lambda x: x + 1, path, tf.TensorSpec([(None, 2)[side], 2], name="x"))


# Sharded variables.


def embedding(rows, path, last=0.0, options=None):
    values = np.arange(24, dtype="float32").reshape(12, 2)
    values[-1, -1] += last
    m = tf.Module()
    m.table = ShardedVariable([tf.Variable(part) for part in np.split(values, rows)])
    serve(m, lambda x: x + tf.nn.embedding_lookup(m.table, [11]), path, options=options)


@pair()
def sharded_variable_after_other_work(side, path):
    use_up_uids(side * 7)
    embedding(3, path)


@pair()
def sharded_variable_in_other_partitions(side, path):
    """TensorFlow exports a ShardedVariable as one variable."""
    embedding((2, 4)[side], path)


@pair("weights")
def sharded_variable_last_row(side, path):
    embedding(3, path, last=float(side))


@pair()
def sharded_strings(side, path):
    m = module(words=[f"word {i}" * (i % 5) for i in range(400)])
    serve(m, lambda words: words + m.words[-1], path, WORDS, sharded(1500) if side else None)


@pair("weights")
def v1_partitioned_variable(side, path):
    def build(x):
        w = v1.get_variable(
            "w",
            [2, 4],
            initializer=v1.constant_initializer(1.0 + side),
            partitioner=v1.fixed_size_partitioner(2, axis=1),
        )
        return x @ w

    v1_export(path, ("serve", build))


# Other things that real models do.


def recurrent(k, layer):
    x = k.Input((5, 3), name="x")
    return fixed_weights(k.Model(x, k.layers.Dense(2, name="y")(layer(x))))


@pair()
def keras2_bidirectional_gru_second_build(side, path):
    def build():
        return recurrent(tf_keras, tf_keras.layers.Bidirectional(tf_keras.layers.GRU(2)))

    keras2_save(nth_build(side, build), path)


@pair("program")
def gru_backwards(side, path):
    keras_export(recurrent(keras, keras.layers.GRU(2, go_backwards=bool(side), seed=1)), path)


@pair()
def compiled_with_xla_after_other_work(side, path):
    use_up_uids(side * 7)
    inner = tf.function(lambda x: tf.tanh(x) * 2, jit_compile=True)
    serve(module(), lambda x: inner(x) + 1, path)


@pair()
def mirrored_second_build(side, path):
    def build():
        with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
            return module(w=[1.0, 2.0])

    m = nth_build(side, build)
    serve(m, lambda x: x * m.w, path)


def scaled_gradient(pick):
    def f(x):
        a, b = tf.sin(x), tf.cos(x)

        @tf.custom_gradient
        def passed(v):
            return tf.identity(v), lambda dy: dy * pick(a, b)

        return passed(x) + a + b

    return f


@pair()
def gradient_capture_after_other_work(side, path):
    use_up_uids(side * 7)
    serve(module(), scaled_gradient(lambda a, b: a), path)


@pair("program")
def gradient_captures_another_tensor(side, path):
    serve(module(), scaled_gradient(lambda a, b: (a, b)[side]), path)


@pair("program")
def gradient_goes_to_the_other_input(side, path):
    """The gradient functions have one body; only their traces say where the None is."""

    @tf.custom_gradient
    def straight_through(a, b):
        return a + b, lambda dy: (None, dy) if side else (dy, None)

    serve(module(), lambda x: straight_through(x * 2, x * 3), path)


@pair()
def dataset_attribute_after_other_work(side, path):
    m = module()
    m.rows = nth_build(side, lambda: tf.data.Dataset.range(3).map(lambda i: i * 2))
    serve(m, lambda x: x + 1, path)


@pair()
def v1_loop_renamed(side, path):
    def build(x):
        v1.disable_control_flow_v2()
        try:
            body = (lambda i, h: i < 3), (lambda i, h: (i + 1, h * 2))
            return tf.while_loop(*body, (0, x), name=("loop", "decoder")[side])[1]
        finally:
            v1.enable_control_flow_v2()

    v1_export(path, ("serve", build))


@pair("objects", free=["program"])
def default_argument(side, path):
    m = module()
    m.f = tf.function(lambda x, scale=(2, 3)[side]: x * scale)
    for scale in (2, 3):
        m.f.get_concrete_function(X, scale)
    tf.saved_model.save(m, path)


@pair()
def loaded_backbone_after_other_work(side, path):
    inner = module(w=[1.0, 2.0])
    serve(inner, lambda x: x * inner.w, f"{path}.backbone")
    use_up_uids(side * 7)
    m = module(b=1.0)
    m.backbone = tf.saved_model.load(f"{path}.backbone")
    serve(m, lambda x: m.backbone.f(x) + m.b, path)
