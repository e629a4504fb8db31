"""Peak memory of the commands on 2 GiB of weights."""

from benchmarks import models
from benchmarks.harness import peak_memory, report_limit


def run(root):
    one = models.saved_weights(root, 1)
    sliced = models.sliced_across_columns(one, root / "sliced")
    for command in ("verify", "show"):
        for name, path in (("one tensor", one), ("sliced across columns", sliced)):
            peak = peak_memory(command, path)
            report_limit(f"Peak memory of `{command}`, 2 GiB, {name}", peak, 200e6)
