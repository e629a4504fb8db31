"""Holds our view of the wire format, and our table of ops, against the installed TensorFlow."""

import pytest
import tensorflow as tf
from google.protobuf.descriptor import FieldDescriptor as Field
from tensorflow.core.framework import types_pb2, variable_pb2
from tensorflow.core.protobuf import (
    fingerprint_pb2,
    saved_model_pb2,
    tensor_bundle_pb2,
    trackable_object_graph_pb2,
)
from tensorflow.python.framework import op_def_registry

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.protos import record_pb2
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules

STAND_INS = {
    Field.TYPE_STRING: Field.TYPE_BYTES,
    Field.TYPE_ENUM: Field.TYPE_INT32,
    Field.TYPE_FLOAT: Field.TYPE_FIXED32,
    Field.TYPE_DOUBLE: Field.TYPE_FIXED64,
}


def is_repeated(field):
    return (
        field.is_repeated if hasattr(field, "is_repeated") else field.label == Field.LABEL_REPEATED
    )


def oneof(field):
    members = field.containing_oneof.fields if field.containing_oneof else []
    return sorted(member.number for member in members) if len(members) > 1 else []


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (view.SavedModel, saved_model_pb2.SavedModel),
        (view.VariableDef, variable_pb2.VariableDef),
        (view.BundleHeaderProto, tensor_bundle_pb2.BundleHeaderProto),
        (view.BundleEntryProto, tensor_bundle_pb2.BundleEntryProto),
        (view.TrackableObjectGraph, trackable_object_graph_pb2.TrackableObjectGraph),
        (record_pb2.FingerprintFile, fingerprint_pb2.FingerprintDef),
    ],
)
def test_every_field_of_tensorflow_is_in_the_view(ours, theirs):
    pending, seen = [(ours.DESCRIPTOR, theirs.DESCRIPTOR)], set()
    while pending:
        mine, original = pending.pop()
        for field in original.fields if original.full_name not in seen else ():
            copy = mine.fields_by_number[field.number]
            assert (copy.name, is_repeated(copy), oneof(copy)) == (
                field.name,
                is_repeated(field),
                oneof(field),
            )
            if field.message_type and copy.name == "attr" and copy.type == Field.TYPE_BYTES:
                pending.append((view.AttrEntry.DESCRIPTOR, field.message_type))
                continue
            assert copy.type in (field.type, STAND_INS.get(field.type)), field.full_name
            if field.message_type:
                is_map = field.message_type.GetOptions().map_entry
                assert copy.message_type.name.endswith("Entry") == is_map, field.full_name
                pending.append((copy.message_type, field.message_type))
        seen.add(original.full_name)


def test_every_op_with_a_shared_name_is_listed():
    ops = filter(None, (op_def_registry.get(name) for name in dir(tf.raw_ops)))
    shared = {op.name.encode() for op in ops if any(a.name == "shared_name" for a in op.attr)}
    assert shared and shared <= rules.NODE_NAME_DEFAULTS.keys()


def test_dtypes():
    for number in types_pb2.DataType.values():
        if (
            0 < number < 100
            and dtypes.item_size(number)
            and hasattr(tf.dtypes, dtypes.name(number))
        ):
            dtype = tf.as_dtype(number)
            assert (dtypes.name(number), dtypes.item_size(number)) == (dtype.name, dtype.size)
