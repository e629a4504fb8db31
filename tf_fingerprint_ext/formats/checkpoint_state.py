"""Reads the file named `checkpoint`, in which TensorFlow notes a folder's latest checkpoint."""

import functools
from typing import Any

from tf_fingerprint_ext.errors import MalformedError

STATE = "checkpoint"


@functools.cache
def _message() -> Any:
    """`tensorflow.CheckpointState`. The file is text, so only the fields' names matter."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="state.proto", syntax="proto3")
    fields, field = file.message_type.add(name="State").field, descriptor_pb2.FieldDescriptorProto
    one, many = field.LABEL_OPTIONAL, field.LABEL_REPEATED
    fields.add(name="model_checkpoint_path", number=1, type=field.TYPE_BYTES, label=one)
    fields.add(name="all_model_checkpoint_paths", number=2, type=field.TYPE_BYTES, label=many)
    fields.add(name="all_model_checkpoint_timestamps", number=3, type=field.TYPE_DOUBLE, label=many)
    fields.add(name="last_preserved_timestamp", number=4, type=field.TYPE_DOUBLE, label=one)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)  # type: ignore[no-untyped-call,unused-ignore]
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("State"))


def latest_path(data: bytes) -> bytes:
    from google.protobuf import text_format

    try:
        path: bytes = text_format.Merge(data.decode(), _message()()).model_checkpoint_path
    except (text_format.ParseError, ValueError):
        raise MalformedError("it is not the list of checkpoints that TensorFlow writes") from None
    if not path or b"\0" in path:
        raise MalformedError("it names no checkpoint")
    return path
