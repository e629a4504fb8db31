"""An approved list under a signers file, where only signed entries admit a model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint, id_in
from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.formats.lockfile import Entry
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import shown_path
from tf_fingerprint_ext.verification.expectations import (
    Approved,
    Expected,
    list_path,
    read_approved,
    unusable_list,
)
from tf_fingerprint_ext.verification.signers import Signed, Signers, Tally, read_signers, tally

_REMEDY = "Deploy an approved model, or have this one signed with `tf-fingerprint approve --sign`."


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
