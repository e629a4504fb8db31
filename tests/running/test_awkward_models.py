"""Sound models that are awkward to run."""

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules, zoo
from tests.support import cli


@pytest.mark.parametrize("name", ["keras2_tabular", "keras3_tabular"])
def test_tables_with_two_types_of_key(tmp_path, name):
    if name not in zoo.MODELS:
        pytest.skip("this Keras is not installed")
    path = zoo.build(tmp_path, [name])[name]
    assert cli("diff", path, path, "--run").code == 0
    tfe.probe(path, tmp_path / "p.npz")
    assert tfe.load(path, probe=tmp_path / "p.npz").fingerprint


@pytest.mark.parametrize("name", ["run[1]", "back\\slash", "what?*"])
def test_a_path_that_tensorflow_takes_for_a_pattern(tmp_path, name):
    saved = modules.save(modules.lookup(tmp_path), tmp_path / "m")
    path = (tmp_path / "m").rename(tmp_path / name)
    assert cli("diff", path, path, "--run").code == 0
    assert tfe.load(path, expect=saved).f(["dog"]).numpy().tolist() == [0.5]


def test_an_unversioned_graph_that_takes_one_string(tmp_path):
    with tf.Graph().as_default() as graph:
        text = tf.compat.v1.placeholder(tf.string, [], "text")
        words = tf.strings.split(tf.stack([text, "end"])).flat_values
        tf.reduce_sum(tf.strings.to_hash_bucket_fast(words, 1000), name="y")
    frozen = graph.as_graph_def()
    frozen = tf.compat.v1.graph_util.extract_sub_graph(frozen, ["y"])
    frozen.ClearField("versions")
    (tmp_path / "g.pb").write_bytes(frozen.SerializeToString())
    found = tfe.compare_outputs(tmp_path / "g.pb", tmp_path / "g.pb", inputs=["a b", "c"])
    assert found and found.rows == 2, found
    assert tfe.compare_outputs(tmp_path / "g.pb", tmp_path / "g.pb")


def test_a_failed_load_gives_both_versions_and_the_remedy(keras2, keras3, tmp_path, caplog):
    layers = [keras2.Input((3, 2)), keras2.layers.LSTM(2)]
    keras2.Sequential(layers).save(old := str(tmp_path / "m.keras"))
    (reason,) = tfe.compare_outputs(old, old).reasons
    with pytest.raises((TypeError, ValueError)):
        tfe.load_model(old)
    for text in (reason, caplog.text):
        assert "written by Keras 2." in text and f"this is keras {keras3.__version__}" in text
        assert "TF_USE_LEGACY_KERAS=1" in text and "--import" not in text
    sound = keras3.Sequential([keras3.Input((3, 2)), keras3.layers.LSTM(2)])
    assert tfe.compare_outputs(sound, old).verdict == "failed"
