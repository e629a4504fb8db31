"""Keeps Python's cycle collector out of work that builds many objects and frees none."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Each full collection walks the whole heap, which makes large graphs cost more than linearly.

    Whoever pauses it resumes it, so overlapping threads cannot keep it off for good.
    """
    was_enabled = gc.isenabled()
    if was_enabled:
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
