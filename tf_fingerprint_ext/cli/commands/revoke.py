"""The `revoke` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.options import add_authorship, author
from tf_fingerprint_ext.cli.output import FINE, GOOD, Outcome, Output, each, print_notes, progress
from tf_fingerprint_ext.publishing.approving import revoke

SUMMARY = "Take each model or fingerprint off an approved list."
EXAMPLES = (
    'tf-fingerprint revoke exports/7 --list approved.txt --reason "drifts at night"',
    'tf-fingerprint revoke "$FINGERPRINT" --list approved.txt',
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODEL", nargs="+", help="a model, or its fingerprint")
    parser.add_argument("--list", metavar="FILE", required=True, help="the approved list")
    add_authorship(parser)


def run(args: Namespace, out: Output) -> Outcome:
    def edit(model: str) -> Outcome:
        with progress(model):
            change = revoke(model, args.list, author(args), args.reason)
        for pin in change.pins:
            out.line(pin, "REVOKED  ", GOOD)
        print_notes(change.notes, out)
        return FINE, {"ok": True, "pins": change.pins, "notes": change.notes}

    return each(args.models, out, edit)
