"""Computing an ID from the content, against loading the model."""

from functools import partial

import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import medians, report


def run(root):
    for name, path in (
        ("ResNet50", models.saved_resnet50(root)),
        ("12-layer transformer", models.export(models.transformer(), root / "transformer")),
    ):
        times = medians(partial(tfe.compute_fingerprint, path), partial(tf.saved_model.load, path))
        report(f"`compute_fingerprint`, {name}", "`tf.saved_model.load`", *times, 0.15)
