"""Runs work on threads. Work within work shares the threads, and all of it can be stopped."""

import contextlib
import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.text import quoted

if TYPE_CHECKING:  # Start-up time counts, and a small model needs no threads.
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")

_DEFAULT_MOST_THREADS = 8
_QUEUED_PER_THREAD = 4
_this_thread = threading.local()


def core_count() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def thread_count() -> int:
    setting = os.environ.get("TF_FINGERPRINT_THREADS", "").strip()
    if not setting:
        return min(core_count(), _DEFAULT_MOST_THREADS)
    if not (setting.isascii() and setting.isdigit() and len(setting) < 5 and int(setting) > 0):
        raise UsageError(
            f"TF_FINGERPRINT_THREADS is {quoted(setting)}. Use a number from 1 to 9999."
        )
    return int(setting)


def _own_pool() -> "ThreadPool | None":
    return getattr(_this_thread, "thread_pool", None)


def stop_if_asked() -> None:
    """Long work calls this between blocks, so that Ctrl-C does not wait for it."""
    own = _own_pool()
    if own is not None and own.stopped:
        from concurrent.futures import CancelledError

        raise CancelledError


class Job(Generic[T]):
    def __init__(self, task: Callable[[], T], future: "Future[T] | None") -> None:
        self._task, self._future = task, future

    def done(self) -> bool:
        return self._future is not None and self._future.done()

    def result(self) -> T:
        # A worker that waited for a job still in the queue could wait for ever, so it does the job.
        if self._future is None or (_own_pool() is not None and self._future.cancel()):
            return self._task()
        return self._future.result()


class ThreadPool:
    def __init__(self) -> None:
        self.stopped = False
        self._executor: ThreadPoolExecutor | None = None
        with contextlib.suppress(RuntimeError):  # Python refuses this import once it is exiting.
            from concurrent.futures import thread

            self._executor = thread.ThreadPoolExecutor(thread_count(), initializer=self._join)

    def _join(self) -> None:
        _this_thread.thread_pool = self

    def start(self, task: Callable[[], T]) -> Job[T]:
        with contextlib.suppress(RuntimeError):  # No thread can start in a save from `atexit`.
            if self._executor:
                return Job(task, self._executor.submit(contextvars.copy_context().run, task))
        return Job(task, None)

    def stop(self, wait: bool) -> None:
        self.stopped = True
        if self._executor:
            self._executor.shutdown(wait, cancel_futures=True)


@contextlib.contextmanager
def thread_pool() -> Iterator[ThreadPool]:
    """The threads to start jobs on. Jobs that are unfinished when the block ends are stopped."""
    if own := _own_pool():
        yield own
        return
    fresh = ThreadPool()
    try:
        yield fresh
    except BaseException as error:
        fresh.stop(wait=isinstance(error, Exception))
        raise
    fresh.stop(wait=True)


def in_order(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yields each task's result as it becomes ready, and works only a little ahead."""
    most_ahead = thread_count() * _QUEUED_PER_THREAD
    jobs: deque[Job[T]] = deque()
    with thread_pool() as threads:
        for task in tasks:
            jobs.append(threads.start(task))
            while jobs and (jobs[0].done() or len(jobs) > most_ahead):
                yield jobs.popleft().result()
        while jobs:
            yield jobs.popleft().result()


def run_all(tasks: Sequence[Callable[[], T]]) -> list[T]:
    if len(tasks) < 2:
        return [task() for task in tasks]
    with thread_pool() as threads:
        jobs = [threads.start(task) for task in tasks]
        if _own_pool() is None:
            return [job.result() for job in jobs]
        # Idle workers take jobs from the front, so this one helps from the back.
        return [job.result() for job in reversed(jobs)][::-1]
