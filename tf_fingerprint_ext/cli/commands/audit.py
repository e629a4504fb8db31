"""The `audit` command."""

from argparse import ArgumentParser, Namespace
from datetime import date

from tf_fingerprint_ext.cli.output import BAD, CAUTION, FINE, GOOD, HEADING, Outcome, Output
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.text import quoted
from tf_fingerprint_ext.verification.auditing import Event, Stay, audit

SUMMARY = "List which models were loaded in which processes, and who approved and revoked them."
EXAMPLES = (
    "tf-fingerprint audit events.jsonl",
    "tf-fingerprint audit logs/*.jsonl --on 2026-12-22",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("logs", metavar="LOG", nargs="+", help="a file of TF_FINGERPRINT_LOG")
    parser.add_argument("--on", metavar="DATE", help="only this day in UTC, such as 2026-12-22")


def run(args: Namespace, out: Output) -> Outcome:
    day = None if args.on is None else _parse_day(args.on)
    histories, notes = audit(args.logs, day)
    if out.as_json:
        models = [history.to_dict() for history in histories]
        return FINE, {"ok": True, "on": day, "models": models, "notes": notes}
    for history in histories:
        out.line("", history.pin or "Models without a fingerprint", HEADING)
        for change in history.changes:
            _print_change(change, out)
        for stay in history.stays:
            _print_stay(stay, out)
    if not any(history.stays for history in histories):
        out.line(f"The logs show no load on {day}." if day else "The logs show no load.")
    for note in notes:
        out.line(note, "note: ", CAUTION)
    return FINE, {}


def _parse_day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise UsageError(f"--on is {quoted(text)}. Give a date such as 2026-12-22.") from None


def _print_change(change: Event, out: Output) -> None:
    text = f"{change.time} on {change.host}"
    if change.event == "promoted":
        text += f" to {change.resolved or change.path}, {_signatures(change)}"
    if change.key:
        text += f", with the key {change.key}"
    if change.by:
        text += f", in the name of {quoted(change.by)} (not verified)"
    out.line(text, f"  {change.event:<10}", BAD if change.event == "revoked" else GOOD)
    _print_remark(change, out)


def _print_stay(stay: Stay, out: Output) -> None:
    start = stay.start
    process = f"pid {start.pid} ({start.process})" if start.process else f"pid {start.pid}"
    lead = "inherited" if start.event == "inherited" else "loaded"
    out.line(f"{start.time} on {start.host}, {process}, {_signatures(start)}", f"  {lead:<10}")
    _print_detail(f"from {start.resolved or start.path}", out)
    if stay.ended_by == "unloaded":
        _print_detail(f"until it was unloaded at {stay.until}", out)
    elif stay.ended_by == "exited":
        _print_detail(f"until the process exited at {stay.until}", out)
    else:
        _print_detail(f"may still have been loaded after {stay.last_seen}", out)
    _print_remark(start, out)


def _signatures(event: Event) -> str:
    if event.signers:
        return f"signed by {', '.join(event.signers)}"
    return "no signature was checked"


def _print_remark(event: Event, out: Output) -> None:
    """It is quoted, since its writer could say anything there, such as "signed by"."""
    if event.remark:
        _print_detail(f"remark: {quoted(event.remark, len(event.remark))}", out)


def _print_detail(text: str, out: Output) -> None:
    out.line(text, " " * 12)
