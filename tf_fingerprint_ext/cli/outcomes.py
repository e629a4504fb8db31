"""Exit codes, and the printing of failures, problems and notes that all commands share."""

from collections.abc import Callable, Iterable
from typing import Any

from tf_fingerprint_ext.cli.output import CAUTION, Output
from tf_fingerprint_ext.errors import FingerprintError, FingerprintMismatchError, Problem
from tf_fingerprint_ext.text import shown_path

FINE, FAILED, UNABLE = 0, 1, 2
_MOST_PROBLEMS = 50

Outcome = tuple[int, dict[str, Any]]  # The exit code, and the JSON document.


def failure(error: FingerprintError, out: Output) -> Outcome:
    out.error(str(error))
    problems = error.problems if isinstance(error, FingerprintMismatchError) else ()
    document = {"ok": False, "error": str(error), "problems": [p.to_dict() for p in problems]}
    return FAILED if isinstance(error, FingerprintMismatchError) else UNABLE, document


def print_problems(problems: tuple[Problem, ...], out: Output) -> None:
    for problem in problems[:_MOST_PROBLEMS]:
        out.line(f"  {problem}")
    if len(problems) > _MOST_PROBLEMS:
        out.line(f"  ... and {len(problems) - _MOST_PROBLEMS:,} more; --json lists them all.")


def print_notes(notes: Iterable[str], out: Output) -> None:
    for note in notes:
        out.line(note, "  note: ", CAUTION)


def each(paths: list[str], out: Output, run: Callable[[str], Outcome]) -> Outcome:
    """One bad path does not stop the others. The exit code is the worst."""
    codes, documents = [], []
    for path in paths:
        try:
            code, document = run(path)
        except FingerprintError as error:
            code, document = failure(error, out)
        codes.append(code)
        documents.append({"path": shown_path(path), **document})
    # A single model's keys also stand at the top, so that `jq .id` works in the common case.
    top = documents[0] if len(documents) == 1 else {}
    return max(codes), {**top, "ok": max(codes) == FINE, "models": documents}
