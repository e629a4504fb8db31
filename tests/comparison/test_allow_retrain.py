"""`--allow retrain` accepts what `adapt` sets, and no other op or setting."""

import contextlib
import io

import numpy as np
import pytest

import tf_fingerprint_ext as tfe


def build(keras, words, cap=None, boundary=65.0, length=4, scale=0.5):
    layers, rows = keras.layers, np.random.RandomState(len(words)).normal(size=(9, 2))
    x, text = keras.Input((2,), name="x"), keras.Input((1,), name="text", dtype="string")
    normalize = layers.Normalization(name="normalize")
    one_hot = layers.StringLookup(output_mode="multi_hot", name="one_hot")
    vectorize = layers.TextVectorization(output_sequence_length=length, name="vectorize")
    normalize.adapt(rows)
    one_hot.adapt(np.array(list(words)))
    vectorize.adapt(np.array(list(words)))
    embedded = layers.Embedding(vectorize.vocabulary_size(), 2, name="embed")(vectorize(text))
    features = [
        layers.Rescaling(scale, name="rescale")(normalize(x)),
        layers.Discretization([boundary], output_mode="count", name="buckets")(x),
        one_hot(text),
        layers.GlobalAveragePooling1D(name="pool")(embedded),
    ]
    hidden = layers.ReLU(cap, name="relu")(layers.Concatenate(name="join")(features))
    return keras.Model([x, text], layers.Dense(2, name="y")(hidden))


def save(keras, model, path):
    if path.suffix or keras.__version__.startswith("2."):
        model.save(str(path))
    else:
        with tfe.install(), contextlib.redirect_stdout(io.StringIO()):
            model.export(str(path))
    return path


@pytest.mark.parametrize("suffix", [".keras", pytest.param("", marks=pytest.mark.sweep)])
def test_only_what_adapt_sets_may_change(keras, suffix, tmp_path):
    if keras.__version__.startswith("3.0."):
        pytest.skip("this Keras cannot export lookups")

    def saved(name, words="abdef", **settings):
        return save(keras, build(keras, words, **settings), tmp_path / f"{name}{suffix}")

    old, new = saved("old", "abc"), saved("new")
    assert tfe.diff(old, new, allow="retrain").passed
    assert tfe.diff(old, new, allow="weights").would_allow == "retrain"
    for name, value in {"cap": 6.0, "boundary": 60.0, "length": 6, "scale": 0.25}.items():
        found = tfe.diff(old, saved(name, **{name: value}), allow="retrain")
        assert "program" in found.refused and found.would_allow.startswith("program,"), name
