"""What a model computes in each loader, on inputs that are made up from its signatures."""

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from tests.publishing import cpp_loader
from tests.zoo.layers import LINES

LOADS_ONLY = "It loads, but does not run on our inputs."


def example(dtype, shape, name=""):
    dtype, shape = tf.as_dtype(dtype), tf.TensorShape(shape)
    sizes = [2] if shape.rank is None else [2 if size is None else size for size in shape]
    if dtype == tf.string:  # An empty string is a valid tf.Example.
        words = [b""] if "example" in name or "input" in name else [b"a", b"b"]
        return np.resize(np.array(words, object), sizes)
    numbers = [1.0, 2.0, 0.25] if dtype.is_floating else [0, 1]
    return np.resize(np.array(numbers, dtype.as_numpy_dtype), sizes)


def _feed(spec, name):
    dense = tf.constant(example(spec.dtype, spec.shape, name))
    if isinstance(spec, tf.RaggedTensorSpec):
        return tf.RaggedTensor.from_tensor(dense)
    return tf.sparse.from_dense(dense) if isinstance(spec, tf.SparseTensorSpec) else dense


def _flat(outputs):
    tensors = tf.nest.flatten(outputs, expand_composites=True)
    return [np.asarray(tensor).ravel().tolist() for tensor in tensors]


def _attempt(call, *arguments):
    try:
        return call(*arguments)
    except Exception:
        return LOADS_ONLY


def _tag_sets(path):
    return [(list(m.meta_info_def.tags), m) for m in parse_saved_model(str(path)).meta_graphs]


def in_python(path):
    def call(function):
        specs = function.structured_input_signature[1]
        return _flat(function(**{name: _feed(spec, name) for name, spec in specs.items()}))

    found = {}
    for tags, _ in _tag_sets(path):
        model = tf.saved_model.load(str(path), tags)
        for key in sorted(model.signatures):
            found[(*tags, key)] = _attempt(call, model.signatures[key])
        if hasattr(model, "f"):  # A signature takes a sparse or ragged tensor only in pieces.
            spec = model.f.concrete_functions[0].structured_input_signature[0][0]
            found["f"] = _attempt(lambda f, spec: _flat(f(_feed(spec, ""))), model.f, spec)
    return found


def in_cpp(path):
    def call(run, signature):
        inputs = signature.inputs.items()
        feeds = {info.name: example(info.dtype, info.tensor_shape, name) for name, info in inputs}
        return run(feeds, [info.name for _, info in sorted(signature.outputs.items())])

    found = {}
    for tags, meta in _tag_sets(path):
        with cpp_loader.load(path, tags) as run:
            for key, signature in sorted(meta.signature_def.items()):
                if not key.startswith("__saved_model"):
                    found[(*tags, key)] = _attempt(call, run, signature)
    return found


def _in_keras(line, path):
    def call():
        feeds = [tf.constant(example(x.dtype, x.shape)) for x in model.inputs]
        return _flat(model(feeds if len(feeds) > 1 else feeds[0]))

    model = LINES[line].models.load_model(str(path))
    return {"call": _attempt(call)}


LOADERS = {
    "python": in_python,
    "c++": in_cpp,
    "keras2": lambda path: _in_keras("keras2", path),
    "keras3": lambda path: _in_keras("keras3", path),
}


def _is_plain(path):
    """Keras 2 hands a model without any trace of Keras on to Python's loader."""
    if path.is_file() or (path / "keras_metadata.pb").exists():
        return False
    objects = _tag_sets(path)[0][1].object_graph_def.nodes
    return not any(obj.user_object.metadata for obj in objects)


def compare(original, rewritten):
    """Holds the two against each other in each loader that takes `original`.

    Returns, for each such loader, how many signatures gave outputs.
    """
    counts = {}
    for loader, outputs in LOADERS.items():
        if loader == "keras2" and _is_plain(original):
            continue
        try:
            tf.random.set_seed(1)
            before = outputs(original)
        except Exception:
            continue
        tf.random.set_seed(1)
        assert repr(outputs(rewritten)) == repr(before), (original.name, loader)
        counts[loader] = sum(value != LOADS_ONLY for value in before.values())
    tf.random.set_seed(None)
    return counts
