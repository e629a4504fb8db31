"""The feature flag: `tfe.mode`, then `--tf_fingerprint`, then `TF_FINGERPRINT`."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, Literal

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.integration.startup import after_import
from tf_fingerprint_ext.text import quoted

Mode = Literal["off", "warn", "on", "strict"]

_VARIABLE, _FLAG = "TF_FINGERPRINT", "tf_fingerprint"
_ABSL = "absl.flags"
_YES, _NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_SPELLINGS: dict[Mode, tuple[str, ...]] = {
    "off": _NO,
    "warn": ("warn",),
    "on": (*_YES, ""),
    "strict": ("strict",),
}
_override: ContextVar[Mode | None] = ContextVar("tf_fingerprint_mode", default=None)


def _define_flag(module: str) -> None:
    flags = importlib.import_module(module)
    if _FLAG not in flags.FLAGS:  # A reload of this module must not define it twice.
        text = f"Model fingerprints: off, warn, on or strict. Outranks {_VARIABLE}."
        flags.DEFINE_string(_FLAG, None, text)


# Importing absl is a tenth of a command's time, and only a program that imports it has flags.
if _ABSL in sys.modules:
    _define_flag(_ABSL)
else:
    after_import([_ABSL], _define_flag)


def _word(value: object) -> str:
    return str(value).strip().strip("'\"").strip().lower()


def is_on(variable: str, environment: Mapping[str, str] = os.environ) -> bool:
    """Reads a variable that is a plain switch, and off unless it is set."""
    value = environment.get(variable, "")
    if _word(value) not in ("", *_YES, *_NO):
        raise UsageError(
            f"{variable} is {quoted(value)}. Use 1 (true, yes, on) or 0 (false, no, off)."
        )
    return _word(value) in _YES


def _parse(value: object, source: str) -> Mode:
    for meaning, spellings in _SPELLINGS.items():
        if _word(value) in spellings:
            return meaning
    raise UsageError(
        f"{source} is {quoted(str(value))}. "
        "Use off (0, false, no), warn, on (1, true, yes) or strict."
    )


def current_mode() -> Mode:
    if override := _override.get():
        return override
    flags: Any = getattr(sys.modules.get(_ABSL), "FLAGS", {})
    flag = flags[_FLAG].value if _FLAG in flags else None
    if flag is not None:
        return _parse(flag, f"--{_FLAG}")
    return _parse(os.environ.get(_VARIABLE, ""), _VARIABLE)


def mode(value: str) -> AbstractContextManager[None]:
    """Sets the flag within a `with` block, for this thread or task.

    Args:
        value: "off", "warn", "on" or "strict".

    Raises:
        FingerprintError: the value is none of these.
    """
    return _overridden(_parse(value, "The mode"))


@contextlib.contextmanager
def _overridden(value: Mode) -> Iterator[None]:
    token = _override.set(value)
    try:
        yield
    finally:
        _override.reset(token)
