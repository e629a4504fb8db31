"""`diff --allow optimizer` and `verify --fail-on nonfinite`, on models that Keras trained."""

import numpy as np
import pytest
import tensorflow as tf

from tests import modules
from tests.support import cli

keras = tf.keras
FORMATS = ["m.keras", "m.h5"]


def saved(path, rate=0.1, loss="mse", steps=0, kernel=((1.0,), (2.0,))):
    """Training changes only the optimizer, since the weights are set after it."""
    model = keras.Sequential([keras.Input((2,), name="x"), keras.layers.Dense(1, name="out")])
    model.compile(keras.optimizers.Adam(rate), loss, run_eagerly=True)
    for _ in range(steps):
        model.train_on_batch(np.ones((1, 2)), np.zeros((1, 1)))
    model.set_weights([np.array(kernel), np.zeros(1)])
    path.parent.mkdir()
    model.save(str(path))
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_the_optimizer_may_change_and_the_loss_may_not(tmp_path, name):
    old = saved(tmp_path / "old" / name)
    slower = saved(tmp_path / "slower" / name, rate=0.01, steps=2)
    retrained = saved(tmp_path / "retrained" / name, rate=0.01, kernel=[[1.0], [2.5]])
    other_loss = saved(tmp_path / "loss" / name, rate=0.01, loss="mae")

    def code(new, allowed):
        return cli("diff", old, new, "--allow", allowed).code

    assert [code(slower, allowed) for allowed in ("weights", "optimizer")] == [1, 0]
    assert [code(retrained, allowed) for allowed in ("optimizer", "weights,optimizer")] == [1, 0]
    assert code(other_loss, "weights,optimizer") == 1


@pytest.mark.parametrize("name", FORMATS)
def test_a_nan_is_found_in_one_model(tmp_path, name):
    options = ("--allow-unrecorded", "--fail-on", "nonfinite")
    assert cli("verify", saved(tmp_path / "sound" / name, steps=1), *options).code == 0
    diverged = saved(tmp_path / "diverged" / name, kernel=[[np.nan], [np.nan]])
    assert cli("verify", diverged, options[0]).code == 0
    run = cli("verify", diverged, *options)
    assert run.code == 1 and "has 2 NaNs in out/kernel" in run.out


@pytest.mark.parametrize(
    ("weights", "constant", "text"),
    [
        ([1.0, np.inf], [1.0, 2.0], "has 1 infinite value in w"),
        ([1.0, 2.0], [1.0, np.nan], "has a NaN in the constant"),
        ([1.0, 2.0], [0.0, -np.inf], "PARTIAL"),  # A mask.
        ([1.0, 2.0], np.nan, "PARTIAL"),
    ],
)
def test_the_constants_of_a_graph_count_if_they_look_learned(tmp_path, weights, constant, text):
    module = modules.affine(lambda x: x + tf.constant(constant), weights)
    tf.saved_model.save(module, tmp_path / "m")
    run = cli("verify", tmp_path / "m", "--fail-on", "nonfinite")
    assert text in run.out and run.code == (text != "PARTIAL")
