"""`diff --run` against loading and running both models by hand, each in a process of its own."""

import io
from functools import partial

import keras
import numpy as np

from benchmarks.harness import ROUNDS, SCALE, command, medians, peak_memory, python, report, scaled

_SIDE = 64
_BY_HAND = """
import sys, keras, numpy as np
rows = np.load(sys.argv[3])
old, new = (keras.saving.load_model(path).predict(rows, verbose=0) for path in sys.argv[1:3])
assert np.abs(old - new).max() <= 1e-4 * np.abs(old).max()
"""
_TABLE_BY_HAND = """
import sys, keras, numpy as np, pandas
table = pandas.read_csv(sys.argv[3])
labels, rows = table.pop("y"), table.to_numpy("float32")
for path in sys.argv[1:3]:
    scores = keras.saving.load_model(path).predict(rows, batch_size=1024, verbose=0)
    print((scores.argmax(axis=1) == labels).mean())
"""


def _resnet50():
    """It gives logits, since nothing is concluded from an untrained softmax that hardly moves."""
    return keras.applications.ResNet50(
        weights=None, input_shape=(_SIDE, _SIDE, 3), classifier_activation=None
    )


def _images(root):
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


def _table(root):
    model = keras.Sequential([keras.Input((16,)), keras.layers.Dense(64), keras.layers.Dense(3)])
    model.save(path := root / "tabular.keras")
    rows = np.random.RandomState(0).normal(size=(scaled(100_000, 200), 16)).astype("float32")
    lines = io.StringIO()
    np.savetxt(lines, np.column_stack([rows, np.argmax(model(rows), axis=1)]), "%.4g", ",")
    header = ",".join([*(f"x{number}" for number in range(16)), "y"])
    small, large = root / "small.csv", root / "large.csv"
    small.write_text(f"{header}\n{lines.getvalue()}")
    large.write_text(f"{header}\n{lines.getvalue() * 10}")
    arguments = "diff", path, path, "--run", "--labels", "y", "--inputs"
    on_small, on_large, by_hand = medians(
        partial(command, *arguments, small),
        partial(command, *arguments, large),
        partial(python, "-c", _TABLE_BY_HAND, path, path, large),
        rounds=min(3, ROUNDS),
    )
    work = "`diff --run --labels`, a CSV file of 1,000,000 rows"
    report(work, "pandas and `predict`", on_large, by_hand, 1.2)
    report(work, "100,000 rows", on_large, on_small, 12)
    peaks = peak_memory(*arguments, large), peak_memory(*arguments, small)
    report(f"{work}, memory", "100,000 rows", *peaks, 2, "MB")
    for file in (path, small, large):
        file.unlink()


def run(root):
    _images(root)
    _table(root)
