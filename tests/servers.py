"""Real object stores on loopback, and a proxy for them that counts traffic and can spoil it."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

HOST = "127.0.0.1"
_COMMANDS = {
    "s3": ["-m", "moto.server", "-H", HOST, "-p", "{port}"],
    "gs": ["-m", "gcp_storage_emulator", "start", "-H", HOST, "--port", "{port}", "-M", "-q"],
}


def settings(scheme, port):
    """The environment that points a client at one loopback server, and at nothing else."""
    if scheme == "gs":
        return {
            "STORAGE_EMULATOR_HOST": f"http://{HOST}:{port}",
            "FSSPEC_GS": '{"token": "anon", "project": "test"}',
            "FSSPEC_GCS": '{"token": "anon", "project": "test"}',
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "NO_GCE_CHECK": "true",
        }
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextlib.contextmanager
def _running(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                assert process.poll() is None and time.monotonic() < deadline, command
                with contextlib.suppress(OSError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.1)
            yield port
        finally:
            process.kill()


def server(scheme):
    """Starts a server in a process of its own, and yields its port."""
    (port,) = _free_ports(1)
    return _running([sys.executable, *(word.format(port=port) for word in _COMMANDS[scheme])], port)


def program(name):
    import pytest

    return shutil.which(name) or pytest.skip(f"{name} is not installed; see `make test-servers`")


@contextlib.contextmanager
def seaweedfs():
    """An S3 server that, unlike moto, tests a write's condition and writes in one step."""
    parts = ("s3", "master", "volume", "filer")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    keys = [{"accessKey": "dummy", "secretKey": "dummy"}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [user]}))
        command = [
            *(program("weed"), "server", "-s3", "-s3.config=s3.json", f"-dir={folder}"),
            *(f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-s3.port.iceberg=0"),
            *("-volume.max=200", "-master.volumeSizeLimitMB=64"),
            *(f"-{part}.localSocket={folder}/{part}.sock" for part in ("s3", "filer")),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        with _running(command, ports["s3.port"], cwd=folder) as port:
            yield port


@contextlib.contextmanager
def azurite():
    """Yields the connection string of a Blob Storage server."""
    (port,), key = _free_ports(1), base64.b64encode(b"dummy").decode()
    command = [program("azurite-blob"), "--blobHost", HOST, "--blobPort", str(port), "--silent"]
    command += ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"test:{key}"}
    with tempfile.TemporaryDirectory() as cwd, _running(command, port, cwd=cwd, env=environment):
        yield f"AccountName=test;AccountKey={key};BlobEndpoint=http://{HOST}:{port}/test;"


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        store, path = self.server.store, unquote(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        order = store.spoil(self.command, path)
        if isinstance(order, tuple):
            status, body = order
            headers = [("Content-Length", len(body))]
        else:
            with contextlib.closing(http.client.HTTPConnection(HOST, store.port)) as upstream:
                asked = {k: v for k, v in self.headers.items() if k.lower() != "expect"}
                upstream.request(self.command, self.path, sent, asked)
                answer = upstream.getresponse()
                status, headers, body = answer.status, answer.getheaders(), answer.read()
        store.requests.append((self.command, path, len(body)))
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        if "content-length" not in {name.lower() for name, _ in headers}:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.close_connection = order == "drop"
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if order == "drop" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass


class _Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """Clients hang up in mid-answer, as they should."""


class Store:
    """A store for tests. Clients in this process and its children reach it through the proxy.

    `requests` lists (method, path, bytes answered). `spoil(method, path)` sees each request first,
    and may return "drop" to cut the answer in half, or a (status, body) to answer in its place.
    """

    def __init__(self, scheme, port):
        self.scheme, self.port = scheme, port
        self.proxy = _Proxy((HOST, 0), _Forwarder)
        self.proxy.store = self
        self.settings = settings(scheme, self.proxy.server_address[1])

    def begin(self):
        """Makes an empty bucket, whose address is `url`, and clears the log and any spoiling."""
        self.requests, self.spoil = [], lambda method, path: None
        self.bucket = f"b{uuid.uuid4().hex}"
        self.url = f"{self.scheme}://{self.bucket}"
        self.client().mkdir(self.bucket)

    def client(self):
        """A client that goes past the proxy."""
        import fsspec

        options = {"endpoint_url": f"http://{HOST}:{self.port}", "use_listings_cache": False}
        if self.scheme == "gs":
            options |= {"token": "anon", "project": "test"}
        return fsspec.filesystem(self.scheme, **options)

    def put(self, name, data):
        self.client().pipe_file(f"{self.bucket}/{name}", data)
        return f"{self.url}/{name}"

    def get(self, name):
        return self.client().cat_file(f"{self.bucket}/{name}")

    def names(self):
        return [key.partition("/")[2] for key in self.client().find(self.bucket)]

    def upload(self, path, name):
        """Copies a file or a folder, and returns its URL."""
        path = Path(path)
        if path.is_file():
            return self.put(name, path.read_bytes())
        for file in filter(Path.is_file, path.rglob("*")):
            self.put(f"{name}/{file.relative_to(path).as_posix()}", file.read_bytes())
        return f"{self.url}/{name}"

    def fetched(self):
        return sum(size for _, _, size in self.requests)


@contextlib.contextmanager
def store(scheme):
    """Starts a server and its proxy, and points this process's environment at them."""
    import fsspec

    before = dict(os.environ)
    with server(scheme) as port:
        started = Store(scheme, port)
        threading.Thread(target=started.proxy.serve_forever, daemon=True).start()
        os.environ.update(started.settings)
        fsspec.config.set_conf_env(fsspec.config.conf)
        try:
            yield started
        finally:
            started.proxy.shutdown()
            for name in started.settings.keys() - before.keys():
                os.environ.pop(name, None)
