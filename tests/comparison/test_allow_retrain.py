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


def retrain_of(keras, layers_of, suffix, folder, dtype="float32"):
    """Keras numbers the layers of the second model on from those of the first."""
    if keras.__version__.startswith("3.0.") and not suffix:
        pytest.skip("this Keras cannot export lookups")
    paths = []
    for side in (0, 1):
        layers = [keras.Input((1,), name="x", dtype=dtype), *layers_of(side)]
        layers.append(keras.layers.Dense(2, name="y"))
        paths.append(save(keras, keras.Sequential(layers), folder / f"{side}{suffix}"))
    return tfe.diff(*paths, allow="retrain")


BOTH_FORMS = pytest.mark.parametrize(
    "suffix", [".keras", pytest.param("", marks=pytest.mark.sweep)]
)


@BOTH_FORMS
@pytest.mark.parametrize("is_adapted", [True, False])
def test_only_adapted_statistics_may_change(keras, suffix, is_adapted, tmp_path):
    def layers_of(side):
        if not is_adapted:
            return [keras.layers.Normalization(mean=1.0 + side, variance=2.0)]
        layer = keras.layers.Normalization(invert=True)
        layer.adapt(np.arange(4.0 + side)[:, None])
        return [layer]

    assert retrain_of(keras, layers_of, suffix, tmp_path).passed == is_adapted


@BOTH_FORMS
@pytest.mark.parametrize("widths", [(8, 8), (8, 16)])
def test_a_hidden_layer_does_not_grow_with_a_vocabulary(keras, suffix, widths, tmp_path):
    def layers_of(side):
        lookup = keras.layers.StringLookup(output_mode="multi_hot")
        lookup.adapt(np.array([f"w{number}" for number in range(7 + 8 * side)]))
        return [lookup, keras.layers.Dense(widths[side])]

    assert retrain_of(keras, layers_of, suffix, tmp_path, "string").passed == (widths == (8, 8))


def test_other_layer_names_are_explained(keras, tmp_path):
    found = retrain_of(keras, lambda side: [keras.layers.Dense(2)], ".h5", tmp_path)
    assert found.refused == ("objects",) and "the fingerprint covers them" in str(found)


@pytest.mark.parametrize(
    ("values", "passes"), [([[1, 2], [2, 1]], True), ([[7, 19], [7, 0]], False)]
)
def test_only_a_table_that_numbers_its_keys_is_a_vocabulary(values, passes, tmp_path):
    tf = pytest.importorskip("tensorflow")
    for side, name in enumerate(("old", "new")):
        model = tf.Module()
        entries = tf.lookup.KeyValueTensorInitializer(["us", "de"], values[side])
        model.table = tf.lookup.StaticHashTable(entries, 0)
        function = tf.function(model.table.lookup).get_concrete_function(
            tf.TensorSpec([1], "string")
        )
        tf.saved_model.save(model, str(tmp_path / name), function)
    assert tfe.diff(tmp_path / "old", tmp_path / "new", allow="retrain").passed == passes
