"""Keras's loads of Orbax checkpoints under an approved list."""

import importlib.util
import shutil

import pytest

import tf_fingerprint_ext as tfe

if importlib.util.find_spec("tensorflow"):
    pytest.skip("these tests are for an environment without TensorFlow", allow_module_level=True)
pytest.importorskip("orbax.checkpoint")
keras = pytest.importorskip("keras")
np = pytest.importorskip("numpy")

Refused = tfe.FingerprintMismatchError


def build():
    # Keras matches the weights of an Orbax checkpoint by name.
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, name="y")], name="m")
    model.compile("sgd", "mse")
    return model


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model, run = build(), tmp_path_factory.mktemp("orbax") / "run"
    callback = keras.callbacks.OrbaxCheckpoint(str(run), save_on_background=False, max_to_keep=2)
    model.fit(np.ones((2, 2)), np.ones(2), epochs=2, callbacks=[callback], verbose=0)
    return run, model.get_weights()[0].tolist()


def test_only_the_approved_step_loads(trained, tmp_path):
    run, kernel = shutil.copytree(trained[0], tmp_path / "moved"), trained[1]
    assert [found.path for found in tfe.scan(run)] == ["0", "1"]
    with tfe.install(approved=tfe.compute_fingerprint(run)):
        assert keras.saving.load_model(run).get_weights()[0].tolist() == kernel
        model = build()
        model.load_weights(run)
        assert model.get_weights()[0].tolist() == kernel
        shutil.copytree(run / "0", run / "2")
        for load in (keras.saving.load_model, build().load_weights):
            with pytest.raises(Refused):
                load(run)


def test_a_changed_config_is_refused(trained, tmp_path):
    run = shutil.copytree(trained[0], tmp_path / "run")
    config = run / "1/model_config/_strings.json"
    with tfe.install(approved=tfe.compute_fingerprint(run)):
        config.write_text(config.read_text().replace("linear", "relu"))
        with pytest.raises(Refused):
            keras.saving.load_model(run)


def test_verify_loaded_gives_the_verdict_of_the_list(trained, tmp_path):
    run, listed = trained[0], tmp_path / "approved.txt"
    listed.write_text(str(tfe.compute_fingerprint(run)))
    with tfe.install(approved=listed):
        models = [keras.saving.load_model(run), build()]
        models[1].load_weights(run)
        assert [(r.ok, r.partial) for r in map(tfe.verify_loaded, models)] == [(True, True)] * 2
        listed.write_text(str(tfe.compute_fingerprint(run / "0")))
        assert not any(map(tfe.verify_loaded, models))
        with pytest.raises(tfe.FingerprintError, match="its kind is opaque"):
            tfe.verify_loaded(models[0], against=run)


def test_keras_loads_a_promoted_run(trained, tmp_path):
    run, kernel = trained
    tfe.promote(run, tmp_path / "out", expect=tfe.compute_fingerprint(run))
    assert keras.saving.load_model(tmp_path / "out").get_weights()[0].tolist() == kernel
