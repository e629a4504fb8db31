"""Pairs with one ID that a loader tells apart, so that their pins must differ."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

import tf_fingerprint_ext as tfe
from tests.pairs.keras_kit import stack

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_only_the_pins_differ(one, other):
    one, other = tfe.compute_fingerprint(one), tfe.compute_fingerprint(other)
    assert one.id == other.id and one.pin != other.pin


@pytest.mark.parametrize("stem", ["block", "dense"])
def test_counters_in_layer_names(keras2, stem, tmp_path):
    def loaded(first):
        source = stack(keras2, names=(None, f"{stem}_{first}", f"{stem}_{first + 1}"))
        for value, layer in enumerate(source.layers, 1):
            layer.set_weights([np.full(w.shape, value) for w in layer.get_weights()])
        source.save_weights(str(tmp_path / f"{first}.h5"))
        model = stack(keras2, names=(None, f"{stem}_2", "head"))
        model.load_weights(str(tmp_path / f"{first}.h5"), by_name=True)
        return model.get_weights()[1][0]

    assert (loaded(1), loaded(2)) == (2, 1)
    assert_only_the_pins_differ(tmp_path / "1.h5", tmp_path / "2.h5")


def test_counters_in_variable_names(tmp_path):
    def restored(first):
        x, y = tf.Variable(1.0, name=f"v_{first}"), tf.Variable(2.0, name=f"v_{first + 1}")
        path = tf.train.Checkpoint(x=x, y=y).write(str(tmp_path / f"from{first}"))
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            variable = tf.compat.v1.Variable(0.0, name="v_2")
            tf.compat.v1.train.Saver().restore(session, path)
            return session.run(variable)

    assert (restored(1), restored(2)) == (2, 1)
    assert_only_the_pins_differ(tmp_path / "from1", tmp_path / "from2")


def test_optimizer_options_saved_with_a_call(monkeypatch, tmp_path):
    def export(path):
        def checked(x):
            return tf.debugging.check_numerics(tf.math.log(x), "bad") + 1

        inner = tf.function(checked, experimental_attributes={"_noinline": True})
        module = tf.Module()
        module.f = tf.function(lambda x: inner(x), input_signature=[tf.TensorSpec([])])
        tf.saved_model.save(module, path)

    export(tmp_path / "plain")
    with monkeypatch.context() as patch:  # TensorFlow has no way to unset an option.
        patch.setattr(context.context(), "_optimizer_experimental_options", {})
        tf.config.optimizer.set_experimental_options({"debug_stripper": True})
        export(tmp_path / "stripped")
    tf.config.optimizer.set_experimental_options({})  # It drops the cached options.
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.saved_model.load(tmp_path / "plain").f(-1.0)
    assert np.isnan(tf.saved_model.load(tmp_path / "stripped").f(-1.0))
    assert_only_the_pins_differ(tmp_path / "plain", tmp_path / "stripped")
    plain = tfe.compute_fingerprint(tmp_path / "plain")
    assert plain.pin == plain.id
