"""The `diff` command."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from tf_fingerprint_ext.cli import markdown
from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, UNABLE, Outcome
from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, Output, is_terminal, progress
from tf_fingerprint_ext.comparison import changes, diffing, gates
from tf_fingerprint_ext.comparison.changes import Diff
from tf_fingerprint_ext.comparison.equivalence import Equivalence, prove
from tf_fingerprint_ext.comparison.measures import PASSED, UNDECIDED, Gate
from tf_fingerprint_ext.comparison.model_or_record import read_side
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import PARTS
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.text import quoted

SUMMARY = "Say what changed between two models, and how far the weights moved."
_BAR_CELLS = 10
_EIGHTHS = "▏▎▍▌▋▊▉█"
_BAR_STYLE = "cyan"
_GATE_STYLES = {PASSED: GOOD, UNDECIDED: CAUTION}
_MOST_REASONS = 5


def add_arguments(parser: ArgumentParser) -> None:
    def repeatable(option: str, metavar: str, text: str, kind: type = str) -> None:
        parser.add_argument(
            option, metavar=metavar, action="append", default=[], type=kind, help=text
        )

    for side in ("old", "new"):
        parser.add_argument(side, metavar=side.upper(), help="a model, or a fingerprint.pb")
    repeatable("--allow", "PART,...", "exit 0 if only these changed")
    repeatable("--fail-on", "GATE,...", f"exit 1 on any of: {', '.join(gates.GATE_NAMES)}")
    repeatable("--max-change", "R", "exit 1 if a weight moved by more than R times its norm", float)
    parser.add_argument(
        "--format", choices=("text", "markdown"), help="markdown is for a pull request"
    )
    parser.add_argument(
        "--equivalent", action="store_true", help="prove that OLD's signatures compute the same"
    )
    repeatable("--signature", "KEY", "prove only this signature; repeatable")
    parser.add_argument(
        "--ignore-debug", action="store_true", help="look through Assert, CheckNumerics and Print"
    )


def run(args: Namespace, out: Output) -> Outcome:
    _refuse_conflicts(args)
    # If a limit is given twice, both must hold.
    limits = [gates.parse_limit(limit) for limit in args.max_change]
    rules = gates.parse_rules(args.fail_on, min(limits, default=None))
    return _prove(args, rules, out) if args.equivalent else _compare(args, rules, out)


def _refuse_conflicts(args: Namespace) -> None:
    if args.json and args.format:
        raise UsageError("--json and --format each choose the output. Give only one of them.")
    if args.equivalent and args.allow:
        raise UsageError("--allow does not apply to --equivalent, which goes by no part. Drop it.")
    if not args.equivalent and (args.signature or args.ignore_debug):
        option = "--signature" if args.signature else "--ignore-debug"
        raise UsageError(f"{option} applies only to a proof. Add --equivalent.")


def _compare(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    allowed = {part.strip().lower() for given in args.allow for part in given.split(",")} - {""}
    if unknown := allowed.difference(PARTS):
        part = min(unknown)
        raise UsageError(f"--allow has {quoted(part)}, which is no part. Use {', '.join(PARTS)}.")
    with progress("diff"):
        found = diffing.diff(args.old, args.new, fail_on=rules.fail_on, max_change=rules.max_change)
    refused = [part for part in found.changed if part not in allowed]
    code = _exit_code(not refused, found.gates)
    if args.format == "markdown":
        _print(markdown.diff_report(found, refused if allowed else None, code == FINE), out)
    else:
        print_diff(found, refused if allowed else None, out)
    return code, {"ok": code == FINE, **found.to_dict()}


def _prove(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    with progress("diff"), collector.paused():
        old, new = read_side(args.old), read_side(args.new)
        if old.model is None or new.model is None:
            raise UsageError(
                f"{quoted(args.new if old.model else args.old)} is a lone fingerprint.pb, which "
                "holds no graph to prove anything of. Give the model itself."
            )
        proof = prove(old.model, new.model, args.signature, args.ignore_debug)
        checks = diffing.compare(old, new, rules).gates if rules else ()
    code = _exit_code(bool(proof), checks)
    if args.format == "markdown":
        ids = old.fingerprint, new.fingerprint
        _print(markdown.proof_report(*ids, proof, checks, code == FINE), out)
    else:
        print_proof(proof, checks, out)
    return code, {
        "ok": code == FINE,
        "old": old.fingerprint.id,
        "new": new.fingerprint.id,
        "changed": list(diffing.changed_parts(old.fingerprint, new.fingerprint)),
        **proof.to_dict(),
        "gates": [gate.to_dict() for gate in checks],
    }


def _exit_code(is_accepted: bool, checks: tuple[Gate, ...]) -> int:
    unpassed = {gate.verdict for gate in checks if not gate}
    if unpassed == {UNDECIDED}:
        return UNABLE
    return FINE if is_accepted and not unpassed else FAILED


def _print(lines: Iterable[str], out: Output) -> None:
    for line in lines:
        out.line(line)


def print_diff(diff: Diff, refused: list[str] | None, out: Output) -> None:
    """`refused` has the changed parts that are not allowed. It is None without `--allow`."""
    has_bars = is_terminal(sys.stdout)
    for row in changes.rows(diff):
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
        out.line("", f"Gate {gate.name}: {gate.verdict}", _GATE_STYLES.get(gate.verdict, BAD))
        for reason in gate.reasons[:_MOST_REASONS]:
            out.line(f"  {reason}")
        if len(gate.reasons) > _MOST_REASONS:
            out.line(f"  ... and {len(gate.reasons) - _MOST_REASONS:,} more")
