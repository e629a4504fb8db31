"""Remote storage and distribution strategies."""

import contextlib
import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests import modules
from tests.integration.forking import forked
from tests.support import SHARD, cli, kinds


@pytest.fixture
def ram():
    return f"ram://{uuid.uuid4().hex}"


def test_a_gfile_path(ram, tmp_path):
    with tfe.mode("strict"):
        local = modules.save(modules.lookup(tmp_path), tmp_path / "local")
        assert modules.save(modules.lookup(tmp_path), f"{ram}/m/1") == local
        assert tfe.load(f"{ram}/m/1/", expect=local).fingerprint == local
    assert tfe.verify(f"{ram}/m/1/saved_model.pb", strict=True).notes == ()
    assert not tfe.diff(f"{ram}/m/1", f"file://{tmp_path}/local")
    assert [(r.path, r.fingerprint) for r in tfe.scan(ram)] == [("m/1", local)]
    assert "versions 1" in cli("verify", f"{ram}/m").err
    assert "does not exist" in cli("verify", f"{ram}/absent").err
    tf.io.gfile.remove(f"{ram}/m/1/{SHARD}")
    assert kinds(tfe.verify(f"{ram}/m/1")) == {SHARD: "missing"}


def test_a_large_remote_tensor(ram, tmp_path):
    module = tf.Module()
    module.w = tf.Variable(tf.range(9_000_001))
    assert tfe.save(module, ram) == tfe.save(module, tmp_path) is not None
    tf.io.gfile.rmtree(ram)


def test_an_unknown_scheme():
    assert cli("verify", "nosuchscheme://bucket/model").code == 2


def test_experimental_io_device(tmp_path):
    device = {"experimental_io_device": "/job:localhost"}
    saved = modules.save(
        modules.affine(), tmp_path / "a", options=tf.saved_model.SaveOptions(**device)
    )
    assert saved == modules.save(modules.affine(), tmp_path / "b")
    assert (
        tfe.load(tmp_path / "a", options=tf.saved_model.LoadOptions(**device), expect=saved).b
        == 0.5
    )


DISTRIBUTED = """
import sys, tensorflow as tf, tf_fingerprint_ext as tfe
{strategy}
from tests import modules
with strategy.scope():
    module = modules.affine()
assert strategy.num_replicas_in_sync == 2
saved = modules.save(module, sys.argv[1])
with strategy.scope():
    print(tfe.load(sys.argv[1], expect=saved).fingerprint.weights, saved.id)
strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), None)  # No worker leaves early.
"""


def test_mirrored_strategy(tmp_path):
    strategy = """
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
"""
    printed, _ = forked(
        DISTRIBUTED.format(strategy=strategy), tmp_path / "m", TF_FINGERPRINT="strict"
    )
    assert printed.split()[0] == modules.save(modules.affine(), tmp_path / "plain").weights


def test_two_workers_on_loopback(tmp_path):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "01"]
        workers = [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets]
    code = DISTRIBUTED.format(strategy="strategy = tf.distribute.MultiWorkerMirroredStrategy()")

    def worker(index):
        config = json.dumps(
            {"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}}
        )
        return forked(code, tmp_path / str(index), TF_CONFIG=config, TF_FINGERPRINT="strict")[0]

    with ThreadPoolExecutor(2) as pool:
        chief, other = pool.map(worker, range(2))
    assert chief == other
    assert chief.split()[0] == modules.save(modules.affine(), tmp_path / "plain").weights
