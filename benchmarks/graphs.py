"""Graph files that are large or that only claim to be, and the one encoding that is unrolled."""

import time
from functools import partial

import numpy as np
import tensorflow as tf

from benchmarks import models
from benchmarks.harness import command, medians, peak_memory, report, report_limit, scaled
from tf_fingerprint_ext.formats import farmhash, wire
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.scheme import graph
from tf_fingerprint_ext.scheme.encoding import digest


def with_constant(path, captured):
    values = np.random.default_rng(0).random(scaled(12_500_000), np.float32)
    constant = tf.constant(values) if captured else values
    module = tf.Module()
    module.f = tf.function(lambda x: x * constant, input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(module, str(path), module.f)
    return path


def with_vocabulary(path):
    words = [f"word{i:07}" for i in range(scaled(3_850_000))]
    module = tf.Module()
    module.f = tf.function(
        lambda i: tf.gather(words, i),
        input_signature=[tf.TensorSpec([], tf.int32)],
        autograph=False,
    )
    tf.saved_model.save(module, str(path), module.f)
    return path


def with_empty_nodes(path):
    data = b"\x0a\x00" * 20_000_000
    for _ in ("graph_def", "meta_graphs"):
        data = b"\x12" + wire.varint(len(data)) + data
    path.mkdir()
    (path / "saved_model.pb").write_bytes(data)
    return path


def plain_nodes_digest(order, symbols):
    lines = (
        [
            node.label.digest,
            graph.edges(node.inputs),
            graph.numbers(node.controls),
            symbols.number(graph.symbols_of(node)),
        ]
        for node in order
    )
    return digest("nodes", *lines)


def run(root):
    for name, path in (
        ("in a function", with_constant(root / "inline", captured=False)),
        ("that a function captures", with_constant(root / "captured", captured=True)),
        ("of short strings", with_vocabulary(root / "vocabulary")),
    ):
        size = (path / "saved_model.pb").stat().st_size
        work = f"Peak memory of `show`, a 50 MB constant {name}"
        report(work, "the graph file", peak_memory("show", path, "--json"), size, 4, "MB")

    empty = with_empty_nodes(root / "empty-nodes")
    (seconds,) = medians(partial(command, "show", empty, status=1), rounds=3)
    work = "refusing 40 MB of empty nodes"
    report_limit(f"`show`, {work}, whole process", seconds, 1, "s")
    report_limit(f"Peak memory of `show`, {work}", peak_memory("show", empty, status=1), 100e6)

    start = time.perf_counter()
    farmhash.mix_blocks((1,) * 7, b"\x55" * 10**7, 2**64 - 3, 1)
    report_limit(
        "FarmHash of 10 MB, installed with no compiler", time.perf_counter() - start, 2, "s"
    )

    order = (
        read_model(locate(models.chain(root / "lines", scaled(20_000, 10))))
        .forms[0]
        .code.main.order
    )
    forms = [
        lambda f=f: f(order, graph.Symbols()) for f in (graph.nodes_digest, plain_nodes_digest)
    ]
    assert forms[0]() == forms[1]()
    report("The unrolled encoding of 20,000 nodes", "the plain encoder", *medians(*forms), 0.6)
