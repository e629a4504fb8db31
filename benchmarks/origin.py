"""`origin` of a MobileNet's conversions, against the time that each conversion takes."""

import contextlib
import io
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from benchmarks.harness import ROUNDS, SCALE, command, medians, report

SIDE, WIDTH = (224, 1.0) if SCALE >= 1 else (32, 0.25)


def mobilenet():
    """Its statistics are drawn, since untrained ones are all alike and so cheap to search."""
    model = keras.applications.MobileNetV2((SIDE, SIDE, 3), WIDTH, weights=None)
    random = np.random.default_rng(0)
    for weight in (weight for weight in model.weights if len(weight.shape) == 1):
        low, high = (0.5, 1.5) if "gamma" in weight.name or "variance" in weight.name else (-1, 1)
        weight.assign(random.uniform(low, high, weight.shape).astype("float32"))
    return model


def convert(model, is_int8, path):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if is_int8:
        samples = np.random.default_rng(0).random((4, 1, SIDE, SIDE, 3), np.float32)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample] for sample in samples)
    with contextlib.redirect_stdout(io.StringIO()):
        path.write_bytes(converter.convert())


def run(root):
    model, source = mobilenet(), root / "mobilenet.keras"
    model.save(source)
    for precision in ("float32", "int8"):
        path = root / f"mobilenet_{precision}.tflite"
        theirs, ours = medians(
            partial(convert, model, precision == "int8", path),
            partial(command, "origin", path, source),
            rounds=min(ROUNDS, 3),
        )
        report(f"`origin` of MobileNetV2 as {precision}", "its conversion", ours, theirs, 1)
