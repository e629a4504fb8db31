"""The log of the user's process."""

from absl import logging


def log(level: int, message: str) -> None:
    logging.log(level, "tf_fingerprint_ext: %s", message)
