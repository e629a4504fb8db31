"""The fingerprints that a model must have one of: those in `expect=`, or on an approved list.

Matching is exact.
"""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import EllipsisType

from tf_fingerprint_ext.errors import FingerprintError, MalformedError, Problem, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint, id_in, parse_pin
from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.formats.lockfile import Entry
from tf_fingerprint_ext.storage.paths import PathLike, path_text, read_whole
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable, shown_path, some

# What `expect=` takes. Only the default means "any model": a None from an unset variable must not.
Expect = str | Fingerprint | Iterable[str | Fingerprint] | EllipsisType

_REMEDY = (
    "Deploy the expected model, or update the fingerprint; `tf-fingerprint diff` compares two."
)


@dataclass(frozen=True)
class Expected:
    """Any one of `pins` may match."""

    pins: frozenset[str]
    source: str = ""  # The file that they come from, if any.
    is_lock: bool = False  # Whether that is a lock file.
    # A list that `approve` made does, since it refuses such a model unless that is trusted.
    allows_outside_reads: bool = False
    entries: Mapping[str, Sequence[Entry]] = field(default_factory=dict, compare=False)

    def remark_on(self, found: Fingerprint) -> str:
        remarks = [entry.remark for entry in self.entries.get(str(found), ()) if entry.remark]
        return "; ".join(dict.fromkeys(remarks))

    def signers_of(self, found: Fingerprint) -> list[str]:
        """Those whose signatures `match` has verified. Without a signers file there are none."""
        return []

    def match(self, known: Iterable[Fingerprint]) -> Fingerprint | None:
        """The first of one model's fingerprints that is expected."""
        for found in known:
            if found.pin in self.pins:
                return found
        return None

    def refusal(self, found: Fingerprint, pinned_files: Iterable[str]) -> Problem:
        """Says why `found` does not match. `pinned_files` are those that its ID leaves out."""
        names = some(sorted(pinned_files), 10) or "none"
        same_id = sorted(pin for pin in self.pins if id_in(pin) == found.id)
        remedy = _REMEDY
        if found.id in same_id:
            cause = f"is {found}, but only its ID is expected, which does not cover {names}"
            remedy = f"If those are as they should be, {self._how_to_upgrade()}."
        elif same_id:
            cause = (
                f"is {found}, not the expected {same_id[0]}. The ID is right, so something that "
                f"it leaves out was changed, added or removed; the model has {names}"
            )
        else:
            cause = self.why_not(found)
        return Problem(".", "unexpected-id", cause, remedy)

    def why_not(self, found: Fingerprint) -> str:
        """The cause of a refusal, for a caller that does not have the model's files."""
        if self.source:
            return f"is {found}, which is not on the approved list {self.source}"
        return f"is {found}, not the expected {some(sorted(self.pins), 3, ' or ')}"

    def _how_to_upgrade(self) -> str:
        if self.is_lock:
            return f"run `tf-fingerprint scan ROOT --lock {self.source}` to upgrade the entry"
        if self.source:
            return f"run `tf-fingerprint approve MODEL --list {self.source}` to upgrade the entry"
        return "expect the whole fingerprint"


def parse_expected(expect: Expect, trust: bool) -> Expected | None:
    if expect is ...:
        return None
    values = one_or_several(expect)
    pins = frozenset(parse_pin(value, "The expected fingerprint") for value in values)
    if not pins:
        raise UsageError(
            "The list of expected fingerprints is empty, so no model could match. Add one."
        )
    return Expected(pins, allows_outside_reads=trust)


Approved = PathLike | Fingerprint | Iterable[str | Fingerprint]

_LIST_REMEDY = (
    "Give a lock file, or a text file with one fingerprint on each line and `#` before remarks."
)


def read_approved(source: Approved) -> Expected:
    """Reads a list from a path, a URL or a pipe, from IDs with commas, or from a Python list.

    Raises:
        FingerprintError: the list is empty, missing or malformed.
    """
    if path := list_path(source):
        return _from_file(path)
    if isinstance(source, str):
        return _from_values(lockfile.split_pins(source))
    return _from_values(one_or_several(source))


def is_inline(text: str) -> bool:
    """Whether the text stands for a list itself, and not for its path."""
    return not text.strip() or lockfile.begins_as_pin(text)


def list_path(source: Approved) -> str | None:
    """None if the fingerprints themselves were given."""
    if isinstance(source, str) and is_inline(source):
        return None
    return path_text(source) if isinstance(source, (str, bytes, os.PathLike)) else None


def _from_values(values: Iterable[object]) -> Expected:
    pins = frozenset(parse_pin(value, "An entry of the approved list") for value in values)
    if not pins:
        raise UsageError(f"The approved list is empty, so no model can pass. {_LIST_REMEDY}")
    return Expected(pins, entries=dict.fromkeys(pins, (Entry(),)))


def _from_file(path: str) -> Expected:
    with unusable_list(path):
        data = read_whole(path, limits.LOCK_BYTES)
        if data is None:
            raise MalformedError("there is no such file")
        return replace(_decoded(data), source=shown_path(path))


@contextlib.contextmanager
def unusable_list(path: str, remedy: str = _LIST_REMEDY) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise FingerprintError(
            f"Cannot use the approved list {printable(shown_path(path))}: {error}. {remedy}"
        ) from error


@functools.lru_cache(maxsize=4)
def _decoded(data: bytes) -> Expected:
    """A gate reads its lists at each load. Only equal bytes prove that one has not changed."""
    listed = lockfile.decode_list(data)
    # One that `approve` made may be empty on purpose, and then refuses every model.
    if not listed.entries and not listed.has_header:
        raise MalformedError("it is empty of IDs, so no model can pass")
    return Expected(
        frozenset(listed.entries),
        is_lock=listed.is_lock,
        allows_outside_reads=listed.has_header,
        entries=listed.entries,
    )
