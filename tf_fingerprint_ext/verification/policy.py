"""The one verdict on what was found, for `verify`, loads, scans, lock files and `promote`."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from tf_fingerprint_ext.errors import Problem, UsageError
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.effect import outside_read_problem
from tf_fingerprint_ext.models.records import Basis, Findings
from tf_fingerprint_ext.text import either
from tf_fingerprint_ext.verification.expectations import Expected

# These say that we cannot check a file, and not that something is wrong with it.
_CANNOT_TELL = ("unsupported", "limit", "newer-scheme", "misnamed", "unreadable")
OUTPUTS_DIFFER = "outputs-differ"


def is_known_fault(problem: Problem) -> bool:
    return problem.kind not in _CANNOT_TELL


class Level(enum.Enum):
    """How much a model must show, apart from what is expected of it."""

    OFF = "nothing, so only an expected fingerprint or a denied effect is checked"
    WARN = "as ON, but a load only logs what is wrong"
    ON = "nothing is known to be wrong with it"
    ALLOW_UNRECORDED = "as CHECKED, but it passes in part if it only lacks a record"
    CHECKED = "each file that a loader reads was compared with something"
    STRICT = "as CHECKED, and it has our record if its kind can hold one"


LEVEL_OF_FLAG = {"off": Level.OFF, "warn": Level.WARN, "on": Level.ON, "strict": Level.STRICT}


@dataclass(frozen=True)
class Policy:
    """What a model must meet."""

    level: Level
    expected: tuple[Expected, ...] = ()  # It must match each.
    deny: frozenset[str] = frozenset()
    by_keras: bool = True  # False if the loader ignores the Keras metadata in a SavedModel.

    @property
    def needs_content(self) -> bool:
        """Whether it asks something of the content, which no record can answer."""
        return bool(self.expected or self.deny)

    @property
    def checks_nothing(self) -> bool:
        return self.level is Level.OFF and not self.needs_content

    @property
    def fails_closed(self) -> bool:
        """Whether a load is also refused when we cannot tell."""
        return self.level is Level.STRICT or self.needs_content

    def flag_refuses(self, problems: Sequence[Problem]) -> bool:
        """Whether the flag refuses a load or a save that has these problems."""
        if self.level in (Level.OFF, Level.WARN):
            return False
        if self.level is Level.STRICT:
            return bool(problems)
        return any(map(is_known_fault, problems))

    def refuses_after_load(self, problems: Sequence[Problem]) -> bool:
        """Whether a load is refused for what showed only once the library had done its part."""
        if any(problem.kind == OUTPUTS_DIFFER for problem in problems):
            return True  # The caller gave a probe, which holds in every mode.
        return bool(problems) and (self.fails_closed or self.flag_refuses(problems))


def level_of_a_check(strict: bool, allow_unrecorded: bool) -> Level:
    if strict and allow_unrecorded:
        raise UsageError("`strict` and `allow_unrecorded` contradict each other. Give one of them.")
    if strict:
        return Level.STRICT
    return Level.ALLOW_UNRECORDED if allow_unrecorded else Level.CHECKED


@dataclass(frozen=True)
class Verdict:
    fingerprint: Fingerprint | None  # The one that was expected, or else that of the content.
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    partial: bool  # Whether it passes on less than our record or an expected fingerprint.
    refuses_load: bool


def judge(findings: Findings, policy: Policy) -> Verdict:
    known = findings.fingerprints()
    matches = [expected.match(known) for expected in policy.expected]
    match = matches[0] if matches and all(matches) else None
    refusals = _refusals(findings, policy, matches)
    problems = [*findings.problems, *refusals]
    notes = list(findings.notes)

    partial, is_expected = False, bool(policy.expected)
    if findings.lack and not _does_without_a_record(findings, policy.level, is_expected):
        problems.append(findings.lack)
    elif findings.lack and not is_expected:
        partial = True
        notes.append(f"The check is partial. {findings.lack}")

    cannot_be_matched = policy.needs_content and not known
    refuses_load = bool(refusals) or cannot_be_matched or policy.flag_refuses(problems)
    found = match or findings.fingerprint
    return Verdict(found, tuple(problems), tuple(notes), partial, refuses_load)


def _does_without_a_record(findings: Findings, level: Level, is_expected: bool) -> bool:
    """Whether a model passes although our record does not cover it. docs/cli.md has the cases."""
    if level in (Level.OFF, Level.WARN, Level.ON):
        return True
    if level is Level.STRICT:
        return is_expected and findings.basis in (Basis.NO_ROOM, Basis.PART_OF_RECORD)
    if is_expected or findings.basis is Basis.NATIVE:
        return True
    only_lacks_a_record = findings.lack is not None and findings.lack.kind == "no-fingerprint"
    return level is Level.ALLOW_UNRECORDED and only_lacks_a_record


def _refusals(
    findings: Findings, policy: Policy, matches: list[Fingerprint | None]
) -> list[Problem]:
    """The ways in which the model is not what the caller asked for. They hold in every mode."""
    found, model = findings.fingerprint, findings.model
    if found is None or model is None:
        return []
    problems = []
    for expected, match in zip(policy.expected, matches, strict=True):
        if match is None:
            problems.append(expected.refusal(found, findings.pinned))
            break
    if not problems and not all(expected.allows_outside_reads for expected in policy.expected):
        problems += map(outside_read_problem, model.outside_reads(policy.by_keras))
    if policy.deny:
        remedy = "Do not load it unless you trust it. If you do, leave this kind out of `deny`."
        for effect in model.effects():
            if effect.kind in policy.deny:
                cause = f"has the denied effect {effect}"
                problems.append(Problem(".", "denied-effect", cause, remedy))
        unseen = sorted(policy.deny.intersection(model.unseen_effects()))
        if unseen and not any(problem.kind == "denied-effect" for problem in problems):
            cause = f"has a program that is not read, so it may have the effect {either(unseen)}"
            problems.append(Problem(".", "denied-effect", cause, remedy))
    return problems
