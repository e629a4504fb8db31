"""Entry points for archives, lock files and approved lists."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from fuzz.other_kinds import zip_seeds
from tests.support import OTHER_ID, RELEASE
from tf_fingerprint_ext.errors import MalformedError, ProblemError, StorageError
from tf_fingerprint_ext.fingerprint import parse_pin
from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.storage import archives, paths


def _unpacks(name, data):
    with tempfile.TemporaryDirectory() as top:  # A zip archive is read only from a disk.
        Path(top, name).write_bytes(data)
        folder = paths.tree_at(top)
        try:
            unpacked = archives.unpack(folder, name, folder.entry(name))
        except (ProblemError, StorageError):  # The second is for encryption, or too long a name.
            return False
    for parent, folders, files in os.walk(unpacked.top):
        for child in folders + files:
            target = os.path.realpath(os.path.join(parent, child))
            assert os.path.commonpath([unpacked.top, target]) == unpacked.top
    return True


def fuzz_tar(data):
    """It is also tried with the checksum of each header put right."""
    sealed = bytearray(data)
    for at in range(0, len(data) - 511, 512):
        if data[at + 257 : at + 262] == b"ustar":
            sealed[at + 148 : at + 156] = b" " * 8
            sealed[at + 148 : at + 155] = b"%06o\0" % sum(sealed[at : at + 512])
    return _unpacks("m.tar", data) | _unpacks("m.tar", bytes(sealed))


def tar_seeds():
    for style in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", format=style) as archive:
            for name, kind, content in [
                ("m", tarfile.DIRTYPE, b""),
                ("m/file", tarfile.REGTYPE, b"weights"),
                ("m/" + "long" * 30, tarfile.LNKTYPE, b""),
                ("link", tarfile.SYMTYPE, b""),
            ]:
                member = tarfile.TarInfo(name)
                member.type, member.size, member.linkname = kind, len(content), "m/file"
                archive.addfile(member, io.BytesIO(content))
        yield buffer.getvalue()
    for compress in (partial(gzip.compress, mtime=0), bz2.compress, lzma.compress):
        yield compress(buffer.getvalue())


def fuzz_lock(data):
    try:
        lock = lockfile.decode_lock(data)
    except MalformedError:
        return False
    assert lockfile.decode_lock(lockfile.encode_lock(lock)) == lock
    return True


def lock_seeds():
    return [path.read_bytes() for path in sorted(RELEASE.parent.glob("*/*.lock"))]


def fuzz_approved(data):
    try:
        pins, *_ = lockfile.decode_list(data)
    except MalformedError:
        return False
    assert [parse_pin(pin, "An entry") for pin in pins] == list(pins)
    return True


def approved_seeds():
    text = f'# Live\r\n"{OTHER_ID.upper()}", {OTHER_ID}  # A remark\n'
    return [*lock_seeds(), *map(text.encode, ("utf-8", "utf-8-sig", "utf-16"))]


TARGETS = {
    "tar_archive": (fuzz_tar, tar_seeds),
    "zip_archive": (partial(_unpacks, "m.zip"), zip_seeds),
    "lock": (fuzz_lock, lock_seeds),
    "approved": (fuzz_approved, approved_seeds),
}
