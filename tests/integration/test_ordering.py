"""One seeded script gives one ID, whatever order Keras finds the variables in."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.integration import archives
from tests.support import cli, python
from tf_fingerprint_ext.integration.ordering import fix_order


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    code = "import runpy; runpy.run_module('tests.integration.archives', run_name='__main__')"
    for seed, folder in enumerate(folders):
        python(code, folder, seed, PYTHONHASHSEED=str(seed))
    return folders


@pytest.mark.parametrize("name", archives.EXPORTS)
def test_an_export_has_one_id_across_processes(runs, name):
    first, second = (run / name for run in runs)
    assert not tfe.diff(first, second)
    assert "_all_variables" not in cli("show", first).out


def test_an_ordered_export_computes_what_the_model_does(runs):
    x = np.arange(8, dtype="float32").reshape(2, 4)
    loaded = tf.saved_model.load(str(runs[0] / "frozen"))
    np.testing.assert_allclose(loaded.serve(x), archives.MODELS["frozen"]()(x), rtol=1e-5)


def written(archive, path):
    """What Keras hands to TensorFlow, after a plain export."""
    archive.write_out(str(path))
    return getattr(archive, "_tf_trackable", archive)


def names(saved):
    return [variable.name.partition(":")[0] for variable in saved._all_variables]


def adding(**trainable):
    variables = [tf.Variable(1.0, name=name, trainable=flag) for name, flag in trainable.items()]
    return lambda x: sum(variables, x)


@pytest.mark.parametrize("line", [keras, archives.keras2], ids=["keras", "keras2"])
def test_the_order_is_trainability_then_endpoint_then_capture(line, tmp_path):
    archive = archives.untracked(
        line, z=adding(e=False, d=True, c=True, f=False), a=adding(b=True, g=False, a=True)
    )
    saved = written(archive, tmp_path / "plain")
    saved._all_variables = list(saved._all_variables)[::-1]
    fix_order(saved)
    assert names(saved) == list("dcbaefg")
    archive.write_out(str(tmp_path / "again"))


def test_an_id_that_was_stable_does_not_move(tmp_path):
    weights = [tf.Variable(float(i)) for i in range(8)]
    tracked = archives.untracked(keras, serve=lambda x: sum(weights, x))
    getattr(tracked, "_tf_trackable", tracked).held = weights
    one_each = archives.untracked(keras, z=adding(a=False, b=True), a=adding(c=True, d=False))
    for name, archive in (("tracked", tracked), ("one_each", one_each)):
        saved = written(archive, tmp_path / name)
        tf.saved_model.save(saved, str(tmp_path / "before"))
        fix_order(saved)
        tf.saved_model.save(saved, str(tmp_path / "after"))
        assert not tfe.diff(tmp_path / "before", tmp_path / "after"), name


def test_an_order_from_a_file_or_from_the_user_is_kept(tmp_path):
    saved = written(archives.untracked(keras, f=adding(a=True, b=True, c=True)), tmp_path / "plain")
    fix_order(saved)
    saved._all_variables = list(saved._all_variables)[::-1]
    tf.saved_model.save(saved, str(tmp_path / "reversed"))
    loaded = tf.saved_model.load(str(tmp_path / "reversed"))
    saved._all_variables = [tf.Variable(0, name="own"), *saved._all_variables]
    fix_order(loaded)
    fix_order(saved)
    assert (names(loaded), names(saved)) == (list("cba"), ["own", "c", "b", "a"])


def test_nothing_that_it_meets_makes_it_raise(caplog):
    class Failing(tf.Module):
        def _trackable_children(self, *arguments, **options):
            raise RuntimeError("no children")

    odd = tf.__internal__.tracking.AutoTrackable()
    odd._all_variables, odd._misc_assets, odd.itself = 3, [], odd
    for obj in (None, "text", Failing(), odd):
        fix_order(obj)
    assert odd._all_variables == 3
    assert caplog.text.count("the ID may vary") == 1
