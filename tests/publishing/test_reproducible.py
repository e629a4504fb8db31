"""The rewriting in place, which works on the only copy of a model that was just saved."""

import errno
import itertools
import os
import shutil

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model.loader_impl import parse_saved_model

import tf_fingerprint_ext as tfe
from tests.pairs import kit
from tests.publishing import outputs
from tests.publishing.files import contents
from tests.support import INDEX, OTHER_ID, SHARD, edited_graph
from tests.zoo import graphs
from tests.zoo.modules import traced
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.normalizing import stable_graph
from tf_fingerprint_ext.normalizing.in_place import NotReproducibleError, record_reproducibly

v1 = tf.compat.v1


def save_archive(path, order):
    """As Keras 3 saves one: each variable has its own place, and one more in a shuffled list."""
    m = tf.Module()
    m.weights = [tf.Variable([value]) for value in (2.0, 3.0, 5.0)]
    m._all_variables, m._misc_assets = [m.weights[i] for i in order], []
    m.f = traced(lambda x: x * m.weights[0] + m.weights[1] ** m.weights[2])
    tf.saved_model.save(m, str(path), signatures=m.f)
    return path


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    return save_archive(tmp_path_factory.mktemp("shuffled") / "model", (2, 0, 1))


@pytest.fixture
def saved(shuffled, tmp_path):
    return shutil.copytree(shuffled, tmp_path / "saved")


def rewrite(path, parents=()):
    return record_reproducibly(locate(path), lambda _: parents).fingerprint


def assert_same_model(path, original):
    assert tfe.compute_fingerprint(path).id == tfe.compute_fingerprint(original).id
    assert outputs.compare(original, path) == {"python": 2, "c++": 1}


def test_the_order_of_the_list_does_not_show(saved, shuffled, tmp_path):
    other = save_archive(tmp_path / "other", (1, 2, 0))
    assert contents(saved)[SHARD] != contents(other)[SHARD]
    for path in (saved, other):
        assert rewrite(path, [OTHER_ID]).parents == (OTHER_ID,)
    assert contents(saved) == contents(other)
    assert tfe.verify(saved, strict=True).ok
    assert_same_model(saved, shuffled)


def test_the_checkpoint_is_the_one_that_tensorflow_would_write(saved, tmp_path):
    rewrite(saved)
    ordered = contents(save_archive(tmp_path / "ordered", (0, 1, 2)))
    assert [contents(saved)[name] for name in (SHARD, INDEX)] == [ordered[SHARD], ordered[INDEX]]


def test_the_model_loads_at_every_moment(saved, shuffled, tmp_path, monkeypatch):
    """Each copy is what a kill just before or just after one rename would leave."""
    moments = []

    def replace(old, new, original=os.replace):
        moments.append(shutil.copytree(saved, tmp_path / f"moment{len(moments)}"))
        original(old, new)
        moments.append(shutil.copytree(saved, tmp_path / f"moment{len(moments)}"))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        rewrite(saved)
    assert len(moments) == 8
    for moment in moments:
        assert_same_model(moment, shuffled)
        assert tfe.verify(moment, expect=tfe.read_fingerprint(saved).id).ok


@pytest.mark.parametrize("step", range(3))
def test_a_failure_leaves_the_model_whole_and_recorded(saved, shuffled, monkeypatch, step):
    calls = itertools.count()

    def fsync(descriptor):
        if next(calls) == step:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(NotReproducibleError, match="No space left on device") as raised:
        rewrite(saved)
    assert tfe.verify(saved, expect=raised.value.result.fingerprint, strict=True).ok
    assert_same_model(saved, shuffled)


def test_a_rewriting_that_would_move_the_id_is_refused(saved, tmp_path, monkeypatch):
    def faulty(meta, numbers, original=stable_graph.rewrite_names):
        meta.signature_def[-1].value.method_name = b"another"
        return original(meta, numbers)

    monkeypatch.setattr(stable_graph, "rewrite_names", faulty)
    before = contents(saved)
    with pytest.raises(NotReproducibleError, match="its ID would change"):
        rewrite(saved)
    assert {**contents(saved), "fingerprint.pb": b""} == {**before, "fingerprint.pb": b""}
    with pytest.raises(tfe.FingerprintError, match="its ID would change"):
        tfe.normalize(saved, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_exporting_host_does_not_show(tmp_path):
    def export(path, threads):
        save_archive(path, (0, 1, 2))
        config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads)
        config.device_count["GPU"] = threads
        with edited_graph(path, saved_model_pb2.SavedModel) as meta:
            for node in meta.graph_def.node:
                if "config_proto" in node.attr:
                    node.attr["config_proto"].s = config.SerializeToString()
        rewrite(path)
        return contents(path)

    assert export(tmp_path / "laptop", 1) == export(tmp_path / "server", 8)


def test_two_rewritten_models_share_no_table(tmp_path):
    def lookup_in(table):
        return lambda words: table.lookup(words)

    loaded = []
    for name, words in (("one", ["a", "b"]), ("two", ["b", "a"])):
        m = kit.module()
        m.table = kit.file_table(tmp_path / f"{name}.source/words.txt", words)
        kit.serve(m, lookup_in(m.table), str(tmp_path / name), kit.WORDS)
        rewrite(tmp_path / name)
        loaded.append(tf.saved_model.load(str(tmp_path / name)))
    assert [int(m.f(tf.constant(["a"]))[0]) for m in loaded] == [0, 1]


def in_one_session(paths, feed):
    """The output of each model, when TensorFlow 1's loader has put them all into one graph."""
    with tf.Graph().as_default(), v1.Session() as session:
        loaded = {p.name: v1.saved_model.load(session, ["serve"], str(p), p.name) for p in paths}
        found = []
        for scope, meta in loaded.items():
            signature = meta.signature_def["serving_default"]
            (x,), (y,) = signature.inputs.values(), signature.outputs.values()
            found.append(session.run(f"{scope}/{y.name}", {f"{scope}/{x.name}": feed}).tolist())
    return found


def test_models_that_differ_only_in_names_load_into_one_graph(tmp_path):
    def export(name, value):
        m = tf.Module()
        m.w = tf.Variable(value, name=name)
        kit.serve(m, lambda x: tf.multiply(x, m.w, name), str(tmp_path / name))
        rewrite(tmp_path / name)
        return tmp_path / name

    folds = [export("first", 2.0), export("second", 3.0)]
    assert in_one_session(folds, [[1.0, 2.0]]) == [[[2.0, 4.0]], [[3.0, 6.0]]]


def test_models_that_differ_only_in_a_mutable_table_do_not_share_it(tmp_path):
    def export(name, value):
        m = tf.Module()
        m.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)
        m.table.insert(["a"], [value])
        kit.serve(m, lambda words: m.table.lookup(words), str(tmp_path / name), kit.WORDS)
        rewrite(tmp_path / name)
        return tmp_path / name

    assert in_one_session([export("first", 2.0), export("second", 3.0)], ["a"]) == [[2.0], [3.0]]


def test_new_weights_leave_the_graph_as_it_is(tmp_path):
    def graph(name, value):
        m = kit.module(w=value)
        kit.serve(m, lambda x: x * m.w, str(tmp_path / name))
        rewrite(tmp_path / name)
        return contents(tmp_path / name)["saved_model.pb"]

    assert graph("first", 2.0) == graph("second", 3.0)


def test_a_variable_keeps_a_name_that_looks_like_a_loaders(tmp_path):
    m = tf.Module()
    m.w = tf.Variable(2.0, name="cpu_load_15")
    kit.serve(m, lambda x: x * m.w, str(tmp_path))
    rewrite(tmp_path)
    nodes = parse_saved_model(str(tmp_path)).meta_graphs[0].graph_def.node
    assert [n.attr["shared_name"].s for n in nodes if n.op == "VarHandleOp"] == [b"cpu_load_15"]


def test_a_path_stays_if_no_loader_feeds_the_node_that_reads_it(tmp_path):
    def build(x, _):
        (tmp_path / "labels.txt").write_text("cat")
        labels = tf.constant(str(tmp_path / "labels.txt"))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, labels)
        tf.io.read_file(labels, name="labels")
        return kit.file_table(tmp_path / "words.txt", ["1"]).lookup(graphs.as_words(x))

    path = tmp_path / "model"
    graphs.exporter(build)(str(path))
    rewrite(path)
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], str(path))
        assert session.run("labels:0") == b"cat"
    assert os.fsencode(tmp_path / "words.txt") not in contents(path)["saved_model.pb"]


def test_a_parent_that_is_only_called_is_still_recorded(tmp_path):
    kit.serve(kit.module(), lambda x: x + 1, str(tmp_path / "parent"))
    parent = tfe.write_fingerprint(tmp_path / "parent")
    loaded, child = tfe.load(tmp_path / "parent"), tf.Module()
    child.g = traced(lambda x: loaded.f(x) * 2)
    assert tfe.save(child, tmp_path / "child", reproducible=True).parents == (parent.id,)
