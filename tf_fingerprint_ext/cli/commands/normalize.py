"""The `normalize` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.output import FINE, Outcome, Output, progress
from tf_fingerprint_ext.normalizing.copies import normalize

SUMMARY = "Write a copy of a model in the bytes that every build of it has."
EXAMPLES = (
    "tf-fingerprint normalize exports/7 normalized/7",
    "tf-fingerprint normalize model.keras release.tar.gz",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a SavedModel or a .keras file")
    parser.add_argument(
        "target", metavar="TARGET", help="a new folder, file, archive or URL; never overwritten"
    )


def run(args: Namespace, out: Output) -> Outcome:
    with progress(args.source):
        fingerprint = normalize(args.source, args.target)
    out.line(f"{fingerprint.pin}  {args.target}")
    return FINE, {"path": args.target, "ok": True, **fingerprint.to_dict()}
