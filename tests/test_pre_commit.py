"""The hooks in .pre-commit-hooks.yaml, installed from the last commit by pre-commit itself."""

import os
import subprocess
import sys

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place
from tests.support import ROOT, SHARD, cli, flip
from tf_fingerprint_ext.cli.pre_commit import check

pytestmark = pytest.mark.ecosystem
CONFIG = """
repos:
  - repo: {}
    rev: {}
    hooks: [{{id: tf-fingerprint-verify}}, {{id: tf-fingerprint-lock}}]
"""


def test_a_damaged_model_or_a_stale_lock_stops_a_commit(tmp_path):
    work = tmp_path / "work"
    settings = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "cache"), "PYTHONPATH": ""}

    def run(*command):
        done = subprocess.run(command, cwd=work, env=settings, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def commit():
        run("git", "add", "-A")
        return run("git", "-c", "user.name=ci", "-c", "user.email=ci@localhost", "commit", "-m.")

    model = place(work, "models/1")
    cli("scan", work / "models", "--all", "--lock", work / "models.lock")
    head = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    (work / ".pre-commit-config.yaml").write_text(CONFIG.format(ROOT, head))
    run("git", "init")
    run(sys.executable, "-m", "pre_commit", "install")
    code, printed = commit()
    assert code == 0 and printed.count("Passed") == 2, printed

    tfe.write_fingerprint(place(work, "models/2", "tiny"))
    code, printed = commit()
    assert code == 1 and "added     2" in printed and printed.count("Passed") == 1

    cli("scan", work / "models", "--all", "--lock", work / "models.lock")
    flip(model / SHARD)
    code, printed = commit()
    assert code == 1 and f"{SHARD} has changed" in printed


@pytest.mark.parametrize("ignored", ["", "*.pb"])
def test_a_lock_that_lists_an_untracked_model_stops_a_commit(
    tmp_path, monkeypatch, capsys, ignored
):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    (tmp_path / ".gitignore").write_text(ignored)
    (place(tmp_path, "models/1") / "train.log").write_text("no loader reads this")
    cli("scan", "models", "--lock", "models.lock")
    subprocess.run(["git", "add", "models.lock"], check=True)
    assert check(["models.lock", "models"]) == 1
    assert "models/1/saved_model.pb" in capsys.readouterr().err
    subprocess.run(["git", "add", "--force", "models", ":!*.log"], check=True)
    assert check(["models.lock", "models"]) == 0
