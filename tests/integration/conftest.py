"""Fixtures that the tests of the integrations share."""

import pytest


@pytest.fixture(params=["keras2", "keras3"])
def keras(request, monkeypatch):
    keras = request.getfixturevalue(request.param)
    if keras.__name__ == "tf_keras":
        monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    return keras
