"""The `verify` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.options import ALLOW_UNRECORDED, add_expectation, expectation
from tf_fingerprint_ext.cli.output import (
    BAD,
    CAUTION,
    FAILED,
    FINE,
    GOOD,
    Outcome,
    Output,
    each,
    print_notes,
    print_problems,
    progress,
)
from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.graph.ops import EFFECT_KINDS
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.text import shown_path
from tf_fingerprint_ext.verification.checking import check_path, parse_policy

SUMMARY = "Check each model against its record, and against what you expect."
EXAMPLES = (
    "tf-fingerprint verify exports/7 --approved approved.txt",
    "tf-fingerprint verify download.keras --allow-unrecorded --deny all",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dirs", metavar="MODEL", nargs="+", help="a folder, a file, an archive or a URL"
    )
    add_expectation(parser, required=False)
    rigour = parser.add_mutually_exclusive_group()
    rigour.add_argument(
        "--strict", action="store_true", help="also require our record, if the model can hold one"
    )
    rigour.add_argument("--allow-unrecorded", action="store_true", help=ALLOW_UNRECORDED)
    parser.add_argument(
        "--deny",
        metavar="KIND,...",
        action="append",
        help=f"refuse a model with these effects: all, or some of {', '.join(EFFECT_KINDS)}",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="let --expect match a model that reads a fixed path outside itself",
    )
    parser.add_argument(
        "--fail-on", choices=["nonfinite"], help="refuse a model whose weights are NaN or infinite"
    )


def _nonfinite(model: Model) -> list[Problem]:
    from tf_fingerprint_ext.comparison.weights import nonfinite  # Late, as it imports numpy.

    return nonfinite.problems(model)


def run(args: Namespace, out: Output) -> Outcome:
    policy = parse_policy(
        **expectation(args),
        strict=args.strict,
        allow_unrecorded=args.allow_unrecorded,
        deny=... if args.deny is None else args.deny,
        trust=args.trust,
    )

    def check(path: str) -> Outcome:
        with progress(path):
            report = check_path(path, policy, _nonfinite if args.fail_on else None)
        if not report.ok:
            out.line(shown_path(path), "FAILED   ", BAD)
        else:
            verdict = ("PARTIAL  ", CAUTION) if report.partial else ("OK       ", GOOD)
            out.line(f"{shown_path(path)}  {report.fingerprint}", *verdict)
        print_problems(report.problems, out)
        print_notes(report.notes, out)
        return FINE if report.ok else FAILED, report.to_dict()

    return each(args.dirs, out, check)
