"""The gate under a signers file, and a model that is revoked while it is loaded."""

import os

import pytest

import tf_fingerprint_ext as tfe
from tests.integration.environments import make_python, run
from tests.signing import needs_ssh, new_key, public
from tests.support import RELEASE, cli

pytestmark = needs_ssh
TFLITE = RELEASE.parent / "1.2/kinds/tflite"
SIGNED, UNSIGNED = TFLITE / "int8.tflite", TFLITE / "dense.tflite"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "signers").write_text(f"alice {public(new_key('key'))}\n")
    cli("approve", SIGNED, "--list", "list", "--sign", "key")
    cli("approve", UNSIGNED, "--list", "list")
    return tmp_path


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    pytest.importorskip("ai_edge_litert")
    return make_python(tmp_path_factory.mktemp("gated"))


SERVER = """
import os, sys
os.chdir("/")
os.environ.pop("TF_FINGERPRINT_SIGNERS", None)
from ai_edge_litert.interpreter import Interpreter
for path in sys.argv[1:]:
    try:
        Interpreter(path)
        print("served")
    except Exception as error:
        print(type(error).__name__)
"""
ONLY_THE_SIGNED = ["served", "FingerprintMismatchError"]


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ({"APPROVED": "list", "SIGNERS": "signers"}, ONLY_THE_SIGNED),
        ({"APPROVED": "list", "SIGNERS": ""}, ["UsageError"] * 2),
        ({"SIGNERS": "signers"}, ["UsageError"] * 2),
    ],
)
def test_an_unedited_script(python, site, settings, printed):
    variables = {f"TF_FINGERPRINT_{name}": value for name, value in settings.items()}
    done = run(python, "-c", SERVER, SIGNED, UNSIGNED, cwd=site, TF_FINGERPRINT="off", **variables)
    assert done.stdout.split() == printed, done.stderr
    assert ("signed by alice." in done.stderr) == ("served" in printed)


@pytest.mark.parametrize(
    ("argument", "settings"),
    [("signers='signers'", {}), ("", {"TF_FINGERPRINT_SIGNERS": "signers"})],
)
def test_install_reaches_a_child(python, site, argument, settings):
    parent = f"""
import os, subprocess, sys
import tf_fingerprint_ext as tfe
with tfe.install(approved="list", {argument}):
    os.chdir("/")
    os.environ.pop("TF_FINGERPRINT_SIGNERS", None)
    subprocess.run([sys.executable, "-c", *sys.argv[1:]])
"""
    done = run(python, "-c", parent, SERVER, SIGNED, UNSIGNED, cwd=site, **settings)
    assert done.stdout.split() == ONLY_THE_SIGNED, done.stderr


@pytest.mark.parametrize("signers", [None, "", False])
def test_install_takes_no_empty_signers(site, signers):
    with pytest.raises(tfe.FingerprintError, match="signers file"):
        tfe.install(approved="list", signers=signers)
    assert "TF_FINGERPRINT_INHERITED" not in os.environ


def test_expect_does_not_stand_in_for_a_signature(site, other):
    pytest.importorskip("tensorflow")
    pin = tfe.read_fingerprint(other)
    for lists in ({}, {"approved": "list"}, {"approved": [pin]}):
        with tfe.install(signers="signers", **lists), pytest.raises(tfe.FingerprintError):
            tfe.load(other, expect=pin)
    assert tfe.load(other, expect=pin).fingerprint == pin


def test_a_repeated_read_sees_a_revocation(site):
    tf = pytest.importorskip("tensorflow")
    prefix = tf.train.Checkpoint(w=tf.Variable(1.0)).write(str(site / "ckpt"))
    cli("approve", prefix, "--list", "list", "--sign", "key")
    with tfe.install(approved="list", signers="signers"):
        assert tf.train.list_variables(prefix) == tf.train.list_variables(prefix)
        cli("revoke", prefix, "--list", "list")
        with pytest.raises(tfe.FingerprintMismatchError):
            tf.train.list_variables(prefix)


@pytest.mark.parametrize("settings", [{}, {"signers": "signers"}])
def test_verify_loaded_sees_a_revocation(site, other, settings):
    pytest.importorskip("tensorflow")
    cli("approve", other, "--list", "list", "--sign", "key")
    with tfe.install(approved="list", **settings):
        loaded = tfe.load(other)
        assert tfe.verify_loaded(loaded) and tfe.verify_loaded(loaded, against=other)
        cli("revoke", other, "--list", "list")
        for report in (tfe.verify_loaded(loaded), tfe.verify_loaded(loaded, against=other)):
            (problem,) = report.problems
            assert problem.kind == "unexpected-id" and "not on the approved list" in problem.cause
        os.remove("list")
        with pytest.raises(tfe.FingerprintError, match="no such file"):
            tfe.verify_loaded(loaded)
    assert tfe.verify_loaded(loaded)
