"""Recognizes what a download leaves when it has not fetched the file."""

import re

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.text import count

HEAD_BYTES = 2**10
POINTER_BYTES = range(100, HEAD_BYTES)
WEB_PAGE = "an HTML or XML page, such as a server sends for an error or a login"
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\s.*?\ssize ([0-9]{1,19})\s*", re.DOTALL
)
_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)*<(!doctype\s+html|html|head|body|\?xml|error)\b",
    re.IGNORECASE | re.DOTALL,
)


def lfs_pointer(name: str, head: bytes) -> Problem | None:
    pointer = _LFS_POINTER.fullmatch(head)
    if pointer is None:
        return None
    cause = f"is a Git LFS pointer ({count(len(head), 'byte')}, expected {int(pointer[1]):,})"
    return Problem(name, "lfs-pointer", cause, "Run `git lfs pull`.")


def web_page(name: str, head: bytes) -> Problem | None:
    """An HTML page, or the XML with which object stores report an error."""
    if _PAGE.match(head[:HEAD_BYTES]) is None:
        return None
    remedy = "Download it again from a link to the raw file, signed in if the site requires that."
    return Problem(name, "web-page", f"is {WEB_PAGE}", remedy)
