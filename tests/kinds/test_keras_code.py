"""Which functions in a real Keras file count as Python."""

import inspect

import h5py
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.support import ROOT
from tf_fingerprint_ext.effects import keras_code
from tf_fingerprint_ext.scheme.keras_config import canonical


@pytest.fixture(params=["keras2", "keras3"])
def keras(request):
    return request.getfixturevalue(request.param)


def saved(keras, path, activation="relu", loss="mse", metrics=("accuracy", "mae")):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, activation)])
    model.compile("sgd", loss, metrics=list(metrics))
    model.train_on_batch(tf.ones((1, 2)), tf.ones((1, 1)))
    model.save(str(path))
    return path


def denied(path):
    problems = tfe.verify(path, deny="all").problems
    return " ".join(problem.cause for problem in problems if problem.kind == "denied-effect")


def mine(a, b=0):
    return a - b


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_keras_own_functions_pass_and_a_custom_loss_does_not(keras, tmp_path, name):
    assert denied(saved(keras, tmp_path / name)) == ""
    assert "python: mine" in denied(saved(keras, tmp_path / name, loss=mine))


def test_an_activation_given_by_a_bare_name(keras, tmp_path):
    with h5py.File(saved(keras, tmp_path / "m.h5"), "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace('"relu"', '"mine"')
    assert "python: mine" in denied(tmp_path / "m.h5")


def test_an_op_as_an_activation_passes(keras3, tmp_path):
    for activation in (keras3.ops.relu, tf.nn.relu):
        assert denied(saved(keras3, tmp_path / "m.keras", activation)) == ""


@pytest.mark.parametrize("suffix", ["h5", "keras"])
def test_an_lstm_from_keras_3_4_passes(suffix):
    assert denied(ROOT / f"tests/faults/lstm_by_keras_3.4.{suffix}") == ""


def test_every_name_of_the_installed_keras_is_known(keras):
    packages = "activations constraints initializers layers losses metrics optimizers regularizers"
    spaces = [getattr(keras, package) for package in packages.split()]
    never_saved = {"Input", "deserialize", "get", "l1_l2", "serialize"}
    objects = []
    for space in (*spaces, keras.optimizers.schedules):
        for name, value in vars(space).items():
            if inspect.isclass(value) and hasattr(value, "get_config") and name != "InputSpec":
                stored = {"class_name": value.__name__, "config": {}}
                objects += [stored, stored | {"module": f"keras.{space.__name__.split('.')[-1]}"}]
            elif (
                inspect.isfunction(value) and name not in never_saved and space is not keras.layers
            ):
                function = {"class_name": "function", "config": value.__name__}
                named = {"class_name": "Activation", "config": {"activation": name}}
                objects += [function | {"module": "builtins"}, named]
    assert len(objects) > 400
    config = canonical({"class_name": "Model", "config": {"parts": objects}}, None)
    assert {effect.op for effect in keras_code.effects(config)} <= keras_code.RUN_CODE
