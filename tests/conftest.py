"""Fixtures. TensorFlow is imported only by the tests that use it."""

import gc
import importlib.util
import os
import re
import shutil

import pytest

from tests import servers
from tests.support import REAL, RELEASE

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Where TensorFlow is absent, a module that imports it is skipped."""
    report = yield
    absent = re.search(r"No module named '(tensorflow|keras|tf_keras)'", str(report.longrepr))
    if report.failed and absent and importlib.util.find_spec("tensorflow") is None:
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, "needs TensorFlow")
    return report


def pytest_collection_finish():
    gc.freeze()  # What the modules imported is never garbage, and there is much of it.


@pytest.fixture(autouse=True)
def default_mode(monkeypatch):
    monkeypatch.delenv("TF_FINGERPRINT", raising=False)


@pytest.fixture
def model(tmp_path):
    """A recorded TF2 model with every kind of file, to change at will."""
    return shutil.copytree(RELEASE / "models/lookup", tmp_path / "model")


@pytest.fixture
def other(tmp_path):
    """Another recorded model, with other weights and another graph."""
    return shutil.copytree(RELEASE / "models/affine", tmp_path / "other")


@pytest.fixture(scope="session")
def real():
    if not REAL.is_dir():
        pytest.skip("the public models are not beside the checkout")
    return REAL


@pytest.fixture(scope="session")
def keras3():
    keras = pytest.importorskip("keras")
    if keras.__version__.startswith("2."):
        pytest.skip("this TensorFlow has Keras 2")
    return keras


@pytest.fixture(scope="session")
def keras2():
    keras = pytest.importorskip("keras")
    return keras if keras.__version__.startswith("2.") else pytest.importorskip("tf_keras")


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("s3fs")
    if importlib.util.find_spec("moto") is None:
        pytest.skip("moto is not installed")
    with servers.store("s3") as store:
        yield store


@pytest.fixture(scope="session")
def gcs_server():
    if None in map(importlib.util.find_spec, ("gcsfs", "gcp_storage_emulator")):
        pytest.skip("gcsfs or the GCS emulator is not installed")
    with servers.store("gs") as store:
        yield store


@pytest.fixture
def s3(s3_server):
    """An empty bucket on a real server; see `servers.Store`."""
    s3_server.begin()
    return s3_server


@pytest.fixture
def gcs(gcs_server):
    gcs_server.begin()
    return gcs_server


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["keras2", "keras3"])
def keras(request, monkeypatch):
    keras = request.getfixturevalue(request.param)
    if keras.__name__ == "tf_keras":
        monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    return keras
