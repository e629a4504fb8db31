"""A long scan spreads over helper processes, and nothing else about it changes."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.inventory.trees import place, place_checkpoint
from tests.support import SHARD, environment, flip, python
from tf_fingerprint_ext.support import processes, workers

pytestmark = pytest.mark.skipif(workers.core_count() < 2, reason="helpers need a second core")

# It has no `__main__` guard. It waits for a helper, so that one takes part however slow it is.
SCAN = """
import sys, time, tf_fingerprint_ext as tfe
from tf_fingerprint_ext.support import processes
print("started")
processes._PATIENCE_SECONDS, ask, answers = 0, processes._ask, []
processes._ask = lambda *question: answers.append(answer := ask(*question)) or answer
for result in tfe.scan(sys.argv[1], verify=True, all_kinds=True):
    print(result.to_dict())
    while result.path == "m12" and not answers and sys.argv[2] == "wait":
        time.sleep(0.01)
print(any(answers))
"""


def test_helpers_give_the_same_results_in_the_same_order(tmp_path):
    for number in range(60):
        place(tmp_path, f"m{number:02}")
        place_checkpoint(tmp_path, f"run/ckpt-{number}")
    flip(tmp_path / "m50" / SHARD)
    *spread, helped = python(SCAN, tmp_path, "wait", TF_FINGERPRINT_THREADS="2").splitlines()
    *alone, unhelped = python(SCAN, tmp_path, "go", TF_FINGERPRINT_THREADS="1").splitlines()
    assert (helped, unhelped) == ("True", "False")
    assert spread == alone and len(alone) == 121 and "'ok': False" in alone[51]


def dies_in_a_helper(parent):
    return os.getpid() == parent or os._exit(1)


def test_the_job_of_a_helper_that_dies_is_done_here(monkeypatch):
    monkeypatch.setattr(processes, "_PATIENCE_SECONDS", 0)
    with processes.ProcessPool(dies_in_a_helper) as helpers:
        while not any(helper.poll() == 1 for helper in helpers._all):
            assert helpers.run(os.getpid()) is True
            time.sleep(0.01)


def test_an_interrupt_ends_helpers_that_would_never_finish():
    code = """
import signal, time
from functools import partial
from tf_fingerprint_ext.support import processes, workers
signal.signal(signal.SIGINT, signal.default_int_handler)
with processes.ProcessPool(time.sleep) as helpers:
    while helpers._idle.qsize() < 2:
        helpers.run(0.01)
    def endless():
        print(*(helper.pid for helper in helpers._all), flush=True)
        helpers.run(10**6)
    list(workers.in_order([endless]))
"""
    settings = environment(TF_FINGERPRINT_THREADS="2")
    with subprocess.Popen([sys.executable, "-c", code], env=settings, stdout=-1) as child:
        pids = child.stdout.readline().split()
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.wait(120) == -signal.SIGINT and len(pids) == 2
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
