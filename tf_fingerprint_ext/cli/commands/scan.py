"""The `scan` command."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from typing import Any

from tf_fingerprint_ext.cli import scan_text
from tf_fingerprint_ext.cli.expectation import ALLOW_UNRECORDED
from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, UNABLE, Outcome, failure
from tf_fingerprint_ext.cli.output import BAD, CAUTION, Output, progress
from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.formats.lockfile import Lock
from tf_fingerprint_ext.inventory import locking, relations
from tf_fingerprint_ext.inventory.cyclonedx import bill_of_materials
from tf_fingerprint_ext.inventory.results import Finding, Note, ScanResult, Skipped
from tf_fingerprint_ext.inventory.scanning import Options, parse_options, survey
from tf_fingerprint_ext.text import count, printable, quoted, some

SUMMARY = "List the models under a folder, and check them."
EXAMPLES = (
    "tf-fingerprint scan models --all --verify --allow-unrecorded",
    "tf-fingerprint scan models --all --lock models.lock",
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("root", metavar="ROOT", help="a folder, an archive or a URL")
    add("--all", action="store_true", help="include every kind of model, and archives")
    add("--verify", action="store_true", help="check each model against its record")
    add("--allow-unrecorded", action="store_true", help=ALLOW_UNRECORDED)
    add("--strict", action="store_true", help="fail if anything like a model was skipped")
    add("--format", choices=("text", "cyclonedx"), help="cyclonedx prints a bill of materials")
    add("--approved", metavar="FILE", help="fail unless every model, of any kind, is on this list")
    add("--duplicates", action="store_true", help="group equal models and programs")
    add("--lineage", action="store_true", help="draw the family tree")
    lock = parser.add_mutually_exclusive_group()
    lock.add_argument(
        "--lock", metavar="FILE", help="write each model's path and ID, or with --all its pin"
    )
    lock.add_argument("--check", metavar="FILE", help="fail unless the tree matches FILE")
    add("--beam", metavar="OPTIONS", help='read on Apache Beam; write it as --beam="--runner=..."')


def _refuse_conflicts(args: Namespace) -> None:
    if args.json and args.format:
        raise UsageError("--json and --format each choose the output. Give only one of them.")
    if args.allow_unrecorded and not args.verify:
        raise UsageError("--allow-unrecorded applies only where records are checked. Add --verify.")


def run(args: Namespace, out: Output) -> Outcome:
    _refuse_conflicts(args)
    is_bill = args.format == "cyclonedx"
    out.as_json |= is_bill
    lock = None if args.check is None else locking.read_lock(args.check)
    # Asked first, since a wrong name should not cost a whole scan.
    old_version = None if args.lock is None else locking.version_to_replace(args.lock)
    is_gate = args.verify or any(f is not None for f in (args.lock, args.check, args.approved))
    options = parse_options(
        verify=args.verify,
        use_records=not (is_gate or args.duplicates or args.lineage or is_bill),
        all_kinds=args.all,
        approved=... if args.approved is None else args.approved,
    )
    options = replace(options, allow_unrecorded=args.allow_unrecorded, sha256=is_bill)
    if lock is not None and args.approved is None:
        options = replace(options, covers=max(lock.version, 1 + args.all))
    results, skipped, notes = _listed(_findings(args, options), options, out)
    notes += _bare_id_notes(args, options, lock, results)
    if old_version in ("2", "3") and not args.all:
        notes.append(f"{args.lock} held the pins of every kind of model. Add --all to keep that.")
    for note in notes:
        out.line(note, "note: ", CAUTION)
    document = {
        "root": args.root,
        "models": [result.to_dict() for result in results],
        "skipped": [asdict(item) for item in skipped],
        "notes": notes,
        **(_duplicates(results, out) if args.duplicates else {}),
        **(_lineage(results, out) if args.lineage else {}),
    }
    unchecked = [item.path for item in skipped if item.may_be_model]
    if is_gate and not (results or (args.strict and unchecked)) and not (lock and lock.models):
        code, error = failure(_nothing_checked(args, options, skipped), out)
        return code, error | document

    code = max(map(_exit_code, results), default=FINE)
    if args.strict and unchecked:
        code = max(code, FAILED)
        out.line(some(unchecked), "Not checked, which --strict does not allow: ", BAD)
    if args.lock is not None:
        _write_lock(args, results, code, out)
    if lock is not None:
        covered = locking.covered(results, max(lock.version, 1 + args.all))
        drifts = locking.drift(lock, covered)
        unchecked += sorted({r.path for r in results} - {r.path for r in covered})
        scan_text.print_drift(drifts, args.check, lock.exact, code != UNABLE, unchecked, out)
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


def _nothing_checked(args: Namespace, options: Options, skipped: list[Skipped]) -> FingerprintError:
    unwritten = "" if args.lock is None else f" and {args.lock} was not written"
    remedy = "Check the path" + (", or add --all" if skipped and options.covers == 1 else "")
    return FingerprintError(
        printable(f"{args.root} holds no model, so nothing was checked{unwritten}. {remedy}.")
    )


def _bare_id_notes(
    args: Namespace, options: Options, lock: Lock | None, results: list[ScanResult]
) -> list[str]:
    pins: Collection[str]
    if lock is not None and not lock.exact:
        pins = set(lock.models.values())
    elif options.approved and not options.approved.exact:
        pins = options.approved.pins
    elif args.lock is not None and not args.all:
        pins = ()
    else:
        return []
    paths = [
        quoted(result.path)
        for result in results
        if result.ok and (found := result.fingerprint) and found.pin != found.id
        if found.pin not in pins
    ]
    note = (
        f"A bare ID does not cover all that a loader reads of {some(paths)}. Use pins, as "
        "`scan --all --lock FILE` writes them."
    )
    return [note] if paths else []


def _write_lock(args: Namespace, results: list[ScanResult], code: int, out: Output) -> None:
    if code == UNABLE:
        out.error(f"{args.lock} was not written, as not all of the tree could be read.")
    elif code == FAILED:
        out.error(f"{args.lock} was not written. Repair or remove the models that failed.")
    else:
        results = results if args.all else locking.covered(results, 1)
        locking.write_lock(args.lock, results, exact=args.all)
        out.line(f"Locked {count(len(results), 'model')} in {args.lock}.")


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
