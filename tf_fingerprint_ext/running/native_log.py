"""Keeps the user's values out of TensorFlow's log, which quotes the value that an op fails on.

Its level is fixed once TensorFlow is imported, and it writes straight to the file descriptor.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

_STDERR = 2


class _Silencer:
    """The descriptor belongs to the process, so the last thread to leave puts it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._saved: int | None = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._saved = _redirect()
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._saved is not None:
                os.dup2(self._saved, _STDERR)
                os.close(self._saved)


def _redirect() -> int | None:
    """Returns a copy of standard error, or None if it is closed."""
    try:
        saved = os.dup(_STDERR)
    except OSError:
        return None
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), _STDERR)
    return saved


_SILENCER = _Silencer()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops all that is written to standard error within, if TensorFlow has been imported."""
    if "tensorflow" not in sys.modules:
        yield
        return
    with _SILENCER:
        yield
