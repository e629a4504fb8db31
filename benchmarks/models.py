"""The models that the benchmarks run on.

Those named `saved_...` are built once in the shared root, and must not be changed.
"""

import os
import shutil
from functools import cache

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import fingerprint_pb2, saved_model_pb2

import tf_fingerprint_ext as tfe
from benchmarks.harness import GIB, scaled

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def weights_module(size, tensors):
    module = tf.Module()
    shape = (scaled(size // tensors // 4 // 16384), 16384)
    module.weights = [tf.Variable(tf.random.uniform(shape)) for _ in range(tensors)]
    return module


def mobilenet():
    return keras.applications.MobileNet(weights=None)


def resnet50():
    return keras.applications.ResNet50(weights=None)


def transformer(layers=12, width=768, heads=12, vocabulary=30522):
    tokens = keras.Input((128,), dtype="int32", name="tokens")
    h = keras.layers.Embedding(vocabulary, width)(tokens)
    for _ in range(layers):
        attended = keras.layers.MultiHeadAttention(heads, width // heads)(h, h)
        h = keras.layers.LayerNormalization()(h + attended)
        wide = keras.layers.Dense(4 * width, activation="gelu")(h)
        h = keras.layers.LayerNormalization()(h + keras.layers.Dense(width)(wide))
    return keras.Model(tokens, h)


def servable(model):
    """The model as an object and signature that both save calls accept."""
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype)
    module.serve = tf.function(lambda x: model(x, training=False), input_signature=[spec])
    return module


def export(model, path):
    model.export(str(path), verbose=False)
    tfe.write_fingerprint(path)
    return path


def sliced_across_columns(source, path, slices=8):
    """Stores the one tensor of `source` as column slices, as a partitioned variable is."""
    (path / "variables").mkdir(parents=True)
    shutil.copy(source / "saved_model.pb", path)
    reader = tf.train.load_checkpoint(str(source / "variables/variables"))
    (key,) = set(reader.get_variable_to_shape_map()) - {OBJECT_GRAPH}
    value = reader.get_tensor(key)
    rows, columns = value.shape
    step = columns // slices
    tf.raw_ops.SaveV2(
        prefix=str(path / "variables/variables"),
        tensor_names=[OBJECT_GRAPH] + [key] * slices,
        shape_and_slices=[""] + [f"{rows} {columns} -:{i * step},{step}" for i in range(slices)],
        tensors=[reader.get_tensor(OBJECT_GRAPH), *np.split(value, slices, axis=1)],
    )
    tfe.write_fingerprint(path)
    return path


def chain(path, nodes, middle="Relu"):
    """A TF1 graph that is one chain of ops."""
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    meta.graph_def.node.add(name="n0", op="Placeholder").attr["dtype"].type = 1
    for i in range(1, nodes):
        op = middle if i == nodes // 2 else "Neg"
        meta.graph_def.node.add(name=f"n{i}", op=op, input=[f"n{i - 1}"]).attr["T"].type = 1
    signature = meta.signature_def["serving_default"]
    signature.inputs["x"].name, signature.outputs["y"].name = "n0:0", f"n{nodes - 1}:0"
    path.mkdir()
    (path / "saved_model.pb").write_bytes(model.SerializeToString())
    return path


def many_tensors(path, count, last=1.0):
    chain(path, 3)
    tf.raw_ops.SaveV2(
        prefix=str(path / "variables/variables"),
        tensor_names=[f"layer{i}/kernel" for i in range(count)],
        shape_and_slices=[""] * count,
        tensors=[tf.ones([16, 16])] * (count - 1) + [tf.fill([16, 16], last)],
    )
    tfe.write_fingerprint(path)
    return path


@cache
def saved_weights(root, tensors, size=2 * GIB):
    path = root / f"weights-{tensors}-{size}"
    tfe.save(weights_module(size, tensors), path)
    os.sync()
    return path


@cache
def saved_mobilenet(root):
    return export(mobilenet(), root / "mobilenet")


@cache
def saved_resnet50(root):
    return export(resnet50(), root / "resnet")


@cache
def saved_small(root):
    path = root / "small"
    module = tf.Module()
    module.w = tf.Variable([1.0, 2.0])
    module.f = tf.function(lambda x: x * module.w, input_signature=[tf.TensorSpec([None, 2])])
    tfe.save(module, path, signatures=module.f)
    return path


def tree(path, model, copies):
    for i in range(copies):
        shutil.copytree(model, path / f"model{i // 10}" / str(i % 10))
    return path


def without_record(source, path):
    """The model as plain TensorFlow saves it, with only its own fields in fingerprint.pb."""
    shutil.copytree(source, path, copy_function=os.link)
    file = path / "fingerprint.pb"
    fields = fingerprint_pb2.FingerprintDef.FromString(file.read_bytes())
    fields.DiscardUnknownFields()
    file.unlink()
    file.write_bytes(fields.SerializeToString())
    return path
