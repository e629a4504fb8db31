"""A poller, as TensorFlow Serving has one, against promotions that race and are killed."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.pairs import kit
from tests.publishing import cpp_loader
from tests.publishing.files import names
from tests.support import SHARD, environment

PROMOTIONS = 200


def export(path, factor):
    m = kit.module(factor=factor, ballast=tf.zeros(2**17))
    kit.serve(m, lambda x: x * m.factor, str(path))
    return tfe.write_fingerprint(path).pin


def sizes(folder):
    return {str(f.relative_to(folder)): f.stat().st_size for f in folder.rglob("*") if f.is_file()}


def served_factor(folder):
    with cpp_loader.load(folder) as run:
        ones = np.ones((1, 2), "float32")
        return run({"serving_default_x:0": ones}, ["StatefulPartitionedCall:0"])[0][0]


@pytest.mark.skipif(not cpp_loader.LIBRARY.exists(), reason="this wheel has no C++ library")
def test_the_poller_sees_only_whole_approved_models(tmp_path):
    base = tmp_path / "serving"
    base.mkdir()
    good = {factor: tmp_path / f"good{factor}" for factor in (1.0, 2.0, 3.0, 4.0)}
    pins = [export(path, factor) for factor, path in good.items()]
    (tmp_path / "approved.txt").write_text("\n".join(pins))
    export(tmp_path / "unapproved", 9.0)
    os.truncate(shutil.copytree(good[1.0], tmp_path / "cut") / SHARD, 1000)
    bad = [tmp_path / "unapproved", tmp_path / "cut"]

    arguments = [base, tmp_path / "approved.txt", str(PROMOTIONS), *good.values(), *bad]
    command = [sys.executable, "-m", "tests.publishing.promoter", *arguments]
    seen = {}
    with (
        subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as promoter,
        ThreadPoolExecutor(2) as pool,
    ):
        printed, is_last_look = pool.submit(promoter.stdout.read), False
        while not is_last_look:
            is_last_look = promoter.poll() is not None
            for name in set(filter(str.isdigit, os.listdir(base))) - seen.keys():
                seen[name] = sizes(base / name), pool.submit(served_factor, base / name)
            time.sleep(0.001)

    for at_first_sight, factor in seen.values():
        assert at_first_sight == sizes(good[factor.result()])
    assert sorted(map(int, seen)) == list(range(1, len(seen) + 1))
    endings = Counter(
        (source in map(str, bad), code) for source, code in json.loads(printed.result())
    )
    print(f"{len(seen)} versions; (is bad, exit code): {dict(endings)}")
    assert sum(endings.values()) == PROMOTIONS
    assert endings.keys() - {(False, -9), (True, -9)} == {(False, 0), (True, 1)}
    assert endings[False, -9] and len(seen) > PROMOTIONS // 10

    export(tmp_path / "last", 5.0)
    tfe.promote(tmp_path / "last", base, expect=tfe.read_fingerprint(tmp_path / "last"), next=True)
    assert all(map(str.isdigit, names(base)))
