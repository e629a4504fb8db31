"""What a signed list adds to a load, against a gate that has the fingerprint inline.

Two people sign. The other entries carry copies of a real signature, as they are never verified.
The figures are CPU time, with that of `ssh-keygen`.
"""

import contextlib
import io
import json
import statistics
import subprocess
from pathlib import Path

import tf_fingerprint_ext as tfe
from benchmarks.harness import ROUNDS, python, report_limit, scaled
from tf_fingerprint_ext.cli.main import main

MODEL = Path(__file__).parents[1] / "tests/releases/1.2/kinds/tflite/int8.tflite"
# The library's own part is left out, since it is the same on both sides.
_LOADS = """
import json, resource, sys, time
import tf_fingerprint_ext as tfe
from tf_fingerprint_ext.integration.loading import Load, Loader, checked_load
def seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
tfe.install(**json.loads(sys.argv[2]))
for _ in range(4):
    start = seconds()
    checked_load(Load(lambda path: None, sys.argv[1], Loader("tflite")))
    print(seconds() - start)
"""


def _signed_list(folder, kind, entries):
    folder.mkdir()
    listed, signers = folder / "approved.txt", ["# tf-fingerprint: require 2\n"]
    for name in ("alice", "bob"):
        key = folder / name
        subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", key], check=True)
        signers.append(f"{name} {key.with_suffix('.pub').read_text()}")
        with contextlib.redirect_stdout(io.StringIO()):
            main(["approve", str(MODEL), "--list", str(listed), "--sign", str(key)])
    (folder / "signers").write_text("".join(signers))
    header, *ours = listed.read_text().splitlines(keepends=True)
    rest = ours[0].partition(" ")[2]
    with open(listed, "w") as file:
        file.write(header)
        file.writelines(f"fp1:{number**40 % 2**256:064x} {rest}" for number in range(entries - 2))
        file.writelines(ours)
    return {"approved": str(listed), "signers": str(folder / "signers")}


def _first_and_later(settings):
    times = list(map(float, python("-c", _LOADS, MODEL, json.dumps(settings)).stdout.split()))
    return times[0], statistics.median(times[1:])


def run(root):
    inline = {"approved": tfe.compute_fingerprint(MODEL).pin}
    many = scaled(100_000, 10)
    for number, (kind, entries) in enumerate([("ed25519", 10), ("ed25519", many), ("rsa", many)]):
        settings = _signed_list(root / f"signed-{number}", kind, entries)
        first, later = [], []
        for _ in range(ROUNDS):
            ours, theirs = _first_and_later(settings), _first_and_later(inline)
            first.append(ours[0] - theirs[0])
            later.append(ours[1] - theirs[1])
        for which, added in (("the first load", first), ("a later load", later)):
            work = f"What two {kind} signatures among {entries:,} add to {which}"
            report_limit(work, statistics.median(added), 0.05, "s")
