"""`import_meta_graph` and checkpoints in the V1 format, under an approved list."""

import shutil

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.opaque_files import OPAQUE
from tests.support import OTHER_ID

v1 = tf.compat.v1
Refused = tfe.FingerprintMismatchError


def saved(prefix, value, version=2):
    prefix.parent.mkdir(exist_ok=True)
    with tf.Graph().as_default(), v1.Session() as session:
        session.run(v1.Variable(value, name="a").initializer)
        return v1.train.Saver(write_version=version).save(session, str(prefix))


def restored(graph, prefix):
    with tf.Graph().as_default(), v1.Session() as session:
        v1.train.import_meta_graph(graph).restore(session, prefix)
        return session.run(v1.global_variables()[0]).tolist()


@pytest.mark.parametrize("version", [1, 2])
def test_the_graph_and_the_weights_each_need_an_entry(tmp_path, version):
    good, bad = saved(tmp_path / "a/m", 1.0, version), saved(tmp_path / "b/m", 2.0, version)
    found = {r.path: r.fingerprint for r in tfe.scan(tmp_path / "a")}
    assert list(found) == ["m", "m.meta"]
    assert tfe.compute_fingerprint(f"{good}.meta") == found["m.meta"]
    with tfe.install(approved=found.values()):
        assert restored(f"{good}.meta", good) == 1
        with pytest.raises(Refused, match=r"b/m\.meta"):
            restored(f"{bad}.meta", good)
        with pytest.raises(Refused, match="b/m"):
            restored(f"{good}.meta", bad)


def test_a_graph_in_memory_is_refused_only_under_a_list(tmp_path):
    prefix = saved(tmp_path / "m", 1.0)
    graph = v1.MetaGraphDef.FromString((tmp_path / "m.meta").read_bytes())
    with tfe.install():
        assert restored(graph, prefix) == 1
    with tfe.install(approved=OTHER_ID), pytest.raises(tfe.FingerprintError, match="the path"):
        restored(graph, prefix)


def test_a_pattern_must_match_just_the_shards(tmp_path):
    folder = shutil.copytree(OPAQUE / "v1", tmp_path / "v1")
    pattern = str(folder / "model.ckpt-?????-of-00002")
    with tfe.install(approved=OPAQUE.with_suffix(".lock")):
        assert v1.train.NewCheckpointReader(pattern).get_tensor("b").tolist() == [3]
        shutil.copy(folder / "model.ckpt-00001-of-00002", folder / "model.ckpt-extra-of-00002")
        with pytest.raises(tfe.FingerprintError, match="just the files of one checkpoint"):
            restored(str(folder / "model.ckpt.meta"), pattern)
