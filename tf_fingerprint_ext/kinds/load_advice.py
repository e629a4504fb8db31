"""Says why a library may have failed to load a model that is whole, and what to do about it."""

import os
import re
import sys

from tf_fingerprint_ext.fingerprint import OPAQUE, TFLITE
from tf_fingerprint_ext.graph.ops import PYTHON, UNKNOWN_OP
from tf_fingerprint_ext.kinds.keras.keras_model import WRITTEN_ON_WINDOWS, KerasModel
from tf_fingerprint_ext.kinds.keras.sniffing import misnamed
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.text import printable, some


def load_advice(model: Model, to_supply_code: str) -> str:
    """Call it after the failure. `to_supply_code` says how this caller takes custom classes."""
    summary = model.summary()
    reader, version = _reader(model)
    sentences = []
    if version and summary.writer:
        sentences.append(f"It was written by {summary.writer}, and this is {reader} {version}.")
    elif version:
        sentences.append(f"This is {reader} {version}.")
    sentences.append(_remedy(model, _numbers(version), to_supply_code))
    return printable(" ".join(sentences).strip())


def _reader(model: Model) -> tuple[str, str]:
    """The library that has tried, and its version."""
    if isinstance(model, KerasModel):
        is_legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("true", "True", "1")
        packages = ["tf_keras", "keras"] if is_legacy else ["keras", "tf_keras"]
    elif model.place.kind == TFLITE:
        packages = ["ai_edge_litert", "tflite_runtime", "tensorflow"]
    elif model.place.kind == OPAQUE:
        packages = ["onnxruntime"]
    else:
        packages = ["tensorflow"]
    for package in packages:
        if version := getattr(sys.modules.get(package), "__version__", None):
            return package, str(version)
    return "", ""


def _numbers(version: str | None) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall("[0-9]{1,9}", version or "")[:2])


def _remedy(model: Model, reader: tuple[int, ...], to_supply_code: str) -> str:
    summary = model.summary()
    is_same_library = summary.library in ("Keras", "tensorflow", "TensorFlow")
    writer = _numbers(summary.version) if is_same_library else ()
    remedies = []
    if isinstance(model, KerasModel):
        if model.layout.backslashed and os.name != "nt":
            return WRITTEN_ON_WINDOWS
        if wrong_name := misnamed(model.place):
            return str(wrong_name)
        if writer and writer < (3,) <= reader:
            remedies.append(
                "Load it with Keras 2: install tf_keras, and set TF_USE_LEGACY_KERAS=1."
            )
    if reader and writer > reader:
        remedies.append("Load it with the version that wrote it, or a later one.")
    custom = sorted({e.op for e in model.effects() if e.kind in (PYTHON, UNKNOWN_OP)})
    if model.place.kind == OPAQUE:
        remedies.append("If an exporter left ops that ONNX lacks, replace them in the source.")
    elif custom:
        remedies.append(f"It needs the custom classes or ops {some(custom)}. {to_supply_code}")
    return " ".join(remedies)
