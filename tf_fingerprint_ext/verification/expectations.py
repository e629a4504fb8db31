"""The fingerprints that a model is expected to have one of. Matching is exact."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import EllipsisType

from tf_fingerprint_ext.errors import Problem, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint, id_in, parse_pin
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import some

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
    remarks: Mapping[str, str] = field(default_factory=dict, compare=False)

    def remark_on(self, found: Fingerprint) -> str:
        return self.remarks.get(str(found), "")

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
        elif self.source:
            cause = f"is {found}, which is not on the approved list {self.source}"
        else:
            cause = f"is {found}, not the expected {some(sorted(self.pins), 3, ' or ')}"
        return Problem(".", "unexpected-id", cause, remedy)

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
