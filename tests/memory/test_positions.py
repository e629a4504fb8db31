"""Layers that a file binds by position, and what their names show."""

import h5py
import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.memory.custom_models import X, around, called

Refused = tfe.FingerprintMismatchError


def save(model, path):
    (model.save_weights if path.name == "m.weights.h5" else model.save)(str(path))
    return str(path)


def require_names(path):
    if path.endswith(".weights.h5"):
        names = []
        with h5py.File(path) as file:
            file.visititems(lambda _, item: names.append(item.attrs.get("name")))
        if not any(names):
            pytest.skip("This Keras writes no names into a file of weights.")


@pytest.mark.parametrize("name", ["m.h5", "m.keras", "m.weights.h5"])
def test_a_chain_that_was_made_in_another_order(keras, tmp_path, caplog, name):
    second, first = keras.layers.Dense(3), keras.layers.Dense(3)
    source = around(keras, first, second)
    model = around(keras, keras.layers.Dense(3), keras.layers.Dense(3))
    path = save(source, tmp_path / name)
    with tfe.install():
        model.load_weights(path)
    assert model.fingerprint and "by position" not in caplog.text
    assert tfe.verify_loaded(model, against=path).ok and np.allclose(model(X), source(X))


def test_a_nested_model_that_was_made_in_another_order(keras, tmp_path):
    if keras.__version__ == "3.0.0":
        pytest.skip("this Keras cannot save the nested model to a legacy file")
    second, first = keras.layers.Dense(2), keras.layers.Dense(4)
    path = save(around(keras, around(keras, first, second)), tmp_path / "m.h5")
    model = around(keras, around(keras, keras.layers.Dense(4), keras.layers.Dense(2)))
    with tfe.install():
        model.load_weights(path)
    assert model.fingerprint and tfe.verify_loaded(model, against=path).ok


@pytest.mark.parametrize("name", ["m.h5", "m.keras", "m.weights.h5"])
@pytest.mark.parametrize("names", [("user", "item"), (None, None)])
def test_towers_in_each_others_places(keras, tmp_path, name, names):
    def build(step):
        x = keras.Input((3,))
        user, item = (keras.layers.Dense(3, name=each)(x) for each in names)
        towers = [keras.layers.ReLU()(user), keras.layers.Softmax()(item)]
        return keras.Model(x, keras.layers.Add()(towers[::step]))

    path = save(build(1), tmp_path / name)
    require_names(path)
    same, swapped = build(1), build(-1)
    with tfe.install():
        same.load_weights(path)
        with pytest.raises(Refused, match="binds weights by position"):
            swapped.load_weights(path)
    assert same.fingerprint and swapped.fingerprint is None


def test_a_dict_of_layers_in_another_order(keras3, tmp_path):
    class Heads(keras3.Model):
        def __init__(self, names):
            super().__init__()
            self.heads = {name: keras3.layers.Dense(1, name=name) for name in names}

        def call(self, x):
            return self.heads["age"](x) - self.heads["pay"](x)

    path = save(called(Heads(["age", "pay"])), tmp_path / "m.weights.h5")
    require_names(path)
    with tfe.install(), pytest.raises(Refused, match="'age' goes to 'pay'"):
        called(Heads(["pay", "age"])).load_weights(path)
