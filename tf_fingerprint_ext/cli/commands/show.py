"""The `show` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.outcomes import FINE, Outcome, print_notes
from tf_fingerprint_ext.cli.output import CAUTION, HEADING, Output, progress
from tf_fingerprint_ext.fingerprint import PARTS, Fingerprint
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.support import collector

SUMMARY = "Print a model's ID, pin, parts and effects, from its content."
_MOST_EFFECTS = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dir", metavar="MODEL", help="a folder, a file, an archive or a URL")
    parser.add_argument("--recorded", action="store_true", help="print the record, unchecked")


def run(args: Namespace, out: Output) -> Outcome:
    with progress(args.dir), collector.paused():
        if args.recorded:  # Its imports are late, since start-up time counts.
            from tf_fingerprint_ext.kinds.saved_model.fingerprint_file import ONLY_NATIVE
            from tf_fingerprint_ext.verification.fingerprints import read_fingerprint

            fingerprint, effects = read_fingerprint(args.dir), None
            notes = [] if fingerprint.id else [str(ONLY_NATIVE)]
        else:
            model = read_model(locate(args.dir))
            # Only the JSON has TensorFlow's hashes, which cost a second pass over the graph.
            fingerprint = model.full_fingerprint() if args.json else model.fingerprint
            effects, notes = model.effects(), model.notes()
    for name, value in _rows(fingerprint):
        out.line(value, f"{name:<12}", HEADING)
    for effect in (effects or [])[:_MOST_EFFECTS]:
        out.line(str(effect), f"{'effect':<12}", CAUTION)
    if effects and len(effects) > _MOST_EFFECTS:
        out.line(f"{'':<12}... and {len(effects) - _MOST_EFFECTS:,} more; --json lists them all.")
    print_notes(notes, out)
    listed = None if effects is None else [effect.to_dict() for effect in effects]
    return FINE, {"path": args.dir, **fingerprint.to_dict(), "effects": listed, "notes": notes}


def _rows(fingerprint: Fingerprint) -> list[tuple[str, str]]:
    rows = [(name, getattr(fingerprint, name) or "none") for name in ("id", *PARTS)]
    if fingerprint.pin != fingerprint.id:
        rows.append(("pin", fingerprint.pin))
    if fingerprint.kind != Fingerprint.kind:  # The default goes without saying.
        rows.append(("kind", fingerprint.kind))
    rows += [("parent", parent) for parent in fingerprint.parents]
    if fingerprint.id is None:
        rows.append(("tensorflow", fingerprint.singleprint()))
    return rows
