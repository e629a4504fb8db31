"""The `write` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.output import FINE, Outcome, Output, each, progress
from tf_fingerprint_ext.fingerprint import parse_parents
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.verification.fingerprints import record

SUMMARY = "Record each model's fingerprint in the model."
EXAMPLES = (
    "tf-fingerprint write exports/7 model.keras",
    'tf-fingerprint write tuned.keras --parent "$BASE_ID"',
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dirs", metavar="MODEL", nargs="+", help="a SavedModel or a .keras file")
    parser.add_argument("--force", action="store_true", help="replace a record that does not match")
    parser.add_argument(
        "--parent", metavar="ID", action="append", default=[], help="record a parent; repeatable"
    )


def run(args: Namespace, out: Output) -> Outcome:
    parents = parse_parents(args.parent)

    def write(path: str) -> Outcome:
        with progress(path):
            fingerprint, _, notes = record(locate(path), args.force, lambda _: parents)
        out.line(f"{fingerprint}  {path}")
        for (
            note
        ) in notes:  # Scripts take the fingerprint from the standard output, so it holds no more.
            out.error(f"note: {path}: {note}")
        return FINE, {"ok": True, **fingerprint.to_dict(), "notes": notes}

    return each(args.dirs, out, write)
