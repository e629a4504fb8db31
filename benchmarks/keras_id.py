"""The ID of a 1 GiB .keras file, against the hashing that model-signing does."""

from functools import partial

import keras
import model_signing

import tf_fingerprint_ext as tfe
from benchmarks.harness import GIB, medians, peak_memory, report, report_limit, scaled

WIDTH = 4096


def run(root):
    layers = [keras.layers.Dense(WIDTH) for _ in range(scaled(GIB // (4 * WIDTH * WIDTH)))]
    path = root / "large.keras"
    keras.Sequential([keras.Input((WIDTH,)), *layers]).save(path)
    del layers
    theirs = model_signing.hashing.Config().hash
    times = medians(partial(tfe.compute_fingerprint, path), partial(theirs, path))
    report("`compute_fingerprint`, 1 GiB .keras file", "`model-signing`", *times, 0.5)
    report_limit("Peak memory of `show`, 1 GiB .keras file", peak_memory("show", path), 200e6)
    path.unlink()
