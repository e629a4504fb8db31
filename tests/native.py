"""Holds our computations against the installed TensorFlow's."""

import struct

import google_crc32c
import numpy as np
import tensorflow as tf
from blake3 import blake3
from tensorflow.python.saved_model.pywrap_saved_model import fingerprinting

import tf_fingerprint_ext as tfe
from tf_fingerprint_ext.fingerprint import NATIVE_FIELDS
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model


def assert_native_hashes_match(model):
    ours = tfe.compute_fingerprint(model)
    if (model / "saved_model.pb").exists():
        theirs = tf.saved_model.experimental.Fingerprint.from_proto(
            fingerprinting.CreateFingerprintDef(str(model))
        )
        for field in NATIVE_FIELDS:
            assert getattr(ours, field) == getattr(theirs, field), (model, field)
        assert ours.singleprint() == theirs.singleprint()


def documented_digest(dtype, value):
    """A tensor's digest as docs/format.md defines it, sharing no code with the library."""

    def h(label, data):
        return blake3(data, derive_key_context=f"tf_fingerprint_ext 1 {label}").digest()

    value = np.asarray(value, object if dtype == tf.string else None)
    data = stored_strings(list(value.flat)) if dtype == tf.string else value.tobytes()
    chunks = b"".join(h("chunk", data[at : at + 2**20]) for at in range(0, len(data), 2**20))
    content = h("content", b"li%de%d:%be" % (len(data), len(chunks), chunks))
    shape = b"".join(b"i%de" % size for size in value.shape)
    return h("tensor", b"li%del%bei0e32:%be" % (dtype.as_datatype_enum, shape, content))


def stored_strings(strings):
    lengths = bytearray()
    for size in map(len, strings):
        while size > 127:
            lengths.append(size & 127 | 128)
            size >>= 7
        lengths.append(size)
    crc = google_crc32c.value(b"".join(struct.pack("<I", len(s)) for s in strings))
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
    return bytes(lengths) + struct.pack("<I", masked) + b"".join(strings)


def assert_tensor_digests_match(model):
    ours = read_model(locate(model)).tensors
    reader = tf.train.load_checkpoint(str(model / "variables/variables"))
    dtypes = reader.get_variable_to_dtype_map()
    assert {key.decode() for key in ours} == dtypes.keys()
    for key, dtype in dtypes.items():
        assert ours[key.encode()].digest == documented_digest(dtype, reader.get_tensor(key)), key
