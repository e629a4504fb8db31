"""TFLite files and frozen graphs: their readers, and all that `show` and `diff` ask of a model."""

import functools
from functools import partial

import tf_fingerprint_ext as tfe
from fuzz.memory import MemoryFolder
from tests.kinds.tflite.editing import FILES
from tests.support import RELEASE
from tf_fingerprint_ext.comparison import diffing, gates
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.kinds.graph_def import frozen_graph  # noqa: F401 - Loaded lazily.
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.tflite import tflite_model  # noqa: F401 - Loaded lazily.
from tf_fingerprint_ext.models.model import Place

GRAPHS = RELEASE.parent / "1.2/kinds/graph_def"


def _side(kind, data):
    model = read_model(Place(kind, MemoryFolder({"model": data}), "model"))
    return Side(model.fingerprint, model.tensors, model.assets, model.files, {}, model)


@functools.cache
def _baseline(kind, path):
    return _side(kind, path.read_bytes())


def fuzz(kind, sound, data):
    try:
        side = _side(kind, data)
        side.model.effects()
        str(
            diffing.compare(
                _baseline(kind, sound), side, gates.parse_rules(gates.GATE_NAMES, 1, ())
            )
        )
    except tfe.FingerprintMismatchError:
        return False
    model = side.model
    model.notes(), model.biases(), model.summary(), list(model.details())
    return True


def seeds(folder, pattern):
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


TARGETS = {
    "tflite": (partial(fuzz, "tflite", FILES / "int8.tflite"), partial(seeds, FILES, "*.tflite")),
    "graph_def": (partial(fuzz, "graph_def", GRAPHS / "dense.pb"), partial(seeds, GRAPHS, "*.pb*")),
}
