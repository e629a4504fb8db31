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
        ("MobileNet", models.saved_mobilenet(root), 0, MANY_ROUNDS, (1.03, 1.15)),
        ("ResNet50", models.saved_resnet50(root), 0, MANY_ROUNDS, (1.03, 1.15)),
        ("2 GiB", models.saved_weights(root, 32), 3, ROUNDS, (1.3, 1.4)),
    ):
        plain = models.without_record(path, root / f"{path.name}-unrecorded")
        pinned = partial(tfe.load, path, expect=tfe.read_fingerprint(path))
        rows = (
            (f"`tfe.load`, {name}", partial(tfe.load, path), most_default),
            (f"Pinned `tfe.load`, {name}", pinned, most_pinned),
            (f"`tfe.load`, {name}, no record of ours", partial(tfe.load, plain), None),
        )
        theirs, *ours = medians(
            partial(tf.saved_model.load, path),
            *(load for _, load, _ in rows),
            between=partial(time.sleep, pause),
            rounds=rounds,
        )
        for (work, _, most), seconds in zip(rows, ours, strict=True):
            report(work, "`tf.saved_model.load`", seconds, theirs, most)
