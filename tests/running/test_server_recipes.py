"""The recipes for a Flask server, and for checking a server's REST endpoint."""

import runpy
import sys
import threading

import pytest

import tf_fingerprint_ext as tfe
from tests import modules
from tests.support import OTHER_ID, ROOT

pytest.importorskip("flask")
serving = pytest.importorskip("werkzeug.serving")


def test_a_gated_server_answers_as_its_own_probe_only(tmp_path, monkeypatch):
    fingerprint = modules.save(modules.affine(), tmp_path / "v1")
    modules.save(modules.affine(w=[3.0, 4.0]), tmp_path / "v2")
    for name in ("v1", "v2"):
        tfe.probe(tmp_path / name, tmp_path / f"{name}.npz")

    def start(expected, probe):
        monkeypatch.setenv("MODEL", str(tmp_path / "v1"))
        monkeypatch.setenv("FINGERPRINT", str(expected))
        monkeypatch.setenv("PROBE", str(tmp_path / probe))
        return runpy.run_path(str(ROOT / "examples/flask_server.py"))["app"]

    def check(probe):
        url = f"http://127.0.0.1:{server.server_port}/v1/models/ranker:predict"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(sys, "argv", ["check_server.py", str(tmp_path / probe), url])
        with pytest.raises(SystemExit) as raised:
            runpy.run_path(str(ROOT / "examples/check_server.py"))
        return raised.value.code

    for expected, probe in ((OTHER_ID, "v1.npz"), (fingerprint, "v2.npz")):
        with pytest.raises(tfe.FingerprintMismatchError):
            start(expected, probe)
    server = serving.make_server("127.0.0.1", 0, start(fingerprint, "v1.npz"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        assert (check("v1.npz"), check("v2.npz")) == (0, 1)
    finally:
        server.shutdown()
        server.server_close()
