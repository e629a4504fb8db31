"""Converts `saved_model.pbtxt` to the wire format. Field names need TensorFlow's own schema."""

import importlib

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.support.optional import tensorflow


def to_binary(text: bytes) -> bytes:
    from google.protobuf import text_format

    tensorflow("Reading saved_model.pbtxt")
    model = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2").SavedModel()
    try:
        text_format.Parse(text.decode("utf-8"), model)
    except (text_format.Error, ValueError, RecursionError) as error:
        raise MalformedError(f"it is not a SavedModel in text form ({str(error)[:200]})") from error
    return bytes(model.SerializeToString(deterministic=True))
