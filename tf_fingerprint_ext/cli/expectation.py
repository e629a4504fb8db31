"""The options that say which model is expected, for the commands that share them."""

from argparse import ArgumentParser, Namespace
from typing import Any

ALLOW_UNRECORDED = "pass a sound model that has no record, as partly checked"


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
