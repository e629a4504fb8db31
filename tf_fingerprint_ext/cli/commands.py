"""The commands on single models: show, write, verify and diff. Each returns its exit code."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, Output, progress
from tf_fingerprint_ext.comparison.diffing import diff
from tf_fingerprint_ext.errors import (
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    UsageError,
)
from tf_fingerprint_ext.fingerprint import PARTS, parse_parents
from tf_fingerprint_ext.models.locating import find_model
from tf_fingerprint_ext.models.notes import stability_notes
from tf_fingerprint_ext.models.saved_model import read_model
from tf_fingerprint_ext.support.text import quoted
from tf_fingerprint_ext.verification.checking import parse_pin, verify
from tf_fingerprint_ext.verification.stated import ONLY_NATIVE, read_fingerprint
from tf_fingerprint_ext.verification.writing import write_fingerprint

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


def _print_notes(notes: Iterable[str], out: Output) -> None:
    for note in notes:
        out.line(note, "  note: ", CAUTION)


def _each(paths: list[str], out: Output, run: Callable[[str], Outcome]) -> Outcome:
    """One bad path does not stop the others. The exit code is the worst."""
    codes, documents = [], []
    for path in paths:
        try:
            code, document = run(path)
        except FingerprintError as error:
            code, document = failure(error, out)
        codes.append(code)
        documents.append({"path": path, **document})
    # A single model's keys also stand at the top, so that `jq .id` works in the common case.
    top = documents[0] if len(documents) == 1 else {}
    return max(codes), {**top, "ok": max(codes) == FINE, "models": documents}


def run_show(args: Namespace, out: Output) -> Outcome:
    notes = []
    if args.recorded:
        fingerprint = read_fingerprint(args.dir)
        if fingerprint.id is None:
            notes.append(str(ONLY_NATIVE))
    else:
        with progress(args.dir):
            model = read_model(find_model(args.dir))
        fingerprint, notes = model.fingerprint(), list(stability_notes(model))
    rows = [(name, getattr(fingerprint, name) or "none") for name in ("id", *PARTS)]
    rows += [("parent", parent) for parent in fingerprint.parents]
    if fingerprint.id is None:
        rows.append(("tensorflow", fingerprint.singleprint()))
    for name, value in rows:
        out.line(value, f"{name:<12}", HEADING)
    _print_notes(notes, out)
    return FINE, {"path": args.dir, **fingerprint.to_dict(), "notes": notes}


def run_write(args: Namespace, out: Output) -> Outcome:
    parents = parse_parents(args.parent)

    def write(path: str) -> Outcome:
        with progress(path):
            fingerprint = write_fingerprint(path, force=args.force, parents=parents)
        out.line(f"{fingerprint.id}  {path}")
        return FINE, {"ok": True, **fingerprint.to_dict()}

    return _each(args.dirs, out, write)


def run_verify(args: Namespace, out: Output) -> Outcome:
    pin = parse_pin(args.expect) or ...

    def check(path: str) -> Outcome:
        with progress(path):
            report = verify(path, expect=pin, strict=args.strict)
        if not report.ok:
            out.line(path, "FAILED   ", BAD)
        else:
            verdict = ("PARTIAL  ", CAUTION) if report.partial else ("OK       ", GOOD)
            out.line(f"{path}  {report.fingerprint}", *verdict)
        print_problems(report.problems, out)
        _print_notes(report.notes, out)
        return FINE if report.ok else FAILED, report.to_dict()

    return _each(args.dirs, out, check)


def run_diff(args: Namespace, out: Output) -> Outcome:
    allowed = {part.strip().lower() for given in args.allow for part in given.split(",")} - {""}
    if unknown := allowed.difference(PARTS):
        part = min(unknown)
        raise UsageError(f"--allow has {quoted(part)}, which is no part. Use {', '.join(PARTS)}.")
    with progress("diff"):
        result = diff(args.old, args.new)
    for line in str(result).split("\n"):
        if line.startswith(" "):
            out.line(line)
        else:
            lead, colon, rest = line.partition(":")
            out.line(rest, lead + colon, HEADING)
    refused = [part for part in result.changed if part not in allowed]
    if allowed and refused:
        out.line(", ".join(refused), "Not allowed: ", BAD)
    elif result.changed and not refused:
        out.line("", "Only allowed parts changed.", GOOD)
    return FAILED if refused else FINE, {"ok": not refused, **result.to_dict()}
