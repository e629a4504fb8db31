"""Which tensors of a SavedModel count as what it computes with."""

import pytest

from tests.support import RELEASE
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model

tf = pytest.importorskip("tensorflow")


def live(path):
    keys = read_model(locate(path)).computes_with()
    return sorted(key.decode().removesuffix("/.ATTRIBUTES/VARIABLE_VALUE") for key in keys)


def test_a_table_counts_and_an_unused_variable_does_not():
    tables = ["table/.ATTRIBUTES/table-keys", "table/.ATTRIBUTES/table-values"]
    assert live(RELEASE / "models/busy") == ["calls", "parts/0", *tables]


def test_a_module_without_functions_has_all_of_its_variables(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(1.0)
    tf.saved_model.save(module, str(tmp_path))
    assert live(tmp_path) == ["w"]


def test_a_saved_training_step_adds_no_weights(tmp_path):
    module = tf.Module()
    module.w = tf.Variable([1.0])
    module.noise = tf.random.Generator.from_seed(1)
    module.optimizer = tf.compat.v1.train.AdamOptimizer()

    @tf.function(input_signature=[])
    def train():
        module.optimizer.apply_gradients([(module.noise.normal([1]), module.w)])

    module.train = train
    train()
    tf.saved_model.save(module, str(tmp_path))
    assert live(tmp_path) == ["w"]


@pytest.mark.parametrize("line", ["keras2", "keras3"])
def test_the_state_of_a_recurrent_layer_is_no_weight(request, tmp_path, line):
    keras = request.getfixturevalue(line)
    layer = keras.layers.SimpleRNN(2, stateful=True, unroll=True)
    model = keras.Sequential([keras.Input(batch_shape=(1, 2, 3)), layer])
    if line == "keras2":
        model.save(str(tmp_path))
    else:  # Keras 3.12's `export` leaves the batch size open, which a stateful layer refuses.
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint("serve", model.__call__, [tf.TensorSpec([1, 2, 3])])
        archive.write_out(str(tmp_path))
    assert len(live(tmp_path)) == 3


@pytest.mark.parametrize("resource", [False, True])
def test_a_tf1_graph_has_what_its_signatures_reach(tmp_path, resource):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [4])
        parts = v1.fixed_size_partitioner(2)
        y = x * v1.get_variable("w", [4], partitioner=parts, use_resource=resource)
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y), v1.train.create_global_step())
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": y})
    assert live(tmp_path / "m") == ["w"]


def test_only_an_integer_called_step_is_a_counter(tmp_path):
    quantizer = tf.train.Checkpoint(step=tf.Variable(0.5))
    table = tf.train.Checkpoint(epoch=tf.Variable([1, 2]))
    checkpoint = tf.train.Checkpoint(step=tf.Variable(7), quantizer=quantizer, table=table)
    assert live(checkpoint.save(str(tmp_path / "c"))) == ["quantizer/step", "table/epoch"]
