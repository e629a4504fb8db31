"""Parses the command line, and turns the outcome into an exit code."""

import argparse
import importlib
import io
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from tf_fingerprint_ext.cli import commands, output
from tf_fingerprint_ext.cli.output import Output
from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.support.version import VERSION
from tf_fingerprint_ext.text import printable

_INTERRUPTED = 130
_EPILOG = (
    "Exit 0: fine, or the same. Exit 1: a check failed, or the models differ.\n"
    "Exit 2: the command could not run."
)
_DESCRIPTION = """Tells you which TensorFlow or Keras model you have.

  A fingerprint covers all that a loader reads: program, interface, weights and assets.
  An approved list holds the fingerprints of the models that may run.
  A record, stored in the model, lets `verify` name the file that has changed."""
_EXAMPLES = (
    "tf-fingerprint show model.keras",
    "tf-fingerprint approve model.keras --list approved.txt",
)
_NO_MEMORY = (
    "There is not enough memory to read the model. This says nothing about the model. Give the "
    "process more memory, or set TF_FINGERPRINT_THREADS=1."
)


def _epilog(examples: Sequence[str]) -> str:
    return "\n".join(["examples:", *(f"  {line}" for line in examples), "", _EPILOG])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It may quote a URL with its password.


def _parser(wanted: str = "") -> argparse.ArgumentParser:
    """If `wanted` is a command, the others are left out, which saves importing them."""
    parser = _Parser(
        prog="tf-fingerprint",
        description=_DESCRIPTION,
        epilog=_epilog(_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    if wanted in names:
        names = [wanted]  # Only that command's module is imported.
    for name in names:
        command = importlib.import_module(f"{commands.__name__}.{name}")
        text = command.SUMMARY
        # An abbreviated option would stop working when a later release adds one like it.
        sub = subparsers.add_parser(
            name,
            help=text,
            description=text,
            epilog=_epilog(getattr(command, "EXAMPLES", ())),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.add_argument("--json", action="store_true", help="print one JSON document")
        sub.set_defaults(run=command.run)
        command.add_arguments(sub)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else list(argv)
    args = _parser(*arguments[:1]).parse_args(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.closed:
            stream.reconfigure(errors="backslashreplace")
    out = Output(args.json)
    try:
        code, document = _run(args, out)
        out.document(document)
        return code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except FingerprintError as error:  # The document could not be written.
        out.error(str(error))
    except Exception:  # Python's own exit code for this is 1, which would read as a verdict.
        out.error(traceback.format_exc().rstrip())
    return output.UNABLE


def _run(args: argparse.Namespace, out: Output) -> output.Outcome:
    try:
        outcome: output.Outcome = args.run(args, out)
    except FingerprintError as error:
        return output.failure(error, out)
    except MemoryError:
        pass  # Leaving this block frees what the traceback holds.
    else:
        return outcome
    return output.failure(FingerprintError(_NO_MEMORY), out)
