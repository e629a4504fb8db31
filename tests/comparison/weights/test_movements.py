"""How far each weight moved, in every numeric dtype."""

import json
import math
import pickle
import shutil

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.comparison.stores import DTYPES, checkpoints, pair, write
from tests.support import cli

NAN, INF = math.nan, math.inf


def movement(folder, old, new):
    (found,) = tfe.diff(*pair(folder, {"w": old}, {"w": new})).movements
    return found


def figures(found):
    return found.relative, found.largest, found.share


def typed(values, name):
    if name == "bool" or hasattr(np, name):
        return np.array(values).astype(name)
    ml_dtypes = pytest.importorskip("ml_dtypes")
    if not hasattr(ml_dtypes, name):
        pytest.skip("this ml_dtypes is too old")
    return np.array(values).astype(getattr(ml_dtypes, name))


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_in_both_byte_orders(tmp_path, name, big_endian):
    old = write(tmp_path / "old", {"w": typed([1, 1, 1, 1, 0], name)}, big_endian=big_endian)
    new = write(tmp_path / "new", {"w": typed([1, 0, 1, 1, 0], name)})
    assert [figures(found) for found in tfe.diff(old, new).movements] == [(0.5, 1.0, 0.2)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([3.0, 4.0], [3.0, 4.5], (0.1, 0.5, 0.5)),
        ([0.0, 0.0], [0.0, 2.0], (INF, 2.0, 0.5)),
        ([0.0], [-0.0], (0.0, 0.0, 0.0)),
        ([1.0], [1 + 2**-23], (2**-23, 2**-23, 1.0)),
        ([-INF, 3.0, 4.0, NAN], [-INF, 3.0, 9.0, NAN], (1.0, 5.0, 0.25)),
        (np.complex64([3 + 4j]), np.complex64([3 - 4j]), (1.6, 8.0, 1.0)),
        (np.int8([-128]), np.int8([127]), (255 / 128, 255.0, 1.0)),
        (np.uint8([200]), np.uint8([100]), (0.5, 100.0, 1.0)),
        (np.int64([2**62]), np.int64([2**62 + 1]), (2**-62, 1.0, 1.0)),
        (np.float64([3e300, 4e300]), np.float64([3e300, 9e300]), (1.0, 5e300, 0.5)),
        (np.float64([3e-300, 4e-300]), np.float64([3e-300, 9e-300]), (1.0, 5e-300, 0.5)),
        (np.float32([3, 4]), np.float16([3, 4.5]), (0.1, 0.5, 0.5)),
        (np.array(2, "f4"), np.array(3, "f4"), (0.5, 1.0, 1.0)),
        (np.zeros(0, "f4"), np.zeros(0, "f8"), (0.0, 0.0, 0.0)),
    ],
)
def test_figures(tmp_path, old, new, expected):
    assert figures(movement(tmp_path, old, new)) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1), ("f4", 1e-30), ("f4", 1e30), ("f8", 1), ("f2", 1), ("i2", 999)]
)
def test_a_tensor_of_many_blocks_agrees_with_float64(tmp_path, dtype, scale):
    rng = np.random.default_rng(1)
    old = (rng.normal(size=700_001) * scale).astype(dtype)
    old[300_000:600_000] = 0
    new = old.copy()
    new[200_000::2] += (rng.normal(size=250_001) * scale / 100).astype(dtype)
    gaps = new.astype("f8") - old
    relative = np.linalg.norm(gaps) / np.linalg.norm(old.astype("f8"))
    expected = relative, np.abs(gaps).max(), np.mean(gaps != 0)
    assert figures(movement(tmp_path, old, new)) == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16", "float8_e5m2", "complex64"])
def test_only_new_nans_and_infinities_are_new(tmp_path, name):
    old, new = np.ones(300_000), np.ones(300_000)
    old[:3], new[:3] = [NAN, INF, INF], [NAN, INF, -INF]
    new[200_000:200_003] = NAN, NAN, INF
    found = movement(tmp_path, typed(old, name), typed(new, name))
    assert (found.new_nans, found.new_infinities, found.nans) == (2, 2, 3)
    assert math.isnan(found.relative) and found.share == 4 / 300_000


def test_a_tensor_in_slices_is_measured_whole(tmp_path):
    tf = pytest.importorskip("tensorflow")
    values = np.float32([[1, 1, 0, 0], [0, 0, 1, 1]])
    old, new = pair(tmp_path, {"w": values}, {"w": values})
    values[1, 0] = 1
    tf.raw_ops.SaveV2(
        prefix=str(new / "variables/variables"),
        tensor_names=["w", "w"],
        shape_and_slices=["2 4 -:0,2", "2 4 -:2,2"],
        tensors=np.split(values, 2, axis=1),
    )
    assert [figures(found) for found in tfe.diff(old, new).movements] == [(0.5, 1.0, 0.125)]


def test_the_report_ranks_the_movers_and_names_the_layers_that_stayed(tmp_path):
    layers = [
        "a/kernel",
        "b/kernel",
        "c/kernel",
        "c/bias",
        "d/kernel",
        "d/bias",
        "e/kernel",
        "a/kernel/Adam",
    ]
    old = {key: [10.0 + i, 0.0] for i, key in enumerate(layers)}
    old["words"] = [1.0]
    new = old | {
        "a/kernel": [9.0, 0.0],
        "a/kernel/Adam": [170.0, 0.0],
        "b/kernel": [16.5, 0.0],
        "c/bias": [NAN, 0.0],
        "words": [1.0, 2.0],
    }
    paths = checkpoints(tmp_path, old, new)
    assert cli("diff", *paths).out.splitlines()[:-1] == [
        "Changed: weights",
        "weights: 5 of 9 tensors changed",
        "  c/bias: values changed, float32[2]; 1 new NaN, 50% of elements",
        "  b/kernel: values changed, float32[2]; moved 0.5, max 5.5, 50% of elements",
        "  a/kernel: values changed, float32[2]; moved 0.1, max 1, 50% of elements",
        "  a/kernel/Adam: values changed, float32[2]; moved 9, max 153, 50% of elements",
        "  words: float32[1] -> float32[2]",
        "  2 layers did not move: d, e",
        "Gate nonfinite: failed",
        "  c/bias has 1 new NaN",
    ]
    document = json.loads(cli("diff", *paths, "--json").out, parse_constant=pytest.fail)
    assert document["unmoved"] == ["d", "e"]
    assert document["movements"][0] == {
        "where": "c/bias",
        "key": "c/bias",
        "relative": None,
        "largest": 0.0,
        "share": 0.5,
        "new_nans": 1,
        "new_infinities": 0,
        "nans": 1,
        "training_state": False,
    }
    found = tfe.diff(*paths)
    assert pickle.loads(pickle.dumps(found)) == found
    assert found == tfe.diff(*paths) and hash(found) == hash(tfe.diff(*paths))


def test_models_in_a_bucket_and_in_an_archive(tmp_path, s3):
    old = write(tmp_path / "old", {"w": [3.0, 4.0]}, files={"assets/v.txt": b"a\n"})
    new = write(tmp_path / "new", {"w": [3.0, 4.5]}, files={"assets/v.txt": b"a\nb\n"})
    found = tfe.diff(s3.upload(old, "old"), shutil.make_archive(new, "gztar", new))
    assert (figures(found.movements[0]), found.lines[0].added) == ((0.1, 0.5, 0.5), 1)


def test_exchanged_values_are_measured_in_place(tmp_path):
    found = tfe.diff(*pair(tmp_path, {"a": [1.0], "b": [2.0]}, {"a": [2.0], "b": [1.0]}))
    assert [(m.where, m.relative) for m in found.movements] == [("a", 1.0), ("b", 0.5)]
