"""What saves and loads write to TF_FINGERPRINT_LOG."""

import gc
import json

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import cli


def events_in(log):
    return list(map(json.loads, log.read_text().splitlines()))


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
    events = [event for event in events_in(log) if event["event"] != "unloaded"]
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
    event = events_in(tmp_path / "log")[0]
    assert (event["path"], event["resolved"], event["pin"]) == (url, url, pin)


def unloaded(log):
    gc.collect()
    return [event["load"] for event in events_in(log) if event["event"] == "unloaded"]


def test_a_model_is_unloaded_with_its_last_part(tmp_path, monkeypatch, other):
    log = tmp_path / "log"
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(log))
    first, second = tfe.load(other), tfe.load(other)
    numbers = [event["load"] for event in events_in(log)]
    signature = first.signatures["serving_default"]
    monkeypatch.delenv("TF_FINGERPRINT_LOG")
    del first, second
    assert unloaded(log) == [numbers[1]]
    del signature
    assert unloaded(log) == [numbers[1], numbers[0]]


def test_a_layer_that_lives_on_keeps_its_model_loaded(tmp_path, monkeypatch, keras3):
    log, path = tmp_path / "log", tmp_path / "m.keras"
    tfe.save_model(keras3.Sequential([keras3.Input((2,)), keras3.layers.Dense(1)]), path)
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(log))
    layer = tfe.load_model(path).layers[0]
    assert not unloaded(log)
    del layer
    assert len(unloaded(log)) == 1


def test_a_restored_checkpoint_is_not_taken_for_unloaded(tmp_path, monkeypatch):
    log, checkpoint = tmp_path / "log", tf.train.Checkpoint(w=tf.Variable(1.0))
    prefix = checkpoint.write(str(tmp_path / "ckpt"))
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(log))
    with tfe.install():
        checkpoint.read(prefix)
        tf.train.load_variable(prefix, "w/.ATTRIBUTES/VARIABLE_VALUE")
    assert events_in(log) and not unloaded(log)
