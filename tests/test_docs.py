"""Runs the examples in the README, the docs and `examples/`."""

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests import modules
from tests.integration.forking import forked
from tests.support import OTHER_ID, ROOT, environment

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A block that imports them later, or not at all, must show that it works without them.
IMPORTS_TENSORFLOW = re.compile(r"(import .*\n|\n)*import (tensorflow|keras)\b")


def sections():
    """The README and the walk-through are stories; elsewhere, each section stands alone."""
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for section in [text] if page.stem in ("README", "walkthrough") else text.split("\n## "):
            if blocks := BLOCK.findall(section):
                heavy = re.search("mlflow|model_signing|beam|prometheus", str(blocks))
                title = f"{page.stem}: {section.splitlines()[0]}"
                yield pytest.param(blocks, id=title, marks=[pytest.mark.ecosystem] if heavy else [])


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    modules.save(modules.affine(w=[3.0, 4.0]), folder / "v2")
    return folder, modules.save(modules.affine(), folder / "v1").id


@pytest.fixture
def models(exports, tmp_path):
    shutil.copytree(exports[0], tmp_path / "models")
    return tmp_path, exports[1]


@pytest.mark.parametrize("blocks", list(sections()))
def test_examples_run(blocks, models, keras3):
    folder, model_id = models
    if lacking := [
        n for n in ("git", "jq", "ssh-keygen") if f"{n} -" in str(blocks) and not shutil.which(n)
    ]:
        pytest.skip(f"{lacking[0]} is not installed")
    if "by_name=" in str(blocks) and keras3.__version__ == "3.0.0":
        pytest.skip("this Keras fails on every load by name")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = environment(MODEL_ID=model_id, PATH=path, MLFLOW_DISABLE_TELEMETRY="true")
    for language, code in blocks:
        if language == "python" and IMPORTS_TENSORFLOW.match(code):
            forked(code, cwd=folder, **env)
            continue
        command = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
        done = subprocess.run([*command, code], cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https:)([^) ]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, link)


def test_the_server_returns_its_id_and_refuses_another_model(models):
    folder, model_id = models
    command = [sys.executable, ROOT / "examples/server.py", folder / "models/v1"]
    _, refusal = forked(command[1].read_text(), command[2], OTHER_ID, "0", exit_code=1)
    assert tfe.FingerprintMismatchError.__name__ in refusal
    with subprocess.Popen(
        [*command, model_id, "0"], env=environment(), stdout=subprocess.PIPE
    ) as server:
        try:
            connection = http.client.HTTPConnection(
                "127.0.0.1", int(server.stdout.readline().split()[-1])
            )
            connection.request("POST", "/", '{"x": [[1.0, 2.0]]}')
            response = connection.getresponse()
            assert response.headers["X-Model-Id"] == model_id
            assert json.load(response) == {
                "model_id": model_id,
                "outputs": {"output_0": [[1.5, 4.5]]},
            }
        finally:
            server.kill()


def test_the_demo(keras3):
    printed, _ = forked(
        "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')",
        ROOT / "examples/demo.py",
    )
    assert re.search(r"Built again +same +same", printed)
    assert re.search(r"ReLU to tanh +different +different", printed)
    assert re.findall(r"^\(exit code (\d)\)", printed, re.MULTILINE) == list("00100100")
    assert "f(1, 2) =" in printed and "Refused" in printed
    assert "Agrees with v1" in printed.partition("who approved it?")[2]
