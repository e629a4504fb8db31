"""The log that TF_FINGERPRINT_LOG asks for: one line of JSON for each event."""

import functools
import json
import logging
import os
import platform
import time
from collections.abc import Iterable
from typing import Literal

from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.storage import mlflow_uris, paths
from tf_fingerprint_ext.text import printable, without_secrets
from tf_fingerprint_ext.verification.pins import Expected

_VARIABLE = "TF_FINGERPRINT_LOG"
Event = Literal["accepted", "refused", "loaded", "saved", "promoted", "approved", "revoked"]


def log_event(
    event: Event, path: str, pin: str | None, remark: str = "", resolved: str = ""
) -> None:
    """`resolved` is where the path led when it was read. It never raises."""
    file = os.environ.get(_VARIABLE)
    if not file:
        return
    try:
        line = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "host": platform.node(),
            "pid": os.getpid(),
            "event": event,
            "path": without_secrets(path),
            "resolved": without_secrets(resolved or resolve(path)),
            "pin": pin,
            "remark": without_secrets(remark) or None,
        }
        _append(_anchored(file), json.dumps(line).encode() + b"\n")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        message = f"Cannot write to {file}: {reason}. Set {_VARIABLE} to a file on a disk."
        logging.getLogger("tf_fingerprint_ext").warning(
            "tf_fingerprint_ext: %s", printable(message)
        )


def resolve(path: str) -> str:
    """A URL, an MLflow URI or the name of a stream stands for itself."""
    is_on_disk = not paths.scheme_of(path) and not mlflow_uris.is_uri(path) and path != "<stream>"
    return os.path.realpath(path) if is_on_disk else path


def remarks_on(found: Fingerprint | None, lists: Iterable[Expected]) -> str:
    remarks = (expected.remark_on(found) for expected in lists) if found else ()
    return "; ".join(dict.fromkeys(filter(None, remarks)))


@functools.cache
def _anchored(file: str) -> str:
    """A later `chdir` must not split the log."""
    return os.path.abspath(file)


def _append(file: str, line: bytes) -> None:
    """One write to a file in append mode is never interleaved with another."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NONBLOCK", 0)
    descriptor = os.open(file, flags, 0o666)
    try:
        if os.write(descriptor, line) < len(line):
            raise OSError("only a part of the line fitted")
    finally:
        os.close(descriptor)
