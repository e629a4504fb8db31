"""Keras's saves and loads with our checks, against the same calls without them.

Each save replaces the file of the last round, as at the end of an epoch.
"""

import itertools
from functools import partial

import keras

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import medians, report


def run(root):
    _measure("MobileNet", models.mobilenet(), root / "mobilenet-files", 1.25, 1.12)
    _measure("ResNet50", models.resnet50(), root / "resnet-files", None, None)


def _measure(name, model, folder, most, most_pinned):
    folder.mkdir()
    path = folder / "ours.keras"
    times = medians(partial(tfe.save_model, model, path), partial(model.save, folder / "m.keras"))
    report(f"`tfe.save_model`, {name}", "`model.save`", *times, most)

    # The save of another model in between makes us list the HDF5 file again.
    other = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    times = medians(
        partial(tfe.save_model, model, path),
        partial(model.save, folder / "m.keras"),
        between=partial(tfe.save_model, other, folder / "other.keras"),
    )
    report(f"`tfe.save_model`, {name}, the first time", "`model.save`", *times, None)

    pinned = partial(tfe.load_model, path, expect=tfe.read_fingerprint(path))
    times = medians(pinned, partial(keras.saving.load_model, path))
    report(f"Pinned `tfe.load_model`, {name}", "`keras.saving.load_model`", *times, most_pinned)

    for method in (model.save_weights, model.load_weights):
        ours = partial(method, folder / "ours.weights.h5")
        theirs = partial(method, folder / "m.weights.h5")
        # `medians` runs ours, theirs, theirs, ours and so on. The hooks go in and out untimed.
        switches = itertools.cycle([tfe.install, tfe.uninstall, tfe.uninstall, tfe.install])
        times = medians(ours, theirs, between=lambda switches=switches: next(switches)())
        tfe.uninstall()
        report(f"Hooked `{method.__name__}`, {name}", "no hooks", *times, most)
