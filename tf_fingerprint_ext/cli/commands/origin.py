"""The `origin` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.output import (
    BAD,
    CAUTION,
    FAILED,
    FINE,
    GOOD,
    HEADING,
    UNABLE,
    Outcome,
    Output,
    print_problems,
    progress,
)
from tf_fingerprint_ext.cli.scan_text import print_skipped
from tf_fingerprint_ext.inventory.origins import Candidate, Origin
from tf_fingerprint_ext.provenance.ranking import origin
from tf_fingerprint_ext.text import count, some

SUMMARY = "Say which of some models a model's weights came from."
EXAMPLES = (
    "tf-fingerprint origin serving/7 runs/",
    "tf-fingerprint origin model.tflite checkpoints/ model.keras",
)
_MOST_ROWS = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the model whose weights to look for")
    parser.add_argument(
        "candidates", metavar="CANDIDATE", nargs="+", help="a model, or a folder to search"
    )


def run(args: Namespace, out: Output) -> Outcome:
    with progress("origin"):
        found = origin(args.model, args.candidates)
    _print_table(found, out)
    print_skipped(list(found.skipped), out)
    _print_verdict(found, out)
    if found.ok:
        return FINE, found.to_dict()
    if any(candidate.storage_failed for candidate in found.candidates):
        return UNABLE, found.to_dict()
    return FAILED, found.to_dict()


def _print_table(found: Origin, out: Output) -> None:
    failed = [candidate for candidate in found.candidates if candidate.problems]
    holders = [candidate for candidate in found.candidates if candidate.held]
    width = max(len(f"{found.weights:,} of {found.weights:,}"), len("FAILED")) + 2
    if holders or failed:
        out.line("", f"{'HOLDS':<{width}}{'KIND':<13}PATH", HEADING)
    for candidate in holders[:_MOST_ROWS]:
        _print_row(candidate, found.weights, width, out)
    if len(holders) > _MOST_ROWS:
        out.line(f"  ... and {len(holders) - _MOST_ROWS:,} more; --json lists them all.")
    for candidate in failed:
        status = "UNREAD" if candidate.storage_failed else "FAILED"
        out.line(f"{'':<13}{candidate.path}", f"{status:<{width}}", BAD)
        print_problems(candidate.problems, out)
    if empty := len(found.candidates) - len(failed) - len(holders):
        models = count(empty, "other model" if holders else "model")
        verb = "holds" if empty == 1 else "hold"
        out.line(f"{models} {verb} none of the weights.")


def _print_row(candidate: Candidate, weights: int, width: int, out: Output) -> None:
    kind = candidate.fingerprint.kind if candidate.fingerprint else ""
    style = GOOD if candidate.held == weights else CAUTION
    held = f"{candidate.held:,} of {weights:,}"
    out.line(f"{kind:<13}{candidate.path}", f"{held:<{width}}", style)


def _print_verdict(found: Origin, out: Output) -> None:
    weights = f"the {count(found.weights, 'weight')} of {found.path}"
    if not found.ok:
        out.line("", f"No candidate holds all of {weights}.", BAD)
        return
    if found.converted:
        _print_consistent(found, weights, out)
        return
    complete = [candidate for candidate in found.candidates if candidate.held == found.weights]
    rivals = len(complete) - 1
    also = ""
    if rivals:
        verb = "does" if rivals == 1 else "do"
        also = f", as {verb} {count(rivals, 'other')}"
    out.line("", f"{found.best} holds all of {weights}{also}.", GOOD)
    out.line("That shows where the weights came from, not that the program is the same.")


def _print_consistent(found: Origin, weights: str, out: Output) -> None:
    if found.tied:
        sources = f"{count(len(found.tied), 'candidate')}: {some(found.tied, _MOST_ROWS)}"
        out.line("", f"A tie: {weights} are consistent with {sources}.", CAUTION)
    else:
        out.line("", f"{found.best} is consistent with all of {weights}.", GOOD)
    if found.unchecked:
        out.line(f"Not traced to any candidate: {count(found.unchecked, 'other constant')}.")
    out.line("Rounding can hide a small change of the weights, and the programs were not compared.")
