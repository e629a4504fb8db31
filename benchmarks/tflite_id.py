"""The ID of a TFLite file: 1 GiB against model-signing's hashing, and ten times the tensors."""

import os
from array import array
from functools import partial

import model_signing

import tf_fingerprint_ext as tfe
from benchmarks.harness import GIB, MIB, medians, peak_memory, report, report_limit, scaled
from benchmarks.scaling import row
from tests.kinds.tflite.editing import flatbuffer, table


def chain(path, length, weight_bytes):
    """Adds `length` constants to its input, one after the other."""

    def tensor(buffer):
        name, shape = b"layer/%d" % buffer, array("i", [weight_bytes // 4])
        return table("Tensor", shape=shape, name=name, buffer=buffer)

    def add(i):
        ends = {"inputs": array("i", [2 * i, 2 * i + 1]), "outputs": array("i", [2 * i + 2])}
        return table(
            "Operator", builtin_options_type=11, builtin_options=table("AddOptions"), **ends
        )

    graph = table(
        "SubGraph",
        tensors=[tensor(i % 2 and i // 2 + 1) for i in range(2 * length + 1)],
        operators=[add(i) for i in range(length)],
        inputs=array("i", [0]),
        outputs=array("i", [2 * length]),
    )
    buffers = [table("Buffer", data=os.urandom(weight_bytes)) for _ in range(length)]
    parts = {"operator_codes": [table("OperatorCode")], "buffers": [table("Buffer"), *buffers]}
    path.write_bytes(flatbuffer(table("Model", version=3, subgraphs=[graph], **parts)))
    return path


def run(root):
    path = chain(root / "large.tflite", scaled(GIB // (4 * MIB)), 4 * MIB)
    theirs = model_signing.hashing.Config().hash
    times = medians(partial(tfe.compute_fingerprint, path), partial(theirs, path))
    report("`compute_fingerprint`, 1 GiB TFLite file", "`model-signing`", *times, 0.5)
    report_limit("Peak memory of `show`, 1 GiB TFLite file", peak_memory("show", path), 200e6)
    path.unlink()

    chains = ([chain(root / f"{n}.tflite", scaled(n, 5), 64)] for n in (25_000, 2_500))
    row("`compute_fingerprint`, 50,000 TFLite tensors", tfe.compute_fingerprint, *chains)
