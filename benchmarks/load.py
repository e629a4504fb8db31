"""`tfe.load` against TensorFlow's, for models with our record and with only TensorFlow's."""

import time
from functools import partial

import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import MANY_ROUNDS, ROUNDS, medians, report


def run(root):
    # A virtual machine hands freed memory back to its host within moments. Without a pause,
    # whichever load starts sooner after the last finds its pages still there.
    for name, path, pause, rounds, (most_default, most_pinned) in (
        ("ResNet50", models.saved_resnet50(root), 0, MANY_ROUNDS, (1.05, 1.10)),
        ("2 GiB", models.saved_weights(root, 32), 3, ROUNDS, (1.3, 1.4)),
    ):
        plain = models.without_record(path, root / f"{path.name}-unrecorded")
        pinned = partial(tfe.load, expect=tfe.read_fingerprint(path))
        unrecorded = f"{name}, only TensorFlow's fingerprint"
        rows = (
            (f"{name}", partial(tfe.load, path), most_default),
            (f"`expect=`, {name}", partial(pinned, path), most_pinned),
            (f"{unrecorded}", partial(tfe.load, plain), None),
            (f"`expect=`, {unrecorded}", partial(pinned, plain), None),
        )
        theirs, *ours = medians(
            partial(tf.saved_model.load, path),
            *(load for _, load, _ in rows),
            between=partial(time.sleep, pause),
            rounds=rounds,
        )
        for (work, _, most), seconds in zip(rows, ours, strict=True):
            report(f"`tfe.load`, {work}", "`tf.saved_model.load`", seconds, theirs, most)
