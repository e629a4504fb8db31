"""Collects what differs in a program, and reduces it to one line for each cause."""

from collections import defaultdict
from dataclasses import dataclass

from tf_fingerprint_ext.comparison.changes import Change, Role

# How directly a finding names a cause. Of those found, only the most direct are shown as causes.
CAUSE, ECHO, PLUMBING = 0, 1, 2


@dataclass(frozen=True)
class Difference:
    kind: str
    where: str
    what: str
    rank: int = CAUSE
    formerly: str = ""  # The old model's name for the place.
    role: Role = Role.UNKNOWN


def to_changes(findings: list[Difference], prefix: str) -> list[Change]:
    """Keras keeps several copies of a layer: `dense`, `model/dense`. The longest name stands."""
    findings = sorted(findings, key=lambda finding: finding.rank)
    tails: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for finding in findings:
        scopes = finding.where.split("/")
        for i in range(1, min(len(scopes), 32)):
            tails[_cause(finding)].setdefault("/".join(scopes[i:]), finding.rank)
    changes: dict[tuple[tuple[str, str], str], Change] = {}
    for finding in findings:
        cause = _cause(finding)
        if tails[cause].get(finding.where, PLUMBING + 1) <= finding.rank:
            continue
        renamed = finding.formerly not in ("", finding.where)
        what = finding.what + (f" (was {finding.formerly})" if renamed else "")
        incidental = finding.rank > findings[0].rank
        change = Change(
            "program",
            finding.kind,
            prefix + finding.where,
            what,
            False,
            incidental,
            _role=finding.role,
        )
        changes.setdefault((cause, finding.where), change)
    return list(changes.values())


def _cause(finding: Difference) -> tuple[str, str]:
    """A new layer is inlined in one copy and called in the next, so there the ops do not count."""
    return finding.kind, "" if finding.kind in ("added", "removed") else finding.what
