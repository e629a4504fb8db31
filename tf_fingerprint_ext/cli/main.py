"""Parses the command line, and turns the outcome into an exit code."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Callable, Sequence

from tf_fingerprint_ext.cli import commands
from tf_fingerprint_ext.cli.output import Output
from tf_fingerprint_ext.cli.scan_command import run_scan
from tf_fingerprint_ext.errors import FingerprintError

_INTERRUPTED = 130
_EPILOG = (
    "Exit 0: fine, or the same. Exit 1: a check failed, or the models differ. "
    "Exit 2: the command could not run."
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tf-fingerprint",
        description="Tells you which TensorFlow SavedModel you have.",
        epilog=_EPILOG,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[..., commands.Outcome], text: str
    ) -> argparse.ArgumentParser:
        # An abbreviated option would stop working when a later release adds one like it.
        sub = subparsers.add_parser(
            name, help=text, description=text, epilog=_EPILOG, allow_abbrev=False
        )
        sub.add_argument("--json", action="store_true", help="print one JSON document")
        sub.set_defaults(run=run)
        return sub

    show = command("show", commands.run_show, "Print a model's ID and parts, from its content.")
    show.add_argument("dir", metavar="DIR")
    show.add_argument("--recorded", action="store_true", help="print fingerprint.pb, unchecked")

    write = command("write", commands.run_write, "Record each model in its fingerprint.pb.")
    write.add_argument("dirs", metavar="DIR", nargs="+")
    write.add_argument("--force", action="store_true", help="replace a record that does not match")
    write.add_argument(
        "--parent", metavar="ID", action="append", default=[], help="record a parent; repeatable"
    )

    verify = command("verify", commands.run_verify, "Check each model against its record.")
    verify.add_argument("dirs", metavar="DIR", nargs="+")
    verify.add_argument("--expect", metavar="ID", default=..., help="also require this ID")
    verify.add_argument(
        "--strict", action="store_true", help="require our record; TensorFlow's own is not enough"
    )

    diff = command("diff", commands.run_diff, "Say what changed between two models.")
    for side in ("old", "new"):
        diff.add_argument(side, metavar=side.upper(), help="a model's folder, or a fingerprint.pb")
    diff.add_argument(
        "--allow",
        metavar="PART,...",
        action="append",
        default=[],
        help="exit 0 if only these changed",
    )

    scan = command("scan", run_scan, "List the models under a folder.")
    scan.add_argument("root", metavar="ROOT")
    scan.add_argument("--verify", action="store_true", help="check each model against its record")
    scan.add_argument("--duplicates", action="store_true", help="group equal models and programs")
    scan.add_argument("--lineage", action="store_true", help="draw the family tree")
    lock = scan.add_mutually_exclusive_group()
    lock.add_argument("--lock", metavar="FILE", help="write each model's path and ID to FILE")
    lock.add_argument("--check", metavar="FILE", help="fail unless the tree matches FILE")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    out = Output(args.json)
    try:
        try:
            code, document = args.run(args, out)
        except FingerprintError as error:
            code, document = commands.failure(error, out)
        out.document(document)
        return int(code)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As after `| head`. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:  # Python's own exit code for this is 1, which would read as a verdict.
        traceback.print_exc()
    return commands.UNABLE
