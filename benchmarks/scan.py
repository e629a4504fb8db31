"""Scans of many models: what a second core gives, and how a folder of checkpoints scales."""

import os
from functools import partial

import keras
import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import command, medians, report, scaled


def on_cores(count, *arguments):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        command(*arguments)
    finally:
        os.sched_setaffinity(0, cores)


def ordinary(path):
    """A small convolutional classifier, as tutorials build it."""
    layers = [keras.Input((28, 28, 1))]
    for filters in (16, 32, 64):
        layers += [keras.layers.Conv2D(filters, 3, activation="relu")]
        layers += [keras.layers.BatchNormalization(), keras.layers.MaxPooling2D()]
    layers += [keras.layers.Flatten(), keras.layers.Dense(64), keras.layers.Dense(10)]
    return models.export(keras.Sequential(layers), path)


def checkpoints(folder, count):
    checkpoint = tf.train.Checkpoint(w=tf.Variable([1.0]))
    for number in range(count):
        checkpoint.write(str(folder / f"ckpt-{number}"))
    return folder


def run(root):
    tree = models.tree(root / "ordinary", ordinary(root / "classifier"), scaled(250, 10))
    times = medians(*(partial(on_cores, n, "scan", tree, "--verify") for n in (2, 1)))
    report("`scan --verify`, 250 models, two cores, whole process", "one core", *times, 0.67)

    folders = [checkpoints(root / f"run{n}", scaled(n)) for n in (1000, 100)]
    scans = (lambda f=folder: list(tfe.scan(f, all_kinds=True)) for folder in folders)
    report("`scan --all`, 1,000 checkpoints in a folder", "a tenth", *medians(*scans), 12)
    origins = (partial(tfe.origin, folder / "ckpt-0", folder) for folder in folders)
    report("`origin`, 1,000 checkpoints in a folder", "a tenth", *medians(*origins), 12)
