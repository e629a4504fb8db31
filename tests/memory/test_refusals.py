"""Saves and loads after which a model would compute something else than its file says."""

import types

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.memory import custom_models as custom
from tests.memory.custom_models import X, around, registered

Refused = tfe.FingerprintMismatchError
LATE = [
    custom.layers_made_in_build,
    custom.call_with_a_context,
    custom.only_a_train_step,
    custom.layer_for_another_method,
    custom.scalar_made_late,
    custom.forgotten_normalization,
]


@pytest.mark.parametrize("build", LATE)
def test_a_model_that_loads_without_its_weights(keras3, tmp_path, build):
    model, path = build(keras3), tmp_path / "m.keras"
    tfe.save_model(model, path)
    with registered(keras3, model):
        try:
            plain = keras3.models.load_model(path)
        except ValueError:
            pytest.skip("This Keras refuses it itself.")
        if len(plain.weights) == len(model.weights):
            pytest.skip("This Keras restores it.")
        with pytest.raises(Refused, match="which the model has no variable for"):
            tfe.load_model(path)
        with tfe.mode("warn"):
            loaded = tfe.load_model(path)
    assert loaded.fingerprint is None and not tfe.verify_loaded(loaded)
    if loaded.built:
        assert not tfe.verify_loaded(loaded, against=path)


def test_weights_for_a_model_that_lacks_a_layer(keras, tmp_path):
    def build(depth):
        layers = [keras.layers.Dense(3) for _ in range(depth)]
        return keras.Sequential([keras.Input((3,)), *layers])

    tfe.save_model(build(2), path := str(tmp_path / "m.keras"))
    shorter = build(1)
    with tfe.install():
        with pytest.raises(Refused, match="`skip_mismatch=True` if you want only a part"):
            shorter.load_weights(path)
        shorter.load_weights(path, skip_mismatch=True)
    assert shorter.fingerprint is None and tfe.verify_loaded(shorter)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.Variable(np.random.rand(3).astype("float32")),
        lambda: tf.Variable([0.0]),  # It equals a bias that is in the file.
        lambda: tf.Variable(np.random.default_rng().random(3, "float32"), trainable=False),
    ],
    ids=["trainable", "zero", "random"],
)
def test_a_variable_that_keras_3_does_not_save(keras3, tmp_path, make):
    model, path = custom.with_a_variable(keras3, make), tmp_path / "m.keras"
    with pytest.raises(Refused, match="lacks 1 weight of the model: 'scale/factor'"):
        tfe.save_model(model, path)
    model.save(path)
    with registered(keras3, model), pytest.raises(Refused, match="Make it with `add_weight`"):
        tfe.load_model(path)


def test_a_constant_that_was_changed(keras3, tmp_path):
    model = custom.with_a_variable(keras3)
    model.get_layer("scale").factor.assign(2.5)
    with pytest.raises(Refused, match="'scale/factor'"):
        tfe.save_model(model, tmp_path / "m.keras")


@pytest.mark.parametrize("build", [custom.fitted_with_a_constant, custom.in_a_tuple])
def test_a_sound_model_passes_a_pin(keras3, tmp_path, build):
    model, path = build(keras3), tmp_path / "m.keras"
    with registered(keras3, model), tfe.mode("strict"):
        pin = tfe.save_model(model, path).pin
        assert tfe.load_model(path, expect=pin).fingerprint.pin == pin


@pytest.mark.parametrize("trainable", [True, False])
def test_a_layer_that_keras_does_not_list(keras, tmp_path, trainable):
    model = custom.layer_in_a_plain_object(keras)
    model.layers[1].parts.dense.trainable = trainable
    with pytest.raises(Refused, match=r"lacks 2 weights .* inside other objects"):
        tfe.save_model(model, tmp_path / "m.keras")


def test_a_variable_in_a_plain_object(keras, tmp_path):
    model = custom.layer_in_a_plain_object(keras)
    model.layers[1].parts = types.SimpleNamespace(codes=tf.Variable([2.0, 3.0]))
    with pytest.raises(Refused, match="lacks 1 weight"):
        tfe.save_model(model, tmp_path / "m.keras")


def normalizing(k, shift=None):
    layer = k.layers.Normalization(name="norm")
    if shift is not None:
        layer.adapt(X + shift)
    return around(k, layer)


def test_a_nested_normalization_in_a_legacy_file(keras3, tmp_path):
    model, path = around(keras3, normalizing(keras3, 50)), str(tmp_path / "m.h5")
    try:
        model.save(path)
        keras3.models.load_model(path)
    except (ValueError, TypeError):
        pytest.skip("This Keras cannot keep a nested model in a legacy file.")
    with pytest.raises(Refused, match="'norm', which computes with a stale copy"):
        tfe.load_model(path)
    with tfe.mode("warn"):
        loaded = tfe.load_model(path)
    assert loaded.fingerprint is None and not tfe.verify_loaded(loaded)
    loaded.layers[1].get_layer("norm").finalize_state()
    assert tfe.verify_loaded(loaded) and np.allclose(loaded(X), model(X))


def test_a_discretization_of_keras_2(keras2, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", str(int(keras2.__name__ == "tf_keras")))
    layer = keras2.layers.Discretization(num_bins=3, name="bins")
    layer.adapt(X)
    model = keras2.Sequential([keras2.Input((3,)), layer])
    tfe.save_model(model, tmp_path / "m.keras")
    with pytest.raises(Refused, match="'bins', which computes with a stale copy"):
        tfe.load_model(tmp_path / "m.keras")
    saved = tfe.save_model(model, tmp_path / "m.h5")
    assert tfe.load_model(tmp_path / "m.h5").fingerprint == saved


def test_a_normalization_after_set_weights(keras3, tmp_path):
    source, model = normalizing(keras3, 50), normalizing(keras3)
    tfe.save_model(source, tmp_path / "source.keras")
    model.set_weights(source.get_weights())
    (problem,) = tfe.verify_loaded(model, against=tmp_path / "source.keras").problems
    assert "stale copy" in problem.cause
    with pytest.raises(Refused, match="stale copy"):
        tfe.save_model(model, tmp_path / "m.keras")
    model.get_layer("norm").finalize_state()
    assert tfe.save_model(model, tmp_path / "m.keras")


def test_a_normalization_after_a_restore(keras, tmp_path):
    path = tf.train.Checkpoint(normalizing(keras, 50)).save(str(tmp_path / "c"))
    with tfe.install():
        tf.train.Checkpoint(normalizing(keras, 50)).restore(path)
        with pytest.raises(Refused, match="stale copy"):
            tf.train.Checkpoint(normalizing(keras)).restore(path)
        with tfe.mode("warn"):
            tf.train.Checkpoint(normalizing(keras)).restore(path)


@pytest.mark.parametrize("keras_files", [True, False])
def test_keras_2_refreshes_a_normalization_from_its_checkpoint(keras2, tmp_path, keras_files):
    source, model = normalizing(keras2, 50), normalizing(keras2)
    source.save_weights(path := str(tmp_path / "c"))
    with tfe.install(keras_files=keras_files):
        model.load_weights(path)
    assert np.allclose(model(X), source(X))


def test_load_weights_restores_no_vocabulary(keras, tmp_path):
    def build(*tokens):
        lookup = keras.layers.IntegerLookup(name="ids")
        lookup.set_vocabulary(list(tokens))
        x = keras.Input((1,), dtype="int64")
        return keras.Model(x, keras.layers.Embedding(3, 2)(lookup(x)))

    saved = tfe.save_model(build(5, 6), path := str(tmp_path / "m.keras"))
    same, other = build(5, 6), build(6, 5)
    with tfe.install():
        same.load_weights(path)
        with pytest.raises(Refused, match="holds another vocabulary than 'ids' has"):
            other.load_weights(path)
    assert same.fingerprint == saved and other.fingerprint is None
    assert not tfe.verify_loaded(other, against=path)


def test_nothing_to_compare_is_no_pass(keras, tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.ReLU()])
    tfe.save_model(model, path := tmp_path / "m.keras")
    loaded = tfe.load_model(path)
    for report in (tfe.verify_loaded(loaded), tfe.verify_loaded(loaded, against=path)):
        assert [problem.kind for problem in report.problems] == ["not-compared"]


def test_weights_from_orbax(keras3, tmp_path):
    pytest.importorskip("orbax.checkpoint")
    if not hasattr(keras3.callbacks, "OrbaxCheckpoint"):
        pytest.skip("This Keras does not write Orbax checkpoints.")

    def build(shift):
        layers = keras3.layers.Normalization(name="norm"), keras3.layers.Dense(1, name="y")
        layers[0].adapt(X + shift)
        x = keras3.Input((3,))
        model = keras3.Model(x, layers[1](layers[0](x)))
        model.compile("sgd", "mse")
        return model

    source, folder = build(0), str(tmp_path / "orbax")
    callback = keras3.callbacks.OrbaxCheckpoint(folder, save_on_background=False)
    source.fit(X, X[:, :1], verbose=0, callbacks=[callback])
    tfe.save_model(build(0), tmp_path / "m.keras")
    model = tfe.load_model(tmp_path / "m.keras")
    with tfe.install():
        model.load_weights(folder)
        with pytest.raises(Refused, match="stale copy"):
            build(50).load_weights(folder)
        with pytest.raises(Refused, match="stale copy"):
            keras3.models.load_model(folder)
    assert model.fingerprint is None and np.allclose(model(X), source(X))
