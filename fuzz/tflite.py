"""The entry point for TFLite files: the reader, and all that `show` and `diff` ask of a model."""

import functools

import tf_fingerprint_ext as tfe
from fuzz.memory import MemoryFolder
from tests.kinds.tflite.editing import FILES
from tf_fingerprint_ext.comparison import diffing, gates
from tf_fingerprint_ext.comparison.model_or_record import Side
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.tflite import tflite_reading  # noqa: F401 - Loaded lazily.
from tf_fingerprint_ext.models.model import Place


def _side(data):
    model = read_model(Place("tflite", MemoryFolder({"m.tflite": data}), "m.tflite"))
    return Side(model.fingerprint, model.tensors, model.assets, model.files, {}, model)


@functools.cache
def _baseline():
    return _side((FILES / "int8.tflite").read_bytes())


def fuzz_tflite(data):
    try:
        side = _side(data)
        str(diffing.compare(_baseline(), side, gates.parse_rules(gates.GATE_NAMES, 1)))
    except tfe.FingerprintMismatchError:
        return False
    model = side.model
    model.notes(), model.biases(), list(model.details())
    return True


def tflite_seeds():
    return [path.read_bytes() for path in sorted(FILES.glob("*.tflite"))]


TARGETS = {"tflite": (fuzz_tflite, tflite_seeds)}
