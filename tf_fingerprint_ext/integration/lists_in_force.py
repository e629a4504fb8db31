"""The approved lists that are in force in this process, and the log line for each verdict."""

import functools
import logging
import os
from collections.abc import Mapping

from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.integration.startup import APPROVED, INHERITED
from tf_fingerprint_ext.storage import private
from tf_fingerprint_ext.storage.paths import path_text, scheme_of
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.support.logs import LOGGER, log
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.expectations import Approved, read_approved

_LOGGER = f"{LOGGER}.approved"
_MOST_INLINE = 16_000  # A much longer variable would keep every child process from starting.


def _inherited(environment: Mapping[str, str]) -> list[str]:
    return environment[INHERITED].split("\n") if INHERITED in environment else []


# Each list is text: an absolute path, a URL, or pins with commas.
_held: dict[object, list[str]] = {INHERITED: _inherited(os.environ)}
_adopted = False
_variable_at_start: dict[str, str] = {}  # Its value, and the list that this meant at the time.


def in_force() -> list[str]:
    """A model must be on each of these lists, so that adding one never lets more through."""
    lists = [*_variable_at_start.values(), *held_lists()]
    value = os.environ.get(APPROVED)
    if value is not None and value not in _variable_at_start:
        lists.append(value)
    return lists


def hold_from_start(settings: Mapping[str, str], folder: str) -> None:
    if APPROVED in settings:
        _variable_at_start[settings[APPROVED]] = _anchored(settings[APPROVED], folder)
    if INHERITED in settings and not _adopted:
        _held[INHERITED] = _inherited(settings)


def adopt(lists: list[str]) -> None:
    """Takes a parent's lists in place of those that a fork server had at its start."""
    global _adopted
    _adopted = True
    _held[INHERITED] = lists
    _tell_children()


def hold(holder: object, approved: Approved) -> None:
    """Puts a list in force until `release`.

    Fingerprints are checked now. A file is read at each load, and need not exist yet.
    """
    is_path = isinstance(approved, (bytes, os.PathLike)) or (
        isinstance(approved, str) and not _is_inline(approved)
    )
    if is_path:
        text = _anchored(path_text(approved), ".")  # type: ignore[arg-type]
    else:
        text = ",".join(read_approved(approved).pins)
    _held[holder] = [text if len(text) <= _MOST_INLINE else _as_file(text).address]
    _tell_children()


def release(holder: object) -> None:
    if _held.pop(holder, None):
        _tell_children()


def held_lists() -> list[str]:
    return list(dict.fromkeys(text for lists in _held.copy().values() for text in lists))


def _tell_children() -> None:
    if lists := held_lists():
        os.environ[INHERITED] = "\n".join(lists)
    else:
        os.environ.pop(INHERITED, None)


def _is_inline(text: str) -> bool:
    return not text.strip() or lockfile.begins_as_pin(text)


def _anchored(text: str, folder: str) -> str:
    """Makes a relative path absolute, so that a later `chdir` cannot choose another list."""
    if _is_inline(text) or scheme_of(text) or os.path.isabs(text):
        return text
    return os.path.join(os.path.abspath(folder), text)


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
