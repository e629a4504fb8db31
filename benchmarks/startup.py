"""A whole run of `show`, against importing TensorFlow."""

from functools import partial

from benchmarks import models
from benchmarks.harness import command, medians, python, report


def run(root):
    show = partial(command, "show", models.saved_small(root))
    times = medians(show, partial(python, "-c", "import tensorflow"))
    report("`show`, small model, whole process", "`import tensorflow`", *times, 0.1)
