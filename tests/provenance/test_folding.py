"""The matcher on arrays, against a conversion that is done by hand."""

import numpy as np
import pytest

from tf_fingerprint_ext.provenance.folding import Bounds, Fit, fit, found_vectors

RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.normal(size=(3, 3, 4, 8))
VECTORS = {name: RANDOM.uniform(0.5, 2, 8) for name in ("b", "gamma", "beta", "mean", "variance")}
FACTOR = VECTORS["gamma"] / np.sqrt(VECTORS["variance"] + 1e-3)


def offered(**changed):
    rows = np.array(list((VECTORS | changed).values()))
    return lambda length: rows if length == 8 else np.empty((0, length))


def as_int8(kernel):
    scales = np.abs(kernel).max(axis=tuple(range(1, kernel.ndim)), keepdims=True) / 127
    return Bounds.around(np.round(kernel / scales) * scales, scales / 2)


def exactly(values):
    return Bounds.around(values.astype("float32"), 0.0)


FOLDED = as_int8((KERNEL * FACTOR).transpose(3, 0, 1, 2))
BIAS = exactly((VECTORS["b"] - VECTORS["mean"]) * FACTOR + VECTORS["beta"])


def test_a_folded_and_quantized_convolution():
    assert fit(FOLDED, BIAS, KERNEL, offered()) == Fit(True, True)
    nudged = KERNEL + RANDOM.normal(0, 0.005, KERNEL.shape)  # A quarter of a step.
    assert fit(FOLDED, BIAS, nudged, offered()) == Fit(False, False)


@pytest.mark.parametrize("name", VECTORS)
def test_each_vector_counts(name):
    moved = offered(**{name: VECTORS[name] + np.linspace(0, 0.05, 8)})
    assert fit(FOLDED, BIAS, KERNEL, moved) == Fit(name not in ("gamma", "variance"), False)


@pytest.mark.parametrize("value", [0.0, 1.0, np.nan, np.inf])
def test_a_source_of_one_value_explains_nothing(value):
    with np.errstate(all="ignore"):
        assert fit(FOLDED, None, np.full_like(KERNEL, value), offered()) == Fit(False, False)


def test_a_gate_of_a_recurrent_kernel():
    source = KERNEL.reshape(9, 32)
    assert fit(as_int8(source[:, 16:24].T), exactly(VECTORS["b"]), source, offered()).bias


def test_a_normalization_before_the_layer():
    source, shift = KERNEL.reshape(8, 36), VECTORS["beta"] - VECTORS["mean"] * FACTOR
    kernel, bias = exactly(source.T * FACTOR), exactly(shift @ source)
    assert fit(kernel, bias, source, offered()) == Fit(True, True)
    assert fit(kernel, bias, source, offered(mean=VECTORS["mean"] + 0.01)) == Fit(True, False)


def test_a_normalization_that_was_left_unfolded():
    shift = VECTORS["beta"] - VECTORS["mean"] * FACTOR
    wanted = [exactly(v) for v in (shift, FACTOR, VECTORS["b"], np.arange(8.0))]
    assert found_vectors(wanted, offered()) == [True, True, True, False]
    assert found_vectors(wanted, offered(mean=VECTORS["mean"] + 0.01)) == [False, True, True, False]
