"""Approved lists: the fingerprints that a deployment accepts."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from types import EllipsisType

from tf_fingerprint_ext.errors import FingerprintError, MalformedError, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint, parse_pin
from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.storage.whole_file import read_whole
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable, shown_path
from tf_fingerprint_ext.verification.expectations import Expect, Expected, parse_expected

Approved = PathLike | Fingerprint | Iterable[str | Fingerprint]

_REMEDY = (
    "Give a lock file, or a text file with one fingerprint on each line and `#` before remarks."
)


def read_approved(source: Approved) -> Expected:
    """Reads a list from a path, a URL or a pipe, from IDs with commas, or from a Python list.

    Raises:
        FingerprintError: the list is empty, missing or malformed.
    """
    if isinstance(source, str) and (lockfile.begins_as_pin(source) or not source.strip()):
        return _from_values(lockfile.split_pins(source))
    if isinstance(source, (str, bytes, os.PathLike)):
        return _from_file(path_text(source))
    return _from_values(one_or_several(source))


def parse_wanted(expect: Expect, approved: Approved | EllipsisType, trust: bool) -> Expected | None:
    """For a function that takes both arguments. `...` means that one was not given."""
    if approved is ...:
        return parse_expected(expect, trust)
    if expect is not ...:
        raise UsageError("Both `expect` and `approved` were given. Give one of them.")
    listed = read_approved(approved)
    return replace(listed, allows_outside_reads=True) if trust else listed


def _from_values(values: Iterable[object]) -> Expected:
    pins = frozenset(parse_pin(value, "An entry of the approved list") for value in values)
    if not pins:
        raise UsageError(f"The approved list is empty, so no model can pass. {_REMEDY}")
    return Expected(pins)


def _from_file(path: str) -> Expected:
    with unusable_list(path):
        data = read_whole(path, limits.LOCK_BYTES)
        if data is None:
            raise MalformedError("there is no such file")
        return replace(_decoded(data), source=shown_path(path))


@contextlib.contextmanager
def unusable_list(path: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise FingerprintError(
            f"Cannot use the approved list {printable(shown_path(path))}: {error}. {_REMEDY}"
        ) from error


@functools.lru_cache(maxsize=4)
def _decoded(data: bytes) -> Expected:
    """A gate reads its lists at each load. Only equal bytes prove that one has not changed."""
    listed = lockfile.decode_list(data)
    # One that `approve` made may be empty on purpose, and then refuses every model.
    if not listed.remarks and not listed.has_header:
        raise MalformedError("it is empty of IDs, so no model can pass")
    return Expected(
        frozenset(listed.remarks),
        is_lock=listed.is_lock,
        allows_outside_reads=listed.has_header,
        remarks=listed.remarks,
    )
