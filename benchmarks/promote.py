"""`promote` against a plain copy that is written through to the disk."""

import os
import shutil
import subprocess

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import ROUNDS, command, medians, report


def run(root):
    source, target = models.saved_weights(root, 32), root / "promoted"
    pin = tfe.read_fingerprint(source).pin

    def clear():
        shutil.rmtree(target, ignore_errors=True)
        os.sync()

    def promote():
        command("promote", source, target, "--expect", pin)

    def copy():
        subprocess.run(["cp", "-r", source, target], check=True)
        os.sync()

    times = medians(promote, copy, between=clear, rounds=min(ROUNDS, 5))
    report("`promote`, 2 GiB", "`cp -r` and `sync`", *times, 1.5)
    clear()
