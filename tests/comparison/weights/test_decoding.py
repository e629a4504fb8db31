"""Stored bytes become the numbers that TensorFlow's own dtypes give them."""

import itertools
import random

import numpy as np
import pytest

from tests.comparison.stores import DTYPES
from tf_fingerprint_ext.models import decoding

BITS = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2, "float4_e2m1fn": 4, "bfloat16": 16}


@pytest.mark.parametrize("name", [n for n in DTYPES if n in BITS or n.startswith("float8")])
def test_every_code_of_a_narrow_dtype(name):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    if not hasattr(ml_dtypes, name):
        pytest.skip("this ml_dtypes is too old")
    bits = BITS.get(name, 8)
    codes = np.arange(2**bits).astype("<u2" if bits == 16 else "u1")
    with np.errstate(invalid="ignore"):
        expected = codes.view(getattr(ml_dtypes, name)).astype(np.float32)
    np.testing.assert_array_equal(decoding.decode(codes.tobytes(), DTYPES[name]), expected)


@pytest.mark.parametrize(
    ("dtype", "data", "value"),
    [(11, b"\xff", -1), (12, b"\xff", 255), (13, b"\xfe\xff\xff\xff", -2), (16, b"\0\x80", 32768)],
)
def test_quantized_integers(dtype, data, value):
    assert decoding.decode(data, dtype).tolist() == [value]


def test_blocks_of_any_sizes_become_arrays_of_one_length():
    rng, data = random.Random(1), np.arange(103, dtype="<i4").tobytes()
    for _ in range(200):
        cuts = sorted([0, len(data), *rng.choices(range(len(data)), k=rng.randrange(30))])
        blocks = [data[a:b] for a, b in itertools.pairwise(cuts)]
        arrays = list(decoding.arrays(blocks, DTYPES["int32"], False, 10))
        assert [len(array) for array in arrays] == [10] * 10 + [3]
        assert np.concatenate(arrays).tolist() == list(range(103))
