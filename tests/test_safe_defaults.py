"""What needs `--trust` or `--allow`, on models that real TensorFlow and Keras save."""

import os
import re
import shutil
import tarfile

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.kind_files import KINDS
from tests.support import cli

NAN = float("nan")
TFLITE = KINDS.parents[1] / "1.2/kinds/tflite/int8.tflite"


def exported(path, function):
    module = modules.affine()
    module.f = tf.function(lambda x: function(x * module.w), input_signature=[modules.X])
    return modules.save(module, path)


def refused_kinds(source, target, **options):
    with pytest.raises(tfe.FingerprintMismatchError) as raised:
        tfe.promote(source, target, approved=[tfe.compute_fingerprint(source)], **options)
    assert not os.path.exists(target) and "--trust" in str(raised.value)
    return [problem.kind for problem in raised.value.problems]


def test_a_fingerprint_is_one_string(keras2, tmp_path):
    model = keras2.Sequential([keras2.Input((2,)), keras2.layers.Dense(1, "relu")])
    saved = tfe.save_model(model, tmp_path / "m")
    assert str(saved) == saved.pin == saved != saved.id and {saved.pin: 1}[saved] == 1
    metadata = shutil.copytree(tmp_path / "m", tmp_path / "edited") / "keras_metadata.pb"
    metadata.write_bytes(metadata.read_bytes().replace(b'"relu"', b'"tanh"'))
    assert tfe.write_fingerprint(tmp_path / "edited", force=True) != saved
    assert not tfe.verify(tmp_path / "edited", expect=saved)
    assert tfe.diff(tmp_path / "m", tmp_path / "edited", allow="weights,optimizer").refused == (
        "program",
    )


def test_the_optimizer_in_keras_metadata_is_a_part_of_its_own(keras2, tmp_path):
    for name, rate in (("old", 0.1), ("new", 0.01)):
        keras2.backend.clear_session()
        model = keras2.Sequential([keras2.Input((2,)), keras2.layers.Dense(1)])
        model.compile(keras2.optimizers.Adam(rate), "mse", metrics=["mae"])
        tfe.save_model(model, tmp_path / name)
    found = tfe.diff(tmp_path / "old", tmp_path / "new", allow=["weights", "optimizer"])
    assert found.changed == ("weights", "optimizer") and found.passed


def test_an_hdf5_file_with_a_zeroed_tensor_does_not_pass(tmp_path):
    path = shutil.copy(KINDS / "keras3.weights.h5", tmp_path)
    with pytest.importorskip("h5py").File(path, "r+") as file:
        file["layers/dense/vars/0"][...] = 0
    run = cli("verify", path)
    assert run.code == 1 and "--expect" in run.out


def test_nan_weights(tmp_path):
    old, new, listed = tmp_path / "old", tmp_path / "new", tmp_path / "approved.txt"
    modules.save(modules.affine(), old)
    modules.save(modules.affine(w=[NAN, NAN]), new)
    run = cli("diff", old, new, "--allow", "weights")
    assert run.code == 1 and "`--allow nonfinite` accepts that" in run.out
    assert cli("diff", old, new, "--allow", "weights,nonfinite").code == 0
    run = cli("approve", new, "--list", listed)
    assert run.code == 1 and "2 NaNs in w" in run.err and not listed.exists()
    assert refused_kinds(new, tmp_path / "live") == ["nonfinite"]
    assert cli("approve", new, "--list", listed, "--trust").code == 0
    assert cli("promote", new, tmp_path / "live", "--approved", listed, "--trust").code == 0


def test_nan_weights_in_the_head_of_a_preset(tmp_path):
    h5py, old = pytest.importorskip("h5py"), TFLITE.parents[1] / "presets/classifier"
    new = shutil.copytree(old, tmp_path / "preset")
    with h5py.File(new / "task.weights.h5", "r+") as file:
        file.visititems(
            lambda _, item: item.__setitem__(..., NAN) if getattr(item, "ndim", 0) else None
        )
    found = tfe.diff(old, new, allow="weights")
    assert found.changed == ("weights",) and [g.name for g in found.gates if not g] == ["nonfinite"]
    assert cli("approve", new, "--list", tmp_path / "approved.txt").code == 1


def test_a_new_effect_is_not_allowed_with_the_program(tmp_path):
    def leaking(y):
        tf.io.write_file(str(tmp_path / "out"), tf.io.serialize_tensor(y))
        return y

    exported(tmp_path / "old", tf.nn.relu)
    exported(tmp_path / "new", leaking)
    run = cli("diff", tmp_path / "old", tmp_path / "new", "--allow", "program")
    assert run.code == 1 and "Gate effects: failed" in run.out and "WriteFile" in run.out
    assert cli("diff", tmp_path / "old", tmp_path / "new", "--allow", "program,effects").code == 0


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_stored_code_is_not_run(keras2, tmp_path, name, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touching = keras2.layers.Lambda(lambda x: (open("ran", "w").close(), x * 2)[1])
    keras2.Sequential([keras2.Input((2,)), touching]).save(name)
    os.remove("ran")
    for command in (["probe", name, "p.npz"], ["diff", name, name, "--run"]):
        run = cli(*command)
        assert run.code == 2 and "holds Python code" in run.err and not os.path.exists("ran")
    assert cli("probe", name, "p.npz", "--trust").code == 0 and os.path.exists("ran")


def test_a_model_that_reads_a_local_file(tmp_path):
    (tmp_path / "secret").write_text("password")
    path = tmp_path / "m"
    saved = exported(path, lambda y: {"y": y, "z": tf.io.read_file(str(tmp_path / "secret"))})
    run = cli("probe", path, tmp_path / "p.npz")
    assert run.code == 2 and "reads a fixed path" in run.err and not (tmp_path / "p.npz").exists()
    assert cli("approve", path, "--list", tmp_path / "approved.txt").code == 1
    with pytest.raises(tfe.FingerprintMismatchError, match="reads a fixed path"):
        tfe.load(path, expect=saved)
    cli("scan", path, "--lock", tmp_path / "lock")
    assert not tfe.verify(path, approved=[saved]) and not tfe.verify(
        path, approved=tmp_path / "lock"
    )
    assert cli("approve", path, "--list", tmp_path / "approved.txt", "--trust").code == 0
    assert tfe.verify(path, approved=tmp_path / "approved.txt")
    assert (
        tfe.load(path, expect=saved, trust=True).fingerprint == tfe.load(path).fingerprint == saved
    )


def test_a_vocabulary_outside_a_keras_2_file(keras2, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", str(int(keras2.__name__ == "tf_keras")))
    (tmp_path / "words.txt").write_text("cat\ndog\n")
    words = keras2.layers.StringLookup(vocabulary=str(tmp_path / "words.txt"))
    model = keras2.Sequential([keras2.Input((1,), dtype="string"), words])
    saved = tfe.save_model(model, tmp_path / "m.keras")
    (tmp_path / "words.txt").write_text("dog\ncat\n")
    with pytest.raises(tfe.FingerprintMismatchError, match="reads a fixed path"):
        tfe.load_model(tmp_path / "m.keras", expect=saved)


def test_only_what_serving_can_run_becomes_a_version(keras3, tmp_path):
    base = tmp_path / "ranker"
    model = keras3.Sequential([keras3.Input((2,)), keras3.layers.Dense(1)])
    tfe.save_model(model, tmp_path / "m.keras")
    assert refused_kinds(tmp_path / "m.keras", base, next=True) == ["unservable"]
    exported(tmp_path / "python", lambda y: tf.py_function(abs, [y], tf.float32))
    assert refused_kinds(tmp_path / "python", base, next=True) == ["unservable"]
    module = tf.Module()
    module.net, module.f = model, tf.function(lambda x: model(x), input_signature=[modules.X])
    modules.save(module, tmp_path / "wrapped")
    if any("cannot run" in note for note in tfe.verify(tmp_path / "wrapped").notes):
        assert refused_kinds(tmp_path / "wrapped", base, next=True) == ["unservable"]
    for copied in (True, False):
        done = tfe.promote(TFLITE, base, expect=tfe.compute_fingerprint(TFLITE), next=True)
        assert done.copied == copied and os.listdir(base / "1") == ["model.tflite"]


@pytest.mark.parametrize(
    "name",
    ["code/inference.py", "code/requirements.txt", "ops.so", "m.pkl", "requirements.txt", "serve"],
)
def test_code_beside_the_model_is_not_published(other, tmp_path, name):
    (other / name).parent.mkdir(exist_ok=True)
    (other / name).write_text("#!/bin/sh" if name == "serve" else "changed after the approval")
    assert refused_kinds(other, tmp_path / "live", next=True) == ["uncovered-code"]


@pytest.mark.parametrize("name", ["extra/m.tflite", "weights.bin", "m.onnx"])
def test_another_model_in_an_archive_is_left_out(other, tmp_path, name):
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        archive.add(other, "1")
        archive.add(TFLITE, name)
    done = tfe.promote(
        tmp_path / "m.tar", tmp_path / "live.tar", approved=[tfe.read_fingerprint(other)]
    )
    with tarfile.open(done.path) as archive:
        assert name not in archive.getnames() and "1/saved_model.pb" in archive.getnames()
    assert name in done.notes[-1]


@pytest.mark.parametrize("form", ["--format=text", "--format=markdown", "--json"])
def test_a_report_names_the_users_rows_by_number_only(tmp_path, form):
    exported(tmp_path / "old", tf.nn.relu)
    exported(tmp_path / "new", tf.sin)
    exported(tmp_path / "fails", lambda y: tf.gather(y, tf.cast(y[:, 0], tf.int32)))
    np.save(tmp_path / "rows.npy", [[1.0, 2.0], [731.0, 4.0]])
    for name, words in (("new", "row"), ("fails", "on row 0 alone")):
        options = (
            "--run",
            "--inputs",
            tmp_path / "rows.npy",
            "--allow=program,signatures,breaking",
            form,
        )
        run = cli("diff", tmp_path / "old", tmp_path / name, *options)
        shown = re.sub("[0-9a-f]{64}", "", run.out + run.err)
        assert run.code == 1 and words in shown and "731" not in shown
