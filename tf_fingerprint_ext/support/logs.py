"""The log of the user's process."""

import contextlib
from collections.abc import Iterator

from absl import logging

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.text import printable


def log(level: int, message: str) -> None:
    logging.log(level, "tf_fingerprint_ext: %s", message)


@contextlib.contextmanager
def tolerated(tolerate: bool, consequence: str) -> Iterator[None]:
    """In `warn` mode nothing of ours, not even a bug, may cost the user a save or a load."""
    try:
        yield
    except Exception as error:
        if not tolerate:
            raise
        reason = str(error) if isinstance(error, FingerprintError) else printable(repr(error))
        log(logging.WARNING, f"{consequence} {reason}")
