"""The IDs and pins that a model is expected to have one of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import EllipsisType

from tf_fingerprint_ext.errors import Problem, UsageError
from tf_fingerprint_ext.fingerprint import KERAS, Fingerprint, id_in, parse_pin
from tf_fingerprint_ext.formats.lockfile import OLDER_KINDS
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable, some

# What `expect=` takes. Only the default means "no pin": a None from an unset variable must not.
Expect = str | Fingerprint | Iterable[str | Fingerprint] | EllipsisType

_REMEDY = "Deploy the expected model, or update the pin; `tf-fingerprint diff` compares two."

# Up to version 2, a lock file has only the ID of a KerasHub preset, although that has a pin.
_PINNED_FROM = {KERAS: 3}


def first_exact_version(found: Fingerprint) -> int:
    """Of the lock file, for this model: before it, a bare ID stands for each of its pins."""
    return _PINNED_FROM.get(found.kind, 2) if found.pin != found.id else 2


@dataclass(frozen=True)
class Expected:
    """Any one of `pins` may match. Unless `exact` is set, a bare ID admits every pin of that ID."""

    pins: frozenset[str]
    exact: bool = False
    source: str = ""  # The approved list that they come from, if any.
    covers: int = OLDER_KINDS  # Loads and scans leave the kinds that came later unchecked.
    remarks: Mapping[str, str] = field(default_factory=dict, compare=False)

    def remark_on(self, found: Fingerprint) -> str:
        return self.remarks.get(str(found.pin)) or self.remarks.get(str(found.id), "")

    def match(self, known: Iterable[Fingerprint]) -> Fingerprint | None:
        """The first of one model's fingerprints that is admitted."""
        for found in known:
            if found.pin in self.pins or (found.id in self.pins and self._admits_by_id(found)):
                return found
        return None

    def _admits_by_id(self, found: Fingerprint) -> bool:
        is_older_list = bool(self.source) and self.covers < first_exact_version(found)
        return is_older_list or not self.exact

    def refusal(self, found: Fingerprint, pinned_files: Iterable[str]) -> Problem:
        """Says why `found` is not admitted. `pinned_files` are those that only its pin covers."""
        same_id = sorted(pin for pin in self.pins if id_in(pin) == found.id)
        if same_id:
            names = printable(some(sorted(pinned_files), 10)) or "none"
            cause = (
                f"has the pin {found.pin}, not the expected {same_id[0]}. The ID is right, so "
                f"something that only the pin covers was changed, added or removed; it has {names}"
            )
        elif self.source:
            cause = f"is {found.pin}, which is not on the approved list {printable(self.source)}"
        else:
            cause = f"is {found.id}, not the expected {some(sorted(self.pins), 3, ' or ')}"
        return Problem(".", "unexpected-id", cause, _REMEDY)


def parse_expected(expect: Expect) -> Expected | None:
    if expect is ...:
        return None
    pins = frozenset(parse_pin(value, "The expected ID") for value in one_or_several(expect))
    if not pins:
        raise UsageError("The list of expected IDs is empty, so no model could match. Add one.")
    return Expected(pins)


def bare_id_warning(found: Fingerprint, files: Iterable[str]) -> str:
    return (
        f"Only a bare ID was expected, and it does not cover {printable(some(sorted(files)))}, "
        f"which a loader may use. Expect the pin instead: {found.pin}"
    )
