"""The options that several commands share."""

import contextlib
import getpass
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tf_fingerprint_ext.errors import UsageError

if TYPE_CHECKING:
    from tf_fingerprint_ext.running.runner import RunOptions


ALLOW_UNRECORDED = "pass a sound model that has no record, as partly checked"


def add_authorship(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", default="", help="why, for the remark")
    parser.add_argument("--by", metavar="NAME", help="who; by default, your login name")


def author(args: Namespace) -> str:
    try:
        return args.by or getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number alone, and must still revoke.
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"


def add_expectation(parser: ArgumentParser, required: bool) -> None:
    options = parser.add_mutually_exclusive_group(required=required)
    options.add_argument(
        "--expect",
        metavar="FINGERPRINT",
        action="append",
        help="require this fingerprint; if repeated, any one of them",
    )
    options.add_argument("--approved", metavar="FILE", help="require a fingerprint on this list")
    add_signers(parser)


def add_signers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--signers",
        metavar="FILE",
        help="count only entries that this allowed_signers file accepts",
    )


def expectation(args: Namespace) -> dict[str, Any]:
    """As the library's arguments, in which `...` stands for one that was not given."""
    given = {"expect": args.expect, "approved": args.approved, "signers": args.signers}
    return {name: ... if value is None else value for name, value in given.items()}


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--inputs",
        metavar="PATH",
        help="run on this .npy, .npz, CSV, Parquet, text or TFRecord file, or folder of images",
    )
    parser.add_argument(
        "--import",
        dest="modules",
        metavar="MODULE",
        action="append",
        default=[],
        help="import this module for its custom classes and ops; repeatable",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="run a model that holds Python code, or can reach files or the network",
    )


@contextlib.contextmanager
def running(args: Namespace) -> Iterator["RunOptions"]:
    """What a model's code prints within goes to standard error, and not into the report."""
    from tf_fingerprint_ext.running import launching, runner  # Late, as they import numpy.

    if len(set(args.signature)) > 1:
        raise UsageError("A run takes one signature, or all. Give --signature once, or not at all.")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    with contextlib.redirect_stdout(sys.stderr):
        signature = args.signature[0] if args.signature else None
        yield runner.RunOptions(signature, launching.custom_objects(args.modules), args.trust)
