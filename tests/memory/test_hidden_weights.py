"""Weights that a model computes with, in places where Keras does not look."""

import functools
from types import SimpleNamespace

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.memory.custom_models import around

Refused = tfe.FingerprintMismatchError


class Helper:
    def __init__(self, dense):
        self.parts = SimpleNamespace(dense=dense)

    def apply(self, x):
        return self.parts.dense(x)


def through(k, function):
    class Hiding(k.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.function = function

        def call(self, x):
            return self.function(x)

    return around(k, Hiding())


def save_weights(model, folder):
    with tfe.install():
        model.save_weights(str(folder / "m.weights.h5"))


@pytest.mark.parametrize(
    "hide",
    [lambda dense: lambda x: dense(x), functools.partial, lambda dense: Helper(dense).apply],
    ids=["closure", "partial", "nested"],
)
def test_a_layer_behind_a_function(keras, tmp_path, hide):
    with pytest.raises(Refused, match=r"lacks 2 weights .* inside other objects or functions"):
        save_weights(through(keras, hide(keras.layers.Dense(2))), tmp_path)


def test_a_nested_layer_that_the_code_does_not_use(keras, tmp_path):
    run = SimpleNamespace(scale=2.0, other=SimpleNamespace(dense=keras.layers.Dense(2)))
    run.other.dense.build((None, 3))
    save_weights(through(keras, lambda x: x * run.scale), tmp_path)


def test_the_variables_of_a_lambda(keras, tmp_path):
    factor, codes = tf.Variable(2.0), tf.Variable([1.0, 2.0, 3.0])
    save_weights(around(keras, keras.layers.Lambda(lambda x: x * factor)), tmp_path)
    with pytest.raises(Refused, match="lacks 1 weight of the model: 'coded/function'"):
        save_weights(
            around(keras, keras.layers.Lambda(lambda x: x * codes, name="coded")), tmp_path
        )


def test_a_loaded_saved_model_that_was_tuned(keras3, tmp_path):
    module = tf.Module()
    module.scale = tf.Variable([1.0, 1.0, 1.0])
    module.apply = tf.function(lambda x: x * module.scale, [tf.TensorSpec((None, 3))])
    tf.saved_model.save(module, str(tmp_path / "base"))

    class Base(keras3.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.loaded = tf.saved_model.load(str(tmp_path / "base"))

        def call(self, x):
            return self.loaded.apply(x)

    model = around(keras3, Base(name="base"))
    save_weights(model, tmp_path)
    model.get_layer("base").loaded.scale.assign([1.0, 2.0, 3.0])
    with pytest.raises(Refused, match="lacks 1 weight of the model: 'base/loaded'"):
        save_weights(model, tmp_path)
