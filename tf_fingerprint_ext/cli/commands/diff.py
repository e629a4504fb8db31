"""The `diff` command."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import Any

from tf_fingerprint_ext.cli import markdown
from tf_fingerprint_ext.cli.conclusion import Conclusion, conclude, worth_showing
from tf_fingerprint_ext.cli.options import add_run_options, running
from tf_fingerprint_ext.cli.output import (
    BAD,
    CAUTION,
    FINE,
    GOOD,
    HEADING,
    UNABLE,
    Outcome,
    Output,
    is_terminal,
    progress,
)
from tf_fingerprint_ext.comparison import changes, diffing, gates
from tf_fingerprint_ext.comparison.changes import Diff
from tf_fingerprint_ext.comparison.equivalence import prove
from tf_fingerprint_ext.comparison.measures import PASSED, UNDECIDED, Gate
from tf_fingerprint_ext.comparison.model_or_record import Side, read_side
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.text import quoted

SUMMARY = "Say what changed between two models, and how far the weights moved."
EXAMPLES = (
    "tf-fingerprint diff models/v1 models/v2",
    "tf-fingerprint diff models/v1 models/v2 --allow retrain --run --inputs rows.csv --labels y",
)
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

    parser.add_argument(
        "old", metavar="OLD", help="a model, a fingerprint.pb, or with --run a probe"
    )
    parser.add_argument("new", metavar="NEW", help="a model, or a fingerprint.pb")
    repeatable("--allow", "NAME,...", f"accept these parts and gates: {', '.join(gates.ALLOWABLE)}")
    repeatable("--fail-on", "GATE,...", f"exit 2 if undecided: {', '.join(gates.GATE_NAMES)}")
    repeatable("--max-change", "R", "exit 1 if a weight moved by more than R times its norm", float)
    parser.add_argument(
        "--format", choices=("text", "markdown"), help="markdown is for a pull request"
    )
    parser.add_argument(
        "--equivalent", action="store_true", help="prove that OLD's signatures compute the same"
    )
    repeatable("--signature", "KEY", "prove or run only this signature; a proof takes several")
    parser.add_argument(
        "--ignore-debug", action="store_true", help="look through Assert, CheckNumerics and Print"
    )
    parser.add_argument(
        "--run",
        dest="runs",
        action="store_true",
        help="run both, and exit 0 if their outputs agree; only this and `probe` run a model",
    )
    parser.add_argument(
        "--tolerance",
        metavar="T",
        type=float,
        help="the largest error to accept; by default 1e-4, or more at a lower precision",
    )
    parser.add_argument(
        "--min-agreement",
        metavar="R",
        type=float,
        help="the least share of rows whose top class must be the same",
    )
    repeatable("--labels", "NAME", "judge both by these labels: a column, an array or a file")
    parser.add_argument(
        "--max-drop",
        metavar="R",
        type=float,
        help="how much worse NEW may match the labels; by default 0.02",
    )
    add_run_options(parser)


def run(args: Namespace, out: Output) -> Outcome:
    _refuse_conflicts(args)
    if not args.runs and args.old.lower().endswith(".npz"):
        raise UsageError(f"{quoted(args.old)} is no model. Add --run if it is a probe.")
    # If a limit is given twice, both must hold.
    limits = [gates.parse_limit(limit) for limit in args.max_change]
    rules = gates.parse_rules(args.fail_on, min(limits, default=None), args.allow)
    if args.runs:
        return _run_both(args, rules, out)
    return _prove(args, rules, out) if args.equivalent else _compare(args, rules, out)


def _refuse_conflicts(args: Namespace) -> None:
    if args.json and args.format:
        raise UsageError("--json and --format each choose the output. Give only one of them.")
    if args.equivalent and args.runs:
        raise UsageError("--equivalent proves, and --run tries. Give only one of them.")
    if args.ignore_debug and not args.equivalent:
        raise UsageError("--ignore-debug applies only to a proof. Add --equivalent.")
    if args.signature and not (args.equivalent or args.runs):
        raise UsageError("--signature applies only to a proof or a run. Add --equivalent or --run.")
    of_a_run = {
        "--inputs": args.inputs is not None,
        "--tolerance": args.tolerance is not None,
        "--min-agreement": args.min_agreement is not None,
        "--labels": args.labels,
        "--max-drop": args.max_drop is not None,
        "--import": args.modules,
        "--trust": args.trust,
    }
    for option, is_given in of_a_run.items():
        if is_given and not args.runs:
            raise UsageError(f"{option} applies only to a run. Add --run.")


def _objections(diff: Diff | None) -> list[str]:
    if diff is None or not diff.refused:
        return []
    parts = ", ".join(diff.refused)
    hint = f"`--allow {diff.would_allow}` accepts that"
    if OPAQUE in (diff.old.kind, diff.new.kind):
        hint = "only bytes are compared, so --allow can accept either any change or none"
    return [f"a change to {parts} is not allowed ({hint})"]


def _compare(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    with progress("diff"), garbage.gc_disabled():
        found = diffing.compare(read_side(args.old), read_side(args.new), rules)
    if not found.changed:
        end = conclude("the fingerprints are equal", [], found.gates)
    elif rules.names_parts:
        end = conclude("only allowed parts changed", _objections(found), found.gates)
    else:
        end = conclude("", ["the models differ"], found.gates)
    if args.format == "markdown":
        _print(markdown.diff_report(found, bool(rules), end), out)
    else:
        print_diff(found, out)
        if found.changed or found.notes or worth_showing(found.gates):  # Or it is one line.
            _print_conclusion(end, out)
    return end.code, {"ok": end.code == FINE, **found.to_dict()}


def _models(args: Namespace, purpose: str) -> tuple[Side, Side, Model, Model]:
    old, new = read_side(args.old), read_side(args.new)
    if old.model is None or new.model is None:
        raise UsageError(
            f"{quoted(args.new if old.model else args.old)} is a lone fingerprint.pb, which "
            f"holds no graph to {purpose}. Give the model itself."
        )
    return old, new, old.model, new.model


def _prove(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    if rules.names_parts:
        raise UsageError(
            "--equivalent goes by no part, so --allow takes only gates. Drop the parts."
        )
    with progress("diff"), garbage.gc_disabled():
        old, new, old_model, new_model = _models(args, "prove anything of")
        proof = prove(old_model, new_model, args.signature, args.ignore_debug)
        found = diffing.compare(old, new, rules)
    checks = found.gates
    objections = [] if proof else ["the models are not proved equivalent"]
    end = conclude("the signatures are proved equivalent", objections, checks)
    if args.format == "markdown":
        _print(markdown.proof_report(old.fingerprint, new.fingerprint, proof, checks, end), out)
    else:
        _print(str(proof).split("\n"), out)
        _print_gates(checks, out)
        _print_conclusion(end, out)
    return end.code, {
        "ok": end.code == FINE,
        "old": old.fingerprint.pin,
        "new": new.fingerprint.pin,
        "changed": list(found.changed),
        **proof.to_dict(),
        "gates": [gate.to_dict() for gate in checks],
    }


def _run_both(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    from tf_fingerprint_ext.running import probing  # Late, as it imports numpy.

    limits = probing.parse_limits(args.tolerance, args.min_agreement, args.max_drop)
    found = None
    with progress("diff"), running(args) as options:
        old: Any
        if probing.is_probe(args.old) or probing.is_probe(args.new):
            if rules:
                raise UsageError(
                    "A probe holds no model for --allow or a gate to judge. Drop them."
                )
            old, new = probing.read_sides(args.old, args.new, args.trust)
            pins = old.pin, new.fingerprint.pin
        else:
            with garbage.gc_disabled():
                old_side, new_side, old, new = _models(args, "run")
                found = diffing.compare(old_side, new_side, rules)
            pins = found.old.pin, found.new.pin
        labels, is_retrain = tuple(args.labels) or None, changes.RETRAIN in rules.allow
        ran = probing.run_both(old, new, args.inputs, labels, limits, options, found, is_retrain)
    checks: Sequence[Gate] = ()
    changed = None
    if found is not None:
        checks, changed = found.gates, list(found.changed)
    success, mismatch = "the outputs agree", "the outputs do not agree"
    if ran.labels:
        success = "the new model matches the labels well enough"
    if not all(score.passed for score in ran.labels):
        mismatch = "the new model matches the labels worse"
    end = conclude(success, _objections(found), checks, Gate("outputs", ran.verdict), mismatch)
    shows_causes = bool(rules or worth_showing(checks))
    if args.format == "markdown":
        _print(markdown.run_report(pins, ran, found if shows_causes else None, end), out)
    else:
        if found is not None and shows_causes:
            print_diff(found, out)
        elif changed is not None:
            out.line(f"Changed: {', '.join(changed)}" if changed else f"Same model: {pins[1]}")
        _print(str(ran).split("\n"), out)
        _print_conclusion(end, out)
    return end.code, {
        "ok": end.code == FINE,
        "old": pins[0],
        "new": pins[1],
        "changed": changed,
        "refused": [] if found is None else list(found.refused),
        "would_allow": "" if found is None else found.would_allow,
        **ran.to_dict(),
        "gates": [gate.to_dict() for gate in checks],
    }


def _print(lines: Iterable[str], out: Output) -> None:
    for line in lines:
        out.line(line)


def print_diff(diff: Diff, out: Output) -> None:
    has_bars = is_terminal(sys.stdout)
    for row in changes.rows(diff):
        if row.bar is not None and has_bars:
            out.line(f" {row.text}", f"  {_bar(row.bar)}", BAD if row.alarming else _BAR_STYLE)
        elif row.heading:
            out.line(row.text, row.heading, HEADING)
        else:
            out.line(str(row))
    _print_gates(diff.gates, out)


def _print_conclusion(end: Conclusion, out: Output) -> None:
    out.line(f" {end.why}.", f"{end.word}:", {FINE: GOOD, UNABLE: CAUTION}.get(end.code, BAD))


def _bar(fraction: float) -> str:
    """Any change at all gets a mark."""
    eighths = round(fraction * _BAR_CELLS * 8)
    if fraction > 0:
        eighths = max(eighths, 1)
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        return ("#" * math.ceil(eighths / 8)).ljust(_BAR_CELLS)
    whole, part = divmod(eighths, 8)
    return (_EIGHTHS[-1] * whole + (_EIGHTHS[part - 1] if part else "")).ljust(_BAR_CELLS)


def _print_gates(gates: tuple[Gate, ...], out: Output) -> None:
    for gate in worth_showing(gates):
        out.line("", f"Gate {gate.name}: {gate.verdict}", _GATE_STYLES.get(gate.verdict, BAD))
        for reason in gate.reasons[:_MOST_REASONS]:
            out.line(f"  {reason}")
        if len(gate.reasons) > _MOST_REASONS:
            out.line(f"  ... and {len(gate.reasons) - _MOST_REASONS:,} more")
