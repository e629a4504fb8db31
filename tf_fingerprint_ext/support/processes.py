"""Helper processes for work that holds Python's global lock.

`multiprocessing` does not suit a library. It either forks, which is unsafe once TensorFlow has
started its threads, or it runs the caller's main module again.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tf_fingerprint_ext.support import workers

A = TypeVar("A")
R = TypeVar("R")
# A helper takes about this long to start, so shorter work stays in this process.
_PATIENCE_SECONDS, _PATIENCE_JOBS = 0.1, 8
_LOST = (OSError, EOFError, ValueError, pickle.PickleError)
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.serve()"


class ProcessPool(Generic[A, R]):
    """Runs one picklable function for many threads. A job that no helper takes runs here."""

    def __init__(self, function: Callable[[A], R]) -> None:
        self._function, self._since, self._jobs = function, time.monotonic(), 0
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._all: list[subprocess.Popen[bytes]] = []
        self._unstarted = threading.Lock()

    def __enter__(self) -> "ProcessPool[A, R]":
        return self

    def __exit__(self, *_: object) -> None:
        self._unstarted.acquire(blocking=False)
        for helper in self._all:
            with contextlib.suppress(OSError), helper:  # This closes its pipes, and waits.
                helper.kill()

    def run(self, argument: A) -> R:
        self._jobs += 1
        is_long = self._jobs > _PATIENCE_JOBS and time.monotonic() - self._since > _PATIENCE_SECONDS
        if is_long and self._unstarted.acquire(blocking=False):
            self._start()
        with contextlib.suppress(queue.Empty, *_LOST):
            helper = self._idle.get_nowait()
            result: R = _ask(helper, argument)
            self._idle.put(helper)
            return result
        workers.stop_if_asked()
        return self._function(argument)

    def _start(self) -> None:
        def introduce(helper: Any) -> None:
            with contextlib.suppress(*_LOST):
                _ask(helper, self._function)
                self._idle.put(helper)

        count = min(workers.thread_count(), workers.core_count())
        # In a frozen or embedded Python, `sys.executable` is the program itself.
        is_python = os.path.basename(sys.executable or "").lower().startswith("python")
        with contextlib.suppress(OSError, RuntimeError):
            for _ in range(count if count > 1 and is_python else 0):
                # In a session of its own, it is spared Ctrl-C. It ends when its input does.
                helper = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                self._all.append(helper)
                threading.Thread(target=introduce, args=[helper], daemon=True).start()


def _ask(helper: Any, question: object) -> Any:
    pickle.dump(question, helper.stdin)
    helper.stdin.flush()
    return pickle.load(helper.stdout)


def serve() -> None:
    """The life of a helper: it is sent the function, and then one argument after another."""
    questions, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    function, answer = pickle.load(questions), None
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        answer = function(pickle.load(questions))
