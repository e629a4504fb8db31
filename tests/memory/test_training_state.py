"""What only training uses is no reason to refuse a save or a load, and a layer is never that."""

import random

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.memory.custom_models import X, around, called, registered

Refused = tfe.FingerprintMismatchError


def reload_weights(source, model, folder):
    source.save_weights(path := str(folder / "m.weights.h5"))
    with tfe.install():
        model.load_weights(path)
    assert model.fingerprint == tfe.compute_fingerprint(path)
    assert tfe.verify_loaded(model, against=path).ok


def holding(k, **parts):
    """A model that has these attributes, and does not compute with them."""

    class Holder(k.Model):
        def __init__(self):
            super().__init__()
            self.dense = k.layers.Dense(1)
            for name, make in parts.items():
                setattr(self, name, make())

        def call(self, x):
            return self.dense(x)

    return called(Holder())


def test_a_metric_that_holds_a_network(keras3, tmp_path):
    class Distance(keras3.metrics.Metric):
        def __init__(self):
            super().__init__(name="kid")
            self.encoder = around(keras3)

    reload_weights(holding(keras3, kid=Distance), holding(keras3, kid=Distance), tmp_path)


def test_a_loss_that_holds_a_network(keras, tmp_path):
    class Perceptual(keras.losses.Loss):
        def __init__(self):
            super().__init__()
            self.features = around(keras)

    source = around(keras)
    source.compile("sgd", Perceptual())
    reload_weights(source, around(keras), tmp_path)


def test_a_metric_with_one_scalar(keras, tmp_path, caplog):
    parts = {"seen": keras.metrics.Sum, "all": lambda: [keras.metrics.Sum()]}
    reload_weights(holding(keras, **parts), holding(keras, **parts), tmp_path)
    assert "of the model" not in caplog.text


def adversarial(k):
    class Adversarial(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.generator = around(k)

        def compile(self):
            super().compile()
            self.critic, self.vgg = around(k), around(k)

        def call(self, x):
            return self.generator(x)

    return Adversarial


def test_networks_that_compile_makes(keras, tmp_path):
    source = adversarial(keras)()
    source.compile()
    reload_weights(called(source), called(adversarial(keras)()), tmp_path)


def test_compile_does_not_excuse_a_missing_layer(keras, tmp_path):
    class Refined(adversarial(keras)):
        def __init__(self, refines):
            super().__init__()
            self.refiner = keras.layers.Dense(2) if refines else None

        def call(self, x):
            return self.refiner(x) if self.refiner else super().call(x)

    with pytest.raises(Refused, match="has no variable for"):
        reload_weights(called(Refined(True)), called(Refined(False)), tmp_path)


@pytest.mark.parametrize("name", ["box_iou", "distance_metric", "target"])
def test_a_layer_that_is_built_late(keras3, tmp_path, name):
    class Late(keras3.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.first = keras3.layers.Dense(3, use_bias=False)
            setattr(self, name, keras3.layers.Dense(3, use_bias=False))

        def build(self, shape):
            self.first.build(shape)
            self.built = True

        def call(self, x):
            return self.first(x) + getattr(self, name)(x)

    model = called(Late())
    if name == "target":
        model.target.set_weights(model.first.get_weights())
    tfe.save_model(model, path := tmp_path / "m.keras")
    try:
        keras3.models.load_model(path, custom_objects={"Late": Late})
    except ValueError:
        pytest.skip("This Keras refuses it itself.")
    with registered(keras3, model), pytest.raises(Refused, match="has no variable for"):
        tfe.load_model(path)


def with_state(k, initial, compute):
    class Stateful(k.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.dense, self.state = k.layers.Dense(3), tf.Variable(initial, trainable=False)

        def call(self, x):
            return compute(self, self.dense(x))

    model = called(Stateful())
    model.state.assign(tf.ones_like(model.state) * 2)
    return model


def in_a_loss(model, x):
    model.add_loss(tf.reduce_sum(model.state * x))
    return x


def only_updated(model, x):
    model.state.assign_add(tf.ones_like(model.state))
    return x


def in_the_outputs(model, x):
    return x * tf.cast(model.state, "float32")


@pytest.mark.parametrize("initial", [0.0, [0.0, 0.0, 0.0]])
@pytest.mark.parametrize("compute", [in_a_loss, only_updated])
def test_a_variable_that_only_training_uses(keras3, tmp_path, caplog, initial, compute):
    assert tfe.save_model(with_state(keras3, initial, compute), tmp_path / "m.keras")
    assert "if only training uses them" in caplog.text and "trainable=False" not in caplog.text


@pytest.mark.parametrize("initial", [0, 0.0, [0.0, 0.0, 0.0]])
def test_a_variable_that_the_outputs_use(keras3, tmp_path, initial):
    with pytest.raises(Refused, match="Make it with `add_weight` to keep its value"):
        tfe.save_model(with_state(keras3, initial, in_the_outputs), tmp_path / "m.keras")


def test_a_step_that_is_trainable_by_default(keras3, tmp_path):
    model = holding(keras3, step=lambda: tf.Variable(0))
    with tfe.install():
        model.save_weights(str(tmp_path / "m.weights.h5"))


def test_a_backup_never_ends_the_training(keras3, tmp_path, caplog):
    model = with_state(keras3, 0.0, in_the_outputs)
    model.compile("sgd", "mse", run_eagerly=True)
    with tfe.install():
        model.fit(X, X, verbose=0, callbacks=[keras3.callbacks.BackupAndRestore(str(tmp_path))])
    assert "The model is saved, but not all of it." in caplog.text


@pytest.mark.parametrize("can_be_traced", [True, False])
def test_a_random_variable_beside_a_late_sublayer(keras3, tmp_path, can_be_traced):
    class Projection(keras3.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.basis = tf.Variable(tf.random.normal((3, 3)), trainable=False)
            self.dense = keras3.layers.Dense(3)

        def build(self, shape):
            self.built = True

        def compute_output_shape(self, shape):
            return shape

        def call(self, x):
            return self.dense(x @ (self.basis if can_be_traced else self.basis.numpy()))

    model = called(keras3.Sequential([Projection(name="p")]))
    with pytest.raises(Refused, match="lacks 1 weight of the model: 'p/basis'"):
        tfe.save_model(model, tmp_path / "m.keras")


def test_a_save_leaves_random_states_and_names_alone(keras3, tmp_path):
    def draw():
        return [
            random.random(),
            np.random.rand(),
            float(tf.random.normal(())),
            float(tf.random.normal((), seed=3)),
            float(tf.random.get_global_generator().normal(())),
            float(keras3.random.normal(())),
            keras3.layers.Dense(1).name,
        ]

    class Noisy(keras3.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.step, self.drawn = tf.Variable(0, trainable=False), str(draw())
            self.dense = keras3.layers.Dense(1)

        def call(self, x):
            return self.dense(x)

    def run(mode):
        keras3.backend.clear_session()
        keras3.utils.set_random_seed(1)
        tf.random.get_global_generator().reset_from_seed(1)
        model = called(Noisy())
        model.step.assign(5)
        with tfe.install(), tfe.mode(mode):
            model.save_weights(str(tmp_path / "m.weights.h5"))
        return draw()

    assert run("on") == run("off")
