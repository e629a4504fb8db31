"""Which loaded models become the parents of a saved one."""

import gc

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import OTHER_ID, cli


def test_a_loaded_model_is_the_parent_of_its_next_save(other, tmp_path):
    loaded = tfe.load(other)
    loaded.w.assign_add([1.0, 1.0])
    child = tfe.save(loaded, tmp_path / "child", parents=[OTHER_ID])
    assert child.parents == tuple(sorted([loaded.fingerprint.id, OTHER_ID]))
    assert tfe.load(tmp_path / "child").fingerprint.parents == child.parents


def test_parts_of_several_models(model, other, tmp_path):
    module = tf.Module()
    module.backbones = {"lookup": [tfe.load(model)]}
    module.w = tfe.load(other).w
    gc.collect()
    expected = sorted(tfe.read_fingerprint(parent).id for parent in (model, other))
    assert list(tfe.save(module, tmp_path / "child").parents) == expected


def test_a_model_that_is_only_called(tmp_path):
    stateless = tf.Module()
    stateless.f = tf.function(lambda x: x * 2, input_signature=[modules.X])
    parent = tfe.save(stateless, tmp_path / "parent")
    loaded = tfe.load(tmp_path / "parent")
    assert tfe.save(modules.affine(lambda x: loaded.f(x)), tmp_path / "child").parents == (
        parent.id,
    )


def test_a_keras2_model(keras2, tmp_path):
    with tfe.install():
        keras2.Sequential([keras2.layers.Dense(2, input_shape=(2,))]).save(tmp_path / "base")
        base = keras2.models.load_model(tmp_path / "base")
        keras2.Sequential([base, keras2.layers.Dense(1)]).save(tmp_path / "tuned")
    assert tfe.read_fingerprint(tmp_path / "tuned").parents == (base.fingerprint.id,)


def test_an_unrelated_model_has_no_parent(other, tmp_path):
    loaded = tfe.load(other)
    assert loaded.fingerprint and tfe.save(modules.affine(), tmp_path / "new").parents == ()


def test_a_malformed_parent_is_refused_before_saving(tmp_path):
    with pytest.raises(tfe.FingerprintError, match="A parent"):
        tfe.save(modules.affine(), tmp_path / "new", parents=["v1"])
    assert not (tmp_path / "new").exists()


def test_scan_draws_the_family_tree(tmp_path):
    base = tfe.save(modules.affine(), tmp_path / "base", parents=OTHER_ID)
    child = tfe.save(modules.affine(w=[2.0, 2.0]), tmp_path / "child", parents=base)
    assert cli("scan", tmp_path, "--lineage").out.splitlines()[-3:] == [
        f"  {OTHER_ID[:16]}  (not in this tree)",
        f"  `-- {base.id[:16]}  base",
        f"      `-- {child.id[:16]}  child",
    ]
    tfe.write_fingerprint(tmp_path / "base", parents=child)
    assert "(see above)" in cli("scan", tmp_path, "--lineage").out
