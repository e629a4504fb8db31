"""The `scan` command."""

import posixpath
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from tf_fingerprint_ext.cli import scan_text
from tf_fingerprint_ext.cli.options import ALLOW_UNRECORDED, add_signers
from tf_fingerprint_ext.cli.output import (
    BAD,
    CAUTION,
    FAILED,
    FINE,
    UNABLE,
    Outcome,
    Output,
    failure,
    progress,
)
from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.formats.lockfile import Lock
from tf_fingerprint_ext.graph.ops import EFFECT_KINDS
from tf_fingerprint_ext.inventory import locking, relations
from tf_fingerprint_ext.inventory.cyclonedx import bill_of_materials
from tf_fingerprint_ext.inventory.results import Finding, Note, ScanResult, Skipped
from tf_fingerprint_ext.inventory.scanning import Options, parse_options, survey
from tf_fingerprint_ext.text import count, printable, shown_path, some

SUMMARY = "List the models under a folder, and check them."
EXAMPLES = (
    "tf-fingerprint scan models --verify --exclude 'scratch/*'",
    "tf-fingerprint scan models --lock models.lock",
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("root", metavar="ROOT", help="a folder, an archive or a URL")
    add("--all", action="store_true", help="open every file, whatever its name")
    add("--exclude", metavar="GLOB", action="append", default=[], help="leave these paths out")
    add("--recorded", action="store_true", help="list quickly from the records, and check nothing")
    add("--verify", action="store_true", help="check each model as `verify` does")
    add("--allow-unrecorded", action="store_true", help=ALLOW_UNRECORDED)
    add("--strict", action="store_true", help="fail if anything like a model was skipped")
    add("--format", choices=("text", "cyclonedx"), help="cyclonedx prints a bill of materials")
    add("--approved", metavar="FILE", help="fail unless every model is on this list")
    add_signers(parser)
    add(
        "--deny",
        metavar="KIND,...",
        action="append",
        help=f"fail a model that may have these effects: all, or some of {', '.join(EFFECT_KINDS)}",
    )
    add("--duplicates", action="store_true", help="group equal models and programs")
    add("--lineage", action="store_true", help="draw the family tree")
    lock = parser.add_mutually_exclusive_group()
    lock.add_argument("--lock", metavar="FILE", help="write each model's path and fingerprint")
    lock.add_argument("--check", metavar="FILE", help="fail unless the tree matches FILE")
    add("--beam", metavar="OPTIONS", help='read on Apache Beam; write it as --beam="--runner=..."')


def _refuse_conflicts(args: Namespace) -> None:
    if args.json and args.format:
        raise UsageError("--json and --format each choose the output. Give only one of them.")
    if args.allow_unrecorded and not args.verify:
        raise UsageError("--allow-unrecorded applies only where records are checked. Add --verify.")
    needs_content = args.duplicates or args.lineage or args.format == "cyclonedx"
    if args.recorded and (_is_gate(args) or needs_content):
        raise UsageError("--recorded checks nothing, so it only lists the models. Drop it.")


def _is_gate(args: Namespace) -> bool:
    options = (args.lock, args.check, args.approved, args.deny)
    return args.verify or any(option is not None for option in options)


def run(args: Namespace, out: Output) -> Outcome:
    _refuse_conflicts(args)
    is_bill = args.format == "cyclonedx"
    out.as_json |= is_bill
    lock: Lock = {}
    if args.check is not None:
        lock = locking.read_lock(args.check)
    elif args.lock is not None:  # Asked first, since a wrong name should not cost a whole scan.
        lock = locking.lock_to_replace(args.lock)
    options = _options(args, lock)
    results, skipped, notes = _listed(_findings(args, options), options, out)
    for note in notes:
        out.line(note, "note: ", CAUTION)
    document = {
        "root": shown_path(args.root),
        "models": [result.to_dict() for result in results],
        "skipped": [asdict(item) for item in skipped],
        "notes": notes,
        **(_duplicates(results, out) if args.duplicates else {}),
        **(_lineage(results, out) if args.lineage else {}),
    }
    unchecked = [item.path for item in skipped if item.may_be_model]
    has_entries_to_check = args.check is not None and bool(lock)
    if _is_gate(args) and not (results or unchecked or has_entries_to_check):
        code, error = failure(_nothing_checked(args), out)
        return code, error | document

    code = max(map(_exit_code, results), default=FINE)
    if unchecked and (args.strict or _is_gate(args)):
        code = max(code, FAILED)
        remedy = "Remove each, or leave it out with --exclude."
        out.line(f"{some(unchecked)}. {remedy}", "May be a model, and was not checked: ", BAD)
    if args.lock is not None:
        _write_lock(args.lock, results, code, out)
    if args.check is not None:
        wanted = {path: pin for path, pin in lock.items() if not options.selection.excludes(path)}
        drifts = locking.drift(wanted, results)
        is_complete = code != UNABLE and not unchecked
        scan_text.print_drift(drifts, args.check, is_complete, out)
        document["drift"] = [asdict(drift) for drift in drifts]
        code = max(code, FAILED if drifts else FINE)
    if is_bill and code != FINE:
        out.error("The scan failed. Run it without --format to see why.")
    if is_bill and unchecked:
        out.error(f"note: The bill of materials leaves out {some(unchecked)}.")
    return code, bill_of_materials(results, skipped) if is_bill else {
        "ok": code == FINE,
        **document,
    }


def _options(args: Namespace, lock: Lock) -> Options:
    options = parse_options(
        verify=args.verify,
        allow_unrecorded=args.allow_unrecorded,
        use_records=args.recorded,
        all_kinds=args.all,
        exclude=args.exclude,
        approved=... if args.approved is None else args.approved,
        signers=... if args.signers is None else args.signers,
        deny=... if args.deny is None else args.deny,
    )
    # What --all once put into a lock file must not drop out of it when --all is forgotten.
    locked_names = frozenset(map(posixpath.basename, lock))
    selection = replace(options.selection, also_named=locked_names)
    return replace(options, selection=selection, sha256=args.format == "cyclonedx")


def _findings(args: Namespace, options: Options) -> Iterable[Finding]:
    if args.beam is None:
        with progress(args.root):  # Only an archive takes long to open.
            return survey(args.root, options)
    try:
        from tf_fingerprint_ext.beam.running import survey_on_beam
    except ImportError as error:
        raise FingerprintError(f"Cannot use --beam: {error}") from error
    return survey_on_beam(args.root, options, args.beam)


def _listed(
    findings: Iterable[Finding], options: Options, out: Output
) -> tuple[list[ScanResult], list[Skipped], list[str]]:
    """Prints each model as it comes, and then the rest."""
    results, skipped, notes = [], [], []
    scan_text.print_heading(out)
    for finding in findings:
        if isinstance(finding, Note):
            notes.append(finding.text)
        elif isinstance(finding, Skipped):
            skipped.append(finding)
        else:
            results.append(finding)
            scan_text.print_row(finding, options, out)
    scan_text.print_skipped(skipped, out)
    scan_text.print_totals(results, skipped, out)
    return results, skipped, notes


def _exit_code(result: ScanResult) -> int:
    if result.storage_failed:
        return UNABLE
    return FINE if result.ok else FAILED


def _nothing_checked(args: Namespace) -> FingerprintError:
    unwritten = "" if args.lock is None else f" and {args.lock} was not written"
    cause = f"{args.root} holds no model, so nothing was checked{unwritten}"
    return FingerprintError(printable(f"{cause}. Check the path."))


def _write_lock(path: str, results: list[ScanResult], code: int, out: Output) -> None:
    if code == UNABLE:
        out.error(f"{path} was not written, as not all of the tree could be read.")
    elif code == FAILED:
        out.error(f"{path} was not written. Repair, remove or exclude what failed.")
    else:
        locking.write_lock(path, results)
        out.line(f"Locked {count(len(results), 'model')} in {path}.")


def _duplicates(results: list[ScanResult], out: Output) -> dict[str, Any]:
    groups, programs = relations.duplicates(results), relations.shared_programs(results)
    scan_text.print_duplicates(groups, programs, out)
    return {
        "duplicates": [asdict(group) for group in groups],
        "wasted_bytes": sum(group.wasted_bytes for group in groups),
        "shared_programs": [asdict(shared) for shared in programs],
    }


def _lineage(results: list[ScanResult], out: Output) -> dict[str, Any]:
    family = relations.family(results)
    scan_text.print_lineage(family, out)
    return {"lineage": [asdict(relative) for relative in family]}
