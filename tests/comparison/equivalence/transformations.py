"""Ways to export a model again that leave its signatures computing the same."""

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2, meta_graph_pb2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import tf_optimizer

from tests.zoo import save_again

v1 = tf.compat.v1


def calling(signature, function=None):
    """A new function with the signature's interface."""
    specs = signature.structured_input_signature[1]
    specs = {key: tf.TensorSpec(spec.shape, spec.dtype, key) for key, spec in specs.items()}
    function = function or signature
    return tf.function(lambda **inputs: function(**inputs)).get_concrete_function(**specs)


def wrapped(source, target):
    outer = tf.Module()
    outer.unused = tf.Variable(7.0)
    outer.inner = tf.saved_model.load(str(source))
    signatures = {key: calling(s) for key, s in outer.inner.signatures.items()}
    tf.saved_model.save(outer, str(target), signatures=signatures)


def with_another_signature(source, target):
    loaded = tf.saved_model.load(str(source))
    extra = tf.function(lambda z: z * 3, input_signature=[tf.TensorSpec([None], name="z")])
    tf.saved_model.save(loaded, str(target), signatures={**loaded.signatures, "extra": extra})


def frozen(source, target):
    loaded, signatures = tf.saved_model.load(str(source)), {}
    for key, signature in loaded.signatures.items():
        function = convert_variables_to_constants_v2(signature, lower_control_flow=False)

        def run(function=function, signature=signature, **inputs):
            results = function(*tf.nest.flatten(inputs))
            return tf.nest.pack_sequence_as(signature.structured_outputs, tf.nest.flatten(results))

        signatures[key] = calling(signature, run)
    tf.saved_model.save(tf.Module(), str(target), signatures=signatures)


def frozen_as_graph(source, target):
    """A TF1 export of the frozen serving signature, which has no checkpoint."""
    loaded = tf.saved_model.load(str(source))
    signature = loaded.signatures["serving_default"]
    function = convert_variables_to_constants_v2(signature, lower_control_flow=False)
    inputs = zip(sorted(signature.structured_input_signature[1]), function.inputs, strict=True)
    outputs = zip(sorted(signature.structured_outputs), function.outputs, strict=True)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.import_graph_def(function.graph.as_graph_def(), name="")
        sides = ({k: graph.get_tensor_by_name(t.name) for k, t in s} for s in (inputs, outputs))
        v1.saved_model.simple_save(session, str(target), *sides)


def without_debug_ops(meta):
    """Runs Grappler's debug stripper on a MetaGraph, in place."""
    config = config_pb2.ConfigProto()
    options = config.graph_options.rewrite_options
    options.optimizers.append("debug_stripper")
    options.min_graph_nodes = -1
    item = meta_graph_pb2.MetaGraphDef(graph_def=meta.graph_def)
    item.collection_def["train_op"].node_list.value.extend(n.name for n in meta.graph_def.node)
    stripped = tf_optimizer.OptimizeGraph(config, item)
    changed = {f.signature.name: f for f in stripped.library.function}
    for function in meta.graph_def.library.function:
        function.CopyFrom(changed.get(function.signature.name, function))
    del meta.graph_def.node[:]
    meta.graph_def.node.extend(stripped.node)


ALL = {
    f.__name__: f for f in (save_again, wrapped, with_another_signature, frozen, frozen_as_graph)
}
