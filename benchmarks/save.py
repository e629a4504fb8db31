"""`tfe.save` against TensorFlow's."""

import os
import shutil
from functools import partial

import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import GIB, MANY_ROUNDS, medians, report


def run(root):
    path = root / "saved"

    def clear():
        shutil.rmtree(path, ignore_errors=True)
        os.sync()

    for name, build, most in (
        ("ResNet50", lambda: models.servable(models.resnet50()), 1.05),
        ("2 GiB", lambda: models.weights_module(2 * GIB, 32), 1.2),
    ):
        module = build()
        saves = (partial(save, module, path) for save in (tfe.save, tf.saved_model.save))
        times = medians(*saves, between=clear, rounds=MANY_ROUNDS)
        report(f"`tfe.save`, {name}", "`tf.saved_model.save`", *times, most)
    clear()
