"""Tells whoever listens how far a pass over many bytes has come."""

import threading
from collections.abc import Callable
from contextvars import ContextVar

# Called with the bytes done and the bytes in all, from any thread.
listener: ContextVar[Callable[[int, int], None] | None] = ContextVar("listener", default=None)

Advance = Callable[[int], None]


def meter(total: int) -> Advance:
    """Starts a pass. Call the result with the size of each block that is done."""
    report, lock, done = listener.get(), threading.Lock(), 0

    def advance(size: int) -> None:
        nonlocal done
        if report:
            with lock:
                done += size
                report(done, total)

    return advance
