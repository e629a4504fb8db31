"""Recognizes what `torch.save` writes: a zip archive around a pickle, or a bare pickle."""

import contextlib
import re

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.formats import keras_zip
from tf_fingerprint_ext.formats.window import Window

# Before version 1.6, a file began with a pickle of this number.
_LEGACY = re.compile(rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", re.DOTALL)
_FIRST_MEMBER = re.compile(
    rb"PK\x03\x04.{26}[^/]+/(\.?data|version|byteorder|\.format_version|archive_format|code|extra)",
    re.DOTALL,
)
_BINARY_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_TEXT_PICKLE = re.compile(rb"[c(\]})SVINFL]")
_IMPORT = re.compile(rb"[ci][\w.]{1,200}\n[\w.]{1,200}\n")
_TEXT_BYTES = 2**16


def may_be_pytorch(head: bytes) -> bool:
    return bool(_LEGACY.match(head) or _FIRST_MEMBER.match(head))


def is_pytorch(window: Window, head: bytes) -> bool:
    """Whether the content alone shows it."""
    if not _FIRST_MEMBER.match(head):
        return _LEGACY.match(head) is not None
    with contextlib.suppress(MalformedError):
        records = {name.partition("/")[2] for name in keras_zip.member_names(window)}
        has_version = not records.isdisjoint(("version", ".data/version"))
        return has_version and not records.isdisjoint(("data.pkl", "archive_format"))
    return False


def is_other_zip(window: Window) -> bool:
    """Whether it is a sound zip archive that has nothing for PyTorch to load."""
    with contextlib.suppress(MalformedError):
        names = keras_zip.member_names(window)
        return not any(name.lower().endswith((".pkl", "/archive_format")) for name in names)
    return False


def is_binary_pickle(window: Window) -> bool:
    return bool(_BINARY_PICKLE.match(window.read(0, 2))) and window.read(window.size - 1, 1) == b"."


def may_be_pickle(window: Window) -> bool:
    """A pickle of protocol 0 is plain text. To run code, it needs an import and a tuple."""
    start = window.read(0, _TEXT_BYTES)
    if _BINARY_PICKLE.match(start):
        return True
    has_tuple = b"(" in start or b")" in start
    return has_tuple and bool(_TEXT_PICKLE.match(start) and _IMPORT.search(start))
