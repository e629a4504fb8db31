"""Runs code in a process of its own, without paying each time for the import of TensorFlow."""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

from tests.support import environment

# The server imports these and runs no op, so it has no runtime that a fork could break.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests", "tensorflow", "keras", "tf_keras"])


def forked(code, *arguments, cwd=".", exit_code=0, **settings):
    """As `support.python`, but returns standard output and standard error."""
    with tempfile.TemporaryDirectory() as folder:
        script, out, err = (Path(folder, name) for name in ("script.py", "out", "err"))
        script.write_text(code, encoding="utf-8")
        argv = [str(script), *map(str, arguments)]
        child = CONTEXT.Process(target=_run, args=(argv, cwd, environment(**settings), out, err))
        child.start()
        child.join(600)
        child.kill()
        assert child.exitcode == exit_code, code + out.read_text() + err.read_text()
        return out.read_text(), err.read_text()


def _run(argv, cwd, variables, out, err):
    for number, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = argv
    try:
        runpy.run_path(argv[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing skips them.
