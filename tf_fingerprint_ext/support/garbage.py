"""Keeps Python's cycle collector out of work that builds many objects and frees none."""

import contextlib
import gc
import os
from collections.abc import Iterator

_pauses: set[object] = set()


@contextlib.contextmanager
def gc_disabled() -> Iterator[None]:
    """Each full collection walks the whole heap, which makes large graphs cost more than linearly.

    Whoever pauses it resumes it, so overlapping threads cannot keep it off for good.
    """
    if not gc.isenabled():
        yield
        return
    pause = object()
    try:
        _pauses.add(pause)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _resume_in_child() -> None:
    """The thread that would have resumed it does not exist in a forked child."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
