"""The `origin` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, UNABLE, Outcome, print_problems
from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, Output, progress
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
    sound = [candidate for candidate in found.candidates if not candidate.problems]
    width = max(2 * len(f"{found.weights:,}") + len(" of "), len("FAILED")) + 2
    holders = [candidate for candidate in sound if candidate.held]
    if holders or len(sound) < len(found.candidates):
        out.line("", f"{'HOLDS':<{width}}{'KIND':<13}PATH", HEADING)
    for candidate in holders[:_MOST_ROWS]:
        _print_row(candidate, found.weights, width, out)
    if len(holders) > _MOST_ROWS:
        out.line(f"  ... and {len(holders) - _MOST_ROWS:,} more; --json lists them all.")
    for candidate in found.candidates[len(sound) :]:
        status = "UNREAD" if candidate.storage_failed else "FAILED"
        out.line(f"{'':<13}{candidate.path}", f"{status:<{width}}", BAD)
        print_problems(candidate.problems, out)
    if empty := len(sound) - len(holders):
        models = count(empty, "other model" if holders else "model")
        out.line(f"{models} {'holds' if empty == 1 else 'hold'} none of the weights.")
    print_skipped(list(found.skipped), out)
    _print_verdict(found, out)
    if found.ok:
        return FINE, found.to_dict()
    unread = any(candidate.storage_failed for candidate in found.candidates)
    return UNABLE if unread else FAILED, found.to_dict()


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
    rivals = sum(candidate.held == found.weights for candidate in found.candidates) - 1
    also = f", as {'does' if rivals == 1 else 'do'} {count(rivals, 'other')}" if rivals else ""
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
