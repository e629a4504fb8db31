"""A Python that has our start-up files, whether or not the one that runs the tests has."""

import os
import shutil
import site
import subprocess
import venv
from pathlib import Path

from tests.support import ROOT

VARIABLES = (
    "TF_FINGERPRINT_APPROVED",
    "TF_FINGERPRINT_SIGNERS",
    "TF_FINGERPRINT_INSTALL",
    "TF_FINGERPRINT_INHERITED",
)
STARTUP_FILES = ("tf_fingerprint_ext.pth", "tf_fingerprint_ext.start", "_tf_fingerprint_start.py")


def make_python(folder, with_startup_file=True):
    """A virtual environment that sees this checkout and the packages of the running Python."""
    venv.create(folder, symlinks=True)
    (packages,) = Path(folder).glob("lib/*/site-packages")
    (packages / "paths.pth").write_text("\n".join([str(ROOT), *site.getsitepackages()]) + "\n")
    if with_startup_file:
        for name in STARTUP_FILES:
            shutil.copy(ROOT / name, packages)
    return Path(folder) / "bin/python"


def clean_environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if k not in (*VARIABLES, "PYTHONPATH")}
    return {**inherited, "TF_CPP_MIN_LOG_LEVEL": "3", **{k: str(v) for k, v in settings.items()}}


def run(python, *arguments, cwd=None, **settings):
    return subprocess.run(
        [python, *map(str, arguments)],
        env=clean_environment(**settings),
        cwd=cwd or python.parent,
        capture_output=True,
        text=True,
        timeout=600,
    )
