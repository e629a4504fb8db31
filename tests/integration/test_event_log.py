"""What saves and loads write to TF_FINGERPRINT_LOG."""

import json

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import cli


def test_each_checked_save_and_load_is_one_line(tmp_path, monkeypatch, other):
    saved, listed, log = (tmp_path / name for name in ("saved", "approved.txt", "log"))
    (tmp_path / "latest").symlink_to(saved)
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(log))
    pin = modules.save(modules.affine(w=[7.0, 8.0]), saved).pin
    cli("approve", saved, "--list", listed, "--by", "ci")
    tfe.load(saved)
    with tfe.mode("off"):
        tfe.load(saved)
    with tfe.install(approved=listed):
        tfe.load(tmp_path / "latest")
        for refused in (other, tmp_path / "absent"):
            with pytest.raises(tfe.FingerprintError):
                tf.saved_model.load(refused)
    events = list(map(json.loads, log.read_text().splitlines()))
    assert [(event["event"], event["pin"]) for event in events] == [
        ("saved", pin),
        ("approved", pin),
        ("loaded", pin),
        ("accepted", pin),
        ("refused", tfe.read_fingerprint(other).pin),
        ("refused", None),
    ]
    assert (events[3]["path"], events[3]["resolved"]) == (str(tmp_path / "latest"), str(saved))
    assert events[3]["remark"] == events[1]["remark"] and events[3]["remark"].endswith("by ci")


def test_a_file_that_keras_downloads_is_logged_under_its_url(tmp_path, monkeypatch):
    local, url = tmp_path / "m.keras", f"ram://{tmp_path.name}/m.keras"
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    pin = tfe.save_model(model, local).pin
    tf.io.gfile.copy(str(local), url)
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    with tfe.install():
        tf.keras.models.load_model(url)
    event = json.loads((tmp_path / "log").read_text())
    assert (event["path"], event["resolved"], event["pin"]) == (url, url, pin)
