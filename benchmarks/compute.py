"""Computing an ID from the content, against loading the model."""

from functools import partial

import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import MANY_ROUNDS, medians, report


def run(root):
    for name, path in (
        ("ResNet50", models.saved_resnet50(root)),
        ("12-layer transformer", models.export(models.transformer(), root / "transformer")),
    ):
        works = partial(tfe.compute_fingerprint, path), partial(tf.saved_model.load, path)
        times = medians(*works, rounds=MANY_ROUNDS)
        report(f"`compute_fingerprint`, {name}", "`tf.saved_model.load`", *times, 0.15)
