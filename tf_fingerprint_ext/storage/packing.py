"""Writes tar and zip files whose bytes depend on nothing but the names and bytes in them."""

import contextlib
import gzip
import stat
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

from tf_fingerprint_ext.storage.members import codec
from tf_fingerprint_ext.storage.snapshot import BLOCK_BYTES

_EARLIEST_ZIP_TIME = (1980, 1, 1, 0, 0, 0)
_EARLIEST_ZIP_SECOND = 315532800
_FILE_MODE, _FOLDER_MODE = 0o644, 0o755
_UNIX = 3


class ZipMember(NamedTuple):
    name: str  # That of a folder ends with a slash.
    size: int
    blocks: Iterable[bytes]


def write_zip(path: Path, members: Iterable[ZipMember], comment: bytes = b"") -> None:
    """Members are stored: compressed bytes would depend on the zlib that Python was built with."""
    with zipfile.ZipFile(path, "x") as archive:
        archive.comment = comment
        for name, size, blocks in members:
            info = zipfile.ZipInfo(name, _EARLIEST_ZIP_TIME)
            mode = stat.S_IFDIR | _FOLDER_MODE if info.is_dir() else stat.S_IFREG | _FILE_MODE
            info.create_system, info.external_attr, info.file_size = _UNIX, mode << 16, size
            with archive.open(info, "w") as out:
                for block in blocks:
                    out.write(block)


def pack(folder: Path, archive: Path) -> None:
    """Packs what `folder` holds, in the format that the archive's name asks for."""
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    # An empty folder is left out, since Git and object stores lose it.
    found = {
        path.as_posix(): folder / path for file in files for path in (file, *file.parents[:-1])
    }
    paths = dict(sorted(found.items(), key=lambda pair: pair[0].split("/")))
    if archive.name.lower().endswith(".zip"):
        write_zip(archive, (_zip_member(name, path) for name, path in paths.items()))
        return
    with (
        open(archive, "xb") as file,
        _compressed(file, archive.name.lower()) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar,
    ):
        for name, path in paths.items():
            info = tarfile.TarInfo(name)
            info.mtime = _EARLIEST_ZIP_SECOND  # GNU tar warns of a time of zero.
            if path.is_dir():
                info.type, info.mode = tarfile.DIRTYPE, _FOLDER_MODE
                tar.addfile(info)
            else:
                info.size, info.mode = path.stat().st_size, _FILE_MODE
                with open(path, "rb") as content:
                    tar.addfile(info, content)


def _zip_member(name: str, path: Path) -> ZipMember:
    if path.is_dir():
        return ZipMember(f"{name}/", 0, ())
    return ZipMember(name, path.stat().st_size, _file_blocks(path))


def _file_blocks(path: Path) -> Iterable[bytes]:
    with open(path, "rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block


def _compressed(file: IO[bytes], name: str) -> Any:
    if name.endswith("gz"):
        return gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
    if name.endswith(("bz", "bz2")):
        return codec("bz2", "write", name).open(file, "wb")
    if name.endswith("xz"):
        return codec("lzma", "write", name).open(file, "wb")
    return contextlib.nullcontext(file)
