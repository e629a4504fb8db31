"""`tfe.save` and `tfe.load` on real TensorFlow."""

import gc
import os
import shutil
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import flagsaver

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import SHARD, flip, strip_record
from tf_fingerprint_ext.integration import loading

MODES = ["off", "warn", "on", "strict"]


@pytest.fixture
def tensorflow_must_not_read(monkeypatch):
    """Fails the test if TensorFlow gets as far as parsing a model."""
    loader = sys.modules["tensorflow.python.saved_model.loader_impl"]
    monkeypatch.setattr(loader, "parse_saved_model", lambda path: pytest.fail(f"read {path}"))


def edit_vocabulary(model):
    (model / "assets/vocab.txt").write_bytes(b"dog\ncat\nbird\n")


def test_round_trip(tmp_path):
    saved = modules.save(modules.affine(), tmp_path)
    loaded = tfe.load(tmp_path, ["serve"], tf.saved_model.LoadOptions(), expect=saved.id)
    assert (
        loaded.fingerprint
        == tfe.fingerprint_of(loaded)
        == saved
        == tfe.compute_fingerprint(tmp_path)
    )
    assert loaded.f([[1.0, -1.0]]).numpy().tolist() == [[1.5, 0.0]]


def test_tensorflow_alone_reads_what_we_write(tmp_path):
    saved = modules.save(modules.affine(), tmp_path)
    theirs = tf.saved_model.experimental.read_fingerprint(str(tmp_path))
    assert (theirs.singleprint(), theirs.version.producer) == (
        saved.singleprint(),
        saved.version.producer,
    )
    plain = tf.saved_model.load(tmp_path)
    assert tfe.fingerprint_of(plain) is None and plain.w.numpy().tolist() == [1.0, 2.0]


def test_a_loaded_model_saves_again_as_if_we_had_not_been_there(other, tmp_path):
    for name, load in (("ours", tfe.load), ("theirs", tf.saved_model.load)):
        tf.saved_model.save(load(other), tmp_path / name)
    assert not tfe.diff(tmp_path / "ours", tmp_path / "theirs")


@pytest.mark.parametrize("mode", MODES)
def test_a_models_own_fingerprint_attribute_is_kept(tmp_path, mode):
    module = modules.affine()
    module.fingerprint = tf.function(lambda: 7, input_signature=[])
    saved = tfe.save(module, tmp_path)
    with tfe.mode(mode):
        loaded = tfe.load(tmp_path)
    assert loaded.fingerprint() == 7
    assert tfe.fingerprint_of(loaded) == (None if mode == "off" else saved)


def test_a_variable_can_be_the_root(tmp_path):
    saved = tfe.save(tf.Variable(3.0), tmp_path)
    assert tfe.load(tmp_path).fingerprint == saved


def test_we_keep_no_loaded_model_alive(other):
    loaded = weakref.ref(tfe.load(other))
    gc.collect()
    assert loaded() is None


def test_tensorflows_errors_pass_unchanged(other, tmp_path):
    calls = [
        lambda api: api.save(object(), tmp_path / "out"),
        lambda api: api.load(tmp_path / "absent"),
        lambda api: api.load(other, tags=["wrong"]),
    ]
    for call in calls:
        with pytest.raises((OSError, ValueError)) as theirs:
            call(tf.saved_model)
        with pytest.raises(type(theirs.value)) as ours:
            call(tfe)
        assert str(ours.value)[:40] == str(theirs.value)[:40]


def test_off_is_tensorflow_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_FINGERPRINT", "off")
    assert tfe.save(modules.affine(), tmp_path, parents=[None]) is None
    assert tfe.read_fingerprint(tmp_path).id is None
    assert tfe.load(tmp_path).fingerprint is None


def test_only_warn_loads_a_changed_model(model, caplog):
    recorded = tfe.load(model).fingerprint
    assert not caplog.text
    edit_vocabulary(model)
    with pytest.raises(tfe.FingerprintMismatchError, match=r"assets/vocab\.txt has changed"):
        tfe.load(model)
    with tfe.mode("warn"):
        assert tfe.load(model).fingerprint == tfe.compute_fingerprint(model) != recorded
    assert "assets/vocab.txt has changed" in caplog.text


def test_a_large_model_is_checked_beside_the_load(model, caplog, monkeypatch):
    monkeypatch.setattr(loading, "_OVERLAP_BYTES", 0)
    assert tfe.load(model).fingerprint == tfe.read_fingerprint(model)
    edit_vocabulary(model)
    with pytest.raises(tfe.FingerprintMismatchError, match=r"assets/vocab\.txt has changed"):
        tfe.load(model)
    flip(model / SHARD)
    with pytest.raises(tfe.FingerprintMismatchError, match=f"{SHARD} has changed"):
        tfe.load(model)
    with tfe.mode("warn"), pytest.raises((IndexError, tf.errors.OpError)):
        tfe.load(model)
    assert f"{SHARD} has changed" in caplog.text


def test_a_sound_model_without_a_record_loads(model, caplog):
    recorded = tfe.read_fingerprint(model)
    (model / "fingerprint.pb").unlink()
    assert tfe.load(model).fingerprint == recorded
    assert not caplog.text and not (model / "fingerprint.pb").exists()


def test_warn_names_the_file_before_tensorflow_fails(model, caplog):
    os.truncate(model / SHARD, 5)
    with tfe.mode("warn"), pytest.raises((IndexError, tf.errors.OpError)):
        tfe.load(model)
    assert f"{SHARD} is truncated" in caplog.text


@pytest.mark.parametrize(
    "damage", [edit_vocabulary, strip_record, lambda m: flip(m / SHARD), shutil.rmtree]
)
def test_strict_raises_before_tensorflow_reads(model, damage, tensorflow_must_not_read):
    damage(model)
    with tfe.mode("strict"), pytest.raises(tfe.FingerprintError):
        tfe.load(model)


@pytest.mark.parametrize("mode", MODES)
def test_a_pin_is_enforced_from_the_content(model, mode, tensorflow_must_not_read):
    pin = tfe.read_fingerprint(model).id
    edit_vocabulary(model)
    with tfe.mode(mode), pytest.raises(tfe.FingerprintMismatchError, match="not the expected"):
        tfe.load(model, expect=pin)
    (model / SHARD).unlink()
    with tfe.mode(mode), pytest.raises(tfe.FingerprintMismatchError, match="missing"):
        tfe.load(model, expect=pin)


@pytest.mark.parametrize(
    "pin", [None, "", " ", "fp1:abc", "ab" * 32, "fp2:" + "ab" * 32, False, tfe.Fingerprint()]
)
def test_a_pin_never_fails_open(model, pin, tensorflow_must_not_read):
    for call in (tfe.load, tfe.verify):
        with tfe.mode("off"), pytest.raises(tfe.FingerprintError, match="The expected fingerprint"):
            call(model, expect=pin)


def test_skipping_the_checkpoint(other):
    options = tf.saved_model.LoadOptions(experimental_skip_checkpoint=True)
    with pytest.raises(tfe.FingerprintError, match="experimental_skip_checkpoint"):
        tfe.load(other, options=options, expect=tfe.read_fingerprint(other))
    assert tfe.load(other, options=options).fingerprint is None


def test_a_failed_record_never_costs_the_model(tmp_path, caplog):
    (tmp_path / "assets").mkdir()
    os.mkfifo(tmp_path / "assets/pipe")
    assert tfe.save(modules.affine(), tmp_path) is None
    assert "assets/pipe" in caplog.text
    with tfe.mode("strict"), pytest.raises(tfe.FingerprintError, match="assets/pipe"):
        tfe.save(modules.affine(w=[3.0, 4.0]), tmp_path)
    assert tf.saved_model.load(tmp_path).w.numpy().tolist() == [3.0, 4.0]


def test_saving_over_an_earlier_export(model, caplog):
    (model / "keras_metadata.pb").write_bytes(b"from an earlier export")
    saved = tfe.save(modules.affine(), model)
    assert tfe.verify(model, expect=saved, strict=True).ok
    assert saved == saved.id and not caplog.text
    assert not (model / "keras_metadata.pb").exists() and not (model / "assets/vocab.txt").exists()


def test_a_py_function_gets_a_note(tmp_path, caplog):
    tfe.save(modules.affine(lambda x: tf.numpy_function(np.sin, [x], tf.float32)), tmp_path)
    assert "py_function" in caplog.text


@pytest.mark.parametrize(
    "settings", [{"mode": "strict"}, {"mode": "off", "pin": True}, {"mode": "warn"}]
)
def test_a_model_replaced_during_the_load_is_noticed(model, monkeypatch, caplog, settings):
    loader = sys.modules["tensorflow.python.saved_model.loader_impl"]
    parse, before = loader.parse_saved_model, (model / "assets/vocab.txt").stat()

    def replace_then_parse(path):
        edit_vocabulary(model)
        os.utime(model / "assets/vocab.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
        return parse(path)

    monkeypatch.setattr(loader, "parse_saved_model", replace_then_parse)
    with tfe.mode(settings["mode"]):
        if settings["mode"] == "warn":
            assert tfe.load(model).fingerprint is None and "was replaced" in caplog.text
        else:
            with pytest.raises(tfe.FingerprintMismatchError, match="was replaced"):
                tfe.load(model, expect=tfe.read_fingerprint(model) if "pin" in settings else ...)


def active_mode(model):
    """Told by behaviour, on a model without our record."""
    try:
        return "warn" if tfe.load(model).fingerprint else "off"
    except tfe.FingerprintMismatchError:
        return "strict"


@pytest.mark.parametrize(
    ("value", "mode"),
    [
        ("0", "off"),
        (" False ", "off"),
        ('"no"', "off"),
        ("", "warn"),
        ("ON", "warn"),
        ("1", "warn"),
        (" 'Strict'\r", "strict"),
    ],
)
def test_spellings_of_the_variable(other, monkeypatch, value, mode):
    monkeypatch.setenv("TF_FINGERPRINT", value)
    assert active_mode(strip_record(other)) == mode


def test_another_value_is_an_error_before_anything_is_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_FINGERPRINT", "stirct")
    with pytest.raises(tfe.FingerprintError, match=r"'stirct'.*off.*warn.*strict"):
        tfe.save(modules.affine(), tmp_path / "model")
    assert not (tmp_path / "model").exists()
    with pytest.raises(tfe.FingerprintError, match="'loud'"):
        tfe.mode("loud")


def test_mode_outranks_the_flag_which_outranks_the_variable(other, monkeypatch):
    strip_record(other)
    monkeypatch.setenv("TF_FINGERPRINT", "off")
    with flagsaver.flagsaver(tf_fingerprint="strict"):
        with tfe.mode("warn"), ThreadPoolExecutor(1) as pool:
            assert (active_mode(other), pool.submit(active_mode, other).result()) == (
                "warn",
                "strict",
            )
        assert active_mode(other) == "strict"
    assert active_mode(other) == "off"


@pytest.mark.parametrize("as_text", [False, True])
def test_a_tf1_model(tmp_path, as_text):
    model = modules.save_v1(tmp_path / "model", as_text=as_text)
    try:
        tf.saved_model.load(model)
    except OSError:
        assert as_text and not tfe.verify(model).fingerprint
        pytest.skip("this protobuf leaves quotes unescaped, so it cannot read its own text")
    with tfe.mode("strict"):
        assert tfe.write_fingerprint(model) == tfe.load(model).fingerprint
    assert not tfe.diff(model, modules.save_v1(tmp_path / "binary"))
