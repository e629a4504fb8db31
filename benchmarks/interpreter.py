"""What our .pth file adds to the start of every Python process."""

import shutil
import subprocess
import venv
from functools import partial
from pathlib import Path

from benchmarks.harness import ROUNDS, medians, report_limit

STARTUP_FILE = Path(__file__).parents[1] / "tf_fingerprint_ext.pth"


def run(root):
    starts = []
    for name in ("with", "without"):
        folder = root / f"python-{name}"
        venv.create(folder, symlinks=True)
        if name == "with":
            shutil.copy(STARTUP_FILE, next(folder.glob("lib/*/site-packages")))
        starts.append(partial(subprocess.run, [folder / "bin/python", "-Ic", ""], check=True))
    ours, theirs = medians(*starts, rounds=30 * ROUNDS)
    added = round((ours - theirs) * 1e6)
    report_limit("Added to Python's start, with neither variable set", added, 1000, "µs")
