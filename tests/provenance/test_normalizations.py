"""`origin` tells apart models that differ only in the data that a `Normalization` has seen."""

import importlib

import numpy as np
import pytest

import tf_fingerprint_ext as tfe

# The shape of one input, and the axes that have statistics of their own.
INPUTS = {
    "features": ((6,), -1),
    "one_feature": ((1,), -1),
    "scalar": ((6,), None),
    "image": ((4, 4, 3), -1),
    "scalar_image": ((4, 4, 1), None),
    "two_axes": ((4, 3), (1, 2)),
}


def adapted(keras, name, mean=2.0, spread=0.01):
    """All weights but the statistics are the same for any data."""
    shape, axis = INPUTS[name]
    random = np.random.default_rng(0)
    noise = random.normal(size=(32, *shape))
    layer = keras.layers.Normalization(axis=axis)
    layer.adapt(((noise - noise.mean(axis=0)) * spread + mean * (1 + noise[0] / 9)).astype("f"))
    body = keras.layers.Conv2D(5, 2) if len(shape) == 3 else keras.layers.Dense(5)
    x = keras.Input(shape, batch_size=1)
    model = keras.Model(x, body(layer(x)))
    body.set_weights([random.normal(size=weight.shape) for weight in body.weights])
    return model


@pytest.mark.parametrize("name", INPUTS)
def test_a_conversion(keras3, tmp_path, name):
    converting = importlib.import_module("tests.provenance.converting")
    source = adapted(keras3, name)
    source.save(tmp_path / "source.keras")
    adapted(keras3, name, mean=3.0).save(tmp_path / "shifted.keras")
    adapted(keras3, name, spread=0.5).save(tmp_path / "wider.keras")
    negated = adapted(keras3, name)
    negated.layers[1].adapt_mean.assign(-negated.layers[1].adapt_mean)
    negated.save(tmp_path / "negated.keras")
    function = converting.frozen(source)
    (tmp_path / "frozen.pb").write_bytes(function.graph.as_graph_def().SerializeToString())
    (tmp_path / "model.tflite").write_bytes(converting.convert(function, "float32"))
    for file in ("frozen.pb", "model.tflite"):
        assert tfe.origin(tmp_path / file, tmp_path / "source.keras").ok
        assert not tfe.origin(tmp_path / file, tmp_path / "shifted.keras").ok
        assert not tfe.origin(tmp_path / file, tmp_path / "wider.keras").ok
        assert not tfe.origin(tmp_path / file, tmp_path / "negated.keras").ok


def test_a_conversion_that_left_the_normalization_out(keras3, tmp_path):
    converting = importlib.import_module("tests.provenance.converting")
    source = adapted(keras3, "features")
    source.save(tmp_path / "source.keras")
    x = keras3.Input((6,), batch_size=1)
    function = converting.frozen(keras3.Model(x, source.layers[-1](x)))
    (tmp_path / "model.tflite").write_bytes(converting.convert(function, "float32"))
    assert tfe.origin(tmp_path / "model.tflite", tmp_path / "source.keras").ok


@pytest.mark.parametrize("version", ["keras2", "keras3"])
def test_an_export(request, tmp_path, version):
    keras = request.getfixturevalue(version)
    source = adapted(keras, "features")
    source.export(str(tmp_path / "export"))
    source.save(tmp_path / "source.keras")
    adapted(keras, "features", mean=3.0, spread=2).save(tmp_path / "other.keras")
    found = tfe.origin(tmp_path / "export", tmp_path / "source.keras", tmp_path / "other.keras")
    assert (found.weights, [candidate.held for candidate in found.candidates]) == (4, [4, 2])
