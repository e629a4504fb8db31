"""Prints a comparison as text, with bars beside the weights on a terminal."""

import sys

from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, Output, is_terminal
from tf_fingerprint_ext.comparison import screen
from tf_fingerprint_ext.comparison.changes import Diff
from tf_fingerprint_ext.comparison.equivalence import Equivalence
from tf_fingerprint_ext.comparison.measures import FAILED, PASSED, UNDECIDED, Gate

_BAR_CELLS = 10
_EIGHTHS = "▏▎▍▌▋▊▉█"
_BAR_STYLE = "cyan"
_GATE_STYLES = {PASSED: GOOD, FAILED: BAD, UNDECIDED: CAUTION}
_MOST_REASONS = 5


def print_diff(diff: Diff, refused: list[str] | None, out: Output) -> None:
    """`refused` has the changed parts that are not allowed. It is None without `--allow`."""
    has_bars = is_terminal(sys.stdout)
    for row in screen.rows(diff):
        if row.bar is not None and has_bars:
            out.line(row.text[1:], f"  {_bar(row.bar)}", BAD if row.alarming else _BAR_STYLE)
        elif row.text.startswith(" "):
            out.line(row.text)
        else:
            lead, colon, rest = row.text.partition(":")
            out.line(rest, lead + colon, HEADING)
    if refused:
        out.line(", ".join(refused), "Not allowed: ", BAD)
    elif diff.changed and refused is not None and diff.passed:
        out.line("", "Only allowed parts changed.", GOOD)
    _print_gates(diff.gates, out)


def print_proof(proof: Equivalence, gates: tuple[Gate, ...], out: Output) -> None:
    for line in str(proof).split("\n"):
        out.line(line)
    _print_gates(gates, out)


def _bar(fraction: float) -> str:
    """Any change at all gets a mark."""
    eighths = max(round(fraction * _BAR_CELLS * 8), fraction > 0)
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        return ("#" * -(-eighths // 8)).ljust(_BAR_CELLS)
    whole, part = divmod(eighths, 8)
    return (_EIGHTHS[-1] * whole + (_EIGHTHS[part - 1] if part else "")).ljust(_BAR_CELLS)


def _print_gates(gates: tuple[Gate, ...], out: Output) -> None:
    for gate in gates:
        out.line("", f"Gate {gate.name}: {gate.verdict}", _GATE_STYLES[gate.verdict])
        for reason in gate.reasons[:_MOST_REASONS]:
            out.line(f"  {reason}")
        if len(gate.reasons) > _MOST_REASONS:
            out.line(f"  ... and {len(gate.reasons) - _MOST_REASONS:,} more")
