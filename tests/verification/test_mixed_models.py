"""A SavedModel whose graph is that of one model, and whose variables are those of another."""

import shutil

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.support import INDEX, cli, kinds


@pytest.mark.parametrize(
    ("name", "dtype", "cause"),
    [
        ("v", "float64", "as float32, but the graph declares float64"),
        ("w", "float32", "lacks 'w/.ATTRIBUTES/VARIABLE_VALUE', which the graph restores"),
    ],
)
def test_a_graph_with_another_dtype_or_variable(tmp_path, name, dtype, cause):
    for folder, attribute, element in (("a", "v", "float32"), ("b", name, dtype)):
        module = tf.Module()
        setattr(module, attribute, tf.Variable(tf.ones(3, element)))
        tf.saved_model.save(module, str(tmp_path / folder))
    shutil.copy(tmp_path / "b/saved_model.pb", tmp_path / "a")
    (tmp_path / "a/fingerprint.pb").unlink()
    assert kinds(tfe.verify(tmp_path / "a", allow_unrecorded=True)) == {INDEX: "corrupt"}
    run = cli("write", tmp_path / "a")
    assert run.code == 1 and cause in run.err
