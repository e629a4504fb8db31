"""What the readers of tar and zip archives have in common."""

import importlib
import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any, Literal, NamedTuple

from tf_fingerprint_ext.errors import Problem, ProblemError
from tf_fingerprint_ext.storage.snapshot import BLOCK_BYTES
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits, progress
from tf_fingerprint_ext.text import quoted

AMBIGUOUS = "other tools would unpack differently"
_UNICODE_PATH = 0x7075


class Member(NamedTuple):
    name: str
    kind: Literal["file", "folder", "link", "hard link", "special"]
    size: int = 0
    blocks: Iterable[bytes] = ()  # To be read before the next member.
    target: str = ""


def refusal(archive: str, member: str, what: str, kind: str = "unsafe-name") -> ProblemError:
    remedy = "Do not unpack it. Pack the model's folder again, with links followed."
    return ProblemError(Problem(archive, kind, f"holds {quoted(member)}, which {what}", remedy))


def too_large(archive: str, most: int) -> ProblemError:
    cause = (
        f"is refused: it expands past the limit of {most:,} bytes, which is "
        f"{limits.ARCHIVE_RATIO} times its size and {limits.ARCHIVE_ALLOWANCE_BYTES >> 20} MiB"
    )
    remedy = "If you trust it, unpack it yourself and give the model's folder."
    return ProblemError(Problem(archive, "limit", cause, remedy))


def codec(module: str, action: str, archive: str) -> Any:
    """Imports a module for compression. Some builds of Python lack `bz2` or `lzma`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = "Use a Python that has it, or a .tar.gz archive"
        raise cannot(action, archive, f"this Python lacks the module {module}", remedy) from error


def metered(blocks: Iterable[bytes], advance: progress.Advance) -> Iterator[bytes]:
    for block in blocks:
        advance(len(block))
        yield block


def blocks_of(file: IO[bytes] | None) -> Iterator[bytes]:
    while file is not None and (block := file.read(BLOCK_BYTES)):
        yield block


def second_names(extra: bytes) -> Iterator[bytes]:
    """The names in a zip member's extra field, which `unzip` and Python 3.12 prefer."""
    at = 0
    while at + 4 <= len(extra):
        tag, size = struct.unpack_from("<HH", extra, at)
        if tag == _UNICODE_PATH:
            yield extra[at + 9 : at + 4 + size]
        at += 4 + size
