"""Notes on exports of one Keras 3 model: from a tf.Module, with its variables tracked, unnamed."""

from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests.support import cli

EXPORTS = Path(__file__).parent / "exports"
NOTE = "sessions cannot run this model"


def test_the_note_changes_no_exit_code(tmp_path):
    path = EXPORTS / "wrapped"
    pin = tfe.compute_fingerprint(path).pin
    promote = ("promote", path, tmp_path / "1", "--expect", pin)
    for run in (cli("show", path), cli("verify", path), cli(*promote)):
        assert run.code == 0 and NOTE in run.out and "sequential/dense/kernel" in run.out


@pytest.mark.parametrize(("name", "runs"), [("wrapped", False), ("tracked", True)])
def test_a_session_agrees(name, runs):
    assert (NOTE not in cli("show", EXPORTS / name).out) == runs
    tf = pytest.importorskip("tensorflow")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta = tf.compat.v1.saved_model.load(session, ["serve"], str(EXPORTS / name))
        signature = meta.signature_def["serving_default"]
        call = signature.outputs["y"].name, {signature.inputs["x"].name: [[1, 2]]}
        if runs:
            assert session.run(*call).shape == (1, 1)
        else:
            with pytest.raises(tf.errors.OpError, match="Could not find variable"):
                session.run(*call)


def test_a_generated_input_name():
    assert "made up the input name keras_tensor_8" in cli("show", EXPORTS / "unnamed").out
    assert "made up" not in cli("show", EXPORTS / "tracked").out
