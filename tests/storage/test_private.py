"""Private copies do not pile up in the temporary folder."""

import shutil

from tests.support import python

START = """
import glob, multiprocessing, os, signal, sys
from tf_fingerprint_ext.storage import private

def copy(data):
    with private.filling("model") as tree:
        tree.write("file", [data])
    private.keep(tree)

def show():
    paths = glob.glob(os.environ["TMPDIR"] + "/*/work/*/work/file")
    print(*sorted(open(path).read() for path in paths))

def in_worker(job):
    worker = multiprocessing.get_context("fork").Process(target=job)
    worker.start()
    worker.join()
"""


def test_what_ended_or_killed_workers_made_goes_and_the_rest_stays(tmp_path):
    (tmp_path / "tf-fingerprint-save-1").mkdir()
    steps = """
copy(b"parent")
in_worker(lambda: (copy(b"killed"), os.kill(os.getpid(), signal.SIGKILL)))
show()
in_worker(lambda: copy(b"ended"))
show()
"""
    assert python(START + steps, TMPDIR=str(tmp_path)) == "killed parent\nparent\n"
    assert [path.name for path in tmp_path.iterdir()] == ["tf-fingerprint-save-1"]


def test_reloads_of_an_archive_keep_equal_assets_once(model, tmp_path):
    steps = """
from tf_fingerprint_ext.integration import loader_inputs
for _ in range(3):
    loader_inputs.keep_what_is_needed(loader_inputs.find(sys.argv[1], "saved_model"), False)
kept = glob.glob(os.environ["TMPDIR"] + "/*/work/*/work/assets/vocab.txt")
print(len(kept), len({os.stat(path).st_ino for path in kept}))
"""
    archive = shutil.make_archive(tmp_path / "packed", "gztar", model)
    assert python(START + steps, archive, TMPDIR=str(tmp_path)) == "3 1\n"
