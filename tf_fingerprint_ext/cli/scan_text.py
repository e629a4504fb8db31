"""Prints the parts of a scan."""

from tf_fingerprint_ext.cli.output import BAD, CAUTION, GOOD, HEADING, PLAIN, Output, print_problems
from tf_fingerprint_ext.inventory import relations
from tf_fingerprint_ext.inventory.locking import Drift
from tf_fingerprint_ext.inventory.relations import Duplicates, Relative, SharedProgram
from tf_fingerprint_ext.inventory.results import ScanResult, Skipped, is_sound
from tf_fingerprint_ext.inventory.scanning import Options
from tf_fingerprint_ext.text import count, rough_size, some

_SHORT = 16
_MOST_SKIPPED = 50


def print_heading(out: Output) -> None:
    out.line("", f"{'STATUS':<10}{'FINGERPRINT':<{_SHORT + 2}}{'SIZE':>10}  PATH", HEADING)


def print_row(result: ScanResult, options: Options, out: Output) -> None:
    if not result.ok and is_sound(result):
        status, style = "NO RECORD", CAUTION
    elif not result.ok:
        status, style = "UNREAD" if result.storage_failed else "FAILED", BAD
    elif options.verify:
        status, style = ("partial", CAUTION) if result.partial else ("ok", GOOD)
    elif options.policy.expected:
        status, style = "approved", GOOD
    else:
        status, style = "recorded" if result.source == "record" else "computed", PLAIN
    short = str(result.fingerprint or "-")[:_SHORT]
    out.line(
        f"{short:<{_SHORT + 2}}{rough_size(result.size):>10}  {result.path}", f"{status:<10}", style
    )
    print_problems(() if is_sound(result) else result.problems, out)


def print_skipped(skipped: list[Skipped], out: Output) -> None:
    for item in skipped[:_MOST_SKIPPED]:
        out.line(f"{item.path}: {item.reason}", f"{'skipped':<10}", CAUTION)
    if len(skipped) > _MOST_SKIPPED:
        out.line(f"  ... and {len(skipped) - _MOST_SKIPPED:,} more; --json lists them all.")


def print_totals(results: list[ScanResult], skipped: list[Skipped], out: Output) -> None:
    unread = sum(result.storage_failed for result in results)
    failed = sum(not is_sound(result) for result in results) - unread
    unrecorded = sum(not result.ok for result in results) - failed - unread
    totals = {
        "failed": failed,
        "without a record": unrecorded,
        "could not be read": unread,
        "skipped": len(skipped),
    }
    shown = [f"{number:,} {what}" for what, number in totals.items() if number]
    out.line(", ".join([count(len(results), "model"), *shown]) + ".")
    if unrecorded:
        out.line("Record those with `tf-fingerprint write`, or pass them with --allow-unrecorded.")
    if any(result.source == "record" for result in results):
        out.line("A recorded fingerprint comes from fingerprint.pb, and was not checked.")


def print_duplicates(groups: list[Duplicates], programs: list[SharedProgram], out: Output) -> None:
    wasted = rough_size(sum(group.wasted_bytes for group in groups))
    out.line()
    out.line(f"{count(len(groups), 'group')}, {wasted} wasted", "Equal models: ", HEADING)
    for group in groups:
        size = rough_size(group.wasted_bytes)
        out.line(f"  {group.id[:_SHORT]}  {size} wasted: {some(group.paths, 20)}")
    out.line(count(len(programs), "group"), "Different models with one program: ", HEADING)
    for shared in programs:
        out.line(f"  {shared.program[:_SHORT]}  {some(shared.paths, 20)}")


def print_lineage(family: list[Relative], out: Output) -> None:
    out.line()
    out.line("", "Lineage:", HEADING)
    for relative, depth, lasts, again in relations.descent(family):
        trunk = "".join("    " if last else "|   " for last in lasts[:-1])
        if not lasts:
            branch = ""
        elif depth > len(lasts):
            branch = f"{'    ' if lasts[-1] else '|   '}[{depth}] "
        else:
            branch = "`-- " if lasts[-1] else "|-- "
        failed = set(relative.failed)
        paths = [f"{path} (FAILED)" if path in failed else path for path in relative.paths]
        where = (some(paths) or "(not in this tree)") + (" (see above)" if again else "")
        out.line(f"  {trunk}{branch}{relative.id[:_SHORT]}  {where}")


def print_drift(drifts: list[Drift], lock: str, is_complete: bool, out: Output) -> None:
    out.line()
    for drift in drifts:
        text = drift.path
        if drift.kind == "changed":
            text += f": {drift.locked} -> {drift.found or 'damaged'}"
        if drift.has_short_entry:
            text += " (the entry has only the ID, which leaves out files that a loader reads)"
        out.line(text, f"{drift.kind:<10}", BAD)
    if drifts:
        remedy = f"If that is intended, run `tf-fingerprint scan ROOT --lock {lock}`."
        out.line(f"The tree does not match {lock}. {remedy}")
    elif is_complete:
        out.line("", f"The tree matches {lock}.", GOOD)
    else:
        out.line(f"Not all of the tree could be read, so it may not match {lock}.")
