"""Writes to the log of the user's process, through the logger `tf_fingerprint_ext`."""

import contextlib
import logging
from collections.abc import Iterator

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.text import printable

LOGGER = "tf_fingerprint_ext"


def log(level: int, message: str, logger: str = LOGGER) -> None:
    logging.getLogger(logger).log(level, "tf_fingerprint_ext: %s", message)


@contextlib.contextmanager
def tolerated(tolerate: bool, consequence: str) -> Iterator[None]:
    """If `tolerate`, an error in the block is only logged, and the code after the block runs.

    When we cannot tell whether a model is sound, nothing of ours, not even a bug, may cost the user
    a save or a load.
    """
    try:
        yield
    except Exception as error:
        if not tolerate:
            raise
        warn_of(error, consequence)


def errors_logged(consequence: str) -> contextlib.AbstractContextManager[None]:
    """For a step that must never fail the call."""
    return tolerated(True, consequence)


def warn_of(error: Exception, consequence: str) -> None:
    reason = str(error) if isinstance(error, FingerprintError) else printable(repr(error))
    log(logging.WARNING, f"{consequence} {reason}")
