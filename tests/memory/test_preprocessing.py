"""Vocabularies, bins and statistics, which a .keras file keeps outside its weights."""

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.memory.custom_models import X, around
from tests.pairs.keras_kit import zipfile_loses_its_place

Refused = tfe.FingerprintMismatchError


def loads_only_into_the_same(build, folder, message):
    """`build` takes 1 for the saved model, and -1 for another."""
    saved = tfe.save_model(build(1), path := str(folder / "m.keras"))
    same, other = build(1), build(-1)
    with tfe.install():
        same.load_weights(path)
        with pytest.raises(Refused, match=message):
            other.load_weights(path)
    assert same.fingerprint == saved and tfe.verify_loaded(same, against=path)
    assert other.fingerprint is None and not tfe.verify_loaded(other, against=path)


def embedding(k, *lookups, dtype="string"):
    x = k.Input((1,), dtype=dtype)
    return k.Model(x, [k.layers.Embedding(9, 2)(lookup(x)) for lookup in lookups])


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("name", ["StringLookup", "TextVectorization", "IntegerLookup"])
def test_another_given_vocabulary(keras, tmp_path, name, form):
    if form is np.array and not hasattr(keras, "ops"):
        pytest.skip("Keras 2 cannot save a vocabulary that is an array.")
    tokens, dtype = ([5, 6], "int64") if name == "IntegerLookup" else (["a", "b"], "string")

    def build(step):
        lookup = getattr(keras.layers, name)(vocabulary=form(tokens[::step]), name="words")
        return embedding(keras, lookup, dtype=dtype)

    loads_only_into_the_same(build, tmp_path, "another vocabulary than 'words' has")


def test_two_vocabularies_in_each_others_places(keras, tmp_path):
    def build(step):
        lookups = [keras.layers.StringLookup(), keras.layers.StringLookup()]
        for lookup, token in zip(lookups, "ab"[::step], strict=True):
            lookup.set_vocabulary([token])
        return embedding(keras, *lookups)

    loads_only_into_the_same(build, tmp_path, "another vocabulary")


def test_other_given_bins(keras, tmp_path):
    def build(sign):
        return around(keras, keras.layers.Discretization([0.1 * sign], name="bins"))

    loads_only_into_the_same(build, tmp_path, "boundaries or statistics than 'bins' has")


def test_other_given_statistics(keras, tmp_path):
    def build(sign):
        return around(keras, keras.layers.Normalization(mean=[0.1 * sign] * 3, variance=[2.0] * 3))

    loads_only_into_the_same(build, tmp_path, "boundaries or statistics")


def test_other_adapted_bins(keras3, tmp_path, caplog):
    def build(sign):
        layer = keras3.layers.Discretization(num_bins=3, name="bins")
        layer.adapt(X * sign)
        return around(keras3, layer)

    if build(1).layers[1].weights:
        pytest.skip("This Keras keeps the summary among the weights.")
    loads_only_into_the_same(build, tmp_path, "boundaries or statistics than 'bins' has")
    assert "does not hold the bin" not in caplog.text
    with tfe.install():
        build(1).save_weights(str(tmp_path / "m.weights.h5"))
    assert "does not hold the bin boundaries of 'bins'" in caplog.text


@pytest.mark.parametrize("token", ["a\nb", "a\rb"])
def test_a_token_with_a_line_break(keras, tmp_path, token):
    lookup = keras.layers.StringLookup(name="words")
    lookup.set_vocabulary([token, "c"])
    with pytest.raises(Refused, match="would load with another vocabulary for 'words'"):
        tfe.save_model(embedding(keras, lookup), tmp_path / "m.keras")
    given = keras.layers.StringLookup(vocabulary=[token, "c"])
    assert tfe.save_model(embedding(keras, given), tmp_path / "m.keras")


@pytest.mark.skipif(zipfile_loses_its_place(), reason="Keras 2 cannot load assets on this Python")
def test_a_feature_space_of_keras_2(keras2, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", str(int(keras2.__name__ == "tf_keras")))
    space = keras2.utils.FeatureSpace({"a": "float_normalized", "b": "integer_categorical"})
    space.adapt(tf.data.Dataset.from_tensors({"a": [1.0, 3.0], "b": np.array([4, 5])}))
    with tfe.install(), tfe.mode("strict"):
        space.save(path := str(tmp_path / "m.keras"))
        loaded = keras2.models.load_model(path)
    assert tfe.fingerprint_of(loaded) == tfe.compute_fingerprint(path)
    assert tfe.verify_loaded(loaded) and tfe.verify_loaded(loaded, against=path)
