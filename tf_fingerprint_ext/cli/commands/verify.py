"""The `verify` command."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from tf_fingerprint_ext.cli.expectation import add_expectation, expectation
from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, Outcome, each, print_notes, print_problems
from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, Output, progress
from tf_fingerprint_ext.graph.ops import EFFECT_KINDS
from tf_fingerprint_ext.models.effect import denied_kinds
from tf_fingerprint_ext.verification.approved_lists import parse_wanted
from tf_fingerprint_ext.verification.checking import check_path
from tf_fingerprint_ext.verification.policy import Policy

SUMMARY = "Check each model against its record, and against what you expect."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dirs", metavar="MODEL", nargs="+", help="a folder, a file, an archive or a URL"
    )
    add_expectation(parser, required=False)
    parser.add_argument(
        "--strict", action="store_true", help="require our record; a partial check is not enough"
    )
    parser.add_argument(
        "--deny",
        metavar="KIND,...",
        action="append",
        help=f"refuse a model with these effects: all, or some of {', '.join(EFFECT_KINDS)}",
    )


def run(args: Namespace, out: Output) -> Outcome:
    deny = frozenset() if args.deny is None else denied_kinds(args.deny)
    policy = replace(
        Policy.expecting(parse_wanted(**expectation(args))), deny=deny, strict=args.strict
    )

    def check(path: str) -> Outcome:
        with progress(path):
            report = check_path(path, policy)
        if not report.ok:
            out.line(path, "FAILED   ", BAD)
        else:
            verdict = ("PARTIAL  ", CAUTION) if report.partial else ("OK       ", GOOD)
            out.line(f"{path}  {report.fingerprint}", *verdict)
        print_problems(report.problems, out)
        print_notes(report.notes, out)
        return FINE if report.ok else FAILED, report.to_dict()

    return each(args.dirs, out, check)
