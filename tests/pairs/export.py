"""Exports every pair to OUT/<name>/{0,1} and writes OUT/expected.json.

Usage: python -m tests.pairs.export OUT     Needs Keras 3.8 or later, and tf-keras.
"""

import gc
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import tf_fingerprint_ext as tfe


def all_pairs():
    for cases in ("cases", "shipped"):
        importlib.import_module(f"tests.pairs.{cases}")
    return importlib.import_module("tests.pairs.kit").PAIRS


def export_side(out, side):
    import keras
    import tf_keras

    if int(keras.__version__.split(".")[1]) < 16:  # These export in the order of memory addresses.
        tfe.install()
    pairs = all_pairs()
    gc.freeze()  # `clear_session` collects garbage, and need not go through TensorFlow each time.
    for name, pair in pairs.items():
        keras.backend.clear_session()
        tf_keras.backend.clear_session()
        pair.export(side, str(out / name / str(side)))
    expected = {name: {"changed": p.changed, "free": p.free} for name, p in pairs.items()}
    if side == 0:
        (out / "expected.json").write_text(json.dumps(expected, indent=1))


def export(out):
    """Each side gets a process and a hash seed of its own, as two runs of a pipeline would."""
    sides = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.pairs.export", out, side],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONHASHSEED": side},
        )
        for side in "01"
    ]
    return max(abs(side.wait()) for side in sides)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        export_side(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        sys.exit(export(Path(sys.argv[1]).resolve()))
