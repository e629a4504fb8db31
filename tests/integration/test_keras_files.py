"""`save_model`, `load_model` and `install(keras_files=True)`, on Keras 2 and 3."""

import copy
import inspect
import os
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, SHARD, flip


def dense(keras, value=1.0):
    x = keras.Input((2,), name="x")
    model = keras.Model(x, keras.layers.Dense(1, name="y")(x), name="m")
    model.set_weights([np.full((2, 1), value), np.zeros(1)])
    return model


def kernel(model):
    return model.get_weights()[0][0, 0]


@pytest.mark.parametrize(("name", "kind"), [("m.keras", "keras"), ("m.h5", "hdf5")])
def test_round_trip(keras, tmp_path, name, kind):
    with tfe.mode("strict"):
        saved = tfe.save_model(dense(keras, 3.0), tmp_path / name)
        loaded = tfe.load_model(tmp_path / name, compile=False, expect=saved.pin)
    assert saved.kind == kind and saved == tfe.compute_fingerprint(tmp_path / name)
    assert loaded.fingerprint == saved and isinstance(loaded, keras.Model) and kernel(loaded) == 3
    assert kernel(keras.models.load_model(str(tmp_path / name))) == 3
    assert tfe.save_model(loaded, tmp_path / f"again-{name}") == saved
    with tfe.mode("off"), pytest.raises(tfe.FingerprintMismatchError, match="not the expected"):
        tfe.load_model(tmp_path / name, expect=OTHER_ID)


def holding(keras, shape, dtype, value):
    """A model with one weight, so that files of equal size can differ in structure."""

    class Holder(keras.layers.Layer):
        def build(self, input_shape):
            self.held = self.add_weight(
                name="held", shape=shape, dtype=dtype, initializer="zeros", trainable=False
            )

        def call(self, x):
            return x + 1

    x = keras.Input((2,), name="x")
    model = keras.Model(x, Holder(name="y")(x), name="m")
    model.set_weights([np.full(shape, value, dtype)])
    return model


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_each_save_in_a_row_gets_its_own_fingerprint(keras, tmp_path, name):
    saves = [
        ((2, 3), "float32", 0),
        ((2, 3), "float32", 1),
        ((2, 3), "float32", 0),
        ((3, 2), "float32", 0),
        ((3, 2), "int32", 0),
        ((3, 2), "int32", 1),
    ]
    weights = []
    for arguments in saves:
        saved = tfe.save_model(holding(keras, *arguments), tmp_path / name)
        assert saved == tfe.compute_fingerprint(tmp_path / name)
        weights.append(saved.weights)
    assert [weights.index(part) for part in weights] == [0, 1, 0, 3, 4, 5]


def test_the_flag(keras, tmp_path, caplog):
    path = tmp_path / "m.keras"
    with tfe.mode("off"):
        assert tfe.save_model(dense(keras), path) is None
        assert tfe.load_model(path).fingerprint is None
    assert zipfile.ZipFile(path).comment == b""
    assert tfe.load_model(path).fingerprint == tfe.compute_fingerprint(path)
    with tfe.mode("strict"), pytest.raises(tfe.FingerprintMismatchError):
        tfe.load_model(path)
    os.truncate(path, 500)
    with pytest.raises(tfe.FingerprintMismatchError, match="truncated"):
        tfe.load_model(path)
    with tfe.mode("warn"), pytest.raises((ValueError, OSError)):
        tfe.load_model(path)
    assert "truncated" in caplog.text


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
@pytest.mark.parametrize("answer", ["n", "y"])
def test_a_declined_overwrite_records_nothing(keras, tmp_path, monkeypatch, name, answer):
    dense(keras).save(str(tmp_path / name))
    before = (tmp_path / name).read_bytes()
    monkeypatch.setattr("builtins.input", lambda _: answer)
    saved = tfe.save_model(dense(keras, 2.0), tmp_path / name, overwrite=False)
    assert (saved is None) == ((tmp_path / name).read_bytes() == before) == (answer == "n")


def test_install_covers_keras_files_unless_it_is_told_not_to(keras, tmp_path):
    with tfe.install(), tfe.mode("strict"):
        dense(keras).save(str(tmp_path / "hooked.keras"))
        loaded = keras.models.load_model(str(tmp_path / "hooked.keras"))
    assert loaded.fingerprint == tfe.read_fingerprint(tmp_path / "hooked.keras")
    with tfe.install(keras_files=False), tfe.mode("strict"):
        dense(keras).save(str(tmp_path / "m.keras"))
        assert tfe.fingerprint_of(keras.models.load_model(str(tmp_path / "m.keras"))) is None
    assert zipfile.ZipFile(tmp_path / "m.keras").comment == b""


def test_model_checkpoint_and_load_weights(keras, tmp_path):
    model = dense(keras)
    model.compile("sgd", "mse")
    first, second = str(tmp_path / "1.keras"), str(tmp_path / "2.keras")
    with tfe.install(keras_files=True), tfe.mode("strict"):
        each_epoch = keras.callbacks.ModelCheckpoint(str(tmp_path / "{epoch}.keras"))
        model.fit(np.ones((2, 2)), np.zeros((2, 1)), epochs=2, callbacks=[each_epoch], verbose=0)
        loaded = keras.models.load_model(first, compile=False)
        assert loaded.fingerprint == tfe.read_fingerprint(first) != tfe.read_fingerprint(second)
        loaded.load_weights(second)
        assert loaded.fingerprint == tfe.read_fingerprint(second)
        assert kernel(loaded) == kernel(model)
        model.save_weights(str(tmp_path / "m.weights.h5"))
        with pytest.raises(tfe.FingerprintMismatchError):
            loaded.load_weights(str(tmp_path / "m.weights.h5"))
        with tfe.mode("off"):
            loaded.load_weights(str(tmp_path / "m.weights.h5"))
        assert loaded.fingerprint is None


def test_a_deep_copy_needs_no_record(keras):
    if "__reduce__" not in {name for cls in keras.Model.__mro__[:-1] for name in vars(cls)}:
        pytest.skip("this Keras cannot copy a model")
    with tfe.install(keras_files=True), tfe.mode("strict"):
        assert kernel(copy.deepcopy(dense(keras, 4.0))) == 4


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_lineage_across_kinds(keras, tmp_path, name):
    base = tfe.save_model(dense(keras), tmp_path / name)
    model = tfe.load_model(tmp_path / name)
    with tfe.install():
        model.export(str(tmp_path / "export"))
    assert tfe.read_fingerprint(tmp_path / "export").parents == (base.id,)
    larger = keras.Sequential([keras.Input((2,)), model.layers[-1], keras.layers.Dense(1)])
    saved = tfe.save_model(larger, tmp_path / "larger.keras", parents=[OTHER_ID])
    assert set(saved.parents) == {base.id, OTHER_ID}
    assert tfe.read_fingerprint(tmp_path / "larger.keras").parents == saved.parents


def test_paths_resolve_as_keras_resolves_them(keras3, tmp_path):
    (tmp_path / "releases/app").mkdir(parents=True)
    (tmp_path / "current").symlink_to("releases/app")
    folded = tfe.save_model(dense(keras3, 1.0), tmp_path / "m.keras")
    path = f"{tmp_path}/current/../m.keras"
    saved = tfe.save_model(dense(keras3, 2.0), path)
    assert saved == tfe.read_fingerprint(tmp_path / "releases/m.keras") != folded
    assert kernel(tfe.load_model(path, expect=saved)) == 2
    with pytest.raises(tfe.FingerprintMismatchError):
        tfe.load_model(path, expect=folded)


def test_a_link_to_a_file_is_switched_during_the_load(keras3, tmp_path, monkeypatch):
    first = tfe.save_model(dense(keras3, 1.0), tmp_path / "1.keras")
    tfe.save_model(dense(keras3, 2.0), tmp_path / "2.keras")
    link, load = tmp_path / "current.keras", keras3.models.load_model
    link.symlink_to((tmp_path / "1.keras").rename(tmp_path / "blob"))

    def switch_then_load(path):
        link.unlink()
        link.symlink_to("2.keras")
        return load(path)

    monkeypatch.setattr(keras3.models, "load_model", switch_then_load)
    assert kernel(tfe.load_model(link, expect=first)) == 1


def test_a_file_that_is_both_kinds_is_not_loaded_as_the_unchecked_one(keras3, tmp_path):
    good = tfe.save_model(dense(keras3, 1.0), tmp_path / "good.h5")
    tfe.save_model(dense(keras3, 2.0), tmp_path / "bad.keras")
    both = tmp_path / "both.keras"
    both.write_bytes((tmp_path / "good.h5").read_bytes() + (tmp_path / "bad.keras").read_bytes())
    assert kernel(keras3.models.load_model(str(both))) == 2
    with pytest.raises(tfe.FingerprintError):
        tfe.load_model(both, expect=good)


def test_an_archive(keras3, tmp_path):
    saved = tfe.save_model(dense(keras3), tmp_path / "m.keras")
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "m.keras", "out/m.keras")
    assert tfe.load_model(tmp_path / "model.tar.gz", expect=saved).fingerprint == saved


def test_deny_refuses_a_lambda_before_it_runs(keras, tmp_path):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x + 1)])
    tfe.save_model(model, tmp_path / "lambda.keras")
    tfe.save_model(dense(keras), tmp_path / "plain.keras")
    with tfe.mode("off"):
        assert kernel(tfe.load_model(tmp_path / "plain.keras", deny="all")) == 1
        with pytest.raises(tfe.FingerprintMismatchError, match="python: Lambda"):
            tfe.load_model(tmp_path / "lambda.keras", safe_mode=False, deny="python")


def test_keras2_saved_models(keras2, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", str(int(keras2.__name__ == "tf_keras")))
    path = tmp_path / "mse"
    model = dense(keras2)
    model.compile("sgd", "mse")
    saved = tfe.save_model(model, path)
    assert saved.kind == "saved_model" and saved.pin.startswith(f"{saved.id}+")
    caplog.clear()
    assert tfe.load_model(path, expect=saved.pin).loss.__name__ == "mean_squared_error"
    with pytest.raises(tfe.FingerprintMismatchError, match="only its ID"):
        tfe.load(path, expect=saved.id)
    metadata = shutil.copytree(path, tmp_path / "mae") / "keras_metadata.pb"
    metadata.write_bytes(metadata.read_bytes().replace(b'"mse"', b'"mae"'))
    assert tfe.write_fingerprint(tmp_path / "mae", force=True).id == saved.id
    with pytest.raises(tfe.FingerprintMismatchError, match=r"keras_metadata\.pb"):
        tfe.load_model(tmp_path / "mae", expect=saved)
    with pytest.raises(tfe.FingerprintError, match="metadata that can hold Python"):
        tfe.load_model(path, deny="all")


def test_reproducible_keras_files(keras, tmp_path, monkeypatch):
    tfe.save_model(dense(keras), tmp_path / "a.keras", reproducible=True)
    monkeypatch.setenv("TF_FINGERPRINT_REPRODUCIBLE", "1")
    with tfe.install(keras_files=True):
        dense(keras).save(str(tmp_path / "b.keras"))
    assert (tmp_path / "a.keras").read_bytes() == (tmp_path / "b.keras").read_bytes()
    assert zipfile.ZipFile(tmp_path / "a.keras").infolist()[0].date_time[0] == 1980
    assert tfe.save_model(dense(keras), tmp_path / "m.h5").kind == "hdf5"
    with pytest.raises(tfe.FingerprintError):
        tfe.save_model(dense(keras, 5.0), tmp_path / "m.h5", reproducible=True)
    assert kernel(tfe.load_model(tmp_path / "m.h5")) == 5


def test_a_file_url(keras, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = tfe.save_model(dense(keras), f"file://{tmp_path}/m.h5")
    assert os.listdir(tmp_path) == ["m.h5"] and saved == tfe.compute_fingerprint("m.h5")


def test_saving_into_the_folder_of_a_saved_model_does_not_bless_that(keras3, other, caplog):
    if "zipped" not in inspect.signature(keras3.saving.save_model).parameters:
        pytest.skip("this Keras saves no folders")
    flip(other / SHARD)
    assert tfe.save_model(dense(keras3), other, zipped=False) is None
    assert "also holds a SavedModel" in caplog.text and not tfe.verify(other).ok


def fit(model, *callbacks, epochs=1):
    model.compile("sgd", "mse")
    data = np.ones((2, 2)), np.zeros((2, 1))
    return model.fit(*data, epochs=epochs, callbacks=list(callbacks), verbose=0).epoch


def test_an_export_names_the_file_just_saved(keras, tmp_path):
    def exported():
        model.export(str(tmp_path / "export"))
        return tfe.read_fingerprint(tmp_path / "export").parents

    base = tfe.save_model(dense(keras), tmp_path / "base.keras")
    model, path = tfe.load_model(tmp_path / "base.keras"), str(tmp_path / "tuned.keras")
    with tfe.install(keras_files=True):
        fit(model, keras.callbacks.ModelCheckpoint(path), epochs=2)
        tuned = tfe.read_fingerprint(path)
        assert tuned.parents == (base.id,) and exported() == (tuned.id,)
        fit(model)
        final = tfe.save_model(model, tmp_path / "final.keras")
        fit(model)
        copy.copy(model)
        assert final.parents == (base.id,) and exported() == (final.id,)
        model.load_weights(path)
        assert exported() == (tuned.id,)


def test_resuming_from_a_backup(keras, tmp_path):
    def resume(epochs):
        backup = keras.callbacks.BackupAndRestore(str(tmp_path / "backup"))
        backup.on_train_end = lambda logs: None  # As after a crash, the backup stays.
        model = tfe.load_model(tmp_path / "base.keras")
        return model, fit(model, backup, epochs=epochs)

    base = tfe.save_model(dense(keras), tmp_path / "base.keras")
    resume(1)
    with tfe.install(approved=base), pytest.raises(tfe.FingerprintMismatchError, match="backup"):
        resume(2)
    with tfe.install(keras_files=True), tfe.mode("strict"):
        model, epochs = resume(2)
    assert epochs == ([0, 1] if keras.__version__ == "3.0.0" else [1])  # That forgets the epoch.
    assert tfe.save_model(model, tmp_path / "m.keras").parents == (base.id,)
