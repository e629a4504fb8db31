"""Forks, fork servers, descriptors and lost working directories. None of this needs TensorFlow."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, RELEASE, cli, environment, python

TFLITE = RELEASE.parent / "1.2/kinds/tflite/int8.tflite"
FORK_SERVER = """
import multiprocessing, sys
import tf_fingerprint_ext as tfe

def load():
    from ai_edge_litert.interpreter import Interpreter
    try:
        Interpreter(sys.argv[1])
    except tfe.FingerprintMismatchError:
        sys.exit(3)

def child():
    process = multiprocessing.get_context("forkserver").Process(target=load)
    process.start()
    process.join()
    print(process.exitcode)

if __name__ == "__main__":
    multiprocessing.set_forkserver_preload(sys.argv[4:])
    if sys.argv[3] == "before":
        child()
    with tfe.install(approved=[sys.argv[2]]):
        child()
    child()
"""


@pytest.mark.parametrize("preloaded", [[], ["ai_edge_litert.interpreter"]])
@pytest.mark.parametrize(("started", "codes"), [("before", "0 3 0"), ("within", "3 0")])
def test_a_list_reaches_a_fork_servers_children_while_it_is_in_force(
    tmp_path, preloaded, started, codes
):
    pytest.importorskip("ai_edge_litert")
    (tmp_path / "main.py").write_text(FORK_SERVER)
    command = [sys.executable, tmp_path / "main.py", TFLITE, OTHER_ID, started, *preloaded]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.stdout.split() == codes.split(), done.stderr


def test_tflite_loads_from_awkward_places(tmp_path, monkeypatch):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    expected, descriptor = tfe.compute_fingerprint(TFLITE), os.memfd_create("model")
    os.write(descriptor, TFLITE.read_bytes())
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    (tmp_path / "gone").rmdir()
    (tmp_path / "list").write_text(str(expected))
    ways = [
        {"model_path": f"/proc/self/fd/{descriptor}"},
        {"model_path": str(shutil.copy(TFLITE, tmp_path / "m.zip"))},
        {"model_content": TFLITE.read_bytes()},
    ]
    with tfe.install(approved=tmp_path / "list"):
        assert [tfe.fingerprint_of(litert.Interpreter(**way)) for way in ways] == [expected] * 3
    os.close(descriptor)


@pytest.mark.parametrize("keep", ["", "private.keep(folder)"])
def test_a_daemon_keeps_its_private_files_when_its_parent_exits(tmp_path, keep):
    code = f"""
import os, time
from tf_fingerprint_ext.storage import private
with private.filling("a model") as folder:
    folder.write("vocab.txt", [b"cat"])
{keep}
parent = os.getpid()
if os.fork() == 0:
    while os.getppid() == parent:
        time.sleep(0.01)
    print(open(os.path.join(folder.address, "vocab.txt")).read())
"""
    assert python(code, TMPDIR=str(tmp_path)) == "cat\n"
    python(code.partition("parent =")[0], TMPDIR=str(tmp_path))
    assert not os.listdir(tmp_path)


def test_an_event_after_a_torn_line_has_a_line_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "log").write_text('{"time": "2027-01-01T00:00:00Z", "ev')
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    for command in ("approve", "revoke"):
        cli(command, TFLITE, "--list", tmp_path / "list")
    lines = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(line)["event"] for line in lines[1:]] == ["approved", "revoked"]


def test_a_small_list_reserves_no_memory_and_a_large_one_is_not_read(tmp_path):
    (tmp_path / "small").write_text(OTHER_ID)
    with open(tmp_path / "large", "wb") as file:
        file.truncate(2**28 + 1)
    code = """
import resource, sys
from tf_fingerprint_ext.verification.expectations import read_approved
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**26,) * 2)
print(len(read_approved(sys.argv[1]).pins))
try:
    read_approved(sys.argv[2])
except Exception as error:
    print(error)
"""
    printed = python(code, tmp_path / "small", tmp_path / "large")
    assert printed.startswith("1\n") and "past the limit of 268,435,456" in printed


@pytest.mark.parametrize("files", [{}, {"__init__.py": "from half import core"}])
def test_a_half_installed_package_is_not_called_absent(tmp_path, monkeypatch, files):
    from tf_fingerprint_ext.support.optional import library

    (tmp_path / "half").mkdir()
    for name, text in files.items():
        (tmp_path / "half" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(tfe.FingerprintError, match="half, which cannot be imported"):
        library("half", "This")
    sys.modules.pop("half", None)
