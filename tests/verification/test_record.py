"""`fingerprint.pb`: what it holds, when we refuse to write it, and faults while we do."""

import dataclasses
import os
import pickle
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, SHARD, cli, environment, flip, kinds, python, strip_record
from tf_fingerprint_ext.kinds.saved_model import fingerprint_file
from tf_fingerprint_ext.protos import record_pb2


def names(model):
    return sorted(path.name for path in model.iterdir())


def test_write_upgrades_tensorflows_file_and_keeps_its_fields(model):
    original, files = (model / "fingerprint.pb").read_bytes(), names(model)
    head = (strip_record(model) / "fingerprint.pb").read_bytes()
    tfe.write_fingerprint(model)
    assert (model / "fingerprint.pb").read_bytes() == original
    assert original.startswith(head) and names(model) == files


@pytest.mark.parametrize("earlier", [None, b"\x78\x01"])
def test_a_new_file_has_producer_1_and_no_uuid(model, earlier):
    (model / "fingerprint.pb").unlink()
    if earlier:  # It parses, but says nothing.
        (model / "fingerprint.pb").write_bytes(earlier)
    written = tfe.write_fingerprint(model)
    file = record_pb2.FingerprintFile.FromString((model / "fingerprint.pb").read_bytes())
    assert (file.version.producer, file.uuid) == (1, "")
    assert file.checkpoint_hash == written.checkpoint_hash != 0


@pytest.mark.parametrize(
    "prepare", [lambda m: m, strip_record, lambda m: (m / "fingerprint.pb").unlink()]
)
def test_a_mismatch_is_blessed_only_by_force(model, prepare):
    prepare(model)
    flip(model / SHARD)
    before = {path: path.read_bytes() for path in model.glob("*.pb")}
    assert cli("write", model).code == 1
    assert {path: path.read_bytes() for path in model.glob("*.pb")} == before
    assert cli("write", model, "--force").code == 0
    assert tfe.verify(model, strict=True).ok


def test_parents_add_up_and_stay_outside_the_id(model, other):
    before, parent = tfe.read_fingerprint(model), tfe.read_fingerprint(other)
    assert cli("write", model, "--parent", OTHER_ID.upper()).code == 0
    assert tfe.write_fingerprint(model, parents=[parent, before]) == before
    assert tfe.read_fingerprint(model).parents == tuple(sorted([OTHER_ID, parent.id]))
    assert cli("write", model, "--parent", "fp1:short").code == 2


def test_read_reads_only_the_record_and_compute_never_does(model):
    recorded = tfe.read_fingerprint(model)
    flip(model / SHARD)
    assert tfe.read_fingerprint(model) == recorded != tfe.compute_fingerprint(model)
    flip(model / SHARD)
    (model / "fingerprint.pb").write_bytes(b"garbage")
    assert tfe.compute_fingerprint(model) == recorded
    with pytest.raises(tfe.FingerprintMismatchError, match=r"fingerprint\.pb is corrupt") as error:
        tfe.read_fingerprint(model)
    assert pickle.loads(pickle.dumps(error.value)).problems == error.value.problems


def test_a_fingerprint_is_a_value(model):
    ours = tfe.read_fingerprint(model)
    assert pickle.loads(pickle.dumps(ours)).to_dict() == ours.to_dict()
    assert (
        len({ours, tfe.compute_fingerprint(model), dataclasses.replace(ours, parents=("x",))}) == 1
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        ours.id = OTHER_ID
    native = tfe.read_fingerprint(strip_record(model))
    assert (native.id, native.program, native.singleprint()) == (None, None, ours.singleprint())
    assert (
        ours
        != native
        == tfe.read_fingerprint(model)
        != dataclasses.replace(native, checkpoint_hash=1)
    )


def test_a_record_of_a_later_scheme_is_not_overwritten(model):
    (model / "fingerprint.pb").write_bytes(
        fingerprint_file._seal(b"", record_pb2.Record(scheme=2).SerializeToString())
    )
    assert kinds(tfe.verify(model)) == {"fingerprint.pb": "newer-scheme"}
    assert cli("write", model).code == 1


def test_writers_may_race(model):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(tfe.write_fingerprint, [model] * 40))) == 1
    assert tfe.verify(model, strict=True).ok


def test_a_write_that_runs_out_of_space_loses_nothing(model):
    before, files = (strip_record(model) / "fingerprint.pb").read_bytes(), names(model)
    code = """
import resource, sys
from tf_fingerprint_ext.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(main(["write", sys.argv[1]]))
"""
    assert python(code, model).strip() == "2"
    assert ((model / "fingerprint.pb").read_bytes(), names(model)) == (before, files)


# Forks a writer for each line of input, so that a kill lands in `write` and not in an import.
WRITERS = """
import os, sys, tf_fingerprint_ext as tfe
for line in sys.stdin:
    if os.fork() == 0:
        print(os.getpid(), flush=True)
        for n in range(10_000):
            tfe.write_fingerprint(sys.argv[1], parents=[f"fp1:{n % 5:064x}"])
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.exhaustive
def test_200_kills_lose_nothing(model):
    rng, files, pin = random.Random(0), names(model), tfe.read_fingerprint(model)
    old = (strip_record(model) / "fingerprint.pb").read_bytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", WRITERS, model], env=environment(), **pipes
    ) as parent:
        for _ in range(200):
            (model / "fingerprint.pb").write_bytes(old)
            print(file=parent.stdin, flush=True)
            writer = int(parent.stdout.readline())
            time.sleep(rng.uniform(0, 0.04))
            os.kill(writer, signal.SIGKILL)
            assert int(parent.stdout.readline()) == -signal.SIGKILL
            is_old = (model / "fingerprint.pb").read_bytes() == old
            assert tfe.verify(model, expect=pin, strict=not is_old).ok
    (model / ".fingerprint.pb.tfe-tmp-0123456789abcdef").write_bytes(b"left by a kill")
    tfe.write_fingerprint(model)
    assert names(model) == files


def test_write_keeps_the_fields_of_a_later_release(model):
    def body():
        file = record_pb2.FingerprintFile.FromString((model / "fingerprint.pb").read_bytes())
        return record_pb2.Record.FromString(record_pb2.Envelope.FromString(file.envelope).record)

    later, field = body(), b"\xf2\x07\x05later"
    for message in (later, later.files[0], later.tensors[0]):
        message.MergeFromString(field)
    head = (strip_record(model) / "fingerprint.pb").read_bytes()
    (model / "fingerprint.pb").write_bytes(fingerprint_file._seal(head, later.SerializeToString()))
    tfe.write_fingerprint(model, parents=OTHER_ID)
    assert body().SerializeToString().count(field) == 3 and OTHER_ID in body().parents
    flip(model / SHARD)  # They describe the model that was there.
    tfe.write_fingerprint(model, force=True)
    assert not body().SerializeToString().endswith(field)
