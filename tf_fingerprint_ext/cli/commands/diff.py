"""The `diff` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, Outcome
from tf_fingerprint_ext.cli.output import BAD, GOOD, HEADING, Output, progress
from tf_fingerprint_ext.comparison.diffing import diff
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import PARTS
from tf_fingerprint_ext.support.text import quoted

SUMMARY = "Say what changed between two models."


def add_arguments(parser: ArgumentParser) -> None:
    for side in ("old", "new"):
        parser.add_argument(side, metavar=side.upper(), help="a model, or a fingerprint.pb")
    parser.add_argument(
        "--allow",
        metavar="PART,...",
        action="append",
        default=[],
        help="exit 0 if only these changed",
    )


def run(args: Namespace, out: Output) -> Outcome:
    allowed = {part.strip().lower() for given in args.allow for part in given.split(",")} - {""}
    if unknown := allowed.difference(PARTS):
        part = min(unknown)
        raise UsageError(f"--allow has {quoted(part)}, which is no part. Use {', '.join(PARTS)}.")
    with progress("diff"):
        result = diff(args.old, args.new)
    for line in str(result).split("\n"):
        if line.startswith(" "):
            out.line(line)
        else:
            lead, colon, rest = line.partition(":")
            out.line(rest, lead + colon, HEADING)
    refused = [part for part in result.changed if part not in allowed]
    if allowed and refused:
        out.line(", ".join(refused), "Not allowed: ", BAD)
    elif result.changed and not refused:
        out.line("", "Only allowed parts changed.", GOOD)
    return FAILED if refused else FINE, {"ok": not refused, **result.to_dict()}
