"""Holds our view of the wire format, and our table of ops, against the installed TensorFlow.

Both are frozen. A field or op that a later TensorFlow adds needs no change: such a field is hashed
as it is stored, and a model lists the ops that it uses with their attributes.
"""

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

from tests.scheme import tables
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.protos import record_pb2
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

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


def oneof(field, other):
    """The alternatives to a field, of those that the `other` message has too."""
    members = field.containing_oneof.fields if field.containing_oneof else []
    return {member.number for member in members} & set(other.fields_by_number) - {field.number}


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
def test_the_view_agrees_with_tensorflow_on_the_fields_that_both_have(ours, theirs):
    pending, seen = [(ours.DESCRIPTOR, theirs.DESCRIPTOR)], set()
    while pending:
        mine, original = pending.pop()
        for field in original.fields if original.full_name not in seen else ():
            copy = mine.fields_by_number.get(field.number)
            if copy is None:
                assert field.name not in mine.fields_by_name, field.full_name
                continue
            assert (copy.name, is_repeated(copy), oneof(copy, original)) == (
                field.name,
                is_repeated(field),
                oneof(field, mine),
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


def test_every_listed_op_has_a_shared_name():
    ops = list(filter(None, map(op_def_registry.get, tables.RESOURCE_OPS)))
    assert len(ops) > 50
    assert [op.name for op in ops if "shared_name" not in {a.name for a in op.attr}] == []


def test_dtypes():
    for number in types_pb2.DataType.values():
        if (
            0 < number < 100
            and dtypes.item_size(number)
            and hasattr(tf.dtypes, dtypes.name(number))
        ):
            dtype = tf.as_dtype(number)
            assert (dtypes.name(number), dtypes.item_size(number)) == (dtype.name, dtype.size)
