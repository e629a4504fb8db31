"""A reproducible save against a plain `tfe.save`, and the memory that the rewriting takes."""

import os
import shutil
from functools import partial

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import GIB, MANY_ROUNDS, medians, peak_memory, report, report_limit


def run(root):
    path = root / "saved"

    def clear():
        shutil.rmtree(path, ignore_errors=True)
        os.sync()

    for name, build in (
        ("ResNet50", lambda: models.servable(models.resnet50())),
        ("2 GiB", lambda: models.weights_module(2 * GIB, 32)),
    ):
        module = build()
        saves = (partial(tfe.save, module, path, reproducible=on) for on in (True, False))
        times = medians(*saves, between=clear, rounds=MANY_ROUNDS)
        report(f"`tfe.save(reproducible=True)`, {name}", "`tfe.save`", *times, 1.15)
    clear()
    peak = peak_memory("normalize", models.saved_weights(root, 32), path)
    report_limit("Peak memory of `normalize`, 2 GiB", peak, 200e6)
    clear()
