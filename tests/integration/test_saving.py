"""Saves that go through a local folder: to a bucket, and with reproducible bytes."""

import gc
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import OTHER_ID, SHARD

DENIED = (403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    """Where private copies go."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    return lambda: list((tmp_path / "tmp").glob("tf-fingerprint-*"))


def test_a_round_trip_through_s3(s3, tmp_path, private):
    with tfe.mode("strict"):
        saved = modules.save(modules.lookup(tmp_path), f"{s3.url}/m/1")
        uploads = [path for method, path, _ in s3.requests if method == "PUT"]
        assert uploads[-1].endswith("/m/1/saved_model.pb") and not private()
        assert saved == modules.save(modules.lookup(tmp_path), tmp_path / "local")
        loaded = tfe.load(f"{s3.url}/m/1", expect=saved.pin)
    assert loaded.f(["dog"]).numpy().tolist() == [0.5] and loaded.fingerprint == saved
    with pytest.raises(tfe.FingerprintMismatchError, match=re.escape(f"{s3.url}/m/1")):
        tfe.load(f"{s3.url}/m/1", expect=OTHER_ID)
    smaller = tfe.save(modules.affine(), f"{s3.url}/m/1")
    assert smaller == tfe.compute_fingerprint(f"{s3.url}/m/1")


def test_a_pinned_load_fetches_each_byte_once(s3, tmp_path, private):
    module = tf.Module()
    module.weights = [tf.Variable(tf.fill([10_000], number)) for number in range(100)]
    saved = tfe.save(module, tmp_path / "m")
    size = sum(file.stat().st_size for file in (tmp_path / "m").rglob("*") if file.is_file())
    url = s3.upload(tmp_path / "m", "m")
    s3.put("m/train.log", bytes(size))
    assert tfe.load(url, expect=saved.pin).weights[99][0] == 99
    assert size <= s3.fetched() <= 1.1 * size and len(s3.requests) < 20
    gc.collect()
    assert not private()


def test_the_flag_off_still_reaches_s3(s3):
    with tfe.mode("off"):
        assert tfe.save(modules.affine(), f"{s3.url}/m") is None
        loaded = tfe.load(f"{s3.url}/m")
    assert loaded.b == 0.5 and loaded.fingerprint is None
    assert tfe.read_fingerprint(f"{s3.url}/m").id is None


@pytest.mark.parametrize("mode", ["off", "warn", "strict"])
def test_a_failed_upload_keeps_the_model(s3, mode):
    s3.spoil = lambda method, path: DENIED if method == "PUT" and path.endswith(SHARD) else None
    with tfe.mode(mode), pytest.raises(tfe.FingerprintError, match="is saved at") as failure:
        tfe.save(modules.affine(w=[7.0, 8.0]), f"{s3.url}/m")
    kept = str(failure.value).rpartition("is saved at ")[2]
    assert tf.saved_model.load(kept).w.numpy().tolist() == [7.0, 8.0]
    assert "m/saved_model.pb" not in s3.names()


def test_a_failed_download_is_an_error_of_its_own(s3, other):
    url = s3.upload(other, "m")
    s3.spoil = lambda method, path: DENIED
    with pytest.raises(tfe.FingerprintError, match="denied") as failure:
        tfe.load(url)
    assert not isinstance(failure.value, tfe.FingerprintMismatchError)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_keras_files_on_s3(keras3, s3, name, monkeypatch, private):
    model = keras3.Sequential([keras3.Input((2,)), keras3.layers.Dense(1)])
    saved = tfe.save_model(model, f"{s3.url}/{name}")
    monkeypatch.setattr("builtins.input", lambda _: "n")
    other = keras3.Sequential([keras3.Input((2,)), keras3.layers.Dense(2)])
    assert tfe.save_model(other, f"{s3.url}/{name}", overwrite=False) is None
    loaded = tfe.load_model(f"{s3.url}/{name}", expect=saved.pin)
    assert np.array_equal(loaded.get_weights()[0], model.get_weights()[0])
    gc.collect()
    assert s3.names() == [name] and not private()


def test_another_fsspec_scheme(tmp_path):
    url = f"memory://{tmp_path.name}/m"
    assert tfe.load(url, expect=tfe.save(modules.affine(), url)).b == 0.5


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*.*")}


def test_reproducible_saves(tmp_path, monkeypatch):
    plain = modules.save(modules.affine(), tmp_path / "plain")
    assert modules.save(modules.affine(), tmp_path / "first", reproducible=True) == plain
    with tfe.mode("off"):
        modules.save(modules.affine(), tmp_path / "off", reproducible=True)
    monkeypatch.setenv("TF_FINGERPRINT_REPRODUCIBLE", "1")
    with tfe.install():
        module = modules.affine()
        tf.saved_model.save(module, tmp_path / "hooked", module.f)
    modules.save(modules.affine(), tmp_path / "declined", reproducible=False)
    ram = f"ram://{tmp_path.name}"
    modules.save(modules.affine(), ram)
    first = contents(tmp_path / "first")
    assert first == contents(tmp_path / "off") == contents(tmp_path / "hooked")
    assert first != contents(tmp_path / "declined")
    assert first == {name: tf.io.gfile.GFile(f"{ram}/{name}", "rb").read() for name in first}
    monkeypatch.setenv("TF_FINGERPRINT_REPRODUCIBLE", "ture")
    with pytest.raises(tfe.FingerprintError, match="'ture'"):
        tfe.save(modules.affine(), tmp_path / "never")


def test_a_link_is_switched_during_the_save(tmp_path, other, monkeypatch):
    link, save = tmp_path / "current", tf.saved_model.save
    (tmp_path / "new").mkdir()
    link.symlink_to("new")

    def save_then_switch(*arguments):
        save(*arguments)
        link.unlink()
        link.symlink_to(other)

    monkeypatch.setattr(tf.saved_model, "save", save_then_switch)
    saved = tfe.save(modules.affine(w=[7.0, 8.0]), link)
    assert saved == tfe.read_fingerprint(tmp_path / "new") != tfe.read_fingerprint(other)
