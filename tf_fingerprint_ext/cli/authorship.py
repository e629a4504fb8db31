"""The options that say who changes a list and why, for `approve` and `revoke`."""

import getpass
import os
from argparse import ArgumentParser, Namespace


def add_authorship(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", default="", help="why, for the remark")
    parser.add_argument("--by", metavar="NAME", help="who; by default, your login name")


def author(args: Namespace) -> str:
    try:
        return args.by or getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number alone, and must still revoke.
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"
