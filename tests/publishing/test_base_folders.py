"""`promote` from a base folder, and the recipes in docs/publishing.md that need other programs."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tf_fingerprint_ext as tfe
from tests.signing import needs_ssh, new_key, public
from tests.support import RELEASE, ROOT, cli, environment

AFFINE, LOOKUP = RELEASE / "models/affine", RELEASE / "models/lookup"
ID = "fp1:0e090bc8708e760690516e8a7dffd453fd9243ed58e4da981db7aee536605d55"
REGISTRY = shutil.which("docker-registry") or shutil.which("registry")


def recipe(title):
    section = (ROOT / "docs/publishing.md").read_text(encoding="utf-8").partition(f"## {title}")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture
def base(tmp_path):
    shutil.copytree(LOOKUP, tmp_path / "base/9")
    shutil.copytree(AFFINE, tmp_path / "base/0010")
    (tmp_path / "base/notes").mkdir()
    return tmp_path / "base"


def test_the_highest_version_keeps_its_number(base, tmp_path):
    done = [tfe.promote(base, tmp_path / "out", expect=ID) for _ in range(2)]
    assert [(d.version, d.copied) for d in done] == [(10, True), (10, False)]
    assert os.listdir(tmp_path / "out") == ["0010"] and tfe.verify(done[0].path, expect=ID)
    assert tfe.promote(base, tmp_path / "next", expect=ID, next=True).version == 1
    shutil.copytree(LOOKUP, tmp_path / "out/11")
    assert "also has version 11" in tfe.promote(base, tmp_path / "out", expect=ID).notes[-1]


def test_no_older_version_is_tried(base, tmp_path):
    def code():
        return cli("promote", base, tmp_path / "out", "--expect", ID).code

    (base / "11").mkdir()
    assert code() == 2
    shutil.copytree(LOOKUP / "variables", base / "11/variables")
    assert code() == 1
    shutil.copytree(LOOKUP, base / "12")
    assert code() == 1 and not (tmp_path / "out").exists()


def test_a_version_that_is_a_tflite_file(base, tmp_path):
    (base / "11").mkdir()
    file = shutil.copy(RELEASE.parent / "1.2/kinds/tflite/int8.tflite", base / "11/model.tflite")
    done = tfe.promote(base, tmp_path / "out", expect=tfe.compute_fingerprint(file))
    assert done.path == str(tmp_path / "out/11/model.tflite")


@pytest.mark.parametrize(
    ("original", "folder", "model"),
    [
        ("2.0/opaque/onnx", "", "model.onnx"),
        ("2.0/opaque/onnx", "model.onnx", "model.onnx/model.onnx"),
        ("2.0/opaque/tfjs", "", "model.json"),
        ("1.0/models/affine", "model.savedmodel", "model.savedmodel"),
    ],
)
def test_a_version_with_one_model_keeps_its_layout(base, tmp_path, original, folder, model):
    shutil.copytree(RELEASE.parent / original, base / "11" / folder)
    (base / "11/labels.txt").write_text("cat")
    expected = tfe.compute_fingerprint(base / "11" / model)
    (tmp_path / "mount/11").mkdir(parents=True)
    for target in (tmp_path / "out", tmp_path / "mount"):
        done = [tfe.promote(base, target, expect=expected) for _ in range(2)]
        path = str(target / "11" / model)
        assert [(d.path, d.copied) for d in done] == [(path, True), (path, False)]
        assert (target / "11/labels.txt").read_text() == "cat"
    shutil.copy(RELEASE.parent / "2.0/opaque/plain.ort", base / "11")
    assert "holds the models" in cli("promote", base, tmp_path / "two", "--expect", expected).err


def test_a_version_that_links_to_its_model(base, tmp_path):
    (base / "11").mkdir()
    (base / "11/model.savedmodel").symlink_to(AFFINE)
    done = tfe.promote(base, tmp_path / "out", expect=ID, next=True)
    assert done.path == str(tmp_path / "out/1/model.savedmodel")


def test_the_target_must_be_a_base_folder(base, tmp_path):
    for target in (tmp_path / "model.tar.gz", base / "9"):
        assert cli("promote", base, target, "--expect", ID).code == 2
    assert os.listdir(tmp_path) == ["base"]


@needs_ssh
def test_the_kserve_command(s3, base, tmp_path):
    key, listed, mount = new_key(tmp_path / "key"), tmp_path / "approved.txt", tmp_path / "mnt"
    mount.mkdir()
    (tmp_path / "signers").write_text(f"alice {public(key)}")
    command = re.search(r"command: \[tf-fingerprint, (.*)\]", recipe("KServe"))[1]
    command = command.replace('"s3://models/approved.txt"', f"{s3.url}/approved.txt")
    arguments = command.replace("/etc/allowed_signers", str(tmp_path / "signers")).split(", ")
    source = s3.upload(base, "ranker")
    for options, code in (([], 1), (["--sign", key], 0), ([], 0)):
        cli("approve", AFFINE, "--list", listed, *options)
        s3.put("approved.txt", listed.read_bytes())
        assert cli(*arguments, source, mount).code == code
    assert os.listdir(mount) == ["0010"] and tfe.verify(mount / "0010", expect=ID)


@pytest.fixture
def registry(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "config.yml").write_text(
        f"version: 0.1\nstorage: {{inmemory: {{}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n"
    )
    with subprocess.Popen([REGISTRY, "serve", tmp_path / "config.yml"]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"localhost:{port}"  # oras speaks plain HTTP to this name.
        finally:
            server.kill()


@pytest.mark.servers
@pytest.mark.skipif(not REGISTRY or not shutil.which("oras"), reason="needs a registry and oras")
def test_the_oci_recipe(registry, tmp_path):
    shutil.copytree(AFFINE, tmp_path / "models/v1")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = environment(REGISTRY=registry, PATH=path)
    subprocess.run(["sh", "-ec", recipe("An OCI")], cwd=tmp_path, env=settings, check=True)
    assert tfe.verify(tmp_path / "serving/1", strict=True, expect=ID)


def test_a_checkpoint_folder_keeps_its_other_files(tmp_path):
    source = shutil.copytree(RELEASE.parent / "1.1/kinds/tf2", tmp_path / "run")
    (source / "vocab.txt").write_text("cat")
    expected = tfe.compute_fingerprint(source)
    tfe.promote(source, tmp_path / "out", expect=expected)
    assert (tmp_path / "out/vocab.txt").read_text() == "cat"
    assert tfe.verify(tmp_path / "out", expect=expected)
