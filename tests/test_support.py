"""Threads and the cycle collector."""

import gc
import os
import signal
import threading
import time

import pytest

from tests.support import python
from tf_fingerprint_ext.support import garbage, workers


@pytest.mark.parametrize("threads", [1, 4])
def test_work_within_work_shares_the_threads(monkeypatch, threads):
    monkeypatch.setenv("TF_FINGERPRINT_THREADS", str(threads))

    def leaf():
        time.sleep(0.001)
        return threading.get_ident()

    found = list(workers.in_order([lambda: workers.run_all([leaf] * 10)] * 10))
    assert [len(group) for group in found] == [10] * 10
    assert len({thread for group in found for thread in group}) <= threads


def test_an_interrupt_stops_work_that_would_never_end():
    code = f"""
import os, time
from tf_fingerprint_ext.support import workers
def endless():
    while True:
        workers.stop_if_asked()
        time.sleep(0.01)
def interrupting():
    time.sleep(0.1)
    os.kill(os.getpid(), {int(signal.SIGINT)})
    workers.run_all([endless] * 4)
try:
    list(workers.in_order([interrupting, endless]))
except KeyboardInterrupt:
    print("stopped")
"""
    assert (
        python("import signal; signal.signal(2, signal.default_int_handler)" + code) == "stopped\n"
    )


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_forked_while_another_thread_reads_has_its_collector():
    paused, done = threading.Event(), threading.Event()

    def read():
        with garbage.gc_disabled():
            paused.set()
            done.wait()

    thread = threading.Thread(target=read)
    thread.start()
    paused.wait()
    child = os.fork()
    if child == 0:
        os._exit(0 if gc.isenabled() else 1)
    done.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0 and gc.isenabled()
