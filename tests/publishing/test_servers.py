"""Promotions that race, in processes of their own, on SeaweedFS, Azurite and a mounted bucket."""

import os
import shutil
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

import tf_fingerprint_ext as tfe
from tests import servers
from tests.publishing.files import contents
from tests.support import RELEASE, environment

pytestmark = pytest.mark.servers
ROUNDS = 4
RACER = """
import sys
import tf_fingerprint_ext as tfe
from tf_fingerprint_ext.publishing import claiming

def create(*arguments, original=claiming._create):
    claiming._create = original
    print("ready", flush=True)  # It has seen that version 1 is free.
    input()
    return original(*arguments)

pin = tfe.compute_fingerprint(sys.argv[1]).pin
for base in sys.argv[2:]:
    claiming._create = create
    print(tfe.promote(sys.argv[1], base, expect=pin, next=True).version, flush=True)
"""


@pytest.fixture(scope="module")
def seaweed():
    """The endpoint, the name of a bucket, and a client."""
    pytest.importorskip("s3fs")
    with servers.seaweedfs() as port, pytest.MonkeyPatch.context() as patch:
        for name, value in servers.settings("s3", port).items():
            patch.setenv(name, value)
        endpoint, bucket = f"http://{servers.HOST}:{port}", f"b{uuid.uuid4().hex}"
        client = fsspec.filesystem("s3", endpoint_url=endpoint, use_listings_cache=False)
        client.mkdir(bucket)
        client.pipe_file(f"{bucket}/ready", b"It has a volume.")
        yield endpoint, bucket, client


@pytest.fixture
def on_s3(seaweed):
    return f"s3://{seaweed[1]}", seaweed[2], f"{seaweed[1]}/"


@pytest.fixture
def on_azure(monkeypatch):
    pytest.importorskip("adlfs")
    with servers.azurite() as connection:
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
        client = fsspec.filesystem("az", connection_string=connection)
        client.mkdir("models")
        yield "az://models", client, "models/"


@pytest.fixture
def mount(seaweed, tmp_path):
    command = [servers.program("s3fs"), seaweed[1], tmp_path / "mount", "-f"]
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("FUSE is not available")
    (tmp_path / "mount").mkdir()
    (tmp_path / "keys").touch(0o600)
    (tmp_path / "keys").write_text("dummy:dummy")
    command += ["-o", f"url={seaweed[0]},use_path_request_style,passwd_file={tmp_path}/keys"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while not os.path.ismount(tmp_path / "mount"):
                if process.poll() is not None:
                    pytest.skip("s3fs cannot mount here")
                time.sleep(0.1)
            yield tmp_path / "mount"
        finally:
            process.terminate()  # It unmounts as it ends.


@pytest.fixture
def on_a_mount(mount):
    return f"{mount}/mounted", fsspec.filesystem("file"), f"{mount}/mounted/"


@pytest.mark.parametrize("store", ["on_s3", "on_azure", "on_a_mount"])
def test_rivals_each_get_a_version_of_their_own(request, store, tmp_path):
    url, client, prefix = request.getfixturevalue(store)
    names = ("affine", "lookup", "busy")
    sources = [shutil.copytree(RELEASE / "models" / name, tmp_path / name) for name in names]
    (sources[0] / "large.txt").write_bytes(os.urandom(5 * 2**20))
    bases = [f"{url}/m{number}" for number in range(ROUNDS)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    racers = [
        subprocess.Popen([sys.executable, "-c", RACER, source, *bases], env=environment(), **pipes)
        for source in sources
    ]
    try:
        for number in range(ROUNDS):
            assert [racer.stdout.readline() for racer in racers] == [b"ready\n"] * 3
            for racer in racers:
                racer.stdin.write(b"\n")
            versions = [int(racer.stdout.readline()) for racer in racers]
            assert sorted(versions) == [1, 2, 3]
            client.invalidate_cache()
            base = f"{prefix}m{number}/"
            assert {key: client.cat_file(key) for key in client.find(base)} == {
                f"{base}{version}/{name}": data
                for source, version in zip(sources, versions, strict=True)
                for name, data in contents(source).items()
            }
    finally:
        for racer in racers:
            racer.kill()
            racer.communicate()


@pytest.mark.parametrize("exists", [False, True])
def test_on_a_mount_the_graph_never_shows_before_the_weights(seaweed, mount, model, exists):
    _, bucket, client = seaweed
    name, expected = f"watched{exists}/1", contents(model).keys()
    if exists:
        (mount / name).mkdir(parents=True)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(tfe.promote, model, mount / name, expect=tfe.read_fingerprint(model))
        while not client.exists(f"{bucket}/{name}/saved_model.pb"):
            assert not done.done() or done.result().copied
        assert [file for file in expected if not client.exists(f"{bucket}/{name}/{file}")] == []
    assert done.result().copied and contents(mount / name) == contents(model)
