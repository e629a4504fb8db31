"""Our reading of graphs, held against TensorFlow's own schema and its graphs."""

import random

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import full_type_pb2, types_pb2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tf_fingerprint_ext as tfe
from tests.kinds.graph_def.test_frozen_graphs import GRAPHS, IDS, fingerprint_of
from tf_fingerprint_ext.formats.graph_text import ENUMS
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


def test_the_names_of_enum_values():
    assert dict(types_pb2.DataType.items()).items() <= ENUMS["DataType"].items()
    assert dict(full_type_pb2.FullTypeId.items()).items() <= ENUMS["FullTypeId"].items()


def test_each_field_of_a_graph_has_tensorflows_name():
    pending, seen = [(tf.compat.v1.GraphDef.DESCRIPTOR, view.GraphDef.DESCRIPTOR)], set()
    for theirs, ours in pending:
        for field in () if theirs in seen else theirs.fields:
            own = ours.fields_by_number[field.number]
            assert own.name == field.name
            if field.message_type:
                pending.append((field.message_type, own.message_type or view.AttrEntry.DESCRIPTOR))
        seen.add(theirs)
    assert len(seen) > 20


@pytest.mark.parametrize("name", [name for name in IDS if name.endswith(".pbtxt")])
def test_the_released_graphs_as_tensorflow_parses_them(name, tmp_path):
    graph = text_format.Parse((GRAPHS / name).read_text(), tf.compat.v1.GraphDef())
    assert fingerprint_of(graph.SerializeToString(), tmp_path).id == IDS[name]
    with tf.Graph().as_default():
        tf.import_graph_def(graph)


def shuffled(serialized):
    """With every map in another order, as another backend may write it."""
    graph, shuffle = view.GraphDef.FromString(serialized), random.Random(0).random
    functions = graph.library.function
    for owner in [*graph.node, *functions, *(node for f in functions for node in f.node_def)]:
        owner.attr.sort(key=lambda _: shuffle())
    for entries in (e for f in functions for e in (f.ret, f.control_ret, f.arg_attr)):
        entries.sort(key=lambda _: shuffle())
    return graph.SerializeToString()


@pytest.mark.parametrize("producer", [0, 1000])
def test_one_id_however_it_is_written(tmp_path, producer):
    module = tf.Module()
    module.w = tf.Variable(np.random.default_rng(0).normal(size=(3, 3)).astype("float32"))

    def body(i, x):
        return i + 1, tf.nn.leaky_relu(x @ module.w, 0.1) * 1e-7 + tf.cast(np.float16(3), x.dtype)

    call = tf.function(lambda x: tf.while_loop(lambda i, _: i < 3, body, (0, x))[1])
    traced = call.get_concrete_function(tf.TensorSpec((None, 3), name="x"))
    graph = convert_variables_to_constants_v2(traced, lower_control_flow=False).graph.as_graph_def()
    graph.versions.producer = producer
    paths = [tf.io.write_graph(graph, str(tmp_path), "g.pb", as_text=False), tmp_path / "text.pb"]
    # `write_graph` makes this call too, but TensorFlow 2.20 adds an option that protobuf 7 lacks.
    paths[1].write_text(text_format.MessageToString(graph))
    forms = [graph.SerializeToString(deterministic=True), shuffled(graph.SerializeToString())]
    assert graph.library.function and forms[0] != forms[1]
    found = {*map(tfe.compute_fingerprint, paths), *(fingerprint_of(f, tmp_path) for f in forms)}
    assert len(found) == 1
    checkpoint = tf.train.Checkpoint(module).write(str(tmp_path / "ckpt"))
    assert tfe.origin(paths[1], checkpoint).ok
