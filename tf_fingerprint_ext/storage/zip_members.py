"""Reads the members of a zip archive, as `unzip` would unpack them."""

import contextlib
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Generator
from typing import IO

from tf_fingerprint_ext.storage import tree
from tf_fingerprint_ext.storage.members import (
    AMBIGUOUS,
    Member,
    blocks_of,
    metered,
    refusal,
    second_names,
    too_large,
)
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import progress

DAMAGE = (zipfile.BadZipFile, zlib.error, NotImplementedError)
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_UNIX = 3
_LINK_BYTES = 4096
# `unzip` drops control characters and a VMS version. macOS keeps a folder's icon in "Icon\r".
_DROPPED = re.compile(r"[\0-\x0c\x0e-\x1f\x7f]|(?<!Icon)\r|\r.|;[0-9]*$", re.DOTALL)


def read(files: Snapshot, name: str, most_bytes: int) -> Generator[Member, None, None]:
    local = files.nearby().tree
    with zipfile.ZipFile(os.path.join(local.address, name)) as archive:
        total = sum(info.file_size for info in archive.infolist())
        if total > most_bytes:
            raise too_large(name, most_bytes)
        advance = progress.meter(total)
        spellings: dict[str, str] = {}
        for info in archive.infolist():
            if _is_ambiguous(info, spellings):
                raise refusal(name, info.orig_filename, AMBIGUOUS)
            if info.header_offset < 0:
                raise ValueError("a member lies before its start")
            try:
                if info.flag_bits & _ENCRYPTED:
                    raise NotImplementedError("it is encrypted")
                file = archive.open(info)
            except RuntimeError as error:  # Also for a codec that this Python lacks.
                remedy = "Unpack it yourself and give the model's folder"
                raise tree.cannot("unpack", files.tree.at(name).path, error, remedy) from error
            with file:
                yield _member(info, file, advance)


def _member(info: zipfile.ZipInfo, file: IO[bytes], advance: progress.Advance) -> Member:
    name = _name(info).replace("\\", "/")  # As Windows PowerShell writes them.
    if name.endswith("/"):
        return Member(name, "folder")
    if stat.S_ISLNK(info.external_attr >> 16):
        return Member(name, "link", target=os.fsdecode(file.read(_LINK_BYTES)))
    return Member(name, "file", info.file_size, metered(blocks_of(file), advance))


def _name(info: zipfile.ZipInfo) -> str:
    name = info.orig_filename
    if not info.flag_bits & _UTF8_NAME:  # macOS and Info-ZIP write UTF-8 without saying so.
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return os.fsdecode(next(second_names(info.extra), name.encode()))


def _is_ambiguous(info: zipfile.ZipInfo, spellings: dict[str, str]) -> bool:
    """`spellings` has how each folder was first written, since only some tools convert a "\\"."""
    name = _name(info)
    folder = re.sub(r"[^/\\]*$", "", name)
    converted = os.path.normpath(folder.replace("\\", "/"))
    is_file = folder != name
    spelled = folder if "\\" in folder else ""
    if is_file and spellings.setdefault(converted, spelled) != spelled:
        return True
    names = [info.orig_filename.encode(), *second_names(info.extra)]
    if len({re.sub(rb"[\x80-\xff]+", b"?", other) for other in names}) > 1:
        return True
    is_link = stat.S_ISLNK(info.external_attr >> 16)
    return _DROPPED.search(name) is not None or (is_link and info.create_system != _UNIX)
