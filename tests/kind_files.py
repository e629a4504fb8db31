"""Small Keras files and checkpoints, and ways to change them. None of this needs TensorFlow."""

import contextlib
import io
import json
import shutil
import zipfile

import h5py
import pytest

import tf_fingerprint_ext as tfe
from tests.support import REAL, ROOT
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model

KINDS = ROOT / "tests/releases/1.1/kinds"
PUBLIC = REAL.parent / "files"
WEIGHTS = "model.weights.h5"


def copied(name, folder):
    copy = shutil.copytree if (KINDS / name).is_dir() else shutil.copyfile
    return copy(KINDS / name, folder / name)


def model_at(path):
    return read_model(locate(path))


def problem_of(path):
    """The one problem that keeps the model from having an ID."""
    with pytest.raises(tfe.FingerprintMismatchError) as caught:
        tfe.compute_fingerprint(path)
    (problem,) = caught.value.problems
    return problem


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


@contextlib.contextmanager
def edited_weights(path):
    contents = members(path)
    buffer = io.BytesIO(contents[WEIGHTS])
    with h5py.File(buffer, "r+") as file:
        yield file
    zipped(path, {**contents, WEIGHTS: buffer.getvalue()})


@contextlib.contextmanager
def edited_config(path):
    contents = members(path)
    config = json.loads(contents["config.json"])
    yield config
    zipped(path, {**contents, "config.json": json.dumps(config)})
