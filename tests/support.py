"""Helpers that need no TensorFlow."""

import contextlib
import io
import json
import os
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tf_fingerprint_ext.cli.main import main
from tf_fingerprint_ext.formats.bundle import extend_crc, mask_crc
from tf_fingerprint_ext.formats.wire import varint
from tf_fingerprint_ext.protos import record_pb2
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/releases/1.0"
_USERS = Path("/proc/self/uid_map")  # A sandbox such as Bazel's maps one user only.
HAS_ONE_USER = _USERS.exists() and _USERS.read_text().split()[2:] == ["1"]
REAL = Path(os.environ.get("REAL_MODELS", ROOT.parent / "shared/real"))
SHARD = "variables/variables.data-00000-of-00001"
INDEX = "variables/variables.index"
OTHER_ID = "fp1:" + "ab" * 32


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Run(code, out.getvalue(), err.getvalue())


def environment(**settings):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **settings}


def python(code, *arguments, **settings):
    """Runs code in a process of its own, and returns what it printed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(**settings), capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def kinds(report):
    return {problem.file: problem.kind for problem in report.problems}


def flip(path, at=0, mask=1):
    data = bytearray(path.read_bytes())
    data[at] ^= mask
    path.write_bytes(data)


def strip_record(model):
    """Leaves fingerprint.pb as TensorFlow alone writes it."""
    file = record_pb2.FingerprintFile.FromString((model / "fingerprint.pb").read_bytes())
    file.ClearField("envelope")
    (model / "fingerprint.pb").write_bytes(file.SerializeToString())
    return model


@contextlib.contextmanager
def edited_graph(model, kind=view.SavedModel):
    proto = kind.FromString((model / "saved_model.pb").read_bytes())
    yield proto.meta_graphs[0]
    (model / "saved_model.pb").write_bytes(proto.SerializeToString())


def table_block(entries):
    body = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in entries)
    return body + struct.pack("<II", 0, 1)


def table_file(block, compression=0):
    """A checkpoint index around one data block, with right CRCs whatever the block holds."""

    def sealed(data, kind):
        return data + struct.pack("<BI", kind, mask_crc(extend_crc(0, data + bytes([kind]))))

    data = sealed(block, compression)
    index = table_block([(b"\xff" * 8, varint(0) + varint(len(block)))])
    handles = b"\0\0" + varint(len(data)) + varint(len(index))
    return data + sealed(index, 0) + handles.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
