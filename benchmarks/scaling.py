"""Ten times the input may cost at most twelve times as much."""

import itertools
from functools import partial

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import GIB, command, medians, report, scaled
from benchmarks.verify import verified


def row(work, function, large, small):
    times = medians(partial(function, *large), partial(function, *small))
    report(work, "a tenth", *times, 12)


def scanned(root):
    assert all(result.ok for result in tfe.scan(root, verify=True))


def run(root):
    names = (root / f"scaled{i}" for i in itertools.count())
    sizes = (scaled(100_000, 100), scaled(10_000, 10))

    chains = [[models.chain(next(names), n, op) for op in ("Relu", "Tanh")] for n in sizes]
    row("`compute_fingerprint`, 100,000 nodes", tfe.compute_fingerprint, *(c[:1] for c in chains))
    row("`diff`, 100,000 nodes", tfe.diff, *chains)
    times = medians(
        partial(command, "diff", *chains[0], status=1),
        lambda: [command("show", path) for path in chains[0]],
    )
    report("`diff`, 100,000 nodes, whole process", "`show` of both", *times, 3)

    pairs = [[models.many_tensors(next(names), n, last) for last in (1.0, 2.0)] for n in sizes]
    row("`verify`, 100,000 tensors", verified, *(pair[:1] for pair in pairs))
    row("`diff`, 100,000 tensors, one changed", tfe.diff, *pairs)

    weights = ([models.saved_weights(root, 32)], [models.saved_weights(root, 32, 2 * GIB // 10)])
    row("`verify`, 2 GiB", verified, *weights)

    counts = (scaled(1000, 10), scaled(100))
    trees = ([models.tree(next(names), models.saved_small(root), n)] for n in counts)
    row("`scan --verify`, 1,000 models", scanned, *trees)
