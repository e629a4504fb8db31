"""What the pairs of Keras files, HDF5 files and checkpoints are made with."""

import io
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

ROWS = np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4)


class Pair(NamedTuple):
    same: bool
    make: Callable  # Given Keras and a folder, it returns the two paths.
    run: Callable  # Given Keras and a path, it loads that and returns what can be observed.
    says: str  # What `diff` must say.
    lines: tuple  # The major versions of Keras that can make the pair.


PAIRS = {}


def predict(inputs=ROWS):
    def run(keras, path):
        return load(keras, path)(inputs)

    return run


def pair(same, run=None, says="", lines=(2, 3)):
    def register(make):
        PAIRS[make.__name__] = Pair(same, make, run or predict(), says, lines)
        return make

    return register


def load(keras, path):
    try:
        return keras.models.load_model(str(path), safe_mode=False, compile=path.suffix != ".h5")
    except EOFError:
        if zipfile_loses_its_place():
            pytest.skip("Keras 2 cannot load a file with assets through this Python's zipfile")
        raise


def zipfile_loses_its_place():
    """Early releases of Python 3.12 and 3.13 seek from where another member was last read."""
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        archive.writestr("first", "abc")
        archive.writestr("second", "xyz")
        with archive.open("first") as first, archive.open("second") as second:
            first.read(1)
            second.seek(1)
            return second.read(1) != b"y"


def filled(model, layers=None):
    """Gives each weight values that depend only on its place among `layers`."""
    random = np.random.default_rng(7)
    for layer in layers or model.layers:
        layer.set_weights([random.uniform(0.1, 1, w.shape) for w in layer.get_weights()])
    return model


def stack(keras, activation="relu", names=(None, None, None)):
    layers = [
        keras.Input((4,), name=names[0]),
        keras.layers.Dense(4, activation=activation, name=names[1]),
        keras.layers.Dense(4, name=names[2]),
    ]
    return filled(keras.Sequential(layers))


def saved(folder, suffix, *models):
    paths = [folder / f"{number}{suffix}" for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        weights_only = suffix == ".weights.h5"
        (model.save_weights if weights_only else model.save)(str(path))
    return paths


def datasets(file, shape):
    found = []
    file.visititems(lambda name, item: found.append(item))
    return [item for item in found if getattr(item, "shape", None) == shape]


def exchange(first, second):
    first[...], second[...] = second[...], first[...]


def flip_bit(dataset):
    values = dataset[...]
    values.view("uint32").flat[0] ^= 1
    dataset[...] = values


def stored_again(file, **options):
    """Replaces each matrix by one with the same values, stored as `options` say."""
    for name in [item.name for item in datasets(file, (4, 4))]:
        values = file[name][...]
        del file[name]
        file.create_dataset(name, data=values, **options)
