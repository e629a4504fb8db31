"""`origin` ends on graphs with very many, or very large, constants."""

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.support import cli
from tf_fingerprint_ext.support import limits


def write_graph(path, constants, shape):
    """A constant with fewer values than its shape repeats the last."""
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    dtype = 'attr { key: "dtype" value { type: DT_FLOAT } }'
    nodes = [f'node {{ name: "x" op: "Placeholder" {dtype} }}']
    for i, values in enumerate(constants):
        tensor = f"dtype: DT_FLOAT tensor_shape {{ {dims} }} float_val: {values.tolist()}"
        value = f'attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }}'
        nodes.append(f'node {{ name: "c{i}" op: "Const" {dtype} {value} }}')
    path.write_text("\n".join(nodes))
    return path


@pytest.mark.parametrize(
    ("count", "values", "shape"),
    [(100, 1, [1]), (100, 1, []), (2000, 1, [16]), (200, 4, [4]), (30, 4, [2, 2])],
)
def test_many_constants_of_one_size_get_an_answer(tmp_path, count, values, shape):
    ours, theirs = np.random.default_rng(0).uniform(0.5, 1.5, (2, count, values))
    model = write_graph(tmp_path / "model.pbtxt", ours, shape)
    copy = write_graph(tmp_path / "copy.pbtxt", ours, shape)
    other = write_graph(tmp_path / "other.pbtxt", theirs, shape)
    first, second = tfe.origin(model, other, copy).candidates
    assert (first.path, first.held) == (str(copy), count)
    assert second.held < count / 10 and not second.problems


@pytest.mark.parametrize("shape", [[4], [2, 2]])
def test_a_search_past_the_limit_fails_only_that_candidate(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(limits, "ORIGIN_STEPS", 1_000_000)
    ours, theirs = np.random.default_rng(0).uniform(0.5, 1.5, (2, 100, 4))
    model = write_graph(tmp_path / "model.pbtxt", ours, shape)
    write_graph(tmp_path / "other.pbtxt", theirs, shape)
    run = cli("origin", model, tmp_path)
    assert run.code == 1 and "could not be compared" in run.out + run.err
    write_graph(tmp_path / "copy.pbtxt", ours, shape)
    assert tfe.origin(model, tmp_path).best == f"{tmp_path}/copy.pbtxt"


def test_constants_that_expand_too_far_are_refused(tmp_path):
    huge = write_graph(tmp_path / "huge.pbtxt", np.arange(3000.0).reshape(-1, 1), [4096])
    small = write_graph(tmp_path / "small.pbtxt", np.ones((1, 1)), [4])
    with pytest.raises(tfe.FingerprintMismatchError, match="past the limit"):
        tfe.origin(huge, small)
    assert [problem.kind for problem in tfe.origin(small, huge).candidates[0].problems] == ["limit"]
