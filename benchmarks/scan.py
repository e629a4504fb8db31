"""Scans of many models: what a second core gives, and how a folder of checkpoints scales."""

import os
from concurrent.futures import ThreadPoolExecutor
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


def twice_at_once(*arguments):
    """Two processes of one thread that share nothing, which is the most that two cores can give."""
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: command(*arguments, env={"TF_FINGERPRINT_THREADS": "1"}), "12"))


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
    model = ordinary(root / "classifier")
    tree, half = (models.tree(root / f"copies{n}", model, scaled(n, 10)) for n in (250, 125))
    two, one, apart = medians(
        *(partial(on_cores, n, "scan", tree, "--verify") for n in (2, 1)),
        partial(twice_at_once, "scan", half, "--verify"),
    )
    report("`scan --verify`, 250 models, two cores, whole process", "one core", two, one, 0.67)
    report("Two such scans of 125 models, side by side", "one core", apart, one, None)

    folders = [checkpoints(root / f"run{n}", scaled(n, 2)) for n in (1000, 100)]
    scans = (lambda f=folder: list(tfe.scan(f, all_kinds=True)) for folder in folders)
    report("`scan --all`, 1,000 checkpoints in a folder", "a tenth", *medians(*scans), 12)
    origins = (partial(tfe.origin, folder / "ckpt-0", folder) for folder in folders)
    report("`origin`, 1,000 checkpoints in a folder", "a tenth", *medians(*origins), 12)
