"""A proof of equivalence against TensorFlow's load, and on graphs ten times as large."""

import itertools
from functools import partial

import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import ROUNDS, medians, report, scaled
from tests.comparison.equivalence import shapes
from tests.zoo import save_again

GRAPHS = {
    "a chain of 50,000 nodes": (shapes.long, 50_000),
    "a function of 5,000 nodes called 5,000 times": (shapes.repeated, 5000),
    "2,000 functions that each call the last twice": (shapes.doubling, 2000),
}


def proved(old, new):
    assert tfe.equivalent(old, new)


def run(root):
    resnet = models.saved_resnet50(root)
    again = save_again(resnet, root / "resnet-again")
    load = partial(tf.saved_model.load, str(resnet))
    times = medians(partial(proved, resnet, again), load)
    report("`equivalent`, ResNet50 and its copy", "`tf.saved_model.load` of one", *times, 0.5)

    names = (root / f"equivalent{i}" for i in itertools.count())
    for title, (shape, size) in GRAPHS.items():
        sizes = scaled(size, 100), scaled(size // 10, 10)
        pairs = [[shapes.write(next(names), shape(n), w) for w in (False, True)] for n in sizes]
        times = medians(*(partial(proved, *pair) for pair in pairs), rounds=min(ROUNDS, 5))
        report(f"`equivalent`, {title}", "a tenth", *times, 12)
