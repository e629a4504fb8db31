"""This checkout against release 1.1, which comes out of Git. Each has a process of its own."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import GIB, medians, python, report

RELEASE = "5e7ea58"
CHECKOUT = Path(__file__).parents[1]
SHOW = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from tf_fingerprint_ext.cli.main import main
sys.exit(main())
"""
WORKER = """
import shutil, sys, tensorflow as tf, tf_fingerprint_ext as tfe
module = tf.saved_model.load(sys.argv[1])
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


def released(root):
    folder = root / "release"
    packed = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE])
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="data")
    build = [sys.executable, "setup.py", "build_ext", "-i"]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    return folder


def ask(worker, line):
    print(line, file=worker.stdin, flush=True)
    assert worker.stdout.readline() == "done\n"


def run(root):
    homes = (CHECKOUT, released(root))
    shows = (partial(python, "-c", SHOW, home, "show", models.saved_small(root)) for home in homes)
    report("`show`, small model, whole process", "release 1.1", *medians(*shows), 0.85)

    resnet, large = str(models.saved_resnet50(root)), str(models.saved_weights(root, 32, GIB))
    pin, out = tfe.read_fingerprint(resnet).pin, str(root / "saved-again")
    rows = {
        "`tfe.load`, `warn`, ResNet50": f"tfe.load({resnet!r})",
        "`tfe.load`, `expect=`, ResNet50": f"tfe.load({resnet!r}, expect={pin!r})",
        "`tfe.save`, ResNet50": f"tfe.save(module, {out!r}); shutil.rmtree({out!r})",
        "`verify`, ResNet50": f"assert tfe.verify({resnet!r})",
        "`verify`, 1 GiB": f"assert tfe.verify({large!r})",
    }
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    quiet = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-c", WORKER, resnet]
        workers = [stack.enter_context(start(command, cwd=home, env=quiet)) for home in homes]
        for work, line in rows.items():
            times = medians(*(partial(ask, worker, line) for worker in workers))
            report(work, "release 1.1", *times, 1.0)
