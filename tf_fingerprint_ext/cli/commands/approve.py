"""The `approve` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.options import add_authorship, author
from tf_fingerprint_ext.cli.output import FINE, GOOD, Outcome, Output, each, print_notes, progress
from tf_fingerprint_ext.publishing.approving import approve, parse_signing_key
from tf_fingerprint_ext.text import shown_path

SUMMARY = "Add each model's fingerprint to an approved list, with who approved it and why."
EXAMPLES = (
    'tf-fingerprint approve model.keras --list approved.txt --reason "passed review"',
    "tf-fingerprint approve exports/7 exports/8 --list approved.txt --sign ~/.ssh/id_ed25519",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", metavar="MODEL", nargs="+", help="a folder, a file, an archive or a URL"
    )
    parser.add_argument("--list", metavar="FILE", required=True, help="it is created if need be")
    add_authorship(parser)
    parser.add_argument("--sign", metavar="KEY", help="sign the entry with this SSH key")
    parser.add_argument(
        "--scope", metavar="NAME", help="where the signature holds; by default, model"
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="approve a model that has NaN weights, or reads a fixed path outside itself",
    )


def run(args: Namespace, out: Output) -> Outcome:
    by, key = author(args), parse_signing_key(args.sign, args.scope)

    def edit(model: str) -> Outcome:
        with progress(model):
            change = approve(model, args.list, by, args.reason, args.trust, key)
        (pin,) = change.pins
        out.line(
            f"{shown_path(model)}  {pin}", "APPROVED " if change.changed else "PRESENT  ", GOOD
        )
        print_notes(change.notes, out)
        return FINE, {"ok": True, "pin": pin, "added": change.changed, "notes": change.notes}

    return each(args.models, out, edit)
