"""Logs where each load ends: when its objects are freed, or when the process exits.

It also logs the models that a forked child inherits. It is imported only once a log is set.
"""

import contextlib
import itertools
import multiprocessing.util
import os
import weakref
from dataclasses import dataclass, field
from typing import Any

from tf_fingerprint_ext.verification import event_log


@dataclass(frozen=True, eq=False)
class _OpenLoad:
    file: str  # The log that has the load must also get its end.
    details: dict[str, Any]
    alive: set[int] = field(default_factory=set)  # The ids of the objects that hold the model.


_numbers = itertools.count(1)
# By number. A load that we cannot watch never ends, so only the last of each model is kept.
_open: dict[object, _OpenLoad] = {}
_files: set[str] = set()  # The logs that must learn of this process's exit.


def next_number() -> int:
    return next(_numbers)


def watch(file: str, details: dict[str, Any], holders: list[object]) -> None:
    """`details` are those of the load's own event. Without `holders`, it lasts until the exit."""
    if not _files:
        _log_exit_later()
    _files.add(file)
    load = _OpenLoad(file, details)
    for holder in holders:
        with contextlib.suppress(TypeError):  # It has no weak references.
            weakref.finalize(holder, _freed, load, id(holder)).atexit = False
            load.alive.add(id(holder))
    _open[details["load"] if load.alive else (file, details["pin"])] = load


def _freed(load: _OpenLoad, holder_id: int) -> None:
    load.alive.discard(holder_id)
    if not load.alive and _open.pop(load.details["load"], None) is not None:
        event_log.write_event(load.file, "unloaded", load.details)


def _log_exit_later(_: object = None) -> None:
    # Unlike atexit, this also runs when a worker of `multiprocessing` ends.
    multiprocessing.util.Finalize(None, _exited, exitpriority=-1)


def _exited() -> None:
    _open.clear()
    while _files:
        event_log.write_event(_files.pop(), "exited", {})


def _forked() -> None:
    loads = list(_open.values())
    _files.intersection_update(load.file for load in loads)
    for load in loads:
        event_log.write_event(load.file, "inherited", load.details)
    _log_exit_later()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked)
# A worker of `multiprocessing` forgets its finalizers after the fork, and then calls this.
multiprocessing.util.register_after_fork(_exited, _log_exit_later)
