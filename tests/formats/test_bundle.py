"""The checkpoint reader, on bundles that TensorFlow wrote."""

import itertools
import random

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import graphs, modules
from tests.checkpoints import write_model
from tests.native import assert_tensor_digests_match
from tests.support import SHARD, flip, kinds, python


def with_checkpoint(path, *tensors):
    """A model around tensors given as (key, slice spec, value)."""
    graphs.write(graphs.served(), path)
    keys, specs, values = zip(*tensors, strict=True)
    tf.raw_ops.SaveV2(
        prefix=str(path / "variables/variables"),
        tensor_names=keys,
        shape_and_slices=specs,
        tensors=list(values),
    )
    return path


def slices(value, cuts):
    bounds = [
        itertools.pairwise([0, *axis, size]) for axis, size in zip(cuts, value.shape, strict=True)
    ]
    for box in itertools.product(*bounds):
        spec = ":".join(f"{start},{stop - start}" for start, stop in box)
        part = value[tuple(itertools.starmap(slice, box))]
        yield "t", f"{' '.join(map(str, value.shape))} {spec}", tf.constant(part)


@pytest.mark.parametrize("seed", range(40))
def test_slicing_along_any_axes_does_not_matter(seed, tmp_path):
    rng = random.Random(seed)
    shape = [rng.randint(2, rng.choice([5, 70])) for _ in range(rng.randint(1, 3))]
    value = np.random.default_rng(seed).integers(0, 200, shape)
    dtype = rng.choice(["uint8", "float16", "float32", "complex128", "string"])
    if dtype == "string":
        value = np.vectorize(lambda n: b"x" * int(n), otypes=[object])(value[:9])
    else:
        value = value.astype(dtype)
    cuts = [sorted(rng.sample(range(1, n), min(n - 1, rng.randint(0, 2)))) for n in value.shape]
    sliced = with_checkpoint(tmp_path / "sliced", *slices(value, cuts))
    whole = with_checkpoint(tmp_path / "whole", ("t", "", tf.constant(value)))
    assert tfe.write_fingerprint(sliced) == tfe.compute_fingerprint(whole)
    assert_tensor_digests_match(whole)


@pytest.mark.parametrize("shape", [(3, 2_000_003), (2_000_003, 3), (301, 7, 3001)])
def test_slices_that_span_many_chunks_and_threads(shape, tmp_path):
    value = np.random.default_rng(0).random(shape, "float32")
    model = with_checkpoint(tmp_path / "model", *slices(value, [[size // 3] for size in shape]))
    assert_tensor_digests_match(model)
    code = "import sys, tf_fingerprint_ext as t; print(t.compute_fingerprint(sys.argv[1]))"
    assert python(code, model, TF_FINGERPRINT_THREADS="1") == python(
        code, model, TF_FINGERPRINT_THREADS="8"
    )


def test_any_damage_to_sliced_strings_is_named(tmp_path):
    value = np.array([[b"ab", b"", b"cde"], [b"f", b"gh", b"i"]], object)
    model = with_checkpoint(tmp_path / "model", *slices(value, [[], [1]]))
    tfe.write_fingerprint(model)
    for at in range((model / SHARD).stat().st_size):
        flip(model / SHARD, at, 0x81)
        assert kinds(tfe.verify(model)) == {SHARD: "changed"}
        flip(model / SHARD, at, 0x81)


def test_every_dtype_and_empty_tensors(tmp_path):
    dtypes = [
        tf.bool,
        tf.int8,
        tf.uint16,
        tf.int64,
        tf.uint64,
        tf.bfloat16,
        tf.float64,
        tf.complex64,
    ]
    values = [tf.cast([0, 1, 2], dtype) for dtype in dtypes]
    values += [
        tf.zeros([0, 3]),
        tf.constant([], tf.string),
        tf.constant(["", "é" * 300]),
        tf.constant(1.0),
    ]
    model = with_checkpoint(tmp_path / "model", *((f"t{i}", "", v) for i, v in enumerate(values)))
    assert_tensor_digests_match(model)
    assert tfe.write_fingerprint(model) == tfe.verify(model).fingerprint


def test_tf1_partitioned_variables(tmp_path):
    two, four = (modules.save_v1(tmp_path / str(n), partitions=n) for n in (2, 4))
    assert_tensor_digests_match(two)
    assert tfe.compute_fingerprint(two).weights == tfe.compute_fingerprint(four).weights


def test_variants_are_hashed_and_their_crc_is_checked(tmp_path):
    def saved(value):
        variant = tf.raw_ops.TensorListFromTensor(tensor=[[value]], element_shape=[1])
        return with_checkpoint(tmp_path / str(value), ("list", "", variant))

    model = saved(1.0)
    assert kinds(tfe.verify(model)) == {"fingerprint.pb": "no-fingerprint"}
    assert tfe.compute_fingerprint(model).weights != tfe.compute_fingerprint(saved(2.0)).weights
    flip(model / SHARD, 10)
    assert kinds(tfe.verify(model))[SHARD] == "changed"


def test_a_v1_checkpoint_is_refused_rather_than_left_out(tmp_path):
    model = graphs.write(graphs.served(), tmp_path / "model")
    (model / "variables").mkdir()
    tf.raw_ops.Save(
        filename=str(model / "variables/variables"), tensor_names=["w"], data=[tf.ones([2])]
    )
    with pytest.raises(tfe.FingerprintMismatchError, match="V1 format"):
        tfe.compute_fingerprint(model)


def test_tensorflow_reads_the_big_endian_strings_that_we_accept(tmp_path):
    model = write_model(tmp_path / "m", {"a": [b"one", b"", b"x" * 300]}, ">")
    reader = tf.train.load_checkpoint(str(model / "variables/variables"))
    assert reader.get_tensor("a").tolist() == [b"one", b"", b"x" * 300]
    assert tfe.verify(model, expect=tfe.compute_fingerprint(model)).ok
