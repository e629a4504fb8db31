"""Opaque models: the sniffing of their formats, and the readers that find their other files."""

from functools import partial

import tf_fingerprint_ext as tfe
from fuzz.memory import MemoryFolder
from tests.opaque_files import OPAQUE
from tf_fingerprint_ext.kinds.opaque import opaque_model  # noqa: F401 - Loaded lazily.
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.model import Place

BESIDE = {
    "weights.data": bytes(8),
    "group1-shard1of2.bin": bytes(12),
    "group1-shard2of2.bin": bytes(4),
}


def fuzz(name, data):
    try:
        model = read_model(Place("opaque", MemoryFolder({name: data, **BESIDE}), name))
        model.effects(), model.outside_reads()
    except tfe.FingerprintMismatchError:
        return False
    model.notes(), model.unseen_effects(), list(model.details())
    return True


def seeds(*names):
    return [(OPAQUE / name).read_bytes() for name in names]


OTHERS = ("tfjs/model.json", "plain.safetensors", "plain.pt", "plain.task", "v1/model.ckpt.meta")
TARGETS = {
    "onnx": (partial(fuzz, "model.onnx"), partial(seeds, "onnx/model.onnx", "plain.onnx")),
    "opaque": (partial(fuzz, "model.pt"), partial(seeds, *OTHERS)),
}
