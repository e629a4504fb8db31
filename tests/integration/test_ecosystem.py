"""`install()` against the real TensorFlow Hub and MLflow."""

import pytest

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import SHARD, flip

pytestmark = pytest.mark.ecosystem


@pytest.fixture(autouse=True)
def strict(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    with tfe.install(), tfe.mode("strict"):
        yield


def test_hub(keras2, tmp_path):
    import tensorflow_hub as hub

    module = modules.affine()
    module.__call__ = module.f
    base = tfe.save(module, tmp_path / "base")
    assert hub.load(str(tmp_path / "base")).fingerprint == base
    layer = hub.KerasLayer(str(tmp_path / "base"), input_shape=(2,))
    assert tfe.fingerprint_of(layer) == base
    keras2.Sequential([layer, keras2.layers.Dense(1)]).save(tmp_path / "tuned")
    assert tfe.read_fingerprint(tmp_path / "tuned").parents == (base.id,)
    flip(tmp_path / "base" / SHARD)
    with pytest.raises(tfe.FingerprintMismatchError):
        hub.load(str(tmp_path / "base"))


def test_mlflow(tmp_path):
    import mlflow.tensorflow

    module, store = modules.affine(), tmp_path / "store"
    mlflow.tensorflow.save_model(
        module, str(store), saved_model_kwargs={"signatures": module.f}, pip_requirements=[]
    )
    (found,) = tfe.scan(store, verify=True)
    assert found.ok and not found.partial
    assert mlflow.tensorflow.load_model(str(store)).fingerprint == found.fingerprint
    with pytest.raises(tfe.FingerprintError, match=f"holds the models {found.path}"):
        tfe.verify(store)
    flip(store / found.path / SHARD)
    with pytest.raises(tfe.FingerprintMismatchError):
        mlflow.tensorflow.load_model(str(store))
