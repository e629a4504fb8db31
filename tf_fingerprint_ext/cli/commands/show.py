"""The `show` command."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence

from tf_fingerprint_ext.cli.output import (
    CAUTION,
    FINE,
    HEADING,
    Outcome,
    Output,
    print_notes,
    progress,
)
from tf_fingerprint_ext.fingerprint import OPAQUE, PARTS, Fingerprint
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.model import Model, Summary
from tf_fingerprint_ext.scheme.digests import Role
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.text import printable, shape_text, shown_path, some

SUMMARY = "Say what a model is, and print its fingerprint, parts and effects."
EXAMPLES = ("tf-fingerprint show model.keras", "tf-fingerprint show models/v1 --pin")
_MOST_LISTED = 20
_DIGEST_BYTES = 8


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dir", metavar="MODEL", help="a folder, a file, an archive or a URL")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--recorded", action="store_true", help="print the record, unchecked")
    add("--pin", action="store_true", help="print only the fingerprint")
    add("--details", action="store_true", help="also list the layers or ops, and the tensors")


def run(args: Namespace, out: Output) -> Outcome:
    if args.recorded:
        return _show_record(args.dir, out)
    with progress(args.dir), garbage.gc_disabled():
        model = read_model(locate(args.dir))
        # Only the JSON has TensorFlow's hashes, which cost a second pass over the graph.
        fingerprint = model.full_fingerprint() if args.json else model.fingerprint
        if args.pin and not args.json:
            out.line(str(fingerprint.pin))
            return FINE, {}
        summary, effects = model.summary(), model.effects()
        notes = [*model.notes(), *_notes_on_names(summary)]
        details = [*model.details(), *_content_lines(model)] if args.details else None
    _print_rows(_rows(fingerprint), out)
    if fingerprint.kind != OPAQUE:
        _print_summary(summary, args.details, out)
    _print_some("effect", effects, args.details, out, CAUTION)
    if details is None:  # Notes may name the file, which Git renames for a `textconv`.
        print_notes(notes, out)
    for line in details or ():
        out.line(line)
    return FINE, {
        "path": shown_path(args.dir),
        **fingerprint.to_dict(),
        "summary": summary.to_dict(),
        "effects": [effect.to_dict() for effect in effects],
        "notes": notes,
        **({} if details is None else {"details": details}),
    }


def _show_record(path: str, out: Output) -> Outcome:
    # These imports are late, since start-up time counts.
    from tf_fingerprint_ext.kinds.saved_model.fingerprint_file import ONLY_NATIVE
    from tf_fingerprint_ext.verification.fingerprints import read_fingerprint

    with progress(path), garbage.gc_disabled():
        fingerprint = read_fingerprint(path)
    notes = [] if fingerprint.id else [str(ONLY_NATIVE)]
    _print_rows(_rows(fingerprint), out)
    print_notes(notes, out)
    unknown = {"summary": None, "effects": None}
    return FINE, {"path": shown_path(path), **fingerprint.to_dict(), **unknown, "notes": notes}


def _print_rows(rows: list[tuple[str, str]], out: Output) -> None:
    for name, value in rows:
        out.line(value, f"{name:<12}", HEADING)


def _print_some(name: str, items: Sequence[object], whole: bool, out: Output, style: str) -> None:
    shown = items if whole else items[:_MOST_LISTED]
    for item in shown:
        out.line(str(item), f"{name:<12}", style)
    if len(items) > len(shown):
        out.line(f"{'':<12}... and {len(items) - len(shown):,} more; --json lists them all.")


def _print_summary(summary: Summary, with_details: bool, out: Output) -> None:
    rows = [("written by", summary.writer)] if summary.writer else []
    if summary.parameters is None:
        rows.append(("parameters", "unknown, as they are compiled for an accelerator"))
    else:
        rows.append(("parameters", f"{summary.parameters:,}"))
    if summary.weights_only:
        rows.append(("holds", "weights only: build the model in code, and load these into it"))
    _print_rows(rows, out)
    if not with_details:  # The details have them, without the counters in their names.
        _print_some("input", summary.inputs, False, out, HEADING)
        _print_some("output", summary.outputs, False, out, HEADING)


def _notes_on_names(summary: Summary) -> Iterator[str]:
    if summary.generated_inputs:
        yield (
            f"Keras made up the input name {printable(some(summary.generated_inputs))}. Its "
            "counter is not in the ID, so files with this pin can export other input names, and "
            "so other IDs. Give each `keras.Input` a `name`."
        )


def _content_lines(model: Model) -> Iterator[str]:
    """Tensors go by their keys, which the ID covers. Their full names have counters."""
    names = model.tensor_names()
    for key, tensor in sorted(model.tensors.items(), key=lambda pair: _numerically(pair[0])):
        if tensor.role is Role.WEIGHT:
            label, shown = names.get(key, "").rpartition("/")[2], printable(key)
            label = re.sub(r"_[0-9]+", "", label)
            shown += "" if label in re.sub(r"_[0-9]+", "", shown) else f" ({label})"
            spec = dtypes.name(tensor.dtype) + shape_text(tensor.shape)
            yield f"tensor {shown} {spec} {tensor.digest[:_DIGEST_BYTES].hex()}"
    for word, files in (("asset", model.assets), ("pinned", model.pinned)):
        for name, file in sorted(files.items()):
            yield f"{word} {name} {file.digest[:_DIGEST_BYTES].hex()}"


def _numerically(key: bytes) -> tuple[bytes, bytes]:
    """Sorts `dense_2` before `dense_10`."""
    return re.sub(rb"[0-9]+", lambda digits: digits[0].zfill(10), key), key


def _rows(fingerprint: Fingerprint) -> list[tuple[str, str]]:
    rows = [("fingerprint", fingerprint.pin or "none")]
    if fingerprint.kind != OPAQUE:  # Each of its parts covers every byte, and so tells nothing.
        rows += [(part, getattr(fingerprint, part) or "none") for part in PARTS]
    if fingerprint.kind != Fingerprint.kind:  # The default goes without saying.
        rows.append(("kind", fingerprint.kind))
    rows += [("parent", parent) for parent in fingerprint.parents]
    if fingerprint.id is None:
        rows.append(("tensorflow", fingerprint.singleprint()))
    return rows
