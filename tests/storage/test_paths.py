"""A path is resolved once, as the loader resolves it, whatever storage it names."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tf_fingerprint_ext as tfe
from tests.support import cli, strip_record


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
    assert tfe.verify("memory://anywhere/m").partial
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
