"""The matcher on arrays, against a conversion that is done by hand."""

import numpy as np
import pytest

from tf_fingerprint_ext.provenance.bounds import Bounds
from tf_fingerprint_ext.provenance.budget import Budget
from tf_fingerprint_ext.provenance.folding import Fit, Folder
from tf_fingerprint_ext.provenance.vectors import find_vectors

RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.normal(size=(3, 3, 4, 8))
VECTORS = {name: RANDOM.uniform(0.5, 2, 8) for name in ("b", "gamma", "beta", "mean", "variance")}
FACTOR = VECTORS["gamma"] / np.sqrt(VECTORS["variance"] + 1e-3)


def offered(**changed):
    rows = np.array(list((VECTORS | changed).values()))
    return lambda length: rows if length == 8 else np.empty((0, length))


def fit(kernel, bias, source, vectors):
    with np.errstate(all="ignore"):
        return Folder(vectors, [], Budget()).fit(kernel, bias, source)


def as_int8(kernel):
    scales = np.abs(kernel).max(axis=tuple(range(1, kernel.ndim)), keepdims=True) / 127
    return Bounds.around(np.round(kernel / scales) * scales, scales / 2)


def exactly(values):
    return Bounds.around(values.astype("float32"), 0.0)


FOLDED = as_int8((KERNEL * FACTOR).transpose(3, 0, 1, 2))
BIAS = exactly((VECTORS["b"] - VECTORS["mean"]) * FACTOR + VECTORS["beta"])


def test_a_folded_and_quantized_convolution():
    assert fit(FOLDED, BIAS, KERNEL, offered()) == Fit.ALL
    nudged = KERNEL + RANDOM.normal(0, 0.005, KERNEL.shape)  # A quarter of a step.
    assert fit(FOLDED, BIAS, nudged, offered()) == Fit.NOTHING


@pytest.mark.parametrize("name", VECTORS)
def test_each_vector_counts(name):
    moved = offered(**{name: VECTORS[name] + np.linspace(0, 0.05, 8)})
    expected = Fit.NOTHING if name in ("gamma", "variance") else Fit.KERNEL
    assert fit(FOLDED, BIAS, KERNEL, moved) == expected


@pytest.mark.parametrize("value", [0.0, 1.0, np.nan, np.inf])
def test_a_source_of_one_value_explains_nothing(value):
    assert fit(FOLDED, None, np.full_like(KERNEL, value), offered()) == Fit.NOTHING


def test_a_gate_of_a_recurrent_kernel():
    source = KERNEL.reshape(9, 32)
    assert fit(as_int8(source[:, 16:24].T), exactly(VECTORS["b"]), source, offered()) == Fit.ALL


def test_a_normalization_before_the_layer():
    source, shift = KERNEL.reshape(8, 36), VECTORS["beta"] - VECTORS["mean"] * FACTOR
    kernel, bias = exactly(source.T * FACTOR), exactly(shift @ source)
    assert fit(kernel, bias, source, offered()) == Fit.ALL
    assert fit(kernel, bias, source, offered(mean=VECTORS["mean"] + 0.01)) == Fit.KERNEL


def test_a_normalization_that_was_left_unfolded():
    shift = VECTORS["beta"] - VECTORS["mean"] * FACTOR
    wanted = [exactly(v) for v in (shift, FACTOR, VECTORS["b"], np.arange(8.0))]
    assert find_vectors(wanted, offered()(8), Budget()) == {0, 1, 2}
    assert find_vectors(wanted, offered(mean=VECTORS["mean"] + 0.01)(8), Budget()) == {1, 2}


@pytest.mark.parametrize("units", [1, 8])
@pytest.mark.parametrize("bias_value", [0.3, -0.3])
def test_a_negated_layer_is_not_explained(units, bias_value):
    source, bias = KERNEL.reshape(36, 8)[:, :units], np.full(units, bias_value)

    def vectors(length):
        return np.array([-bias]) if length == units else np.empty((0, length))

    assert fit(exactly(source.T), exactly(-bias), source, vectors) == Fit.ALL
    assert fit(exactly(source.T), exactly(bias), -source, vectors) == Fit.NOTHING


@pytest.mark.parametrize("signs", [[-1] * 8, [1, -1] * 4])
@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_negative_gammas_are_explained_only_by_themselves(signs, scale):
    factor = FACTOR * signs
    kernel = as_int8((KERNEL * factor * scale).transpose(3, 0, 1, 2))
    bias = exactly((VECTORS["b"] - VECTORS["mean"]) * factor + VECTORS["beta"])
    gamma = VECTORS["gamma"] * signs
    assert fit(kernel, bias, KERNEL, offered(gamma=gamma)) == Fit.ALL
    assert fit(kernel, bias, KERNEL, offered(gamma=-gamma)) == Fit.NOTHING


def test_a_constant_of_ones_is_not_explained_by_nothing():
    assert find_vectors([exactly(np.ones(8))], offered()(8), Budget()) == set()


def test_a_deep_network_of_equal_layers_stays_within_the_limit():
    kernels = np.random.default_rng(1).normal(size=(100, 3, 3, 4, 4))
    folder = Folder(offered(), [], Budget())
    for kernel in kernels:
        converted = exactly(kernel.transpose(3, 0, 1, 2).copy())
        with np.errstate(all="ignore"):
            fits = [folder.fit(converted, None, source) for source in kernels]
        assert fits.count(Fit.ALL) == 1
