"""The `approve` command."""

import getpass
from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.output import FINE, GOOD, Outcome, Output, each, print_notes, progress
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.publishing.approving import approve
from tf_fingerprint_ext.text import shown_path

SUMMARY = "Add each model's fingerprint to an approved list, with who approved it and why."
EXAMPLES = (
    'tf-fingerprint approve model.keras --list approved.txt --reason "passed review"',
    "tf-fingerprint approve exports/7 exports/8 --list approved.txt --by release-bot",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", metavar="MODEL", nargs="+", help="a folder, a file, an archive or a URL"
    )
    parser.add_argument("--list", metavar="FILE", required=True, help="it is created if need be")
    parser.add_argument("--reason", metavar="TEXT", default="", help="why, for the entry's remark")
    parser.add_argument("--by", metavar="NAME", help="who; by default, your login name")
    parser.add_argument(
        "--trust",
        action="store_true",
        help="approve a model that has NaN weights, or reads a fixed path outside itself",
    )


def run(args: Namespace, out: Output) -> Outcome:
    def edit(model: str) -> Outcome:
        with progress(model):
            change = approve(model, args.list, args.by or _login(), args.reason, args.trust)
        (pin,) = change.pins
        out.line(
            f"{shown_path(model)}  {pin}", "APPROVED " if change.changed else "PRESENT  ", GOOD
        )
        print_notes(change.notes, out)
        return FINE, {"ok": True, "pin": pin, "added": change.changed, "notes": change.notes}

    return each(args.models, out, edit)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # As in a container that runs under a number alone.
        raise UsageError("This user has no name. Say who approves with --by NAME.") from None
