"""A path is resolved once, as the loader resolves it, whatever storage it names."""

import functools
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tf_fingerprint_ext as tfe
from tests.support import HAS_ONE_USER, cli, python, strip_record
from tf_fingerprint_ext.storage.paths import tree_at


def test_dot_dot_after_a_link_is_folded_as_tensorflow_does(model, other, tmp_path):
    (tmp_path / "releases/app").mkdir(parents=True)
    shutil.copytree(other, tmp_path / "releases/model")
    (tmp_path / "current").symlink_to("releases/app")
    assert tfe.compute_fingerprint(f"{tmp_path}/current/../model") == tfe.read_fingerprint(model)


def test_dot_dot_after_a_link_is_followed_for_an_archive(model, other, tmp_path):
    (tmp_path / "releases/app").mkdir(parents=True)
    shutil.make_archive(tmp_path / "releases/a", "zip", other)
    shutil.make_archive(tmp_path / "a", "zip", model)
    (tmp_path / "current").symlink_to("releases/app")
    assert tfe.compute_fingerprint(f"{tmp_path}/current/../a.zip") == tfe.read_fingerprint(other)


def test_file_urls(model):
    assert tfe.verify(f"file://{model}", strict=True).ok


def test_any_file_system_of_fsspec(model):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    recorded = tfe.read_fingerprint(model)
    memory.put(str(strip_record(model)), "/anywhere/m", recursive=True)
    assert tfe.verify("memory://anywhere/m", allow_unrecorded=True).partial
    assert tfe.write_fingerprint("memory://anywhere/m") == recorded
    assert tfe.verify("memory://anywhere/m/", strict=True).ok
    memory.rm("/anywhere", recursive=True)


def test_an_archive_on_a_web_server(model, tmp_path):
    pytest.importorskip("aiohttp")
    shutil.make_archive(tmp_path / "a", "gztar", model)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        assert tfe.verify(f"{url}/a.tar.gz?signature=1", strict=True).ok
        assert "does not exist" in cli("verify", f"{url}/b.tar.gz").err
        server.shutdown()
    run = cli("verify", f"{url}/a.tar.gz")
    assert run.code == 2 and "says nothing about the model" in run.err


def test_an_approved_list_in_chunks(model, other):
    pytest.importorskip("aiohttp")
    line = tfe.read_fingerprint(model).pin.encode() + b"\n"

    class Chunked(SimpleHTTPRequestHandler):
        def do_GET(self):
            status = b"404 No" if self.path == "/absent" else b"200 OK"
            self.wfile.write(b"HTTP/1.1 %s\r\nTransfer-Encoding: chunked\r\n" % status)
            self.wfile.write(b"Connection: close\r\n\r\n")
            if self.command == "GET" and self.path != "/absent":
                for chunk in (line[:9], line[9:], b"")[: 2 if self.path == "/cut" else 3]:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Chunked) as server:
        server.handle_error = lambda *_: None  # A client hangs up once it has seen enough.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        cases = [(model, "list"), (other, "list"), (model, "cut"), (model, "absent")]
        runs = [cli("scan", path, "--approved", f"{url}/{name}") for path, name in cases]
        server.shutdown()
    assert [run.code for run in runs] == [0, 1, 2, 2] and "no such file" in runs[3].err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can take a file from its owner")
@pytest.mark.skipif(HAS_ONE_USER, reason="the sandbox has no other user")
def test_a_rewritten_file_keeps_its_owner(tmp_path):
    (tmp_path / "lock").touch(0o600)
    os.chown(tmp_path / "lock", 1234, 5678)
    tree_at(tmp_path).write("lock", [b"new"])
    info = (tmp_path / "lock").stat()
    assert (info.st_uid, info.st_gid, info.st_mode, info.st_size) == (1234, 5678, 0o100600, 3)


WITHOUT_CODECS = """
import sys
for name in ("lzma", "bz2"):
    sys.modules[name] = None
sys.modules.pop("zipfile", None)
import tf_fingerprint_ext as tfe
model, folder = sys.argv[1:]
for suffix in ("tar.gz", "zip", "tar.xz", "tar.bz2"):
    try:
        tfe.normalize(model, f"{folder}/new.{suffix}")
        print(tfe.verify(f"{folder}/new.{suffix}").ok)
    except tfe.FingerprintError as error:
        print(error)
try:
    tfe.compute_fingerprint(f"{folder}/old.tar.xz")
except tfe.FingerprintError as error:
    print(error)
"""


def test_a_python_without_lzma_and_bz2(other, tmp_path):
    shutil.make_archive(tmp_path / "old", "xztar", other)
    lines = python(WITHOUT_CODECS, other, tmp_path).splitlines()
    assert lines[:2] == ["True", "True"]
    lacking = [line.partition("lacks the module ")[2].partition(".")[0] for line in lines[2:]]
    assert lacking == ["lzma", "bz2", "lzma"]
