"""`diff --run` against loading and running both models by hand, each in a process of its own."""

from functools import partial

import keras
import numpy as np

from benchmarks.harness import ROUNDS, SCALE, command, medians, python, report, scaled

_SIDE = 64
_BY_HAND = """
import sys, keras, numpy as np
rows = np.load(sys.argv[3])
old, new = (keras.saving.load_model(path).predict(rows, verbose=0) for path in sys.argv[1:3])
assert np.abs(old - new).max() <= 1e-4 * np.abs(old).max()
"""


def _resnet50():
    """It gives logits, since nothing is concluded from an untrained softmax that hardly moves."""
    return keras.applications.ResNet50(
        weights=None, input_shape=(_SIDE, _SIDE, 3), classifier_activation=None
    )


def run(root):
    paths = root / "old-to-run.keras", root / "new-to-run.keras", root / "rows.npy"
    small = [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(4)]
    model = _resnet50() if SCALE >= 1 else keras.Sequential(small)
    for path in paths[:2]:
        model.save(path)
    shape = (scaled(256, 2), *model.input_shape[1:])
    np.save(paths[2], np.random.RandomState(0).normal(size=shape).astype("float32"))
    ours = partial(command, "diff", *paths[:2], "--run", "--inputs", paths[2])
    times = medians(ours, partial(python, "-c", _BY_HAND, *paths), rounds=min(3, ROUNDS))
    report(
        f"`diff --run`, ResNet50, 256 images of {_SIDE} by {_SIDE}",
        "loading both and `predict`",
        *times,
        1.2,
    )
    for path in paths:
        path.unlink()
