"""Measures each row of docs/benchmarks.md. Usage: python -m benchmarks.run [GROUP...]

Both sides of a row run in turns in one process, after a warm-up, and their medians are compared.
It needs about 10 GB of memory and 14 GB in the temporary folder.
"""

import gc
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cached_property, partial
from pathlib import Path

import model_signing
import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks import models

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
PEAK_MEMORY = """
import re, sys
from tf_fingerprint_ext.cli.main import main
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def medians(*works, between=lambda: None):
    times = [[] for _ in works]
    for turn in range(ROUNDS + 1):
        for work, taken in list(zip(works, times, strict=True))[:: -1 if turn % 2 else 1]:
            between()
            gc.collect()
            start = time.perf_counter()
            result = work()
            taken.append(time.perf_counter() - start)
            del result
    return [statistics.median(taken[1:]) for taken in times]


def report(work, against, ours, theirs, most):
    ratio = ours / theirs
    verdict = "" if ratio <= most else " (missed)"
    print(
        f"| {work} | {ours:.3f} s | {against} | {theirs:.3f} s | {ratio:.2f}x{verdict} | {most}x |"
    )


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True)


def verified(path):
    assert tfe.verify(path, strict=True).ok


class Benchmarks:
    def __init__(self, root):
        self.root = root

    def _saved(self, name, size, tensors):
        tfe.save(models.weights_module(size, tensors), self.root / name)
        os.sync()
        return self.root / name

    @cached_property
    def many(self):
        return self._saved("many", 2 * models.GIB, 32)

    @cached_property
    def one(self):
        return self._saved("one", 2 * models.GIB, 1)

    @cached_property
    def resnet(self):
        return models.export(models.resnet50(), self.root / "resnet")

    @cached_property
    def small(self):
        return models.small(self.root / "small")

    def verify(self):
        default = model_signing.hashing.Config()
        blake3 = model_signing.hashing.Config().use_file_serialization(hashing_algorithm="blake3")
        for name, path in (("32 tensors", self.many), ("one tensor", self.one)):
            ours, *theirs = medians(
                *(partial(f, path) for f in (verified, default.hash, blake3.hash))
            )
            report(f"`verify`, 2 GiB, {name}", "`model-signing`", ours, theirs[0], 0.7)
            report(f"`verify`, 2 GiB, {name}", "`model-signing`, BLAKE3", ours, theirs[1], 1.5)

    def load(self):
        # A virtual machine hands freed memory back to its host within moments. Without a pause,
        # whichever load starts sooner after the last finds its pages still there.
        for name, path, pause, most in (
            ("ResNet50", self.resnet, 0, (1.05, 1.15)),
            ("2 GiB", self.many, 3, (1.3, 1.4)),
        ):
            pinned = partial(tfe.load, expect=tfe.read_fingerprint(path).id)
            loads = (partial(load, path) for load in (tf.saved_model.load, tfe.load, pinned))
            theirs, warn, pin = medians(*loads, between=partial(time.sleep, pause))
            report(f"`tfe.load`, `warn`, {name}", "`tf.saved_model.load`", warn, theirs, most[0])
            report(f"`tfe.load`, `expect=`, {name}", "`tf.saved_model.load`", pin, theirs, most[1])

    def save(self):
        path = self.root / "saved"

        def clear():
            shutil.rmtree(path, ignore_errors=True)
            os.sync()

        for name, build, most in (
            ("ResNet50", lambda: models.servable(models.resnet50()), 1.05),
            ("2 GiB", lambda: models.weights_module(2 * models.GIB, 32), 1.2),
        ):
            module = build()
            saves = (partial(save, module, path) for save in (tfe.save, tf.saved_model.save))
            report(
                f"`tfe.save`, {name}",
                "`tf.saved_model.save`",
                *medians(*saves, between=clear),
                most,
            )
        clear()

    def compute(self):
        transformer = models.export(models.transformer(), self.root / "transformer")
        for name, path in (("ResNet50", self.resnet), ("12-layer transformer", transformer)):
            times = medians(
                partial(tfe.compute_fingerprint, path), partial(tf.saved_model.load, path)
            )
            report(f"`compute_fingerprint`, {name}", "`tf.saved_model.load`", *times, 0.15)

    def startup(self):
        show = partial(python, "-m", "tf_fingerprint_ext", "show", self.small)
        times = medians(show, partial(python, "-c", "import tensorflow"))
        report("`show`, small model, whole process", "`import tensorflow`", *times, 0.1)

    def scaling(self):
        names = (self.root / f"scaled{i}" for i in itertools.count())

        def row(work, run, large, small):
            report(work, "a tenth", *medians(partial(run, *large), partial(run, *small)), 12)

        def scan(root):
            assert all(result.ok for result in tfe.scan(root, verify=True))

        sizes = (100_000, 10_000)
        chains = [[models.chain(next(names), n, op) for op in ("Relu", "Tanh")] for n in sizes]
        row(
            "`compute_fingerprint`, 100,000 nodes",
            tfe.compute_fingerprint,
            *(c[:1] for c in chains),
        )
        row("`diff`, 100,000 nodes", tfe.diff, *chains)
        tensors = [[models.many_tensors(next(names), n)] for n in sizes]
        row("`verify`, 100,000 tensors", verified, *tensors)
        row("`diff`, 100,000 tensors", tfe.diff, *(paths * 2 for paths in tensors))
        row(
            "`verify`, 2 GiB",
            verified,
            [self.many],
            [self._saved("tenth", 2 * models.GIB // 10, 32)],
        )
        row(
            "`scan --verify`, 1,000 models",
            scan,
            *([models.tree(next(names), self.small, n)] for n in (1000, 100)),
        )

    def memory(self):
        sliced = models.sliced_across_columns(self.one, self.root / "sliced")
        for command in ("verify", "show"):
            for name, path in (("one tensor", self.one), ("sliced across columns", sliced)):
                peak = int(python("-c", PEAK_MEMORY, command, path).stdout.split()[-1]) * 1024
                work = f"Peak memory of `{command}`, 2 GiB, {name}"
                print(f"| {work} | {peak / 1e6:.0f} MB | | | | 200 MB |")


def main():
    groups = sys.argv[1:] or ["verify", "load", "save", "compute", "startup", "scaling", "memory"]
    print("| Work | Ours | Against | Theirs | Ratio | At most |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root, tfe.mode("warn"):
        benchmarks = Benchmarks(Path(root))
        for group in groups:
            getattr(benchmarks, group)()


if __name__ == "__main__":
    main()
