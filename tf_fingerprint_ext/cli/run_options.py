"""The options that `diff --run` and `probe` share."""

import contextlib
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tf_fingerprint_ext.errors import UsageError

if TYPE_CHECKING:
    from tf_fingerprint_ext.running.runner import RunOptions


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
