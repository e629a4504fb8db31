"""A whole LiteRT script under the gate, against the same script without it."""

from functools import partial
from pathlib import Path

from benchmarks.harness import MANY_ROUNDS, command, medians, python, report

MODEL = Path(__file__).parents[1] / "tests/releases/1.2/kinds/tflite/convolution.tflite"
SCRIPT = """
import sys
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
interpreter.invoke()
"""


def run(root):
    approved = root / "litert-approved.txt"
    command("approve", MODEL, "--list", approved)
    script = partial(python, "-c", SCRIPT, MODEL)
    gated = partial(script, env={"TF_FINGERPRINT_APPROVED": str(approved)})
    times = medians(gated, script, rounds=MANY_ROUNDS)
    report("A whole LiteRT script under the gate", "no gate", *times, 2.0)
