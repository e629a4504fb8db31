"""The log that TF_FINGERPRINT_LOG asks for: one line of JSON for each event."""

import contextlib
import functools
import json
import logging
import os
import platform
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.storage import local, mlflow_uris, paths
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.text import printable, shown_path, without_secrets
from tf_fingerprint_ext.verification.expectations import Expected

_VARIABLE = "TF_FINGERPRINT_LOG"
Event = Literal[
    "accepted",
    "loaded",
    "refused",
    "inherited",
    "unloaded",
    "exited",
    "saved",
    "promoted",
    "approved",
    "revoked",
]
_ABOUT_NO_MODEL = dict.fromkeys(("path", "resolved", "pin", "remark"))


def log_file() -> str | None:
    return os.environ.get(_VARIABLE) or None


def log_event(
    event: Event, path: str, pin: str | None, remark: str = "", resolved: str = "", **more: Any
) -> None:
    """`more` has the keys that only some events have. It never raises."""
    if file := log_file():
        write_event(file, event, describe(path, pin, remark, resolved) | more)


def describe(path: str, pin: str | None, remark: str, resolved: str) -> dict[str, Any]:
    """The keys that name a model. `resolved` is where the path led when it was read."""
    return {
        "path": shown_path(path),
        "resolved": shown_path(resolved or resolve(path)),
        "pin": pin,
        "remark": without_secrets(remark) or None,
    }


def write_event(file: str, event: Event, details: Mapping[str, Any]) -> None:
    """It never raises, as it also runs in the garbage collector, in a fork and at the exit."""
    try:
        line = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "host": platform.node(),
            "pid": os.getpid(),
            "event": event,
            **_ABOUT_NO_MODEL,
            "process": _process_name(os.getpid()),
            **details,
        }
        _append(_anchored(file), json.dumps(line).encode() + b"\n")
    except Exception as error:
        reason = getattr(error, "strerror", None) or error
        message = f"Cannot write to {file}: {reason}. Set {_VARIABLE} to a file on a disk."
        with contextlib.suppress(Exception):  # The program's own log may be closed by now.
            log(logging.WARNING, printable(message))


@functools.cache
def _process_name(pid: int) -> str:
    """A pid is used again, and this is not. `pid` shows a fork that Python was not told of."""
    return os.urandom(8).hex()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process_name.cache_clear)


def resolve(path: str) -> str:
    """A URL, an MLflow URI or the name of a stream, such as `<stream>`, stands for itself."""
    if paths.scheme_of(path) or mlflow_uris.is_uri(path) or path.startswith("<"):
        return path
    try:
        return os.path.realpath(path)
    except (OSError, ValueError):  # The working directory may be gone.
        return path


def remarks_on(found: Fingerprint | None, lists: Iterable[Expected]) -> str:
    remarks = (expected.remark_on(found) for expected in lists) if found else ()
    return "; ".join(dict.fromkeys(filter(None, remarks)))


def signers_of(found: Fingerprint | None, lists: Iterable[Expected]) -> list[str]:
    """Those whose signatures were verified when `found` was matched."""
    names = []
    if found:
        for expected in lists:
            names += expected.signers_of(found)
    return list(dict.fromkeys(names))


@functools.cache
def _anchored(file: str) -> str:
    """A later `chdir` must not split the log."""
    return os.path.abspath(file)


def _append(path: str, line: bytes) -> None:
    """One write to a file in append mode is never interleaved with another."""
    with open(path, "ab", buffering=0, opener=local.open_without_waiting) as file:
        if _ends_in_a_torn_line(path):
            line = b"\n" + line
        if file.write(line) != len(line):
            raise OSError("only a part of the line fitted")


def _ends_in_a_torn_line(path: str) -> bool:
    """A full disk or a crash leaves one. The log may also be a pipe, or closed to readers."""
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
    return False
