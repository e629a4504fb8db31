"""Real saves over an earlier model that fail, run out of room or are killed."""

import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.integration import forking
from tests.publishing.test_replacing import whole_model
from tests.support import environment


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
@pytest.mark.parametrize("hooked", [False, True])
def test_a_config_that_cannot_be_written(keras, tmp_path, name, hooked):
    class Unwritable(keras.layers.Dense):
        def get_config(self):
            raise RuntimeError("no config")

    path = str(tmp_path / name)
    earlier = tfe.save_model(keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]), path)
    model = keras.Sequential([keras.Input((2,)), Unwritable(1)])
    with tfe.install(), pytest.raises(RuntimeError, match="no config"):
        model.save(path) if hooked else tfe.save_model(model, path)
    assert tfe.verify(path, expect=earlier) and os.listdir(tmp_path) == [name]


def test_a_loaded_model_is_saved_over_its_own_folder(tmp_path):
    first = tfe.save(modules.lookup(tmp_path), tmp_path / "m")
    loaded = tfe.load(tmp_path / "m")
    for value in (2.0, 3.0):
        loaded.scores.assign([value] * 3)
        saved = tfe.save(loaded, tmp_path / "m")
        assert tfe.load(tmp_path / "m", expect=saved).f(["dog"]).numpy().tolist() == [value]
    assert saved.parents == (first.id,) and tfe.verify(tmp_path / "m", strict=True)


def test_fewer_shards_leave_none_of_the_earlier_ones(keras3, tmp_path):
    if tuple(map(int, keras3.__version__.split(".")[:2])) < (3, 10):
        pytest.skip("this Keras writes no shards")
    model = keras3.Sequential([keras3.Input((64,)), *(keras3.layers.Dense(64) for _ in range(4))])
    with tfe.install():
        model.save_weights(tmp_path / "m.weights.json", max_shard_size=2e-5)
        assert len(os.listdir(tmp_path)) > 3
        model.save_weights(tmp_path / "m.weights.json", max_shard_size=1)
        assert sorted(os.listdir(tmp_path)) == ["m.weights.json", "m_00000.weights.h5"]
        model.load_weights(tmp_path / "m.weights.json")
    assert model.fingerprint == tfe.compute_fingerprint(tmp_path / "m.weights.json")


def test_a_whole_model_in_hdf5_that_would_lose_its_vocabulary(keras3, tmp_path):
    words = keras3.layers.StringLookup()
    words.adapt(["cat", "dog"])
    model = keras3.Sequential(
        [keras3.Input((1,), dtype="string"), words, keras3.layers.Embedding(3, 2)]
    )
    if words.get_config().get("vocabulary"):
        pytest.skip("this Keras keeps it in the config")
    with pytest.raises(tfe.FingerprintMismatchError, match="does not hold the vocabulary"):
        tfe.save_model(model, tmp_path / "m.h5")


ON_MOUNTS = """
import os, subprocess, sys, keras, numpy as np, tensorflow as tf, tf_fingerprint_ext as tfe

def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)

def save(path, width):
    if "." not in path:
        module = tf.Module()
        module.w = tf.Variable(np.random.rand(width, width).astype("float32"))
        return tfe.save(module, path)
    layers = [keras.Input((width,)), keras.layers.Dense(width)]
    return tfe.save_model(keras.Sequential(layers), path)

os.chdir(sys.argv[1])
for folder in ("small", "point"):
    os.mkdir(folder)
    mount("-t", "tmpfs", "-o", "size=600k", "none", folder)
for path in ("small/m", "small/m.keras", "small/m.h5", "point"):
    save(path, 8)
    earlier = save(path, 9)
    try:
        save(path, 500)
    except Exception as error:
        assert tfe.verify(path, expect=earlier), path
        assert not [name for name in os.listdir(path.partition("/")[0]) if "tfe-tmp" in name]
        print("full", path)

save("outside.keras", 8)
open("bound.keras", "w").close()
mount("--bind", "outside.keras", "bound.keras")
assert tfe.verify("outside.keras", expect=save("bound.keras", 9), strict=True)
save("outside", 8)
os.mkdir("bound")
mount("--bind", "outside", "bound")
assert tfe.verify("outside", expect=save("bound", 9), strict=True)
print("bound", flush=True)
os._exit(0)  # HDF5 can crash at exit after a write has failed.
"""


def test_a_full_disk_and_mount_points(keras3, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    try:
        subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user cannot mount")
    command = [*unshare, sys.executable, "-c", ON_MOUNTS, tmp_path]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        *("full small/m", "full small/m.keras", "full small/m.h5", "full point", "bound")
    ], done.stderr


def keep_saving(path, ready):
    """Every weight of each saved model has one value, so a mixture would show."""
    import keras

    if path.suffix:
        model = keras.Sequential([keras.Input((256,)), *(keras.layers.Dense(256) for _ in "ab")])
        callback = keras.callbacks.ModelCheckpoint(path, save_weights_only="weights" in path.name)
        callback.set_model(model)
    else:
        model = tfe.load(path)
    with tfe.install():
        for value in range(1, 10_000):
            for variable in model.weights:
                variable.assign(np.full(variable.shape, value, "float32"))
            callback.on_epoch_end(value, {}) if path.suffix else tf.saved_model.save(model, path)
            ready.set()


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["own", "with logs", "link", "m.keras", "m.h5", "m.weights.h5"])
def test_kills_at_random_moments(keras3, tmp_path, name):
    h5py, rng, path = pytest.importorskip("h5py"), random.Random(name), tmp_path / name
    if not path.suffix:
        module = tf.Module()
        module.weights = [tf.Variable(tf.zeros([256, 256])) for _ in range(4)]
        tfe.save(module, tmp_path / ("real" if name == "link" else name))
        if name == "link":
            path.symlink_to("real")
        if name == "with logs":
            (path / "logs").mkdir()
    for _ in range(17):
        ready = forking.CONTEXT.Event()
        child = forking.CONTEXT.Process(target=keep_saving, args=(path, ready))
        child.start()
        assert ready.wait(120)
        time.sleep(rng.uniform(0, 0.2))
        child.kill()
        child.join()
        _, is_rescued = whole_model(path)
        assert name == "with logs" or not is_rescued
        if is_rescued:
            tfe.save(tfe.load(path / ".tfe-tmp-new-model"), path)
        if path.suffix == ".h5":
            with h5py.File(path) as file:
                names = []
                file.visit(names.append)
                weights = [file[n][...] for n in names if getattr(file[n], "ndim", 0)]
        else:
            weights = (tfe.load_model if path.suffix else tfe.load)(path).weights
        assert len(np.unique(np.concatenate([np.ravel(weight) for weight in weights]))) == 1
