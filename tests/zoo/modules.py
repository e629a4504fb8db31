"""Models made of `tf.Module` and `tf.function`."""

from pathlib import Path

import tensorflow as tf

from tests.pairs.kit import WORDS, X, file_table, module, serve, table

MODELS = {}


def model(export):
    MODELS[export.__name__] = export
    return export


def traced(function, spec=X):
    return tf.function(function, input_signature=[spec])


@model
def affine(path):
    m = module(w=[[1.0, 2.0], [3.0, 4.0]], b=[0.5, -0.5])
    serve(m, lambda x: tf.nn.relu(x @ m.w + m.b), path)


@model
def captured_constants(path):
    mean, labels = tf.constant([0.5, 0.25]), tf.constant(["cat", "dog"])
    serve(module(), lambda x: tf.gather(labels, tf.argmax(x - mean, axis=1)), path)


@model
def nested_calls(path):
    m = module(w=2.0)
    inner = tf.function(lambda x: tf.sin(x) * m.w)
    middle = tf.function(lambda x: inner(inner(x)) + 1)
    serve(m, lambda x: {"a": middle(x), "b": inner(x)}, path)


@model
def two_signatures(path):
    m = module(w=[1.0, 2.0])
    m.scale, m.shift = traced(lambda x: x * m.w), traced(lambda x: x + m.w)
    tf.saved_model.save(m, path, signatures={"scale": m.scale, "shift": m.shift})


@model
def branch(path):
    m = module(w=2.0, b=3.0)
    serve(m, lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x * m.w, lambda: x - m.b), path)


@model
def switch_case(path):
    m = module(w=2.0)

    def f(x):
        index = tf.cast(x[0, 0], tf.int32)
        return tf.switch_case(index, [lambda: x, lambda: x * m.w, lambda: -x])

    serve(m, f, path)


@model
def loop(path):
    m = module(w=0.5)

    def f(x):
        for _ in tf.range(3):
            x = x * m.w if tf.reduce_sum(x) > 0 else -x
        return x

    serve(m, f, path)


@model
def map_and_scan(path):
    m = module(w=[1.0, 2.0])
    serve(m, lambda x: tf.scan(tf.add, tf.map_fn(lambda row: row * m.w, x)), path)


@model
def embedding(path):
    m = module(rows=[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    serve(m, lambda x: tf.nn.embedding_lookup(m.rows, tf.argmax(x, axis=1)), path)


@model
def static_table(path):
    m = module()
    m.table = table(["a", "b"])
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@model
def table_from_file(path):
    m = module()
    m.table = file_table(Path(f"{path}.source") / "vocab.txt", ["a", "b"])
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@model
def vocabulary_with_buckets(path):
    m = module()
    rows = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([0, 1], tf.int64))
    m.table = tf.lookup.StaticVocabularyTable(rows, 3)
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@model
def mutable_table(path):
    m = module()
    m.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    m.table.insert(["a"], tf.constant([1], tf.int64))
    serve(m, lambda words: m.table.lookup(words), path, WORDS)


@model
def asset_read_when_called(path):
    source = Path(f"{path}.source")
    source.mkdir(exist_ok=True)
    (source / "suffix.txt").write_text("!")
    m = module()
    m.suffix = tf.saved_model.Asset(str(source / "suffix.txt"))
    serve(m, lambda words: words + tf.io.read_file(m.suffix), path, WORDS)


@model
def dataset_reduce(path):
    m = module(w=2.0)

    def f(x):
        rows = tf.data.Dataset.from_tensor_slices(x).map(lambda row: row * m.w)
        return rows.reduce(tf.zeros([2]), lambda total, row: total + row)

    serve(m, f, path)


@model
def dataset_loop(path):
    def f(x):
        total = tf.zeros([2])
        for rows in tf.data.Dataset.from_tensor_slices(x).filter(lambda r: r[0] > 0).batch(2):
            total += tf.reduce_sum(rows, axis=0)
        return total

    serve(module(), f, path)


@model
def counter(path):
    m = module(count=0.0)
    serve(m, lambda x: x + m.count.assign_add(1.0), path)


@model
def shared_state(path):
    m = module(total=[0.0, 0.0])
    m.add = traced(lambda x: m.total.assign_add(tf.reduce_sum(x, axis=0)))
    m.read = traced(lambda x: x + m.total)
    tf.saved_model.save(m, path, signatures={"add": m.add, "read": m.read})


@model
def training_step(path):
    m = module(w=[1.0, 2.0])

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((x * m.w) ** 2)
        m.w.assign_sub(0.1 * tape.gradient(loss, m.w))
        return loss

    serve(m, step, path)


@model
def seeded_noise(path):
    serve(module(), lambda x: x + tf.random.uniform([2], seed=3) - tf.random.normal([2]), path)


@model
def stateless_noise(path):
    serve(module(), lambda x: x + tf.random.stateless_normal([2], seed=[1, 2]), path)


@model
def generator(path):
    m = module()
    m.random = tf.random.Generator.from_seed(5)
    serve(m, lambda x: x + m.random.normal([2]), path)


@model
def checks(path):
    def f(x):
        tf.debugging.assert_less(x, 100.0)
        return tf.debugging.check_numerics(tf.math.log1p(x * x), "x")

    serve(module(), f, path)


@model
def strings(path):
    def f(words):
        return tf.strings.to_hash_bucket_fast(tf.strings.split(words).to_tensor(), 50)

    serve(module(), f, path, WORDS)


@model
def parse_example(path):
    features = {"age": tf.io.FixedLenFeature([], tf.float32, 18.0)}
    spec = tf.TensorSpec([None], tf.string, name="examples")
    serve(module(), lambda examples: tf.io.parse_example(examples, features), path, spec)


@model
def ragged(path):
    spec = tf.RaggedTensorSpec([None, None], tf.float32)
    serve(module(), lambda x: tf.reduce_sum(x, axis=1), path, spec)


@model
def sparse(path):
    m = module(w=[[1.0], [2.0]])
    spec = tf.SparseTensorSpec([None, 2], tf.float32)
    serve(m, lambda x: tf.sparse.sparse_dense_matmul(x, m.w), path, spec)


@model
def custom_gradient(path):
    @tf.custom_gradient
    def clipped(x):
        return tf.identity(x), lambda dy: tf.clip_by_value(dy, -1.0, 1.0)

    serve(module(), lambda x: clipped(x) * 2, path)


@model
def compiled(path):
    m = module(w=2.0)
    inner = tf.function(lambda x: tf.tanh(x) * m.w, jit_compile=True)
    serve(m, lambda x: inner(x) + 1, path)
