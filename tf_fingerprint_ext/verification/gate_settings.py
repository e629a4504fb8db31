"""Which approved lists and signers files are in force in this process, and in its children.

Each is kept as text: an absolute path, a URL, or pins with commas. A signers file has a mark before
it, so that one variable can hand both to a child.
"""

import os
from collections.abc import Iterable, Mapping

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.storage.paths import PathLike, scheme_of
from tf_fingerprint_ext.text import quoted
from tf_fingerprint_ext.verification.expectations import is_inline

# `integration/startup.py`, which can import nothing of ours, has these names too.
_APPROVED = "TF_FINGERPRINT_APPROVED"
_SIGNERS = "TF_FINGERPRINT_SIGNERS"
_INHERITED = "TF_FINGERPRINT_INHERITED"
_SIGNERS_MARK = "signers="


def _inherited(environment: Mapping[str, str]) -> list[str]:
    return environment[_INHERITED].split("\n") if _INHERITED in environment else []


_held: dict[object, list[str]] = {_INHERITED: _inherited(os.environ)}
_adopted = False
# For each variable, its value at the start and the file that this meant at the time.
_at_start: dict[str, dict[str, str]] = {_APPROVED: {}, _SIGNERS: {}}


def lists() -> list[str]:
    """A model must be on each of these lists, so that adding one never lets more through."""
    from_holders = [text for text in held() if not text.startswith(_SIGNERS_MARK)]
    return _with_variable(_APPROVED, from_holders)


def signers_files() -> list[str]:
    """Each list must meet each of these files, for the same reason."""
    marked = [text for text in held() if text.startswith(_SIGNERS_MARK)]
    return _with_variable(_SIGNERS, [text.removeprefix(_SIGNERS_MARK) for text in marked])


def _with_variable(name: str, from_holders: list[str]) -> list[str]:
    """A change to the variable can add a file, but cannot take away the one that it had."""
    texts = [*_at_start[name].values(), *from_holders]
    value = os.environ.get(name)
    if value is not None and value not in _at_start[name]:
        texts.append(value)
    return texts


def hold_from_start(settings: Mapping[str, str], folder: str) -> None:
    for name, values in _at_start.items():
        if name in settings:
            values[settings[name]] = anchored(settings[name], folder)
    if _INHERITED in settings and not _adopted:
        _held[_INHERITED] = _inherited(settings)


def adopt(texts: list[str]) -> None:
    """Takes what a parent holds in place of what a fork server had at its start."""
    global _adopted
    _adopted = True
    _held[_INHERITED] = texts
    _tell_children()


def hold(holder: object, approved: Iterable[str], signers: Iterable[str]) -> None:
    """Puts these lists and signers files in force until `release`.

    The variable's signers file is held too, so that no child gets the list without it.
    """
    paths = [*signers, *_with_variable(_SIGNERS, [])]
    _held[holder] = [*approved, *(_SIGNERS_MARK + anchored(path, ".") for path in paths)]
    _tell_children()


def release(holder: object) -> None:
    if _held.pop(holder, None):
        _tell_children()


def held() -> list[str]:
    return list(dict.fromkeys(text for texts in _held.copy().values() for text in texts))


def _tell_children() -> None:
    if texts := held():
        os.environ[_INHERITED] = "\n".join(texts)
    else:
        os.environ.pop(_INHERITED, None)


def anchored(text: str, folder: str) -> str:
    """Makes a relative path absolute, so that a later `chdir` cannot choose another file."""
    if is_inline(text) or scheme_of(text) or os.path.isabs(text):
        return text
    return os.path.join(os.path.abspath(folder), text)


def signers_path(given: PathLike) -> str:
    """An empty value or a None, as from an unset variable, must not mean "no signers"."""
    text = os.fsdecode(given) if isinstance(given, (str, bytes, os.PathLike)) else ""
    if is_inline(text) or "\0" in text:
        raise UsageError(
            f"The signers file is {quoted(repr(given))}, which is not a path, so no model can "
            f"pass. Give an allowed_signers file as {_SIGNERS}, --signers or `signers=`."
        )
    return text
