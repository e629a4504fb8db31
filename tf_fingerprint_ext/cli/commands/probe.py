"""The `probe` command."""

from argparse import ArgumentParser, Namespace

from tf_fingerprint_ext.cli.options import add_run_options, running
from tf_fingerprint_ext.cli.output import FINE, GOOD, Outcome, Output, print_notes, progress
from tf_fingerprint_ext.text import count

SUMMARY = (
    "Run a model, and store the inputs and its outputs for `diff --run`. "
    "No other command runs a model."
)
EXAMPLES = (
    "tf-fingerprint probe model.keras probe.npz",
    "tf-fingerprint probe models/v1 probe.npz --inputs holdout.npy",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the model to run")
    parser.add_argument("file", metavar="FILE", help="the .npz file to write")
    parser.add_argument(
        "--signature", metavar="KEY", action="append", default=[], help="run only this signature"
    )
    add_run_options(parser)


def run(args: Namespace, out: Output) -> Outcome:
    from tf_fingerprint_ext.running.probing import make_probe  # Late, as it imports numpy.

    with progress(args.model), running(args) as options:
        probe, notes = make_probe(args.model, args.file, args.inputs, options)
    main = probe.recordings[0]
    samples = list(main.samples)
    rows, names = sum(sample.rows for sample in samples), list(samples[0].outputs)
    facts = [count(rows, "generated row" if main.generated else "row"), count(len(names), "output")]
    if len(probe.recordings) > 1:
        facts.append(f"and {count(len(probe.recordings) - 1, 'more signature')}")
    out.line(f"{args.file}  {', '.join(facts)}", "WROTE ", GOOD)
    print_notes(notes, out)
    return FINE, {
        "ok": True,
        "path": args.file,
        "pin": probe.pin,
        "rows": rows,
        "generated": main.generated,
        "signatures": [recording.signature for recording in probe.recordings],
        "outputs": names,
        "libraries": dict(probe.libraries),
        "notes": notes,
    }
