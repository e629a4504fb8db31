"""An approved list under a signers file, where only signed entries admit a model."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError, MalformedError, Problem
from tf_fingerprint_ext.fingerprint import Fingerprint, id_in
from tf_fingerprint_ext.formats import lockfile, signers_file, ssh_blobs
from tf_fingerprint_ext.formats.lockfile import Entry
from tf_fingerprint_ext.formats.signers_file import SignersFile
from tf_fingerprint_ext.formats.ssh_blobs import Signature
from tf_fingerprint_ext.storage.paths import read_whole
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, quoted, shown_path, some
from tf_fingerprint_ext.verification import ssh_keygen
from tf_fingerprint_ext.verification.expectations import (
    Approved,
    Expected,
    list_path,
    read_approved,
    unusable_list,
)

_SIGNERS_REMEDY = "See ALLOWED SIGNERS in `man ssh-keygen`, and docs/approving.md."
_REMEDY = "Deploy an approved model, or have this one signed with `tf-fingerprint approve --sign`."

_decoded = functools.lru_cache(maxsize=4)(signers_file.decode)


class Signers(NamedTuple):
    source: str
    file: SignersFile


class Signed(NamedTuple):
    """An entry whose signature counts."""

    name: str
    remark: str
    identity: frozenset[str]  # The key and the names that it was made under.


class Tally(NamedTuple):
    """What the entries of one fingerprint amount to."""

    signed: tuple[Signed, ...]
    shortfall: str  # Why they do not admit the model; "" if they do.


class _DoesNotCount(Exception):
    """Says why one entry does not."""


def read_signers(path: str) -> Signers:
    """Raises FingerprintError if the file is missing or malformed, or `ssh-keygen` is absent."""
    try:
        data = read_whole(path, limits.SIGNERS_BYTES)
        if data is None:
            raise MalformedError("there is no such file")
        file = _decoded(data)
    except MalformedError as error:
        cause = f"Cannot use the signers file {shown_path(path)}: {error}"
        raise FingerprintError(printable(f"{cause}. {_SIGNERS_REMEDY}")) from error
    ssh_keygen.program()
    return Signers(shown_path(path), file)


def tally(pin: str, entries: Iterable[Entry], signers: Signers) -> Tally:
    """Whether the signatures on a model's entries meet the signers file.

    Raises MalformedError if a signature cannot be read. Nothing is cached, as keys expire.
    """
    signed, reasons = [], []
    for entry in dict.fromkeys(entries):
        try:
            signed.append(_check(pin, entry, signers.file))
        except _DoesNotCount as reason:
            reasons.append(str(reason))
    people, required = _count_people(signed, signers.file), signers.file.required
    if people >= required:
        return Tally(tuple(signed), "")

    shortfall = f"has no signature that {signers.source} accepts"
    if signed:
        names = some(list(dict.fromkeys(each.name for each in signed)))
        shortfall = (
            f"is signed by {people} of the {required} people that {signers.source} requires "
            f"({names})"
        )
    if len(signed) > people:
        reasons.append("signatures that share a key or a name count once")
    if reasons:
        shortfall += f": {some(list(dict.fromkeys(reasons)), 5, '; ')}"
    return Tally((), shortfall)


def _check(pin: str, entry: Entry, file: SignersFile) -> Signed:
    if entry.signature is None:
        raise _DoesNotCount("an entry is not signed")
    try:
        signature = ssh_blobs.decode_signature(entry.signature)
    except MalformedError as error:
        raise MalformedError(f"a signature of {pin} is malformed: {error}") from error
    if signature.scope is None:
        raise _DoesNotCount(f"a signature was made for {quoted(signature.namespace)}, not for us")

    names = _names_of(signature, file)
    message, complaint = lockfile.signed_message(pin, entry.remark), ""
    for name in names:
        key_id, complaint = ssh_keygen.verify(signature, message, file.for_ssh, name)
        if key_id:
            return Signed(name, entry.remark, _identity(key_id, names))
    whose = f"the signature of {names[0]} for the scope {quoted(signature.scope)}"
    if "verification failed" in complaint:
        raise _DoesNotCount(
            f"{whose} does not fit its line, which was edited or saved in another code page"
        )
    raise _DoesNotCount(f"{whose} is refused, as ssh-keygen says {quoted(complaint)}")


def _names_of(signature: Signature, file: SignersFile) -> list[str]:
    """Those who may own the signature's key."""
    if signature.is_by_certificate:
        if names := ssh_keygen.names_in_certificate(signature, file.for_ssh):
            return names
        raise _DoesNotCount("a certificate has expired, or no cert-authority has signed it")
    names = []
    for signer in file.signers:
        if signer.key == signature.key and not signer.is_authority:
            names += signer.names
    if not names:
        raise _DoesNotCount(f"the key {ssh_blobs.key_id(signature.key)} is no signer's")
    return list(dict.fromkeys(names))


def _identity(key_id: str, names: Iterable[str]) -> frozenset[str]:
    return frozenset([key_id, *(name.casefold() for name in names)])


def _count_people(signed: Sequence[Signed], file: SignersFile) -> int:
    """Whatever shares a key or a name is one person, also through lines that signed nothing."""
    if len(signed) < 2:
        return len(signed)
    links = [each.identity for each in signed]
    for signer in file.signers:
        if not signer.is_authority:
            links.append(_identity(ssh_blobs.key_id(signer.key), signer.names))
    return len({_all_linked(each.identity, links) for each in signed})


def _all_linked(identity: frozenset[str], links: list[frozenset[str]]) -> frozenset[str]:
    while True:
        wider = identity.union(*(link for link in links if not link.isdisjoint(identity)))
        if wider == identity:
            return identity
        identity = wider


@dataclass(frozen=True)
class SignedList(Expected):
    """It serves one load or one command, and remembers its last verdict on each fingerprint."""

    signers: tuple[Signers, ...] = ()  # A model must meet each of these files.
    listed: Expected | None = None  # None if the list is still on the disk, at `path`.
    path: str = ""
    _tallies: dict[str, Tally] = field(default_factory=dict, compare=False, repr=False)

    def remark_on(self, found: Fingerprint) -> str:
        return "; ".join(dict.fromkeys(each.remark for each in self._signed(found)))

    def signers_of(self, found: Fingerprint) -> list[str]:
        return [each.name for each in self._signed(found)]

    def match(self, known: Iterable[Fingerprint]) -> Fingerprint | None:
        by_pin = {str(found): found for found in known}
        pins = list(by_pin)
        if not pins:
            return None
        # The search is only a short cut to a yes. A refusal rests on the whole list.
        result = self._revoked(pins)
        if result is None and self.listed is None:
            admitted, _ = self._first_admitted(pins, self._search(pins))
            if admitted:
                return by_pin[admitted]
        if result is None:
            admitted, result = self._first_admitted(pins, self._whole().entries)
            if admitted:
                return by_pin[admitted]
        for pin in pins:
            self._tallies[pin] = result or Tally((), "")
        return None

    def why_not(self, found: Fingerprint) -> str:
        if shortfall := self._tallies[str(found)].shortfall:
            return f"is {found}, which {shortfall}"
        return super().why_not(found)

    def refusal(self, found: Fingerprint, pinned_files: Iterable[str]) -> Problem:
        if self._tallies[str(found)].shortfall or not self.source:
            return Problem(".", "unexpected-id", self.why_not(found), _REMEDY)
        return self._whole().refusal(found, pinned_files)

    def _signed(self, found: Fingerprint) -> tuple[Signed, ...]:
        result = self._tallies.get(str(found))
        return result.signed if result else ()

    def _revoked(self, pins: Sequence[str]) -> Tally | None:
        """A rule that has only an ID revokes every fingerprint with that ID."""
        pins_and_ids = [*pins, *map(id_in, pins)]
        for signers in self.signers:
            if not signers.file.revoked.isdisjoint(pins_and_ids):
                return Tally((), f"is revoked in the signers file {signers.source}")
        return None

    def _first_admitted(
        self, pins: Sequence[str], entries: Mapping[str, Sequence[Entry]]
    ) -> tuple[str | None, Tally | None]:
        """The pin that the entries admit, or else why they admit none, if they name any."""
        refused = None
        for pin in pins:
            if pin in entries:
                self._tallies[pin] = result = self._tally(pin, entries[pin])
                if not result.shortfall:
                    return pin, None
                refused = refused or result
        return None, refused

    def _tally(self, pin: str, entries: Sequence[Entry]) -> Tally:
        signed: list[Signed] = []
        for signers in self.signers:
            with unusable_list(self.source, "Delete that line, and have the model signed again."):
                result = tally(pin, entries, signers)
            if result.shortfall:
                return result
            signed += result.signed
        return Tally(tuple(signed), "")

    def _whole(self) -> Expected:
        return self.listed or read_approved(self.path)

    def _search(self, pins: Sequence[str]) -> Mapping[str, Sequence[Entry]]:
        try:
            with open(self.path, "rb") as file:
                if os.fstat(file.fileno()).st_size > limits.LOCK_BYTES:
                    return {}
                return lockfile.search_signed_list(file, pins)
        except OSError as error:
            raise cannot("read", self.source, error.strerror) from error


def read_signed(source: Approved, signers_paths: Iterable[str], at_once: bool) -> SignedList:
    """Unless `at_once`, a file on a disk is read only once it is known which model to look for."""
    signers = tuple(map(read_signers, signers_paths))
    path = list_path(source)
    # Only `approve` signs, and it has seen to outside reads. The header, which anyone can edit,
    # has no say in that.
    if path and os.path.isfile(path) and not at_once:
        return SignedList(
            frozenset(), shown_path(path), allows_outside_reads=True, signers=signers, path=path
        )
    listed = read_approved(source)
    return SignedList(
        listed.pins, listed.source, allows_outside_reads=True, signers=signers, listed=listed
    )
