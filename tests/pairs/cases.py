"""Small pairs, each aimed at one rule. Their relation is known from how they are built."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.checkpoint import saveable_compat

from tests.pairs.kit import (
    WORDS,
    X,
    file_table,
    fixed_weights,
    keras_export,
    module,
    nth_build,
    pair,
    serve,
    sharded,
    table,
    use_up_uids,
    v1_export,
)

v1 = tf.compat.v1


def mlp(k, activation="relu", names=(None, None)):
    x = k.Input((4,), name="x")
    hidden = k.layers.Dense(8, activation=activation, name=names[0])(x)
    return k.Model(x, k.layers.Dense(2, name="y")(hidden), name=names[1])


def convnet(k, epsilon=1e-3, padding="same"):
    x = k.Input((8, 8, 3), name="x")
    h = k.layers.Conv2D(4, 3, padding=padding)(x)
    h = k.layers.BatchNormalization(epsilon=epsilon)(h)
    h = k.layers.Dropout(0.1, seed=1)(k.layers.GlobalAveragePooling2D()(h))
    return k.Model(x, k.layers.Dense(2, name="y")(h))


def recurrent(k):
    x = k.Input((5, 3), name="x")
    return k.Model(x, k.layers.Dense(2, name="y")(k.layers.LSTM(4)(x)))


# The same model: every part must be equal.


@pair()
def variable_only(side, path):
    use_up_uids(side * 7)
    tf.saved_model.save(module(v=1.0), path)


@pair()
def saved_twice(side, path):
    m = module(w=[1.0, 2.0])
    m.f = tf.function(lambda x: x * m.w, input_signature=[X])
    for _ in range(side + 1):
        tf.saved_model.save(m, path, signatures=m.f)


@pair()
def python_function_renamed(side, path):
    def scale(x):
        return x * 3

    scale.__name__ = ("scale", "triple")[side]
    inner = tf.function(scale)
    serve(module(), lambda x: inner(x) + 1, path)


@pair()
def ops_renamed(side, path):
    def f(x):
        with tf.name_scope(("block", "stage_7")[side]):
            return tf.add(tf.square(x, name=("a", "z")[side]), x)

    serve(module(), f, path)


@pair()
def variable_display_name(side, path):
    m = tf.Module()
    m.w = tf.Variable([1.0, 2.0], name=("w", "scale_3")[side])
    serve(m, lambda x: x * m.w, path)


@pair()
def independent_statements_reordered(side, path):
    def f(x):
        if side:
            b, a = tf.cos(x), tf.sin(x)
        else:
            a, b = tf.sin(x), tf.cos(x)
        return a - b

    serve(module(), f, path)


@pair()
def control_flow_after_other_work(side, path):
    use_up_uids(side * 7)
    m = module(w=2.0)

    def f(x):
        for _ in tf.range(3):
            x = x * m.w if tf.reduce_sum(x) > 0 else -x
        return x

    serve(m, f, path)


@pair()
def dataset_after_other_work(side, path):
    for _ in range(side * 3):
        tf.data.Dataset.range(2).map(lambda i: i)

    def f(x):
        rows = tf.data.Dataset.from_tensor_slices(x).map(lambda row: row * 2)
        return rows.reduce(tf.zeros([2]), lambda total, row: total + row)

    serve(module(), f, path)


def clipped_gradient(limit):
    @tf.custom_gradient
    def clipped(x):
        return tf.identity(x), lambda dy: tf.clip_by_value(dy, -limit, limit)

    return lambda x: clipped(x) * 2


@pair()
def custom_gradient_after_other_work(side, path):
    use_up_uids(side * 7)
    serve(module(), clipped_gradient(1.0), path)


@pair()
def table_after_other_work(side, path):
    use_up_uids(side * 7)
    m = module()
    m.table = table(["a", "b"])
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@pair()
def asset_from_another_folder(side, path):
    m = module()
    m.table = file_table(Path(f"{path}.source{side}") / "vocab.txt", ["a", "b"])
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@pair()
def checkpoint_sharded(side, path):
    m = module(w=np.arange(6000, dtype="float32").reshape(3000, 2), b=[1.0, 2.0])
    serve(m, lambda x: x * m.w[0] + m.b, path, options=sharded(5000) if side else None)


@pair()
def checkpoint_sharded_across_columns(side, path):
    m = module(w=np.arange(6000, dtype="float32").reshape(2, 3000))
    serve(m, lambda x: x @ m.w, path, options=sharded(5000) if side else None)


@pair(free=["objects"])
def legacy_saveable_converted(side, path):
    saveable_compat.force_checkpoint_conversion(bool(side))
    try:
        m = module()
        m.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        m.table.insert(["a"], tf.constant([1], tf.int64))
        serve(m, lambda words: m.table.lookup(words), path, WORDS)
    finally:
        saveable_compat.force_checkpoint_conversion(False)


@pair()
def grappler_options(side, path):
    tf.config.optimizer.set_experimental_options({"constant_folding": not side})
    try:
        m = module(w=2.0)
        serve(m, lambda x: x * m.w, path)
    finally:
        tf.config.optimizer.set_experimental_options({"constant_folding": None})


@pair()
def debug_info_saved(side, path):
    m = module(w=2.0)
    serve(
        m, lambda x: x * m.w, path, options=tf.saved_model.SaveOptions(save_debug_info=bool(side))
    )


@pair()
def keras3_second_build(side, path):
    keras_export(nth_build(side, lambda: mlp(keras)), path)


@pair()
def keras3_layers_renamed(side, path):
    keras_export(mlp(keras, names=(("hidden", "net"), ("fc1", "classifier"))[side]), path)


@pair()
def keras3_convnet_second_build(side, path):
    keras_export(nth_build(side, lambda: convnet(keras)), path)


@pair()
def keras3_lstm_second_build(side, path):
    def build():
        keras.utils.set_random_seed(0)  # The layer saves its dropout seed as a variable.
        return recurrent(keras)

    keras_export(nth_build(side, build), path)


@pair()
def keras2_second_build(side, path):
    fixed_weights(nth_build(side, lambda: convnet(tf_keras))).save(path, save_format="tf")


@pair()
def keras2_lstm(side, path):
    fixed_weights(recurrent(tf_keras)).save(path, save_format="tf")


def v1_affine(x, activation=tf.nn.relu, scope="net"):
    w = v1.get_variable("w", initializer=[1.0, 2.0])
    with tf.name_scope(scope):
        return activation(x * w)


@pair()
def v1_ops_renamed(side, path):
    v1_export(path, ("serve", lambda x: v1_affine(x, scope=("net", "tower_0")[side])))


@pair()
def v1_text_format(side, path):
    v1_export(path, ("serve", v1_affine), as_text=bool(side))


# Another computation.


@pair("program")
def activation(side, path):
    m = module(w=[1.0, 2.0])
    serve(m, lambda x: (tf.nn.relu, tf.tanh)[side](x * m.w), path)


@pair("program")
def literal(side, path):
    serve(module(), lambda x: x / (255.0, 256.0)[side], path)


@pair("program")
def op_attribute(side, path):
    serve(module(), lambda x: tf.nn.leaky_relu(x, alpha=(0.1, 0.3)[side]), path)


@pair("program")
def operands_swapped(side, path):
    serve(module(), lambda x: tf.exp(x) - x if side else x - tf.exp(x), path)


@pair("program")
def other_output_of_the_same_op(side, path):
    serve(module(), lambda x: tf.split(x, 2, axis=1)[side], path)


@pair("program")
def nested_function_body(side, path):
    inner = tf.function(lambda x: (tf.sin, tf.cos)[side](x))
    middle = tf.function(lambda x: inner(x) + 1)
    serve(module(), lambda x: middle(x) * 2, path)


@pair("program")
def branches_swapped(side, path):
    def f(x):
        branches = [lambda: x + 1, lambda: x - 1]
        return tf.cond(tf.reduce_sum(x) > 0, branches[side], branches[1 - side])

    serve(module(), f, path)


@pair("program")
def captured_constant(side, path):
    mean = tf.constant([0.5, (0.25, 0.75)[side]])
    serve(module(), lambda x: x - mean, path)


@pair("program")
def captured_constant_of_one_value(side, path):
    filled = tf.fill([500, 2], (1.0, 2.0)[side])
    serve(module(), lambda x: x + tf.reduce_sum(filled, axis=0), path)


@pair("program")
def class_labels(side, path):
    labels = tf.constant((["cat", "dog"], ["dog", "cat"])[side])
    serve(module(), lambda x: tf.gather(labels, tf.argmax(x, axis=1)), path)


@pair("program")
def vocabulary_in_graph(side, path):
    m = module()
    m.table = table((["a", "b"], ["b", "a"])[side])
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@pair("program", free=["objects"])
def variables_swapped(side, path):
    m = module(a=2.0, b=3.0)
    serve(m, lambda x: x * m.b + m.a if side else x * m.a + m.b, path)


@pair("program", free=["objects"])
def tables_swapped(side, path):
    m = module()
    m.first, m.second = table(["a", "b"]), table(["c", "d"])
    serve(m, lambda words: (m.first, m.second)[side].lookup(words), path, WORDS)


@pair("program")
def which_random_draw(side, path):
    """The two draws look alike, so a hash of expression trees cannot tell the sides apart."""

    def f(x):
        first, second = tf.random.uniform([2]), tf.random.uniform([2])
        a, b = (first, second) if side else (second, first)
        return x + (first - a) + (second - b)

    serve(module(), f, path)


@pair("program")
def read_before_or_after_write(side, path):
    m = module(count=0.0)

    def f(x):
        if side:
            seen = m.count.read_value()
            m.count.assign_add(1.0, read_value=False)
        else:
            m.count.assign_add(1.0, read_value=False)
            seen = m.count.read_value()
        return x + seen

    serve(m, f, path)


@pair("program")
def side_effect_only(side, path):
    m = module(calls=0.0)

    def f(x):
        m.calls.assign_add((1.0, 2.0)[side])
        return x + 1

    serve(m, f, path)


@pair("program")
def debug_check_added(side, path):
    serve(module(), lambda x: (tf.debugging.check_numerics(x, "x") if side else x) + 1, path)


@pair("program")
def outputs_swapped(side, path):
    def f(x):
        results = [tf.sin(x), tf.cos(x)]
        return {"a": results[side], "b": results[1 - side]}

    serve(module(), f, path)


@pair("program")
def function_without_a_signature(side, path):
    m = module()
    m.helper = tf.function(lambda x: x * (2.0, 3.0)[side], input_signature=[X])
    serve(m, lambda x: x + 1, path)


@pair("program")
def custom_gradient_body(side, path):
    serve(module(), clipped_gradient((1.0, 5.0)[side]), path)


@pair("program")
def keras3_activation(side, path):
    keras_export(mlp(keras, ("relu", "tanh")[side]), path)


@pair("program")
def keras3_batch_norm_epsilon(side, path):
    keras_export(convnet(keras, epsilon=(1e-3, 1e-5)[side]), path)


@pair("program", free=["objects"])
def keras2_padding(side, path):
    fixed_weights(convnet(tf_keras, padding=("same", "valid")[side])).save(path, save_format="tf")


@pair("program")
def v1_activation(side, path):
    v1_export(path, ("serve", lambda x: v1_affine(x, (tf.nn.relu, tf.tanh)[side])))


@pair("program")
def v1_second_meta_graph(side, path):
    second = ("eval", lambda x: v1_affine(x, (tf.nn.relu, tf.tanh)[side]))
    v1_export(path, ("serve", v1_affine), second)


# Other weights.


@pair("weights")
def one_weight(side, path):
    m = module(w=[1.0, (2.0, 2.0000002)[side]])
    serve(m, lambda x: x * m.w, path)


@pair("weights")
def values_exchanged(side, path):
    m = module(a=(2.0, 3.0)[side], b=(3.0, 2.0)[side])
    serve(m, lambda x: x * m.a + m.b, path)


@pair("weights")
def same_crc32c(side, path):
    """The checkpoint index holds only a CRC per tensor; these two values share one."""
    raw = np.frombuffer(np.float32([1.0, 2.0]).tobytes(), np.uint8).copy()
    if side:
        raw[:5] ^= np.uint8([0xF1, 0x76, 0xEC, 0x05, 0x01])  # The CRC-32C polynomial.
    m = module(w=raw.view(np.float32))
    serve(m, lambda x: x * m.w, path)


@pair("weights")
def string_boundaries(side, path):
    tf.saved_model.save(module(labels=(["ab", "c"], ["a", "bc"])[side]), path)


@pair("weights")
def mutable_table_contents(side, path):
    m = module()
    m.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    m.table.insert(["a"], tf.constant([1 + side], tf.int64))
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@pair("weights")
def last_element_of_a_sharded_tensor(side, path):
    w = np.zeros((3000, 2), "float32")
    w[-1, -1] = side
    m = module(w=w)
    serve(m, lambda x: x * m.w[-1], path, options=sharded(5000))


@pair("weights")
def keras3_retrained_in_a_second_build(side, path):
    model = fixed_weights(nth_build(side, lambda: mlp(keras)), seed=side)
    model.export(path, verbose=False)


# Another interface, object tree or asset.


@pair("signatures", free=["objects"])
def input_renamed(side, path):
    serve(module(), lambda x: x + 1, path, tf.TensorSpec([None, 2], name=("x", "features")[side]))


@pair("signatures", free=["objects"])
def output_renamed(side, path):
    serve(module(), lambda x: {("scores", "logits")[side]: x + 1}, path)


@pair("signatures", free=["objects"])
def keras3_unnamed_input_second_build(side, path):
    """Callers must send `keras_tensor_3` instead of `keras_tensor`; the computation is the same."""
    layers = keras.layers

    def build():
        return keras.Sequential([keras.Input((4,)), layers.Dense(8), layers.Dense(2)])

    keras_export(nth_build(side, build), path)


@pair("objects")
def variable_frozen(side, path):
    m = tf.Module()
    m.w = tf.Variable([1.0, 2.0], trainable=not side)
    serve(m, lambda x: x * m.w, path)


@pair("objects", free=["program"])
def method_renamed(side, path):
    m = module()
    setattr(m, ("encode", "embed")[side], tf.function(lambda x: x * 2, input_signature=[X]))
    serve(m, lambda x: x + 1, path)


@pair("objects")
def checkpoint_binds_other_variables(side, path):
    """Python's loader restores through the checkpoint's own object graph; side 1 crosses it."""
    m = module(a=2.0, b=3.0)
    serve(m, lambda x: x * m.a + m.b, path)
    if side:
        prefix = f"{path}/variables/variables"
        reader = tf.train.load_checkpoint(prefix)
        tensors = {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}
        graph = tensors["_CHECKPOINTABLE_OBJECT_GRAPH"]
        for old, new in (
            (b"a/.ATTR", b"_/.ATTR"),
            (b"b/.ATTR", b"a/.ATTR"),
            (b"_/.ATTR", b"b/.ATTR"),
        ):
            graph = graph.replace(old, new)
        tensors["_CHECKPOINTABLE_OBJECT_GRAPH"] = graph
        values = [tf.constant(value) for value in tensors.values()]
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=list(tensors), shape_and_slices=[""] * 3, tensors=values
        )


@pair("assets")
def vocabulary_file(side, path):
    m = module()
    m.table = file_table(Path(f"{path}.source") / "vocab.txt", (["a", "b"], ["b", "a"])[side])
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


# Where the loader or Keras does something that the graph's edges do not show.


def net(k, *layers, shape=(4,)):
    h = x = k.Input(shape, name="x")
    for layer in layers:
        h = layer(h)
    return fixed_weights(k.Model(x, k.layers.Dense(2, name="y")(h)))


def seeded_draw(**options):
    return tf.function(lambda: tf.random.uniform([2], seed=1), input_signature=[], **options)


def export_reloaded(model, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    model.save(f"{path}.keras")
    keras.saving.load_model(f"{path}.keras").export(path, verbose=False)


def checked(x):
    tf.debugging.assert_non_negative(x)
    return x


@pair("program")
def v1_table_without_main_op(side, path):
    """With no init op, Python's loader runs the `table_initializer` collection."""
    words = (["1", "2"], ["2", "1"])[side]
    v1_export(path, ("serve", lambda x: table(words).lookup(tf.as_string(tf.cast(x, tf.int32)))))


@pair("program")
def sibling_implementation(side, path):
    """Grappler may swap in a function that nothing calls."""

    def implementation(fn, device):
        attributes = {"api_implements": "scale", "api_preferred_device": device}
        return tf.function(fn, experimental_attributes=attributes)

    called = implementation(lambda x: x * 2, "GPU")
    sibling = implementation(lambda x: x * (2.0, 3.0)[side], "CPU")

    def f(x):
        sibling.get_concrete_function(X).add_to_graph()
        return called(x)

    serve(module(), f, path)


@pair("program")
def node_name_shares_a_resource(side, path):
    """An empty shared_name means the node's name: after put(), get() is 7 or -1."""

    def handle(name):
        return tf.raw_ops.MutableHashTableV2(
            key_dtype=tf.int64, value_dtype=tf.int64, use_node_name_sharing=True, name=name
        )

    def put():
        key = tf.constant([1], tf.int64)
        tf.raw_ops.LookupTableInsertV2(table_handle=handle("a"), keys=key, values=key * 7)

    def get():
        key, missing = tf.constant([1], tf.int64), tf.constant(-1, tf.int64)
        return tf.raw_ops.LookupTableFindV2(
            table_handle=handle("ab"[side]), keys=key, default_value=missing
        )

    m = module()
    m.put, m.get = (tf.function(fn, input_signature=[]) for fn in (put, get))
    tf.saved_model.save(m, path)


@pair("program")
def one_random_function_or_two(side, path):
    """Each function has its own random stream, so f() - g() is zero and f() - f() is not."""
    f, g = (seeded_draw(experimental_attributes={"_noinline": True}) for _ in "fg")
    serve(module(), lambda x: x + f() - (f, g)[side](), path)


@pair()
def keras3_dropout_reloaded(side, path):
    """`seed_generator_state` is drawn afresh at each load; no exported function reads it."""
    export_reloaded(net(keras, keras.layers.Dropout(0.5)), path)


@pair()
def keras3_assert_second_build(side, path):
    """The message constant reads `x (functional_1/dense_1/BiasAdd:0) = `."""
    layers = keras.layers

    def build():
        return net(keras, layers.Dense(4), layers.Lambda(checked, output_shape=(4,)))

    nth_build(side, build).export(path, verbose=False)
