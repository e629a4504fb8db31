"""The `diff` command."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from tf_fingerprint_ext.cli import markdown
from tf_fingerprint_ext.cli.conclusion import Conclusion, conclude
from tf_fingerprint_ext.cli.outcomes import FINE, UNABLE, Outcome
from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, Output, is_terminal, progress
from tf_fingerprint_ext.cli.run_options import add_run_options, running
from tf_fingerprint_ext.comparison import changes, diffing, gates
from tf_fingerprint_ext.comparison.changes import Diff
from tf_fingerprint_ext.comparison.equivalence import prove
from tf_fingerprint_ext.comparison.measures import PASSED, UNDECIDED, Gate
from tf_fingerprint_ext.comparison.model_or_record import Side, read_side
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import PARTS, id_in
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.text import quoted

SUMMARY = "Say what changed between two models, and how far the weights moved."
EXAMPLES = (
    "tf-fingerprint diff models/v1 models/v2",
    "tf-fingerprint diff models/v1 models/v2 --run --inputs holdout.npy --min-agreement 0.95",
)
_OPTIMIZER = "optimizer"
_ALLOWABLE = (*PARTS, _OPTIMIZER)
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
    repeatable("--allow", "PART,...", f"exit 0 if only these changed: {', '.join(_ALLOWABLE)}")
    repeatable("--fail-on", "GATE,...", f"exit 1 on any of: {', '.join(gates.GATE_NAMES)}")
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
    add_run_options(parser)


def run(args: Namespace, out: Output) -> Outcome:
    _refuse_conflicts(args)
    if not args.runs and args.old.lower().endswith(".npz"):
        raise UsageError(f"{quoted(args.old)} is no model. Add --run if it is a probe.")
    # If a limit is given twice, both must hold.
    limits = [gates.parse_limit(limit) for limit in args.max_change]
    rules = gates.parse_rules(args.fail_on, min(limits, default=None))
    if args.runs:
        return _run_both(args, rules, out)
    return _prove(args, rules, out) if args.equivalent else _compare(args, rules, out)


def _refuse_conflicts(args: Namespace) -> None:
    if args.json and args.format:
        raise UsageError("--json and --format each choose the output. Give only one of them.")
    if args.equivalent and args.runs:
        raise UsageError("--equivalent proves, and --run tries. Give only one of them.")
    if args.equivalent and args.allow:
        raise UsageError("--allow does not apply to --equivalent, which goes by no part. Drop it.")
    if args.ignore_debug and not args.equivalent:
        raise UsageError("--ignore-debug applies only to a proof. Add --equivalent.")
    if args.signature and not (args.equivalent or args.runs):
        raise UsageError("--signature applies only to a proof or a run. Add --equivalent or --run.")
    of_a_run = {
        "--inputs": args.inputs is not None,
        "--tolerance": args.tolerance is not None,
        "--min-agreement": args.min_agreement is not None,
        "--import": args.modules,
        "--trust": args.trust,
    }
    for option, is_given in of_a_run.items():
        if is_given and not args.runs:
            raise UsageError(f"{option} applies only to a run. Add --run.")


def _allowed(args: Namespace) -> set[str]:
    allowed = {part.strip().lower() for given in args.allow for part in given.split(",")} - {""}
    if unknown := allowed.difference(_ALLOWABLE):
        part = min(unknown)
        raise UsageError(
            f"--allow has {quoted(part)}, which is no part. Use {', '.join(_ALLOWABLE)}."
        )
    return allowed


def _refused(found: Diff, allowed: set[str]) -> list[str]:
    if _OPTIMIZER in allowed:
        allowed = allowed.union(found._of_the_optimizer)
    return [part for part in found.changed if part not in allowed]


def _objections(refused: list[str] | None) -> list[str]:
    return [f"a change to {', '.join(refused)} is not allowed"] if refused else []


def _compare(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    allowed = _allowed(args)
    with progress("diff"):
        found = diffing.diff(args.old, args.new, fail_on=rules.fail_on, max_change=rules.max_change)
    refused = _refused(found, allowed)
    end = conclude(
        "only allowed parts changed" if found.changed else "the IDs are equal",
        ["the models differ"] if refused and not allowed else _objections(refused),
        found.gates,
    )
    if args.format == "markdown":
        _print(markdown.diff_report(found, refused if allowed else None, end), out)
    else:
        print_diff(found, out)
        if found.changed or found.gates or found.notes:  # Or it is one line.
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
    with progress("diff"), collector.paused():
        old, new, old_model, new_model = _models(args, "prove anything of")
        proof = prove(old_model, new_model, args.signature, args.ignore_debug)
        checks = diffing.compare(old, new, rules).gates if rules else ()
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
        "old": old.fingerprint.id,
        "new": new.fingerprint.id,
        "changed": list(diffing.changed_parts(old.fingerprint, new.fingerprint)),
        **proof.to_dict(),
        "gates": [gate.to_dict() for gate in checks],
    }


def _run_both(args: Namespace, rules: gates.Rules, out: Output) -> Outcome:
    from tf_fingerprint_ext.running import probing  # Late, as it imports numpy.

    allowed = _allowed(args)
    strictness = probing.parse_strictness(args.tolerance, args.min_agreement)
    is_judged = bool(args.allow or rules)
    found = changed = None
    with progress("diff"), running(args) as options:
        old: Any
        if probing.is_probe(args.old) or probing.is_probe(args.new):
            if is_judged:
                raise UsageError(
                    "A probe holds no model for --allow or a gate to judge. Drop them."
                )
            old, new = probing.read_sides(args.old, args.new, args.trust)
            ids = old.pin and id_in(old.pin), new.fingerprint.id
        else:
            with collector.paused():
                a, b, old, new = _models(args, "run")
                found = diffing.compare(a, b, rules) if is_judged else None
            ids = a.fingerprint.id, b.fingerprint.id
            changed = list(diffing.changed_parts(a.fingerprint, b.fingerprint))
        ran = probing.run_both(old, new, args.inputs, strictness, options, args.trust)
    checks = found.gates if found is not None else ()
    refused = _refused(found, allowed) if found is not None and args.allow else None
    end = conclude("the outputs agree", _objections(refused), checks, Gate("outputs", ran.verdict))
    if args.format == "markdown":
        _print(markdown.run_report(ids, ran, found, refused, end), out)
    else:
        if found is not None:
            print_diff(found, out)
        elif changed is not None:
            out.line(f"Changed: {', '.join(changed)}" if changed else f"Same model: {ids[1]}")
        _print(str(ran).split("\n"), out)
        _print_conclusion(end, out)
    return end.code, {
        "ok": end.code == FINE,
        "old": ids[0],
        "new": ids[1],
        "changed": changed,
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
            out.line(row.text[1:], f"  {_bar(row.bar)}", BAD if row.alarming else _BAR_STYLE)
        elif row.text.startswith(" "):
            out.line(row.text)
        else:
            lead, colon, rest = row.text.partition(":")
            out.line(rest, lead + colon, HEADING)
    _print_gates(diff.gates, out)


def _print_conclusion(end: Conclusion, out: Output) -> None:
    out.line(f" {end.why}.", f"{end.word}:", {FINE: GOOD, UNABLE: CAUTION}.get(end.code, BAD))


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
