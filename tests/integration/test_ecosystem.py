"""`install()` against the real TensorFlow Hub and MLflow."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import time

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests import modules
from tests.integration.environments import clean_environment, make_python
from tests.support import SHARD, cli, flip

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


def test_hub_under_an_approved_list(tmp_path):
    import tensorflow_hub as hub

    for name, w in (("good", [1.0, 2.0]), ("bad", [3.0, 4.0])):
        module = modules.affine(w=w)
        module.__call__ = module.f
        tfe.save(module, tmp_path / name)
    with tfe.install(approved=tfe.read_fingerprint(tmp_path / "good")):
        for load in (hub.load, hub.KerasLayer):
            load(str(tmp_path / "good"))
            with pytest.raises(tfe.FingerprintMismatchError):
                load(str(tmp_path / "bad"))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Two versions of `ranker`, each a recorded SavedModel, and a Keras model."""
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        import keras
        import mlflow.tensorflow

        tensors = mlflow.types.Schema([mlflow.types.TensorSpec(np.dtype("float32"), (-1, 2))])
        options = {"signature": mlflow.models.ModelSignature(tensors), "pip_requirements": []}
        experiment = mlflow.create_experiment("tests", str(folder / "artifacts"))
        with mlflow.start_run(experiment_id=experiment) as run, tfe.install(keras_files=True):
            for w in ([1.0, 2.0], [3.0, 4.0]):
                module = modules.affine(w=w)
                module.__call__ = module.f
                mlflow.tensorflow.log_model(module, registered_model_name="ranker", **options)
            dense = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
            mlflow.tensorflow.log_model(dense, registered_model_name="dense", **options)
            plain = tfe.save(modules.affine(), folder / "plain")
            mlflow.log_artifacts(str(folder / "plain"), "plain")
        yield f"runs:/{run.info.run_id}", plain


def test_mlflow_uris_are_paths(registry):
    run, plain = registry
    assert tfe.verify(f"{run}/plain", expect=plain, strict=True).ok
    assert tfe.load(f"{run}/plain", expect=plain).b == 0.5
    first = cli("show", "models:/ranker/1", "--json").json["pin"]
    assert tfe.load("models:/ranker/1", expect=first).w.numpy().tolist() == [1.0, 2.0]
    assert cli("verify", "models:/ranker/2", "--expect", first).code == 1
    assert tfe.diff("models:/ranker/1", "models:/ranker/2").changed == ("weights",)
    assert [found.fingerprint.id for found in tfe.scan("models:/ranker/1")] == [first]
    assert tfe.load_model("models:/dense/1").fingerprint.kind == "keras"
    absent, written = cli("show", "models:/ranker/9"), cli("write", f"{run}/plain")
    assert absent.code == 2 and "Cannot download models:/ranker/9" in absent.err
    assert written.code == 2 and "belongs to MLflow" in written.err
    with pytest.raises(tfe.FingerprintError, match="belongs to MLflow"):
        tfe.save(modules.affine(), f"{run}/new")


@pytest.mark.parametrize("uri", ["models:/ranker/1", "models:/dense/1"])
def test_pyfunc_models(registry, uri):
    import mlflow.pyfunc

    approved = tfe.compute_fingerprint(uri)
    with tfe.install(approved=approved):
        assert tfe.fingerprint_of(mlflow.pyfunc.load_model(uri)) == approved
        with pytest.raises(tfe.FingerprintMismatchError):
            mlflow.pyfunc.load_model("models:/ranker/2")


@contextlib.contextmanager
def mlflow_server(python, uri, log, **settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [python, "-m", "mlflow", "models", "serve", "-m", uri, "--env-manager", "local"]
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            env=clean_environment(PATH=path, **settings),
            cwd=log.parent,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield server, port
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def prediction(server, port):
    """The server's answer, or None if it exits without giving one."""
    deadline = time.monotonic() + 600
    while server.poll() is None:
        assert time.monotonic() < deadline
        with contextlib.suppress(ConnectionError):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/invocations", '{"inputs": [[1.0, 1.0]]}', headers)
            return json.load(connection.getresponse())["predictions"]
        time.sleep(0.5)
    return None


def test_mlflow_models_serve(registry, tmp_path):
    python, log = make_python(tmp_path / "venv"), tmp_path / "log"
    (python.parent / "uvicorn").write_text(f'#!/bin/sh\nexec {python} -m uvicorn "$@"\n')
    (python.parent / "uvicorn").chmod(0o755)
    pin = tfe.compute_fingerprint("models:/ranker/1").pin
    assert tfe.verify("models:/ranker/2", strict=True).ok
    for version, answer, verdict in ((1, [[1.5, 2.5]], "Accepted"), (2, None, "Refused")):
        uri = f"models:/ranker/{version}"
        with mlflow_server(python, uri, log, TF_FINGERPRINT_APPROVED=pin) as (server, port):
            assert prediction(server, port) == answer, log.read_text()
        assert f"tf_fingerprint_ext: {verdict} " in log.read_text()
