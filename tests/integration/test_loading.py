"""Pins and `deny` on a load, while the disk around the model changes."""

import contextlib
import gc
import os
import shutil
import sys
import tarfile
import threading

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import OTHER_ID, SHARD
from tf_fingerprint_ext.integration import loading
from tf_fingerprint_ext.support import workers


@pytest.fixture
def during_the_load(monkeypatch):
    """Runs something after our check, just before TensorFlow parses the graph."""
    loader = sys.modules["tensorflow.python.saved_model.loader_impl"]
    parse = loader.parse_saved_model

    def arrange(action):
        monkeypatch.setattr(loader, "parse_saved_model", lambda path: (action(), parse(path))[1])

    return arrange


def test_a_path_through_a_link_and_back(tmp_path):
    (tmp_path / "releases/app").mkdir(parents=True)
    (tmp_path / "current").symlink_to("releases/app")
    followed = tfe.save(modules.affine(w=[5.0, 6.0]), tmp_path / "releases/model")
    path = f"{tmp_path}/current/../model"
    saved = tfe.save(modules.affine(), path)
    assert saved == tfe.read_fingerprint(tmp_path / "model") != followed
    assert tfe.load(path, expect=saved).w.numpy().tolist() == [1.0, 2.0]
    with pytest.raises(tfe.FingerprintMismatchError):
        tfe.load(path, expect=followed)


@pytest.mark.parametrize("folder", ["v1", "v[1]"])
@pytest.mark.parametrize("api", ["pinned", "hooked", "tf1"])
def test_a_link_is_switched_during_the_load(model, other, tmp_path, during_the_load, folder, api):
    link, pin = tmp_path / "current", tfe.read_fingerprint(other)
    link.symlink_to(other.rename(tmp_path / folder))
    during_the_load(lambda: (link.unlink(), link.symlink_to(model)))
    if api == "pinned":
        assert tfe.load(link, expect=pin).b == 0.5
    elif api == "hooked":
        with tfe.install(approved=pin):
            assert tf.saved_model.load(link).b == 0.5
    else:
        with tfe.install(approved=pin), tf.Graph().as_default(), tf.compat.v1.Session() as session:
            meta = tf.compat.v1.saved_model.load(session, ["serve"], str(link))
        assert list(meta.signature_def["serving_default"].inputs) == ["x"]


def test_a_relative_path_in_a_folder_that_looks_like_a_pattern(other, tmp_path, monkeypatch):
    shutil.copytree(other, tmp_path / "[work]/m")
    monkeypatch.chdir(tmp_path / "[work]")
    assert tfe.load("m", expect=tfe.read_fingerprint(other)).b == 0.5


@pytest.mark.parametrize("name", [SHARD, "saved_model.pb", "assets/vocab.txt", "fingerprint.pb"])
def test_a_hard_link_or_chmod_during_the_load(model, tmp_path, during_the_load, name):
    pin = tfe.read_fingerprint(model)
    during_the_load(lambda: (os.link(model / name, tmp_path / "l"), os.chmod(model / name, 0o400)))
    with tfe.mode("strict"):
        assert tfe.load(model, expect=pin).fingerprint == pin


def test_a_log_beside_the_model(tmp_path, during_the_load, caplog):
    log = tmp_path / "train.log"

    def grow():
        with log.open("a") as file:
            file.write("another epoch\n")

    grow()
    saved = tfe.save(modules.affine(), tmp_path)
    assert "also covers train.log" in caplog.text
    grow()
    during_the_load(grow)
    with tfe.mode("strict"):
        assert tfe.load(tmp_path, expect=saved.pin).fingerprint == saved
        assert tfe.load(tmp_path).fingerprint == saved


def test_matching_is_exact(other):
    short = tfe.read_fingerprint(other).id
    (other / "variables/table.bin").write_bytes(b"1")
    whole = tfe.write_fingerprint(other, force=True)
    assert tfe.load(other, expect=[OTHER_ID, whole]).fingerprint == whole
    (other / "variables/table.bin").write_bytes(b"2")
    tfe.write_fingerprint(other, force=True)
    for expect in (whole, [whole.pin, OTHER_ID], [], short):
        with pytest.raises(tfe.FingerprintError):
            tfe.load(other, expect=expect)


@pytest.mark.parametrize("mode", ["off", "warn", "strict"])
def test_deny_refuses_before_anything_runs(other, tmp_path, during_the_load, mode):
    module = tf.Module()
    module.f = tf.function(lambda: [tf.io.write_file("out", "x"), 1][1], input_signature=[])
    tfe.save(module, tmp_path / "writes")
    with tfe.mode(mode):
        assert tfe.load(other, deny="all").b == 0.5
        assert tfe.load(tmp_path / "writes", deny=["network", "python"]).fingerprint
        during_the_load(lambda: pytest.fail("TensorFlow read the model"))
        with pytest.raises(tfe.FingerprintMismatchError, match="file-write: WriteFile"):
            tfe.load(tmp_path / "writes", deny="file-write")
        for deny in (None, "", [], "files"):
            with pytest.raises(tfe.FingerprintError, match="effect"):
                tfe.load(other, deny=deny)
        (tmp_path / "writes" / SHARD).unlink()
        with pytest.raises(tfe.FingerprintMismatchError, match="missing"):
            tfe.load(tmp_path / "writes", deny="file-write")


def test_ctrl_c_does_not_wait_for_the_check_beside_a_load(other, during_the_load, monkeypatch):
    started, interrupted, stopped = threading.Event(), threading.Event(), threading.Event()

    def endless_check(*_, **__):
        started.set()
        assert interrupted.wait(60)
        with contextlib.suppress(Exception):
            workers.stop_if_asked()
            return
        stopped.set()

    def interrupt():
        assert started.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(loading, "_OVERLAP_BYTES", 0)
    monkeypatch.setattr("tf_fingerprint_ext.integration.loading.check_files", endless_check)
    during_the_load(interrupt)
    with pytest.raises(KeyboardInterrupt):
        tfe.load(other)
    interrupted.set()
    assert stopped.wait(60)


@pytest.fixture
def private(tmp_path, monkeypatch):
    """Where private copies go."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def packed(folder):
    with tarfile.open(f"{folder}.tar.gz", "w:gz") as archive:
        archive.add(folder, "export/1")
    return f"{folder}.tar.gz"


@pytest.mark.parametrize("mode", ["off", "strict"])
def test_an_archive_keeps_its_assets_and_nothing_else(tmp_path, other, private, mode):
    (tmp_path / "note.txt").write_text("read at each call")
    module = modules.affine()
    module.note = tf.saved_model.Asset(str(tmp_path / "note.txt"))
    module.read = tf.function(lambda: tf.io.read_file(module.note), input_signature=[])
    tfe.save(module, tmp_path / "reads")
    with tfe.mode(mode):
        assert tfe.load(packed(other)).b == 0.5
        gc.collect()
        assert not list(private.glob("tf-fingerprint-*"))
        read = tfe.load(packed(tmp_path / "reads")).read
    gc.collect()
    assert read().numpy() == b"read at each call"
    assert not list(private.rglob("variables.data-*"))


def test_an_archive_in_graph_mode(other):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tfe.load(packed(other), expect=tfe.read_fingerprint(other))
        gc.collect()
        session.run(tf.compat.v1.global_variables_initializer())
        assert session.run(loaded.b) == 0.5


def test_an_archive_that_is_refused(other):
    path = packed(other)
    with pytest.raises(tfe.FingerprintMismatchError, match=r"other\.tar\.gz"):
        tfe.load(path, expect=OTHER_ID)
    os.truncate(path, 900)
    with pytest.raises(tfe.FingerprintMismatchError, match=r"other\.tar\.gz"):
        tfe.load(path)
