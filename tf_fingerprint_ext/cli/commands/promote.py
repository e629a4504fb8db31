"""The `promote` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.options import add_expectation, expectation
from tf_fingerprint_ext.cli.output import FINE, GOOD, Outcome, Output, print_notes, progress
from tf_fingerprint_ext.publishing.promoting import promote

SUMMARY = "Copy a model, check the copy, and only then let it appear at the target."
EXAMPLES = (
    "tf-fingerprint promote exports/7 serving/ranker --next --approved approved.txt",
    'tf-fingerprint promote model.keras s3://models/ranker.keras --expect "$FINGERPRINT"',
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="a folder, a file, an archive or a URL, or a base folder"
    )
    parser.add_argument("target", metavar="TARGET", help="a path or a URL; never overwritten")
    add_expectation(parser, required=True)
    parser.add_argument(
        "--next",
        action="store_true",
        help="take TARGET as a base folder, and make the model its next numbered version",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="publish NaN weights, code beside the model, or what Serving cannot run",
    )


def run(args: Namespace, out: Output) -> Outcome:
    with progress(args.source):
        done = promote(
            args.source, args.target, **expectation(args), next=args.next, trust=args.trust
        )
    out.line(
        f"{done.path}  {done.fingerprint.pin}", "PROMOTED " if done.copied else "PRESENT  ", GOOD
    )
    print_notes(done.notes, out)
    return FINE, done.to_dict()
