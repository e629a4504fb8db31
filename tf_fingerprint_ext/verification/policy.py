"""The one verdict on what was found, for `verify`, loads, scans, lock files and `promote`."""

import enum
from dataclasses import dataclass

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.records import Basis, Findings
from tf_fingerprint_ext.verification.pins import Expected


class _Grade(enum.Enum):
    OK, PARTIAL, FAILED = range(3)


_OK, _PARTIAL, _FAILED = _Grade
# A model whose files are sound, by what is stored with it. This is the table in docs/cli.md.
# fmt: off
_GRADES = {  #      Alone     Expected  Strict   Strict and expected
    Basis.RECORD:  (_OK,      _OK,      _OK,     _OK),
    Basis.NATIVE:  (_PARTIAL, _PARTIAL, _FAILED, _FAILED),
    Basis.NOTHING: (_FAILED,  _OK,      _FAILED, _FAILED),
    Basis.NO_ROOM: (_PARTIAL, _OK,      _FAILED, _OK),
}
# fmt: on


@dataclass(frozen=True)
class Policy:
    """What a model must meet."""

    expected: tuple[Expected, ...] = ()  # Each must admit it.
    deny: frozenset[str] = frozenset()
    strict: bool = False
    allow_unrecorded: bool = False

    @classmethod
    def expecting(cls, expected: Expected | None) -> "Policy":
        return cls((expected,) if expected else ())

    @property
    def binding(self) -> bool:
        """Whether it asks something of the content, which no record can answer."""
        return bool(self.expected or self.deny)

    @property
    def tolerant(self) -> bool:
        """Whether nothing can stop a load."""
        return not self.strict and not self.binding


@dataclass(frozen=True)
class Verdict:
    fingerprint: Fingerprint | None  # The one that was expected, or else that of the content.
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    partial: bool
    stops_a_load: bool  # A load goes ahead with problems, unless the policy is strict or binding.
    unpinned: tuple[str, ...]  # If only a bare ID matched: the files that it leaves out.


def judge(findings: Findings, policy: Policy) -> Verdict:
    known = findings.fingerprints()
    matches = [wanted.match(known) for wanted in policy.expected]
    match = matches[0] if matches and all(matches) else None
    refusals = _refusals(findings, policy, matches)
    problems, notes = [*findings.problems, *refusals], list(findings.notes)

    lenient, strict = _GRADES[findings.basis][bool(match) :: 2]
    if (
        lenient is _FAILED
        and policy.allow_unrecorded
        and findings.lack
        and findings.lack.kind == "no-fingerprint"
    ):
        lenient = _PARTIAL
    if findings.lack and (strict if policy.strict else lenient) is _FAILED:
        problems.append(findings.lack)
    elif strict is _FAILED:
        expected_all_the_same = f"The ID is the expected one, but {findings.lack}"
        notes.append(expected_all_the_same if match else findings.unchecked or str(findings.lack))

    is_refused = bool(refusals) or (policy.binding and not known)
    has_pin = any(
        m and m.pin in wanted.pins for wanted, m in zip(policy.expected, matches, strict=True)
    )
    return Verdict(
        match or findings.fingerprint,
        tuple(problems),
        tuple(notes),
        partial=lenient is _PARTIAL,
        stops_a_load=is_refused or (policy.strict and bool(problems)),
        unpinned=tuple(findings.pinned) if match and not has_pin else (),
    )


def _refusals(
    findings: Findings, policy: Policy, matches: list[Fingerprint | None]
) -> list[Problem]:
    found, model = findings.fingerprint, findings.model
    if found is None or model is None:
        return []
    unmet = [wanted for wanted, match in zip(policy.expected, matches, strict=True) if not match]
    remedy = "Do not load it unless you trust it. If you do, leave this kind out of `deny`."
    return [wanted.refusal(found, findings.pinned) for wanted in unmet[:1]] + [
        Problem(".", "denied-effect", f"has the denied effect {effect}", remedy)
        for effect in (model.effects() if policy.deny else ())
        if effect.kind in policy.deny
    ]
