"""The `scan` command."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from tf_fingerprint_ext.cli.outcomes import FAILED, FINE, Outcome, print_problems
from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, PLAIN, Output
from tf_fingerprint_ext.inventory import locking, relations
from tf_fingerprint_ext.inventory.scanning import ScanResult, scan
from tf_fingerprint_ext.support.text import count, rough_size, some

_SHORT = 16


SUMMARY = "List the models under a folder."


def add_arguments(scan: ArgumentParser) -> None:
    scan.add_argument("root", metavar="ROOT")
    scan.add_argument("--verify", action="store_true", help="check each model against its record")
    scan.add_argument("--duplicates", action="store_true", help="group equal models and programs")
    scan.add_argument("--lineage", action="store_true", help="draw the family tree")
    lock = scan.add_mutually_exclusive_group()
    lock.add_argument("--lock", metavar="FILE", help="write each model's path and ID to FILE")
    lock.add_argument("--check", metavar="FILE", help="fail unless the tree matches FILE")


def run(args: Namespace, out: Output) -> Outcome:
    locked = None if args.check is None else locking.read_lock(args.check)
    locks = args.lock is not None or locked is not None
    plain = not (args.verify or args.duplicates or args.lineage or locks)
    found = scan(args.root, verify=args.verify, use_records=plain)
    out.line("", f"{'STATUS':<10}{'ID':<{_SHORT + 2}}{'SIZE':>10}  PATH", HEADING)
    results = []
    for result in found:
        results.append(result)
        _print_row(result, args.verify, out)
    failed = sum(not result.ok for result in results)
    out.line(count(len(results), "model") + (f", {failed:,} failed." if failed else "."))
    if any(result.source == "record" for result in results):
        out.line("Recorded IDs come from fingerprint.pb and are not checked; --verify checks them.")

    document: dict[str, Any] = {"root": args.root, "models": [r.to_dict() for r in results]}
    ok = not failed
    if args.duplicates:
        document |= _duplicates(results, out)
    if args.lineage:
        document |= _lineage(results, out)
    if args.lock is not None and failed:
        out.error(f"{args.lock} was not written. Repair or remove the models that failed.")
    elif args.lock is not None:
        locking.write_lock(args.lock, results)
        out.line(f"Locked {count(len(results), 'model')} in {args.lock}.")
    if locked is not None:
        drifts = locking.drift(locked, results)
        _print_drift(drifts, args.check, out)
        document["drift"] = [asdict(drift) for drift in drifts]
        ok = ok and not drifts
    return FINE if ok else FAILED, {"ok": ok, **document}


def _print_row(result: ScanResult, verified: bool, out: Output) -> None:
    if not result.ok:
        status, style = "FAILED", BAD
    elif verified:
        status, style = ("partial", CAUTION) if result.partial else ("ok", GOOD)
    else:
        status, style = "recorded" if result.source == "record" else "computed", PLAIN
    short = str(result.fingerprint or "-")[:_SHORT]
    out.line(
        f"{short:<{_SHORT + 2}}{rough_size(result.size):>10}  {result.path}", f"{status:<10}", style
    )
    print_problems(result.problems, out)


def _duplicates(results: list[ScanResult], out: Output) -> dict[str, Any]:
    groups, programs = relations.duplicates(results), relations.shared_programs(results)
    wasted = sum(group.wasted_bytes for group in groups)
    out.line()
    out.line(
        f"{count(len(groups), 'group')}, {rough_size(wasted)} wasted", "Equal models: ", HEADING
    )
    for group in groups:
        size = rough_size(group.wasted_bytes)
        out.line(f"  {group.id[:_SHORT]}  {size} wasted: {some(group.paths, 20)}")
    out.line(count(len(programs), "group"), "Different models with one program: ", HEADING)
    for shared in programs:
        out.line(f"  {shared.program[:_SHORT]}  {some(shared.paths, 20)}")
    return {
        "duplicates": [asdict(group) for group in groups],
        "wasted_bytes": wasted,
        "shared_programs": [asdict(shared) for shared in programs],
    }


def _lineage(results: list[ScanResult], out: Output) -> dict[str, Any]:
    family = relations.family(results)
    out.line()
    out.line("", "Lineage:", HEADING)
    for lasts, relative, again in relations.descent(family):
        trunk = "".join("    " if last else "|   " for last in lasts[:-1])
        branch = ("`-- " if lasts[-1] else "|-- ") if lasts else ""
        paths = some(relative.paths) or "(not in this tree)"
        out.line(f"  {trunk}{branch}{relative.id[:_SHORT]}  {paths}{' (see above)' * again}")
    return {"lineage": [asdict(relative) for relative in family]}


def _print_drift(drifts: list[locking.Drift], lock: str, out: Output) -> None:
    out.line()
    for drift in drifts:
        ids = f": {drift.locked} -> {drift.found or 'damaged'}" if drift.kind == "changed" else ""
        out.line(drift.path + ids, f"{drift.kind:<10}", BAD)
    if drifts:
        out.line(
            f"The tree does not match {lock}. If that is intended, run scan with --lock again."
        )
    else:
        out.line("", f"The tree matches {lock}.", GOOD)
