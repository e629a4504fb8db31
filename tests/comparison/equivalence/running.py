"""Runs a model's signatures as a session would, and as Python would."""

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
INPUTS = [np.float32([[0.5, -1.0], [2.0, 0.25]]), np.float32([[-3.0, 1.0], [-0.5, -2.0]])]


def _results(signatures):
    """Each signature in turn, twice, so that one sees what another left behind."""
    found = []
    for x in INPUTS:
        for key, run in sorted(signatures.items()):
            try:
                outputs = run(x)
                found.append((key, {k: np.round(outputs[k], 4).tolist() for k in sorted(outputs)}))
            except tf.errors.OpError as error:
                found.append((key, type(error).__name__))
    return repr(found)


def in_a_session(path):
    config = v1.ConfigProto(operation_timeout_in_ms=30_000)
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        meta = v1.saved_model.load(session, ["serve"], str(path))

        def runner(signature):
            fetches = {key: info.name for key, info in signature.outputs.items()}
            return lambda x: session.run(fetches, {signature.inputs["x"].name: x})

        return _results({k: runner(s) for k, s in meta.signature_def.items() if s.inputs})


def in_python(path):
    loaded = tf.saved_model.load(str(path))
    return _results({k: lambda x, s=s: s(x=tf.constant(x)) for k, s in loaded.signatures.items()})


def behaviour(path):
    """None for a model that does not load."""
    try:
        return in_a_session(path), in_python(path)
    except (tf.errors.OpError, LookupError, RuntimeError, TypeError, ValueError):
        return None
