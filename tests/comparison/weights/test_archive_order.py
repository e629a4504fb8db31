"""Keras 3.8 to 3.15 order `_all_variables` at random, and store most weights twice."""

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.modules import X

VALUES = {"a/kernel": [1.0, 2.0], "b/kernel": [3.0, 4.0], "b/bias": 5.0}


def export(path, order, twice, values=VALUES, copies=None):
    """Lays a model out as those versions do, whichever Keras is installed."""
    archive = tf.__internal__.tracking.AutoTrackable()
    a, b, bias = used = [tf.Variable(value, name=name) for name, value in values.items()]
    if twice:
        archive.variables = used
        used = [tf.Variable(value, name=name) for name, value in (copies or values).items()]
    archive._all_variables, archive._misc_assets = [used[i] for i in order], []
    archive.serve = tf.function(lambda x: (x * a - b) * bias, input_signature=[X], autograph=False)
    tf.saved_model.save(archive, str(path), signatures=archive.serve)
    return path


@pytest.mark.parametrize("twice", [True, False])
def test_another_order_moves_no_weight(tmp_path, twice):
    old = export(tmp_path / "old", [0, 1, 2], twice)
    found = tfe.diff(old, export(tmp_path / "new", [1, 2, 0], twice), max_change=0)
    assert found.passed and found.equivalent and not found.movements
    assert found.summaries["weights"] == "0 of 3 tensors changed"
    assert "_all_variables: the same variables in another order" in str(found)
    assert "_all_variables/" not in "".join(c.where for c in found.changes if c.part != "program")

    new = export(tmp_path / "trained", [1, 0, 2], twice, VALUES | {"b/kernel": [3.0, 4.5]})
    found = tfe.diff(old, new)
    (movement,) = found.movements
    assert "b/kernel" in movement.where and movement.relative == pytest.approx(0.1)
    assert len([c for c in found.changes if c.part == "weights"]) == 1
    assert found.unmoved == ("a",)


def test_a_copy_that_differs_from_its_weight_is_not_hidden(tmp_path):
    old = export(tmp_path / "old", [0, 1, 2], True)
    new = export(tmp_path / "new", [0, 1, 2], True, copies=VALUES | {"a/kernel": [3.0, 4.0]})
    found = tfe.diff(old, new, max_change=0.1)
    assert not found.passed and "_all_variables/0 (a/kernel)" in str(found)


def test_the_installed_keras_lists_a_retrained_weight_once(keras3, tmp_path):
    for name in ("old", "new"):
        keras3.utils.set_random_seed(1)
        layers = [keras3.layers.Dense(4, name=f"layer{i}") for i in range(3)]
        model = keras3.Sequential([keras3.Input((4,), name="x"), *layers], name="net")
        if name == "new":
            layers[1].kernel.assign(layers[1].kernel * 1.5)
        model.export(str(tmp_path / name))
    tf.random.set_seed(None)
    found = tfe.diff(tmp_path / "old", tmp_path / "new")
    assert found.summaries["weights"] == "1 of 6 tensors changed"
    assert [movement.relative for movement in found.movements] == [pytest.approx(0.5)]
    assert len(found.unmoved) == 2
