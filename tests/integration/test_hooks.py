"""`install()` against the real TensorFlow, Keras 2 and Keras 3."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import SHARD, flip, python
from tf_fingerprint_ext.kinds.saved_model import folder_record

SAVE = sys.modules["tensorflow.python.saved_model.save"]


@pytest.fixture
def strict():
    with tfe.install(), tfe.mode("strict"):
        yield


@pytest.fixture
def hashings(monkeypatch):
    """The folders that get hashed, in order."""
    seen, read = [], folder_record.begin

    def counted(place, *rest, **options):
        seen.append(place.path)
        return read(place, *rest, **options)

    monkeypatch.setattr(folder_record, "begin", counted)
    return seen


def dense(keras):
    x = keras.Input((2,), name="x")
    return keras.Model(x, keras.layers.Dense(3, name="y")(x))


def test_each_save_and_load_is_hashed_once(strict, hashings, tmp_path):
    with tfe.install():
        for api in (tf.saved_model, tfe):
            api.save(modules.affine(), tmp_path)
            assert api.load(tmp_path).fingerprint == tfe.read_fingerprint(tmp_path)
    assert len(hashings) == 4


def test_install_is_reversible_and_nests(tmp_path):
    original = SAVE.save_and_return_nodes
    tfe.install()
    hooked = SAVE.save_and_return_nodes
    with tfe.install():
        assert SAVE.save_and_return_nodes is hooked is not original
    assert SAVE.save_and_return_nodes is hooked
    tfe.install()
    tfe.uninstall()
    assert SAVE.save_and_return_nodes is original
    hooked(modules.affine(), str(tmp_path))
    assert tfe.read_fingerprint(tmp_path).id is None


def test_threads_install_and_save_at_once(tmp_path):
    original = SAVE.save_and_return_nodes

    def work(number):
        module = tf.Module()
        module.w = tf.Variable(number)
        with tfe.install():
            tf.saved_model.save(module, tmp_path / str(number))
        return tfe.read_fingerprint(tmp_path / str(number)).id

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, range(12))) - {None}) == 12
    assert SAVE.save_and_return_nodes is original


def test_libraries_that_are_imported_later(keras2, tmp_path):
    code = f"""
import sys, tf_fingerprint_ext as tfe
tfe.install()
assert "tensorflow" not in sys.modules
import {keras2.__name__} as keras
keras.Sequential([keras.layers.Dense(1, input_shape=(2,))]).save(sys.argv[1], save_format="tf")
assert keras.models.load_model(sys.argv[1]).fingerprint == tfe.read_fingerprint(sys.argv[1])
tfe.uninstall()
assert not hasattr(keras.models.load_model(sys.argv[1]), "fingerprint")
"""
    python(code, tmp_path, TF_FINGERPRINT="strict")
    assert tfe.verify(tmp_path, strict=True).ok


def test_a_missing_target_is_an_error(monkeypatch):
    original = SAVE.save_and_return_nodes
    monkeypatch.delattr(sys.modules["tensorflow.python.saved_model.load"], "load_partial")
    with pytest.raises(tfe.FingerprintError, match=r"cannot hook .*load\.load_partial"):
        tfe.install()
    assert SAVE.save_and_return_nodes is original


def test_a_partial_load_without_the_root(strict, tmp_path):
    module = tf.Module()
    module.w = tf.Variable(1.0)
    tfe.save(module, tmp_path)
    assert list(tf.__internal__.saved_model.load_partial(str(tmp_path), ["root.w"])) == ["root.w"]
    flip(tmp_path / SHARD)
    with pytest.raises(tfe.FingerprintMismatchError):
        tf.compat.v2.__internal__.saved_model.load_partial(str(tmp_path), ["root.w"])


def test_keras3_export_and_tfsm_layer(keras3, strict, hashings, tmp_path):
    dense(keras3).export(str(tmp_path))
    layer = keras3.layers.TFSMLayer(str(tmp_path))
    assert tfe.fingerprint_of(layer) == tfe.read_fingerprint(tmp_path) and len(hashings) == 2
    flip(tmp_path / SHARD)
    with pytest.raises(tfe.FingerprintMismatchError):
        keras3.layers.TFSMLayer(str(tmp_path))


@pytest.mark.parametrize("track", [True, False])
def test_keras3_export_archive(keras3, strict, tmp_path, caplog, track):
    model, archive = dense(keras3), keras3.export.ExportArchive()
    if track:
        archive.track(model)
    archive.add_endpoint("serve", model.call, [modules.X])
    archive.write_out(str(tmp_path))
    assert tfe.verify(tmp_path, strict=True).ok
    assert "_all_variables" not in caplog.text


def test_keras2_save_covers_its_metadata(keras2, strict, hashings, tmp_path):
    dense(keras2).save(tmp_path, save_format="tf")
    assert keras2.models.load_model(tmp_path).fingerprint == tfe.read_fingerprint(tmp_path)
    assert len(hashings) == 2
    flip(tmp_path / "keras_metadata.pb")
    with pytest.raises(tfe.FingerprintMismatchError, match=r"keras_metadata\.pb has changed"):
        keras2.models.load_model(tmp_path)


def test_keras2_export(keras2, strict, tmp_path):
    dense(keras2).export(str(tmp_path))
    assert tfe.verify(tmp_path, strict=True).ok


def test_tf1_builder_and_loader(strict, hashings, tmp_path):
    model = modules.save_v1(tmp_path / "model")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.saved_model.load(session, ["serve"], str(model))
        assert tfe.fingerprint_of(session) == tfe.read_fingerprint(model)
        assert len(hashings) == 2
        flip(model / SHARD)
        with pytest.raises(tfe.FingerprintMismatchError):
            tf.compat.v1.saved_model.load(session, ["serve"], str(model))


@pytest.mark.parametrize("source", ["keras", "function", "saved model"])
def test_tflite_conversion_in_strict_mode(strict, other, source):
    import keras

    if source == "keras" and tf.__version__.startswith("2.16."):
        pytest.skip("this converter aborts the process on a Keras 3 model, even without the hooks")
    converters, module = tf.lite.TFLiteConverter, modules.affine()
    converter = {
        "keras": lambda: converters.from_keras_model(dense(keras)),
        "function": lambda: converters.from_concrete_functions(
            [module.f.get_concrete_function()], module
        ),
        "saved model": lambda: converters.from_saved_model(str(other)),
    }[source]()
    assert converter.convert()[4:8] == b"TFL3"


def test_fine_tuning_only_the_head(keras3, strict, tmp_path):
    dense(keras3).export(str(tmp_path / "backbone"))
    x = keras3.Input((2,), name="x")
    try:
        features = keras3.layers.TFSMLayer(str(tmp_path / "backbone"), trainable=False)(x)
    except AttributeError as error:
        assert "'trainable'" in str(error)
        pytest.skip("this Keras cannot freeze a TFSMLayer")
    model = keras3.Model(x, keras3.layers.Dense(1, name="head")(features))
    if len(model.trainable_weights) > 2:
        pytest.skip("this Keras trains a frozen TFSMLayer")
    model.export(str(tmp_path / "before"))
    model.compile("sgd", "mse")
    model.fit(np.ones((4, 2)), np.full((4, 1), 9.0), verbose=0)
    model.export(str(tmp_path / "after"))
    found = tfe.diff(tmp_path / "before", tmp_path / "after")
    assert found.changed == ("weights",) and found.summaries["weights"] == "2 of 4 tensors changed"
    assert [change.where.split()[1] for change in found.changes] == ["(head/kernel)", "(head/bias)"]
    assert tfe.read_fingerprint(tmp_path / "after").parents == (
        tfe.read_fingerprint(tmp_path / "backbone").id,
    )


@pytest.mark.parametrize("answer", ["n", "y"])
def test_keras2_asks_before_it_overwrites(keras2, strict, tmp_path, monkeypatch, answer):
    dense(keras2).save(tmp_path, save_format="tf")
    flip(tmp_path / SHARD)
    monkeypatch.setattr("builtins.input", lambda _: answer)
    dense(keras2).save(tmp_path, overwrite=False, save_format="tf")
    assert tfe.verify(tmp_path, strict=True).ok == (answer == "y")


@pytest.mark.parametrize("listed", [False, True])
def test_the_quantizer_with_assets_and_aliases(strict, tmp_path, listed):
    module = modules.lookup(tmp_path)
    module.w = tf.Variable(tf.ones([1, 2048]))
    inner = tf.function(lambda x: x @ module.w)
    words = tf.TensorSpec([2], tf.string, name="words")
    module.g = tf.function(lambda x: {"y": inner(module.f(x)[:, None])}, input_signature=[words])
    aliases = tf.saved_model.SaveOptions(function_aliases={"inner": inner})
    source = tfe.save(module, tmp_path / "source", module.g, aliases)
    api = tf.quantization.experimental
    options = api.QuantizationOptions(tags=["serve"], signature_keys=["serving_default"])
    samples = [{"words": tf.constant(["cat", "dog"])}]
    with tfe.install(approved=source) if listed else tfe.install():
        root = api.quantize_saved_model(
            str(tmp_path / "source"), str(tmp_path / "out"), options, samples
        )
    report = tfe.verify(tmp_path / "out", strict=True)
    assert report.ok and not report.notes and (tmp_path / "out/assets/vocab.txt").exists()
    assert tfe.fingerprint_of(root) == report.fingerprint
    with tfe.install(approved=report.fingerprint), pytest.raises(tfe.FingerprintMismatchError):
        api.quantize_saved_model(str(tmp_path / "source"), str(tmp_path / "no"), options, samples)


def test_an_estimators_extra_assets_are_recorded(strict, tmp_path):
    pytest.importorskip("tensorflow_estimator")
    v1 = tf.compat.v1

    def model(features, mode):
        y = features["x"] * v1.get_variable("w", initializer=2.0)
        step = v1.train.get_global_step().assign_add(1)
        return tf.estimator.EstimatorSpec(mode, {"y": y}, tf.reduce_sum(y), step)

    estimator = tf.estimator.Estimator(model, str(tmp_path / "training"))
    estimator.train(lambda: {"x": tf.ones([1])}, steps=1)

    def inputs():
        features = {"x": v1.placeholder(tf.float32, [None])}
        return tf.estimator.export.ServingInputReceiver(features, features)

    (tmp_path / "warmup").write_bytes(b"requests")
    extra = {"tf_serving_warmup_requests": str(tmp_path / "warmup")}
    path = estimator.export_saved_model(str(tmp_path / "export"), inputs, assets_extra=extra)
    report = tfe.verify(path, strict=True)
    assert report.ok and not report.notes
    assert tfe.read_fingerprint(path).pin == report.fingerprint.pin != report.fingerprint.id
