"""Whether loads are gated, how `install` gates them, and the log line for each verdict."""

import functools
import logging
from types import EllipsisType

from tf_fingerprint_ext.storage import private
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.support.logs import LOGGER, log
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification import gate_settings
from tf_fingerprint_ext.verification.expectations import Approved, list_path, read_approved

_LOGGER = f"{LOGGER}.approved"
_MOST_INLINE = 16_000  # A much longer variable would keep every child process from starting.


def in_force() -> bool:
    """Whether loads are gated. A signers file without a list gates them too, and admits none."""
    return bool(gate_settings.lists() or gate_settings.signers_files())


def hold(
    holder: object, approved: Approved | EllipsisType, signers: PathLike | EllipsisType
) -> None:
    """Puts a list, a signers file or both in force, until `gate_settings.release`.

    Fingerprints are checked now. A file is read at each load, and need not exist yet.
    """
    lists, signers_files = [], []
    if approved is not ...:
        lists.append(_as_text(approved))
    if signers is not ...:
        signers_files.append(gate_settings.signers_path(signers))
    gate_settings.hold(holder, lists, signers_files)


def _as_text(approved: Approved) -> str:
    if path := list_path(approved):
        return gate_settings.anchored(path, ".")
    pins = ",".join(read_approved(approved).pins)
    return pins if len(pins) <= _MOST_INLINE else _as_file(pins).address


@functools.cache  # It also keeps the file until the process ends.
def _as_file(pins: str) -> Tree:
    with private.filling("the approved list") as folder:
        folder.write("approved.txt", [pins.replace(",", "\n").encode()])
        return folder.at("approved.txt")


def log_verdict(accepted: bool, message: str) -> None:
    """Logs one line, which shows even in a program that has set up no logging."""
    logger = logging.getLogger(_LOGGER)
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    level = logging.INFO if accepted else logging.ERROR
    if not logger.hasHandlers():
        level = max(level, logging.WARNING)  # Python's handler of last resort shows no less.
    log(level, printable(message), _LOGGER)
