"""Small models in the opaque formats, written without the libraries that own those formats."""

import json
import pickle
import struct
import zipfile

from tests.support import RELEASE
from tf_fingerprint_ext.formats.wire import delimited

OPAQUE = RELEASE.parent / "2.0/opaque"


def written(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def external_tensor(location, **settings):
    entries = {"location": location, **settings}
    pairs = [delimited(1, k.encode()) + delimited(2, str(v).encode()) for k, v in entries.items()]
    return b"".join(delimited(13, pair) for pair in pairs) + b"\x70\x01"


def nested(content, *numbers):
    """`content` inside fields with these numbers, the outermost first."""
    for number in reversed(numbers):
        content = delimited(number, content)
    return content


def onnx_model(*fields):
    return b"\x08\x08" + delimited(7, delimited(2, b"graph")) + b"".join(fields)


def onnx_node(op, domain=b"", attributes=()):
    fields = delimited(4, op) + delimited(7, domain)
    return nested(fields + b"".join(delimited(5, attribute) for attribute in attributes), 7, 1)


def safetensors(*values):
    tensor = {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, 4 * len(values)]}
    header = json.dumps({"w": tensor}).encode()
    return struct.pack(f"<Q{len(header)}s{len(values)}f", len(header), header, *values)


def tfjs_json(*paths):
    weights = [{"name": "w", "shape": [2, 2], "dtype": "float32"}]
    manifest = [{"paths": paths, "weights": weights}]
    return json.dumps({"modelTopology": {}, "weightsManifest": manifest}).encode()


def write_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return path


def write_pytorch(path):
    members = {"m/data.pkl": pickle.dumps({}, 2), "m/data/0": bytes(8), "m/version": "3\n"}
    return write_zip(path, members)
