"""`tfe.load_model` against Keras's own."""

from functools import partial

import keras

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import medians, report


def run(root):
    path = root / "resnet-to-load.keras"
    tfe.save_model(models.resnet50(), path)
    times = medians(partial(tfe.load_model, path), partial(keras.saving.load_model, path))
    report("`tfe.load_model`, ResNet50", "`keras.saving.load_model`", *times, 1.15)
    path.unlink()
