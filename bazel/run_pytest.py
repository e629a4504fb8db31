"""Runs the tests that need no TensorFlow, as `make test-fast` does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.select_tests import select

_MARKERS = "not ecosystem and not sweep and not exhaustive"

# The tests must tell links from files, and Bazel supplies each file as a link. So use a copy.
copy = shutil.copytree(Path.cwd(), Path(os.environ["TEST_TMPDIR"], "checkout"))
environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONSAFEPATH")}
options = ["-q", "-n", "2", "--dist", "loadfile", "-m", _MARKERS]
command = [sys.executable, "-m", "pytest", *options, *sys.argv[1:], *select("fast")]
sys.exit(subprocess.run(command, cwd=copy, env=environment).returncode)
