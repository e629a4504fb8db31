"""`diff` with its statistics on two models of 2 GiB in which every weight changed."""

import shutil
from functools import partial

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import GIB, ROUNDS, command, medians, peak_memory, report, report_limit


def run(root):
    for name, tensors in (("32 tensors", 32), ("one tensor", 1)):
        old, new = models.saved_weights(root, tensors), root / "retrained"
        tfe.save(models.weights_module(2 * GIB, tensors), new)
        assert len(tfe.diff(old, new).movements) == tensors
        gate = "diff", old, new, "--allow", "weights", "--fail-on", "nonfinite"
        works = partial(command, *gate), partial(command, "verify", "--strict", old, new)
        work = f"`diff` with statistics, two models of 2 GiB, {name}"
        report(work, "`verify` of both", *medians(*works, rounds=min(ROUNDS, 3)), 3)
        report_limit(f"Peak memory of {work}", peak_memory(*gate), 300e6)
        shutil.rmtree(new)
