"""An approved list against every way of loading a model or its weights."""

import contextlib
import copy
import io
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import OTHER_ID, SHARD, flip

v1 = tf.compat.v1


def verdicts(caplog):
    return [r.getMessage() for r in caplog.records if r.name == "tf_fingerprint_ext.approved"]


def holds(load, good, bad, caplog, listed=None):
    """`load` takes the model `good` and refuses `bad`, with one line in the log for each."""
    pin = tfe.compute_fingerprint(listed or good).pin
    caplog.clear()
    with tfe.install(approved=[OTHER_ID, pin]), tfe.mode("off"):
        load(str(good))
        with pytest.raises(tfe.FingerprintMismatchError, match="not"):
            load(str(bad))
    accepted, refused = verdicts(caplog)
    assert "Accepted" in accepted and pin in accepted
    assert "Refused" in refused and "fp1:" in refused and "\n" not in refused
    load(str(bad))


@contextlib.contextmanager
def v1_session():
    with tf.Graph().as_default(), v1.Session() as session:
        yield session


def in_session(load):
    def run(path):
        with v1_session() as session:
            load(session, path)

    return run


def in_graph(path):
    with tf.Graph().as_default():
        tf.saved_model.load(path)


def loader_class(session, path):
    from tensorflow.python.saved_model.loader_impl import SavedModelLoader

    SavedModelLoader(path).load(session, ["serve"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    for name, w in (("good", [1.0, 2.0]), ("bad", [3.0, 4.0])):
        module = modules.affine(w=w)
        modules.save(module, folder / name)
        tf.train.Checkpoint(module).write(f"{folder}/{name}-tf2/ckpt")
        with v1_session() as session:
            v1.get_variable("w", initializer=w).initializer.run()
            v1.train.Saver().save(session, f"{folder}/{name}-tf1/ckpt")
    return folder


SAVED_MODEL_LOADERS = {
    "tfe.load": tfe.load,
    "load": tf.saved_model.load,
    "load_v2": v1.saved_model.load_v2,
    "in a graph": in_graph,
    "load_partial": lambda p: tf.__internal__.saved_model.load_partial(p, ["root"]),
    "v1 load": in_session(lambda s, p: v1.saved_model.load(s, ["serve"], p)),
    "v1 loader.load": in_session(lambda s, p: v1.saved_model.loader.load(s, ["serve"], p)),
    "SavedModelLoader": in_session(loader_class),
    "restore": lambda p: tf.train.Checkpoint(modules.affine()).restore(p).expect_partial(),
    "its variables": lambda p: tf.train.load_checkpoint(f"{p}/variables/variables"),
}


@pytest.mark.parametrize("loader", SAVED_MODEL_LOADERS)
def test_saved_models(files, caplog, loader):
    holds(SAVED_MODEL_LOADERS[loader], files / "good", files / "bad", caplog)


def v1_restore(session, path):
    v1.train.Saver([v1.get_variable("w", [2])]).restore(session, path)


def v1_initialize(_, path):
    v1.train.init_from_checkpoint(path, {"w": v1.get_variable("w", [2])})


CHECKPOINT_LOADERS = {
    "restore": ("tf2", lambda p: tf.train.Checkpoint(modules.affine()).restore(p)),
    "read": ("tf2", lambda p: tf.train.Checkpoint(modules.affine()).read(p)),
    "load_checkpoint": ("tf2", tf.train.load_checkpoint),
    "load_variable": ("tf1", lambda p: tf.train.load_variable(p, "w")),
    "NewCheckpointReader": ("tf1", lambda p: v1.train.NewCheckpointReader(p)),
    "Saver": ("tf1", in_session(v1_restore)),
    "init_from_checkpoint": ("tf1", in_session(v1_initialize)),
}


@pytest.mark.parametrize("loader", CHECKPOINT_LOADERS)
def test_checkpoints(files, caplog, loader):
    version, load = CHECKPOINT_LOADERS[loader]
    holds(load, files / f"good-{version}/ckpt", files / f"bad-{version}/ckpt", caplog)


def test_an_approved_model_with_the_name_of_another_checkpoint(files, tmp_path):
    shutil.copytree(files / "bad-tf2", tmp_path, dirs_exist_ok=True)
    shutil.copytree(files / "good", tmp_path / "ckpt")
    approved = tfe.install(approved=tfe.read_fingerprint(files / "good"))
    with approved, pytest.raises(tfe.FingerprintMismatchError):
        tf.train.Checkpoint(modules.affine()).read(str(tmp_path / "ckpt"))


def test_a_checkpoint_that_changes_between_two_reads(files, tmp_path):
    shutil.copytree(files / "good-tf1", tmp_path, dirs_exist_ok=True)
    with tfe.install(approved=tfe.compute_fingerprint(tmp_path / "ckpt")):
        assert tf.train.load_variable(str(tmp_path), "w").tolist() == [1.0, 2.0]
        assert tf.train.load_variable(str(tmp_path / "ckpt"), "w").tolist() == [1.0, 2.0]
        shutil.copytree(files / "bad-tf1", tmp_path, dirs_exist_ok=True)
        with pytest.raises(tfe.FingerprintMismatchError):
            tf.train.load_variable(str(tmp_path / "ckpt"), "w")


def dense(keras, value=0.0):
    x = keras.Input((2,), name="x")
    model = keras.Model(x, keras.layers.Dense(1, name="y")(x))
    model.set_weights([np.full((2, 1), value), np.zeros(1)])
    return model


@pytest.mark.parametrize("line", ["keras2", "keras3"])
def test_other_layer_names_are_refused(request, tmp_path, line):
    keras = request.getfixturevalue(line)
    paths = [str(tmp_path / name) for name in ("approved.h5", "other.h5")]
    for path in paths:
        model = keras.Sequential(
            [keras.Input((2,), name="x"), keras.layers.Dense(1), keras.layers.Identity(name="y")]
        )
        model.set_weights([np.ones((2, 1)), np.zeros(1)])
        model.save(path)
    approved = tfe.compute_fingerprint(paths[0])
    with (
        tfe.install(approved=[approved.pin]),
        pytest.raises(tfe.FingerprintMismatchError, match="the model has layer names"),
    ):
        model.load_weights(paths[1], by_name=True, skip_mismatch=True)
    with (
        tfe.install(approved=[approved.id]),
        pytest.raises(tfe.FingerprintError, match="only its ID"),
    ):
        model.load_weights(paths[0])


def test_a_checkpoint_needs_its_whole_fingerprint(tmp_path):
    checkpoint = tf.train.Checkpoint(w=tf.Variable(3.0, name="w"))
    prefix = checkpoint.write(str(tmp_path / "c"))
    found = tfe.compute_fingerprint(prefix)
    with tfe.install(approved=found), tf.Graph().as_default(), v1.Session() as session:
        w = v1.get_variable("w", [])
        v1.train.Saver().restore(session, prefix)
        assert session.run(w) == 3
    with (
        tfe.install(approved=found.id),
        pytest.raises(tfe.FingerprintError, match="variable names"),
    ):
        checkpoint.read(prefix)


def through_h5py(load, opener=lambda path: path):
    def run(path):
        with h5py.File(opener(path), "r") as file:
            load(file)

    return run


def in_memory(path):
    with open(path, "rb") as file:
        return io.BytesIO(file.read())


def keras_holds(keras, tmp_path, caplog, name, save, *loads):
    good, bad = tmp_path / f"good{name}", tmp_path / f"bad{name}"
    for path, value in ((good, 1.0), (bad, 2.0)):
        save(dense(keras, value), str(path))
    for load in loads:
        holds(load, good, bad, caplog)


@pytest.fixture(params=["keras2", "keras3"])
def keras(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", [".keras", ".h5"])
def test_keras_files(keras, tmp_path, caplog, name):
    loads = keras.models.load_model, dense(keras).load_weights
    keras_holds(keras, tmp_path, caplog, name, keras.Model.save, *loads)


def test_keras_weights(keras, tmp_path, caplog):
    save, load = keras.Model.save_weights, dense(keras).load_weights
    keras_holds(keras, tmp_path, caplog, ".weights.h5", save, load)


def test_keras2_in_its_other_forms(keras2, tmp_path, caplog):
    load_model, load_weights = keras2.models.load_model, dense(keras2).load_weights
    check = lambda *arguments: keras_holds(keras2, tmp_path, caplog, *arguments)  # noqa: E731
    check("-saved", keras2.Model.save, load_model, load_weights)
    check("-ckpt", keras2.Model.save_weights, load_weights)
    check("-bare", lambda m, p: m.save_weights(p, save_format="h5"), load_weights)
    by_name = lambda path: load_weights(path, by_name=True)  # noqa: E731
    handles = through_h5py(load_model), through_h5py(load_model, in_memory)
    check(".h5", keras2.Model.save, by_name, *handles)


def test_keras3_in_its_other_forms(keras3, tmp_path, caplog):
    version = tuple(map(int, keras3.__version__.split(".")[:2]))
    check = lambda *arguments: keras_holds(keras3, tmp_path, caplog, *arguments)  # noqa: E731
    check("-export", keras3.Model.export, keras3.layers.TFSMLayer)
    if version >= (3, 8):
        check("-folder", lambda m, p: m.save(p, zipped=False), keras3.saving.load_model)
        check(".hdf5", keras3.Model.save, lambda p: keras3.saving.load_weights(dense(keras3), p))
    if version >= (3, 16):
        check(".keras", keras3.Model.save, lambda p: keras3.saving.load_model(in_memory(p)))
        shards = lambda model, path: model.save_weights(path, max_shard_size=1e-8)  # noqa: E731
        check(".weights.json", shards, dense(keras3).load_weights)


def test_an_unapproved_orbax_checkpoint_is_refused(keras3, tmp_path):
    pytest.importorskip("keras", "3.14")
    (tmp_path / "orbax.checkpoint").touch()
    with tfe.install(approved=OTHER_ID), pytest.raises(tfe.FingerprintMismatchError):
        dense(keras3).load_weights(str(tmp_path))


def test_a_pickle_is_a_load(keras, tmp_path):
    if "__reduce__" not in {name for cls in keras.Model.__mro__[:-1] for name in vars(cls)}:
        pytest.skip("this Keras has no pickle format")
    good, bad = dense(keras, 1.0), dense(keras, 2.0)
    with tfe.install(approved=tfe.save_model(good, tmp_path / "m.keras")):
        assert pickle.loads(pickle.dumps(good)).get_weights()[0].tolist() == [[1.0], [1.0]]
        pickled = pickle.dumps(copy.deepcopy(bad))
        with pytest.raises(tfe.FingerprintMismatchError):
            pickle.loads(pickled)
    assert b"keras_targets" not in pickled
    assert pickle.loads(pickled).get_weights()[0].tolist() == [[2.0], [2.0]]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_no_load(keras, tmp_path, caplog, duplicate):
    if "__reduce__" not in {name for cls in keras.Model.__mro__[:-1] for name in vars(cls)}:
        pytest.skip("this Keras copies without saving")
    model, path = dense(keras, 3.0), str(tmp_path / "m.keras")
    model.compile("adam", "mse")
    with tfe.install(approved=tfe.save_model(model, path)), tfe.mode("strict"):
        loaded = keras.models.load_model(path, compile=False)
        assert duplicate(loaded).get_weights()[0].tolist() == [[3.0], [3.0]]
        assert duplicate(keras.layers.ReLU(max_value=6)).max_value == 6
        if keras.__version__.startswith("3."):  # Keras 2 cannot copy an optimizer.
            assert duplicate(keras.optimizers.Adam(beta_1=0.5)).beta_1 == 0.5
    assert len(verdicts(caplog)) == 1


def test_a_copy_that_reads_another_model_is_gated(keras3, files):
    pytest.importorskip("keras", "3.4")
    layer = keras3.layers.TFSMLayer(str(files / "bad"), call_endpoint="serving_default")
    with tfe.install(approved=OTHER_ID), pytest.raises(Exception, match="not the expected"):
        copy.deepcopy(layer)


def test_the_list_is_read_again(model, other, tmp_path):
    approved = tmp_path / "approved.txt"
    with tfe.install(approved=approved):
        for listed, unlisted in ((model, other), (other, model)):
            approved.write_text(f'# Live\r\n"{tfe.read_fingerprint(listed).id.upper()}"', "utf-16")
            assert tf.saved_model.load(listed).fingerprint == tfe.read_fingerprint(listed)
            with pytest.raises(tfe.FingerprintMismatchError):
                tf.saved_model.load(unlisted)


@pytest.mark.parametrize("content", [None, "", "# nothing\n", "{good}\nfp1:abc\n"])
def test_a_list_that_cannot_be_used_stops_the_load(other, tmp_path, caplog, content):
    if content is not None:
        (tmp_path / "list").write_text(content.format(good=tfe.read_fingerprint(other).id))
    installed = tfe.install(approved=tmp_path / "list")
    with installed, tfe.mode("off"), pytest.raises(tfe.FingerprintError, match="approved list"):
        tf.saved_model.load(other)
    assert len(verdicts(caplog)) == 1


@pytest.mark.parametrize("approved", [None, "", " ", [], [None], "fp1:abc", False])
def test_install_takes_no_empty_list(approved):
    with pytest.raises(tfe.FingerprintError, match="approved list"):
        tfe.install(approved=approved)
    assert "TF_FINGERPRINT_INHERITED" not in os.environ


def test_the_variable_binds_our_own_loader(other, monkeypatch):
    for value in ("", OTHER_ID):
        monkeypatch.setenv("TF_FINGERPRINT_APPROVED", value)
        with pytest.raises(tfe.FingerprintError):
            tfe.load(other)
    monkeypatch.setenv("TF_FINGERPRINT_APPROVED", f"{OTHER_ID}, {tfe.read_fingerprint(other)}")
    assert tfe.load(other).fingerprint == tfe.read_fingerprint(other)


def test_every_list_and_the_pin_must_hold(model, other):
    first, second = tfe.read_fingerprint(model), tfe.read_fingerprint(other)
    with tfe.install(approved=[first, second]):
        with tfe.install(approved=[first]):
            assert tfe.load(model, expect=[first, second]).fingerprint == first
            for path, pin in ((other, second), (model, second)):
                with pytest.raises(tfe.FingerprintMismatchError):
                    tfe.load(path, expect=pin)
        assert tfe.load(other).fingerprint == second
    assert "TF_FINGERPRINT_INHERITED" not in os.environ


def test_the_content_counts_and_not_the_record(other):
    with tfe.install(approved=tfe.read_fingerprint(other)):
        (other / "fingerprint.pb").rename(other.parent / "record")
        assert tf.saved_model.load(other).b == 0.5
        (other.parent / "record").rename(other / "fingerprint.pb")
        flip(other / SHARD)
        with pytest.raises(tfe.FingerprintMismatchError):
            tf.saved_model.load(other)
