"""Inputs of unusual shape: many strings, many asset folders and many slices."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_fingerprint_ext as tfe
from benchmarks.harness import medians, report, scaled
from benchmarks.scaling import row
from tests.checkpoints import write_model
from tests.support import cli, edited_graph


def strings(path, count):
    module = tf.Module()
    module.words = tf.Variable([f"word{number}" for number in range(count)])
    tf.saved_model.save(module, str(path))
    return str(path)


def asset_folders(path, count):
    write_model(path, {"a": b"a"})
    with edited_graph(path) as meta:
        for number in range(count):
            (path / f"assets/{number}").mkdir(parents=True)
            (path / f"assets/{number}/words.txt").write_text(str(number))
            meta.asset_file_def.add(filename=b"%d" % number)
    return path


def column_slices(path, count, rows=4096, width=8):
    write_model(path, {})
    data = np.random.default_rng(0).random((rows, width), np.float32)
    tf.raw_ops.SaveV2(
        prefix=str(path / "variables/variables"),
        tensor_names=["w"] * count,
        shape_and_slices=[f"{rows} {count * width} -:{n * width},{width}" for n in range(count)],
        tensors=[data] * count,
    )
    return path


def shown(path):
    assert cli("show", path).code == 0


def run(root):
    many, few = (strings(root / f"strings{n}", scaled(n, 10)) for n in (10**6, 10**5))
    times = medians(partial(tfe.load, many), partial(tf.saved_model.load, many))
    report("`tfe.load`, a million strings, no record", "`tf.saved_model.load`", *times, 3)
    row("`verify`, a million strings, no record", tfe.verify, [many], [few])
    row(
        "`show`, 8,000 asset folders",
        shown,
        *([asset_folders(root / f"a{n}", n)] for n in (8000, 800)),
    )
    row(
        "`show`, 800 column slices", shown, *([column_slices(root / f"c{n}", n)] for n in (800, 80))
    )
