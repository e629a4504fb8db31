"""Real models that have one ID and behave differently. Their pins differ."""

import shutil

import tensorflow as tf
from tensorflow.python.saved_model import registration

import tf_fingerprint_ext as tfe
from tests.support import edited_graph, kinds


def assert_only_the_pin_tells(first, second):
    a, b = (tfe.write_fingerprint(path, force=True) for path in (first, second))
    assert a.id == b.id and a != b
    assert kinds(tfe.verify(second, expect=a.pin, strict=True)) == {".": "unexpected-id"}


def keras2_pair(keras, tmp_path, bodies, losses):
    """Two models with the first one's files, but each with its own keras_metadata.pb."""
    for name, body, loss in zip("ab", bodies, losses, strict=True):
        keras.backend.clear_session()
        model = keras.Sequential([keras.Input((1,)), keras.layers.Lambda(body)])
        model.compile("sgd", loss)
        model.save(str(tmp_path / name), save_format="tf")
    mixed = shutil.copytree(tmp_path / "a", tmp_path / "mixed")
    shutil.copy(tmp_path / "b/keras_metadata.pb", mixed)
    assert_only_the_pin_tells(tmp_path / "a", mixed)
    return [keras.models.load_model(str(path)) for path in (tmp_path / "a", mixed)]


def test_another_lambda_body(keras2, tmp_path):
    models = keras2_pair(keras2, tmp_path, [lambda x: x * 2, lambda x: x * 3], ["mse", "mse"])
    assert [float(model(tf.ones((1, 1)))[0, 0]) for model in models] == [2, 3]


def test_another_loss(keras2, tmp_path):
    models = keras2_pair(keras2, tmp_path, [lambda x: x * 2] * 2, ["mse", "mae"])
    x = tf.ones((1, 1))
    assert [model.test_on_batch(x, x * 5) for model in models] == [9, 3]


@registration.register_serializable(package="pins")
class Table(tf.Module):
    """Its saver keeps `value` in a file of its own, and nothing in the checkpoint."""

    def __init__(self, value=0.0):
        self.value = value


def _beside(prefix):
    return tf.strings.regex_replace(prefix, "variables/variables.*$", "variables/table.bin")


def _save(trackables, file_prefix):
    (table,) = trackables.values()
    tf.io.write_file(
        _beside(file_prefix), tf.io.serialize_tensor(table.value if tf.executing_eagerly() else 0.0)
    )
    return []


def _restore(trackables, merged_prefix):
    (table,) = trackables.values()
    if tf.executing_eagerly():
        table.value = float(tf.io.parse_tensor(tf.io.read_file(_beside(merged_prefix)), tf.float32))


registration.register_checkpoint_saver(
    package="pins",
    name="table",
    predicate=lambda obj: isinstance(obj, Table),
    save_fn=_save,
    restore_fn=_restore,
)


def test_a_weight_that_a_registered_saver_keeps(tmp_path):
    for name, value in (("a", 1.0), ("b", 2.0)):
        module = tf.Module()
        module.table, module.bias = Table(value), tf.Variable(0.0)
        tf.saved_model.save(module, str(tmp_path / name))
        assert tf.saved_model.load(str(tmp_path / name)).table.value == value
    assert_only_the_pin_tells(tmp_path / "a", tmp_path / "b")


def test_an_old_producer_lets_a_scalar_placeholder_take_any_shape(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [], name="x")
        v1.saved_model.simple_save(session, str(tmp_path / "a"), {"x": x}, {"y": x * 2})
    with edited_graph(shutil.copytree(tmp_path / "a", tmp_path / "b")) as meta:
        meta.graph_def.versions.producer = 21
    assert_only_the_pin_tells(tmp_path / "b", tmp_path / "a")
