"""Each pair of the other kinds: how both sides run, our verdict, and what `diff` says."""

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.pairs import keras_cases  # noqa: F401 - It fills PAIRS.
from tests.pairs.keras_kit import PAIRS

pytestmark = pytest.mark.filterwarnings("ignore")


def observed(pair, keras, path):
    return [np.asarray(value).tolist() for value in tf.nest.flatten(pair.run(keras, path))]


@pytest.mark.parametrize(
    ("name", "line"), [(name, line) for name, pair in PAIRS.items() for line in pair.lines]
)
def test_pair(name, line, request, tmp_path):
    pair, keras = PAIRS[name], request.getfixturevalue(f"keras{line}")
    old, new = pair.make(keras, tmp_path)
    assert (observed(pair, keras, old) == observed(pair, keras, new)) == pair.same
    one, other = tfe.compute_fingerprint(old), tfe.compute_fingerprint(new)
    assert (one.id == other.id) == pair.same
    difference = tfe.diff(old, new)
    assert bool(difference) == (one != other)
    if pair.same and difference:  # Only the names that a loader can bind by were numbered anew.
        assert {change.where for change in difference.changes} <= {"layer names", "variable names"}
    else:
        assert pair.says in str(difference)
